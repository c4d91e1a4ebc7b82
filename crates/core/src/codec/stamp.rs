//! How a client can tell that a filter is no longer the one that it began to work on.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, AtomicU32, Ordering::Relaxed};

/// The bit of the version that says that someone has read it.
const WAS_READ: u16 = 1;

/// A filter's identity and version. Neither is saved, so a load or a copy gets new ones.
#[derive(Debug)]
pub struct Stamp {
    /// Kept as bytes, so that it fits in the padding of a small key.
    identity: [u8; 4],
    /// It rises only when it has been read since it last rose, so sixteen bits last long.
    version: AtomicU16,
}

impl Stamp {
    /// Returns a number that stays the same until the filter is emptied or its contents are replaced.
    pub fn identity(&self) -> u32 {
        u32::from_ne_bytes(self.identity)
    }

    /// Returns a number that also changes whenever data moves, which is when the chunks of a dump
    /// stop belonging together.
    pub fn value(&self) -> u32 {
        self.identity().wrapping_add((self.version.fetch_or(WAS_READ, Relaxed) >> 1).into())
    }

    /// Notes that data has moved or has been deleted.
    #[inline]
    pub fn note_move(&mut self) {
        let version = self.version.get_mut();
        *version = version.wrapping_add(*version & WAS_READ);
    }

    /// Gives the filter a new identity, because it has been emptied or its contents were replaced.
    pub fn renew(&mut self) {
        *self = Self::default();
    }
}

impl Default for Stamp {
    fn default() -> Self {
        /// Keeps the stamps of filters that were made one after the other far apart.
        const STEP: u32 = 0x9e37_79b9;
        static NEXT: LazyLock<AtomicU32> =
            LazyLock::new(|| AtomicU32::new(RandomState::new().hash_one(()) as u32));
        Self { identity: NEXT.fetch_add(STEP, Relaxed).to_ne_bytes(), version: 0.into() }
    }
}
