//! Making sure that the server which a client talks to is still the primary.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::address::Address;
use super::backoff::Backoff;
use super::client::Client;
use super::connector::Greeting;
use super::sentinel_watch::Standing;
use crate::error::{Result, fail};

impl Client {
    /// From now on, notices a failover as soon as the Sentinels begin it, and not only when the old
    /// primary closes its connections. This takes a thread for each Sentinel.
    pub(crate) fn keep_watching_sentinels(&self) {
        self.shared.watches_sentinels.store(true, Relaxed);
    }

    /// Asks the Sentinels again, waits for a failover that is under way, and returns the primary.
    /// Returns `None` for a URL without Sentinels.
    ///
    /// A primary that Sentinels have replaced goes on acknowledging writes for several seconds, and
    /// then loses them. A job calls this before it reports success.
    #[doc(hidden)]
    pub fn confirm_primary(&self) -> Result<Option<Address>> {
        if !self.uses_sentinels() {
            return Ok(None);
        }
        self.state().routes = None;
        self.while_unavailable(|| self.address()).map(Some)
    }

    /// Returns what the Sentinels say of a server. `lease` is for how long the caller relies on it.
    pub(crate) fn standing_of(&self, server: &Address, lease: Duration) -> Standing {
        if !self.uses_sentinels() {
            return Standing::NoSentinels;
        }
        let state = self.state();
        state.watch.as_ref().map_or(Standing::Unknown, |watch| watch.standing_of(server, lease))
    }

    /// Fails unless the client's server was the primary less than half a `lease` ago.
    ///
    /// That is enough for a read to see every add that has waited for mirrors, because a newly
    /// promoted server makes such adds wait for one lease. A cluster's replica needs no check, since
    /// it sends reads on to its primary.
    pub(crate) fn require_primary(&self, lease: Duration) -> Result<()> {
        let is_recent = |time: Instant| time.elapsed() < lease / 2;
        let mut backoff = Backoff::new();
        loop {
            let server = self.address()?;
            match self.standing_of(&server, lease) {
                Standing::NoSentinels if self.state().was_primary_at.is_some_and(is_recent) => {}
                Standing::NoSentinels => self.ask_role()?,
                Standing::PrimaryAt(asked_at) if is_recent(asked_at) => {}
                _ if backoff.allows_retry(self.connect_timeout()) => {
                    backoff.wait()?;
                    continue;
                }
                _ => {
                    fail!(Unavailable, "the Sentinels do not confirm that {server} is the primary")
                }
            }
            return Ok(());
        }
    }

    fn ask_role(&self) -> Result<()> {
        let asked_at = Instant::now();
        if !self.shared.is_cluster.load(Relaxed) {
            let greeting: Greeting = self.ask("HELLO", 2)?;
            if greeting.is_replica() {
                let server = self.address()?;
                // The URL's name may lead to the new primary by the next call.
                self.note_failure(&server);
                fail!(ReadOnly, "{server} is a replica, and mirrors follow the primary");
            }
        }
        self.state().was_primary_at = Some(asked_at);
        Ok(())
    }
}
