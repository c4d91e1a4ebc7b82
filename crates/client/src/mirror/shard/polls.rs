//! What a shard does with the reply to a poll.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Instant;

use super::{Held, Load, PAUSES, QUIET_TIMES, Shard};
use crate::error::Result;
use crate::mirror::copies::Adds;
use crate::mirror::protocol::Polled;
use crate::mirror::shared::Shared;
use crate::mirror::snapshot::{self, Snapshot};

/// A snapshot starts again if adds outrun it by this much.
const MAX_BACKLOG_BYTES: usize = 256 << 20;

impl Shard {
    /// Takes the news of a poll. What its copy must be given is appended to `adds`.
    pub fn take_news<'a>(&mut self, shared: &Shared, polled: &'a Polled, adds: &mut Vec<Adds<'a>>) {
        let Some(feed) = self.feed.as_mut().filter(|feed| feed.is_followed) else { return };
        let news = polled.news_of(feed.cursor.epoch);
        for entry in news {
            let follows_on = |hashes: &&[u8]| {
                let count = entry.cursor.position.wrapping_sub(feed.cursor.position);
                count.checked_mul(feed.width as u64) == Some(hashes.len() as u64)
            };
            let hashes = entry.hashes.as_deref().filter(follows_on);
            let Some(hashes) = hashes.filter(|_| self.backlog.len() < MAX_BACKLOG_BYTES) else {
                adds.retain(|adds| adds.shard != self.number);
                return self.start_again(shared);
            };
            feed.cursor = entry.cursor;
            match self.held {
                Held::Nothing => self.backlog.extend(hashes),
                _ => adds.push(Adds { shard: self.number, hashes, width: feed.width }),
            }
        }
        if self.held == Held::Inexact && !news.is_empty() {
            if matches!(&self.load, Load::Running(snapshot) if snapshot.has_begun()) {
                self.give_up_refresh();
            }
            (self.load, self.last_add) = (Load::Idle, Instant::now());
            self.excused_sync = self.current_for_sync;
            shared.update(self.number, |status| status.excused_sync = self.excused_sync);
        }
    }

    /// Acts on a poll that has left no news behind. `lease_end` is `None` if its lease is of no use.
    pub fn note_caught_up(&mut self, shared: &Shared, lease_end: Option<u64>) {
        if !self.is_followed() {
            return self.stop_answering(shared);
        }
        if let Err(why) = self.install_snapshot(shared) {
            self.fail_load(shared, why);
        }
        let Some(lease_end) = lease_end.filter(|_| self.held != Held::Nothing) else { return };
        shared.copies.grant(self.number, lease_end);
        let syncs = shared.syncs.load(SeqCst);
        if self.held == Held::Inexact && shared.copies.is_current(self.number) {
            self.current_for_sync = syncs;
            let is_wanted = syncs > self.excused_sync || self.last_add.elapsed() > self.quiet_time;
            if is_wanted && matches!(self.load, Load::Idle) {
                self.load = Load::NeedsTurn;
            }
        }
        if matches!(self.load, Load::Idle) && self.pause != PAUSES[0] {
            self.pause = PAUSES[0];
            shared.update(self.number, |status| status.problem = None);
        }
    }

    fn install_snapshot(&mut self, shared: &Shared) -> Result<()> {
        let stored = match std::mem::replace(&mut self.load, Load::Idle) {
            Load::Running(Snapshot::Complete(stored)) => stored,
            unfinished => {
                self.load = unfinished;
                return Ok(());
            }
        };
        let backlog = std::mem::take(&mut self.backlog);
        shared.copies.set(self.number, Some(snapshot::finish(stored, &backlog)?));
        self.held = if backlog.is_empty() { Held::Exact } else { Held::Inexact };
        (self.last_add, self.quiet_time) = (Instant::now(), QUIET_TIMES[0]);
        shared.update(self.number, |status| status.is_exact = backlog.is_empty());
        shared.reloads.fetch_add(std::mem::replace(&mut self.has_loaded, true).into(), Relaxed);
        Ok(())
    }
}
