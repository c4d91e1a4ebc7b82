//! How long a client's calls wait and retry.

use std::time::Duration;

use super::client::Client;
use super::state::Limits;

impl Client {
    /// Returns whether the options allow another attempt after a lost connection.
    pub(crate) fn retries_after_failures(&self) -> bool {
        !self.retry_for().is_zero()
    }

    /// Returns a clone that waits no longer than `timeout` for a server, and retries for no longer
    /// than `retry_for`.
    pub(crate) fn with_limits(&self, timeout: Duration, retry_for: Duration) -> Self {
        Self { limits: Limits { timeout, retry_for }, ..self.clone() }
    }

    /// Returns a clone that tries only once, for a question whose answer is not essential.
    pub(crate) fn without_retries(&self) -> Self {
        self.with_limits(self.limits.timeout, Duration::ZERO)
    }

    pub(crate) fn retry_for(&self) -> Duration {
        self.connector().options.retry_for.min(self.limits.retry_for)
    }

    pub(super) fn connect_timeout(&self) -> Duration {
        self.connector().options.connect_timeout.min(self.limits.timeout)
    }

    pub(super) fn reply_timeout(&self) -> Duration {
        self.connector().options.reply_timeout.min(self.limits.timeout)
    }
}
