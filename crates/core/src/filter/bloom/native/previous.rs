//! What a key held when its rebuild began.

use super::chain::Chain;
use crate::base::hashing::Hashing;
use crate::base::pipeline::Items;
use crate::codec::value::Value;
use crate::filter::bloom::classic::ClassicBloom;
use crate::filter::layered::Layered;
use crate::filter::traits::Query;

/// The old contents during a rebuild. Reads still test them, but adds no longer reach them.
pub enum Previous {
    /// The key did not exist, so the filter knows nothing until the rebuild is committed.
    Missing,
    /// The same, where the key was made to stand in for a list that is being loaded.
    Placeholder,
    /// The filter has been reset since the rebuild began.
    Cleared,
    Native(Chain),
    Classic(ClassicBloom),
}

impl Previous {
    /// Returns whether the key existed, so that "absent" means something.
    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Missing | Self::Placeholder)
    }

    pub fn test(&self, items: Items, is_hashed: bool, found: &mut [bool]) {
        match self {
            Self::Missing | Self::Placeholder | Self::Cleared => found.fill(false),
            Self::Native(chain) => chain.test(items, is_hashed, found),
            Self::Classic(classic) if is_hashed => classic.test_hashed(items, 0, found),
            Self::Classic(classic) => classic.test(items, 0, found),
        }
    }

    /// Returns whether hashes of this kind can test the old contents.
    pub fn takes(&self, hashing: Hashing) -> bool {
        match self {
            Self::Missing | Self::Placeholder | Self::Cleared => true,
            Self::Native(chain) => Hashing::from(chain.hasher()) == hashing,
            Self::Classic(classic) => classic.hashing() == Some(hashing),
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Missing | Self::Placeholder | Self::Cleared => 0,
            Self::Native(chain) => chain.body.bytes(),
            Self::Classic(classic) => classic.bytes(),
        }
    }

    pub fn items(&self) -> u64 {
        match self {
            Self::Missing | Self::Placeholder | Self::Cleared => 0,
            Self::Native(chain) => chain.body.items(),
            Self::Classic(classic) => classic.cardinality(),
        }
    }

    pub fn error_now(&self) -> f64 {
        match self {
            Self::Missing | Self::Placeholder | Self::Cleared => 0.0,
            Self::Native(chain) => chain.error_now(),
            Self::Classic(classic) => classic.stats(0).error_now,
        }
    }
}
