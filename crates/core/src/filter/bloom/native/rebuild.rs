//! Beginning and committing the rebuild of a native Bloom filter.

use std::mem::{replace, take};

use super::Bloom;
use super::previous::Previous;
use crate::base::budget::Refusal;
use crate::base::buffer::discard;
use crate::filter::traits::FilterValue;

fn discard_contents(previous: Previous) {
    let bytes = previous.bytes();
    discard(previous, bytes);
}

impl Bloom {
    #[inline]
    pub fn is_rebuilding(&self) -> bool {
        self.previous().is_some()
    }

    /// Makes this fresh filter the start of a rebuild of what a key holds.
    ///
    /// It takes the contents of `old`, which can then only be dropped. If `old` is a guard, this
    /// filter becomes one in the same state. A failure leaves `old` as it was.
    pub fn begin_rebuild(
        &mut self,
        old: Option<&mut (dyn FilterValue + 'static)>,
    ) -> Result<(), Refusal> {
        let extras = self.extras_mut()?;
        extras.guard = old.as_ref().and_then(|old| old.guard()).or(extras.guard);
        extras.previous = Some(match old {
            None => Previous::Missing,
            Some(old) => match old.downcast_mut::<Self>() {
                Some(native) => Previous::Native(take(&mut native.chain)),
                None => Previous::Classic(take(old.downcast_mut().expect("a Bloom filter"))),
            },
        });
        Ok(())
    }

    /// Marks this fresh filter as standing in for a list that is being loaded. It is not ready, and
    /// behaves as the rebuild of a missing key.
    pub fn make_placeholder(&mut self) -> Result<(), Refusal> {
        self.extras_mut()?.previous = Some(Previous::Placeholder);
        Ok(())
    }

    pub fn is_placeholder(&self) -> bool {
        matches!(self.previous(), Some(Previous::Placeholder))
    }

    /// Returns the count of the contents that a rebuild has set aside.
    pub fn previous_items(&self) -> u64 {
        self.previous().map_or(0, Previous::items)
    }

    /// Drops the old contents. Returns false if there is no rebuild.
    pub fn commit_rebuild(&mut self) -> bool {
        let previous = self.extras.as_mut().and_then(|extras| extras.previous.take());
        let Some(previous) = previous else { return false };
        discard_contents(previous);
        self.extras.take_if(|extras| extras.guard.is_none());
        self.chain.stamp.renew();
        true
    }

    /// Empties the old contents, and leaves the rebuild open.
    pub(super) fn clear_previous(&mut self) {
        if let Some(previous) = self.previous_mut().filter(|previous| previous.is_known()) {
            discard_contents(replace(previous, Previous::Cleared));
        }
    }
}
