//! The commands with which a shard follows its key and loads its copy, and their replies.

use std::time::Instant;

use super::{Feed, Load, Shard, is_about_the_key};
use crate::connection::{Operation, Reply};
use crate::error::{Error, ErrorKind, Result};
use crate::mirror::protocol::{self, Followed, Turn, unexpected};
use crate::mirror::shared::Shared;
use crate::mirror::snapshot::Snapshot;

fn is_outage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Connection | ErrorKind::Timeout | ErrorKind::Unavailable)
}

impl Shard {
    /// Returns when the shard has commands to send, or `None` if it only needs polls.
    pub fn due(&self) -> Option<Instant> {
        match self.load {
            _ if self.waits_to_resume() => Some(self.not_before),
            Load::Idle | Load::Running(Snapshot::Complete(_)) => None,
            Load::NeedsTurn => Some(self.not_before),
            Load::Running(_) => Some(self.not_before.max(self.turn)),
        }
    }

    /// Returns what its next commands cost the server, in bytes of a chunk.
    pub fn cost(&self) -> u64 {
        const OF_A_COMMAND: u64 = 4096;
        OF_A_COMMAND + if let Load::Running(snapshot) = &self.load { snapshot.cost() } else { 0 }
    }

    /// Returns whether its next commands begin with `BF.FOLLOW`.
    pub fn will_follow(&self) -> bool {
        !self.is_followed() && (self.feed.is_some() || matches!(self.load, Load::Running(_)))
    }

    /// Returns its next commands.
    pub fn commands(&self, key: &[u8]) -> Vec<Operation> {
        match (&self.feed, &self.load) {
            (Some(feed), _) if !feed.is_followed => vec![protocol::follow(key, Some(feed.cursor))],
            (None, Load::Running(snapshot)) => {
                [vec![protocol::follow(key, None)], snapshot.commands(key)].concat()
            }
            (_, Load::Running(snapshot)) => snapshot.commands(key),
            (_, Load::NeedsTurn | Load::Idle) => vec![protocol::schedule(key)],
        }
    }

    /// Takes the replies to [`Self::commands`]. Returns the session, if one of them names it.
    pub fn take_replies(&mut self, shared: &Shared, replies: Vec<Reply>) -> Option<u64> {
        let (mut replies, mut session) = (replies.into_iter().peekable(), None);
        if self.will_follow() {
            match replies.next().ok_or_else(unexpected).and_then(Followed::parse) {
                Ok(Followed { session: named, cursor, hashing }) => {
                    let width = hashing.width().get();
                    self.feed = Some(Feed { cursor, width, is_followed: true });
                    session = Some(named);
                }
                Err(why) if why.kind() == ErrorKind::Changed || is_about_the_key(&why) => {
                    self.start_again(shared);
                    self.postpone(shared, why);
                    return None;
                }
                Err(why) => {
                    self.stop_answering(shared);
                    self.postpone(shared, why);
                    return None;
                }
            }
        }
        match replies.peek().is_some().then(|| self.advance_load(replies)) {
            Some(Err(why)) => self.fail_load(shared, why),
            // The server can be reached again, however long the rest of the load may take.
            _ => {
                shared.update(self.number, |status| _ = status.problem.take_if(|it| is_outage(it)))
            }
        }
        session
    }

    fn advance_load(&mut self, mut replies: impl Iterator<Item = Reply>) -> Result<()> {
        self.load = Load::Running(match std::mem::replace(&mut self.load, Load::Idle) {
            Load::Running(snapshot @ Snapshot::Whole(_)) => match snapshot.advance(replies) {
                Err(why)
                    if matches!(why.kind(), ErrorKind::Permission | ErrorKind::UnknownCommand) =>
                {
                    self.may_dump = false;
                    Snapshot::Header
                }
                advanced => advanced?,
            },
            Load::Running(snapshot) => snapshot.advance(replies)?,
            Load::NeedsTurn | Load::Idle => {
                let turn = Turn::parse(replies.next().ok_or_else(unexpected)?)?;
                self.turn = Instant::now() + turn.delay;
                Snapshot::new(turn.bytes, self.may_dump)
            }
        });
        Ok(())
    }
}
