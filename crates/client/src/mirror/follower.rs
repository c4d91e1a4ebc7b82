//! The thread that follows a mirror's keys on one node, over one connection.
//!
//! Each round sends the commands of the shards that are loading, and then one poll. So the other
//! shards keep their lease during a long download. A poll acknowledges the reply to the one before,
//! so it is sent only when that reply has been applied.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::protocol::{self, Polled};
use super::shard::Shard;
use super::shared::Shared;
use super::threads::{Node, Threads};
use super::{clock, snapshot};
use crate::connection::{Address, Dedicated, Operation, Reply, Standing};
use crate::error::{Error, ErrorKind, Result};

/// The longest wait in a poll, which is also how long new work can go unnoticed.
const MAX_POLL: Duration = Duration::from_millis(250);
/// A connection that is silent for this long is given up.
const MAX_SILENCE: Duration = Duration::from_secs(3);

struct Follower<'a> {
    threads: &'a Arc<Threads>,
    shared: &'a Shared,
    node: Node,
    shards: Vec<Shard>,
    connection: Option<Dedicated>,
    session: Option<u64>,
    /// The session of a lost connection. Writers wait for its lease until it is ended.
    lost_session: Option<u64>,
    /// Whether no copy relies any more on the lost session's lease, or on the journal that it keeps.
    may_end_lost_session: bool,
    /// Whether the connection has just been lost, so that the same node deserves one more attempt.
    is_reconnecting: bool,
    /// Whether the previous round had commands besides its poll, whose replies may have been large.
    was_loading: bool,
}

/// Runs until the node has none of the mirror's keys, or the mirror is closed.
pub fn run(threads: &Arc<Threads>, node: Node) {
    let mut follower = Follower {
        threads,
        shared: &threads.shared,
        node,
        shards: Vec::new(),
        connection: None,
        session: None,
        lost_session: None,
        may_end_lost_session: false,
        is_reconnecting: false,
        was_loading: false,
    };
    while threads.collect(&follower.node, &mut follower.shards) {
        if !std::mem::take(&mut follower.is_reconnecting) {
            follower.hand_over();
        }
        follower.round();
        follower.shared.note_progress();
    }
    follower.leave();
}

impl Follower<'_> {
    /// Gives the shards that it does not follow yet, and that are on other nodes, to their threads.
    fn hand_over(&mut self) {
        if self.shards.iter().all(Shard::is_followed) {
            return;
        }
        let (shared, now) = (self.shared, Instant::now());
        let is_due =
            |shard: &Shard| !shard.is_followed() && shard.due().is_some_and(|due| due <= now);
        // A key that must be loaded anew may now belong to a set with another number of shards.
        let loads = self.shards.iter().any(|shard| is_due(shard) && !shard.waits_to_resume());
        let mut failure = loads.then(|| shared.filter.recheck_shards().err()).flatten();
        let mut leaving = HashMap::<Address, Vec<Shard>>::new();
        for mut shard in std::mem::take(&mut self.shards) {
            if is_due(&shard) {
                let key = &shared.keys()[shard.number];
                match failure.clone().map_or_else(|| shared.client().node_of(key), Err) {
                    Ok(node) if Some(&node) == self.node.as_ref() => {}
                    Ok(node) => {
                        shard.stop_answering(shared);
                        leaving.entry(node).or_default().push(shard);
                        continue;
                    }
                    Err(why) => shard.postpone(shared, failure.insert(why).clone()),
                }
            }
            self.shards.push(shard);
        }
        for (node, shards) in leaving {
            if let Err((mut shards, why)) = self.threads.give(Some(node), shards) {
                shards.iter_mut().for_each(|shard| shard.postpone(shared, why.clone()));
                self.shards.append(&mut shards);
            }
        }
    }

    /// Sends what is due and a poll, and acts on the replies.
    fn round(&mut self) {
        let Some(next_due) = self.time_to_next_command() else { return };
        let is_idle = !next_due.is_zero() && self.session.is_none();
        let Some(node) = self.node.clone().filter(|_| !is_idle) else {
            return self.threads.sleep(&self.node, next_due);
        };
        if let Err(why) = self.connect(&node) {
            return self.disconnect(&why);
        }
        let ended = self.lost_session.take_if(|_| self.may_end_lost_session);
        let mut batch: Vec<_> = ended.into_iter().map(protocol::unfollow).collect();
        let steps = self.due_commands(&mut batch);
        let polls =
            self.session.is_some() || steps.iter().any(|it| self.shards[it.0].will_follow());
        batch.extend(polls.then(|| protocol::poll(next_due)));

        let (sent_at, connection) = (Instant::now(), self.connection.as_mut().expect("connected"));
        let mut replies = connection.send(&batch);
        if connection.is_broken()
            && let Some(Err(why)) = replies.last()
        {
            self.is_reconnecting = self.session.is_some();
            return self.disconnect(&why.clone());
        }
        if std::mem::replace(&mut self.was_loading, !steps.is_empty()) && steps.is_empty() {
            connection.release_buffer();
        }
        let poll = replies.pop_if(|_| polls);
        let mut replies = replies.into_iter().skip(ended.iter().len());
        for (index, count) in steps {
            let replies: Vec<Reply> = replies.by_ref().take(count).collect();
            self.session = self.shards[index].take_replies(self.shared, replies).or(self.session);
        }
        // Without a session, every `FOLLOW` has failed, and its shard has the better error.
        if let Some(poll) = poll.filter(|_| self.session.is_some())
            && let Err(why) = Polled::parse(poll).and_then(|it| self.take_poll(&it, &node, sent_at))
        {
            self.shards.iter().for_each(|shard| shard.stop_answering(self.shared));
            self.disconnect(&why);
        }
    }

    /// Returns how long a poll may wait, or `None` if there is no shard.
    fn time_to_next_command(&self) -> Option<Duration> {
        let now = Instant::now();
        let wait = |shard: &Shard| shard.due().map_or(MAX_POLL, |due| due.duration_since(now));
        self.shards.iter().map(wait).min().map(|wait| wait.min(MAX_POLL))
    }

    fn connect(&mut self, node: &Address) -> Result<()> {
        if self.connection.is_none() {
            let connection = self.shared.client().dedicated(node, MAX_SILENCE)?;
            self.threads.set_interrupter(&self.node, Some(connection.interrupter()?));
            self.connection = Some(connection);
        }
        Ok(())
    }

    /// Appends the commands that are due, up to about the cost of one chunk. Returns the index of
    /// each shard that has some, and their number.
    fn due_commands(&self, batch: &mut Vec<Operation>) -> Vec<(usize, usize)> {
        let (now, mut steps, mut cost) = (Instant::now(), Vec::new(), 0);
        for (index, shard) in self.shards.iter().enumerate() {
            if cost < snapshot::CHUNK_BYTES && shard.due().is_some_and(|due| due <= now) {
                let commands = shard.commands(&self.shared.keys()[shard.number]);
                cost += shard.cost();
                steps.push((index, commands.len()));
                batch.extend(commands);
            }
        }
        steps
    }

    fn take_poll(&mut self, polled: &Polled, node: &Address, sent_at: Instant) -> Result<()> {
        let (shared, mut adds) = (self.shared, Vec::new());
        self.shards.iter_mut().for_each(|shard| shard.take_news(shared, polled, &mut adds));
        let refused = shared.copies.add(&adds);
        let refused = self.shards.iter_mut().filter(|shard| refused.contains(&shard.number));
        refused.for_each(|shard| shard.start_again(shared));

        let Some(lease) = polled.lease else { return Ok(()) };
        shared.note_lease(lease);
        // A primary that Sentinels have replaced goes on granting leases for several seconds.
        let start = match shared.client().standing_of(node, lease) {
            Standing::NoSentinels => Some(sent_at),
            Standing::PrimaryAt(asked_at) => Some(asked_at.min(sent_at)),
            Standing::Unknown => None,
            Standing::Replaced => {
                let message = format!("the Sentinels no longer name {node} as the primary");
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
        };
        let lease_end = start.map(|start| clock::lease_end(start, lease));
        self.shards.iter_mut().for_each(|shard| shard.note_caught_up(shared, lease_end));
        self.may_end_lost_session = !self.shards.iter().any(Shard::waits_to_resume);
        Ok(())
    }

    fn disconnect(&mut self, why: &Error) {
        self.threads.set_interrupter(&self.node, None);
        self.connection = None;
        self.lost_session = self.session.take().or(self.lost_session);
        self.may_end_lost_session = false;
        for shard in &mut self.shards {
            shard.note_disconnected();
            if !self.is_reconnecting {
                shard.postpone(self.shared, why.clone());
            }
        }
    }

    /// Ends its sessions, so that no writer waits for their leases.
    fn leave(self) {
        self.shards.iter().for_each(|shard| shard.stop_answering(self.shared));
        let sessions = self.session.into_iter().chain(self.lost_session);
        let batch: Vec<_> = sessions.map(protocol::unfollow).collect();
        let Some(node) = self.node.as_ref().filter(|_| !batch.is_empty()) else { return };
        // Its own connection may have been interrupted.
        if let Ok(mut connection) = self.shared.client().dedicated(node, MAX_SILENCE) {
            let _the_leases_end_anyway = connection.send(&batch);
        }
    }
}
