//! The state of a guard: a filter whose "absent" stands in for a database.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Tells whether a guard may have lost adds. A header stores [`Self::is_in_doubt`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Guard {
    was_in_doubt: bool,
    /// Many guards share this flag, so that a server can put them all in doubt without visiting them.
    alarm: Option<&'static AtomicBool>,
}

impl Guard {
    pub fn new(is_in_doubt: bool) -> Self {
        Self { was_in_doubt: is_in_doubt, alarm: None }
    }

    /// Returns the same guard, which will be in doubt once `alarm` is set.
    pub fn listening_to(self, alarm: &'static AtomicBool) -> Self {
        Self { was_in_doubt: self.is_in_doubt(), alarm: Some(alarm) }
    }

    #[inline]
    pub fn is_in_doubt(self) -> bool {
        self.was_in_doubt || self.alarm.is_some_and(|alarm| alarm.load(Relaxed))
    }
}
