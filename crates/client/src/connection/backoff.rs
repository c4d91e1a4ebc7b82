//! The pauses between the attempts of one call.

use std::time::{Duration, Instant};

use crate::error::Result;
use crate::interrupt;

/// Spaces out the attempts of one call, and ends them after a time.
pub(super) struct Backoff {
    first_failure: Option<Instant>,
    pause: Duration,
}

impl Backoff {
    const MAX_PAUSE: Duration = Duration::from_millis(250);

    pub fn new() -> Self {
        Self { first_failure: None, pause: Duration::from_micros(500) }
    }

    /// Returns whether less than `limit` has passed since the first failure.
    pub fn allows_retry(&mut self, limit: Duration) -> bool {
        self.first_failure.get_or_insert_with(Instant::now).elapsed() < limit
    }

    /// Pauses before the next attempt. Fails if the call has been interrupted.
    pub fn wait(&mut self) -> Result<()> {
        std::thread::sleep(self.pause);
        self.pause = (self.pause * 2).min(Self::MAX_PAUSE);
        interrupt::check()
    }
}
