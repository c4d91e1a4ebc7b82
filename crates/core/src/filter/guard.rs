//! The state of a guard: a filter whose "absent" stands in for a database.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

/// Whether a guard has every add that was acknowledged. A header stores this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trust {
    #[default]
    Trusted,
    /// It may have lost adds.
    InDoubt,
    /// It may have lost adds, and a rebuild has begun since, whose commit will end the doubt.
    Recovering,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Guard {
    trust: Trust,
    /// Many guards share this flag, so that a server can put them all in doubt without visiting them.
    alarm: Option<&'static AtomicBool>,
}

impl Guard {
    pub fn new(trust: Trust) -> Self {
        Self { trust, alarm: None }
    }

    /// Returns the same guard, which will be in doubt once `alarm` is set.
    pub fn listening_to(self, alarm: &'static AtomicBool) -> Self {
        Self { trust: self.trust(), alarm: Some(alarm) }
    }

    #[inline]
    pub fn trust(self) -> Trust {
        if self.alarm.is_some_and(|alarm| alarm.load(Relaxed)) {
            Trust::InDoubt
        } else {
            self.trust
        }
    }

    #[inline]
    pub fn is_in_doubt(self) -> bool {
        self.trust() != Trust::Trusted
    }
}
