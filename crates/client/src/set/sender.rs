//! Sending the pieces of a job to a set, while its keys are watched.

use redis::FromRedisValue;

use super::bulk::{Bulk, Packed, Verb};
use super::pieces::Piece;
use super::{Set, Watch};
use crate::connection::{Reply, parse};
use crate::error::{ErrorKind, Outcome, Result};

/// Sends one kind of bulk command, and fails if a key stops being the one that it began with.
pub(crate) struct Sender<'a> {
    pub watch: Watch<'a>,
    bulk: Bulk,
    verb: Verb,
}

impl<'a> Sender<'a> {
    pub fn begin(set: &'a Set, verb: Verb) -> Result<Self> {
        let (watch, bulk) = (Watch::begin(set)?, Bulk::new(set.clone()));
        if set.family.is_filter() {
            bulk.learn(set.client.send(&bulk.questions()));
        }
        Ok(Self { watch, bulk, verb })
    }

    /// Returns a function that prepares a piece for [`Self::send`]. It can run on any thread.
    pub fn packer<P: Piece>(&self) -> impl Fn(&P) -> Packed + use<P> {
        let (bulk, verb) = (self.bulk.clone(), self.verb);
        move |piece| bulk.pack(&verb, &piece.data())
    }

    /// Returns the reply of each of `packed.shards`. Before the keys are checked, `note` can tell
    /// the watch what the replies show to have been added.
    pub fn send<T: FromRedisValue>(
        &mut self,
        piece: &impl Piece,
        packed: &mut Packed,
        note: impl FnOnce(&mut Watch, &Packed, &[T]),
    ) -> Result<Vec<T>> {
        let (mut replies, mut sightings) = self.watch.send(std::mem::take(&mut packed.operations));
        if replies.iter().any(Result::is_err) {
            self.bulk.resend_refused(packed, &piece.data(), &mut replies, |again| {
                let replies;
                (replies, sightings) = self.watch.send(again.operations);
                replies
            });
        }
        let any_unknown = replies.iter().any(is_unknown);
        let any_applied = self.verb.is_write && replies.iter().any(Result::is_ok);
        let keys = packed.shards.iter().map(|&shard| &self.bulk.set.shards.keys()[shard]);
        let parsed = replies
            .into_iter()
            .zip(keys)
            .map(|(it, key)| parse(it).map_err(|why| why.for_key(key)));
        match parsed.collect::<Result<Vec<T>>>() {
            Ok(replies) => {
                note(&mut self.watch, packed, &replies);
                self.watch.check(sightings).map(|()| replies)
            }
            Err(why) => {
                // A key that has changed is the cause of whatever the piece was refused for.
                let change = self.watch.check(sightings).err();
                let why = change.filter(|it| it.kind() == ErrorKind::Changed).unwrap_or(why);
                let why = if any_applied { why.after_writes() } else { why };
                Err(if any_unknown { why.with_outcome(Outcome::Unknown) } else { why })
            }
        }
    }
}

fn is_unknown(reply: &Reply) -> bool {
    reply.as_ref().is_err_and(|why| why.outcome() == Outcome::Unknown)
}
