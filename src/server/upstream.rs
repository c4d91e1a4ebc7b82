//! A write from a primary or an AOF that fails here. Nobody reads its reply.

use bloomline_core::base::budget::Refusal;

use super::call::Call;
use super::error::Error;
use super::log::{halt, log};
use super::metrics::UPSTREAM_FAILURES;

impl Call<'_> {
    /// Counts and logs a write that failed, if it came from a primary or an AOF. An error that a
    /// command returns comes here by itself. The command must report one that is only an element of
    /// its reply.
    #[cold]
    pub fn note_failed_write(&self, error: &Error) {
        match error {
            _ if !self.is_upstream() => {}
            // RedisBloom passes on adds that it has refused itself.
            Error::Refused(Refusal::Full, _) => {}
            Error::Refused(Refusal::OutOfMemory, _) => halt(
                "out of memory for a write from a primary or an AOF; stopping, since to go on \
                 would lose it",
            ),
            _ => {
                let count = UPSTREAM_FAILURES.raise();
                if count.is_power_of_two() {
                    let cause = error.text();
                    log(&format!(
                        "writes from a primary or an AOF that failed: {count}; the latest: {cause}"
                    ));
                }
            }
        }
    }
}
