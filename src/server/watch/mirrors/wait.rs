//! Writers that wait for a key's mirrors.

use std::time::Instant;

use super::feed::Cursor;
use super::state::{KeyName, State, Waiter};
use crate::server::blocking::{Blocked, Callback};

impl State {
    /// Returns true if the writer need not wait. Otherwise it is blocked, and gets `OK` later.
    pub fn wait(
        &mut self,
        (database, name): KeyName,
        not_before: Instant,
        block: impl FnOnce() -> Blocked,
        reply_to_poll: Callback,
    ) -> bool {
        let end_of = |&mut epoch| Cursor { epoch, position: self.feeds[&epoch].journal.end() };
        let goals: Vec<_> = self.epochs.of(database, name).map(end_of).collect();
        if not_before <= self.now && self.are_reached(&goals) {
            return true;
        }
        // Now that someone waits, nothing is gained by gathering more adds.
        for &client in goals.iter().flat_map(|goal| self.feeds[&goal.epoch].followers.keys()) {
            self.sessions.entry(client).and_modify(|session| session.quiet_until = self.now);
            self.to_wake.push(client);
        }
        self.wake_polls(reply_to_poll);
        if not_before > self.now {
            self.wake_at(not_before);
        }
        self.waiters.push(Waiter { client: block(), goals, not_before });
        false
    }

    /// Tells whether every mirror that holds a lease has acknowledged these places.
    fn are_reached(&self, goals: &[Cursor]) -> bool {
        let holds_lease =
            |client| self.sessions[client].lease_end.is_some_and(|end| end > self.now);
        goals.iter().all(|goal| {
            let mut followers =
                self.feeds.get(&goal.epoch).into_iter().flat_map(|it| &it.followers);
            followers.all(|(client, follower)| {
                (!follower.must_reload && follower.acknowledged >= goal.position)
                    || !holds_lease(client)
            })
        })
    }

    pub fn release_waiters(&mut self) {
        for waiter in std::mem::take(&mut self.waiters) {
            if waiter.not_before > self.now {
                self.wake_at(waiter.not_before);
            } else if self.are_reached(&waiter.goals) {
                waiter.client.release(|call| call.reply().ok());
                continue;
            }
            self.waiters.push(waiter);
        }
    }
}
