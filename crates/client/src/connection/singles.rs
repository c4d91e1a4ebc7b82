//! Calls about one item. Those that are on their way to one node at the same time share a batch.

use std::sync::Arc;

use redis::Value;

use super::client::Client;
use super::delivery::{Delivery, Lanes, SingleLookup, Write};
use super::operation::Operation;
use super::reply::{Reply, parse};
use crate::error::{Error, ErrorKind, Result};
use crate::interrupt;

impl Client {
    /// Returns whether an item is present. Lookups of the same key become one command.
    pub(crate) fn look_up_shared(&self, lookup: SingleLookup) -> Result<bool> {
        let lanes = self.lanes_to(&lookup.key);
        lanes.lookups.join(lookup, |all| for_all(all.len(), || self.send_lookups(&all)))
    }

    /// Does what [`Self::send_writes`] does for one write, in a batch with those of other threads.
    pub(crate) fn write_shared(&self, key: &[u8], write: Write) -> Delivery {
        self.lanes_to(key).writes.join(write, |all| for_all(all.len(), || self.send_writes(all)))
    }

    fn lanes_to(&self, key: &[u8]) -> Arc<Lanes> {
        // Without a route, the attempt to send finds one or fails as it should.
        let node = self.node_of(key).ok();
        Arc::clone(self.state().lanes.entry((node, self.limits)).or_default())
    }

    fn send_lookups(&self, lookups: &[SingleLookup]) -> Vec<Result<bool>> {
        let target = |at: &usize| (lookups[*at].command, &lookups[*at].key);
        let mut order: Vec<_> = (0..lookups.len()).collect();
        order.sort_by_key(target);
        let groups: Vec<_> = order.chunk_by(|one, next| target(one) == target(next)).collect();
        let command = |group: &&[usize]| {
            let items: Vec<&[u8]> = group.iter().map(|&at| &lookups[at].item[..]).collect();
            let (command, key) = target(&group[0]);
            Operation::read(command, key, items)
        };
        let replies = self.send(&groups.iter().map(command).collect::<Vec<_>>());
        let mut answers = vec![Ok(false); lookups.len()];
        for (group, reply) in groups.into_iter().zip(replies) {
            let found = parse_answers(reply, group.len());
            for (place, &at) in group.iter().enumerate() {
                answers[at] = found.as_ref().map(|found| found[place]).map_err(Error::clone);
            }
        }
        answers
    }

    /// Sends writes, and behind them the commands that must follow them, in one round trip.
    ///
    /// If such a command fails after its write has succeeded, the write gets its error.
    pub(crate) fn send_writes(&self, writes: Vec<Write>) -> Vec<Delivery> {
        let (mut batch, thens): (Vec<_>, Vec<_>) =
            writes.into_iter().map(|write| (write.operation, write.then)).unzip();
        let mut distinct: Vec<&Operation> = thens.iter().flatten().collect();
        distinct.sort_unstable_by_key(|operation| &operation.bytes);
        distinct.dedup_by_key(|operation| &operation.bytes);
        batch.extend(distinct.iter().copied().cloned());

        let mut deliveries = self.deliver(&batch);
        let after = deliveries.split_off(thens.len()).into_iter().map(|it| it.reply);
        // A write that was sent again has run after the command that was to follow it.
        let after: Vec<Reply> = match deliveries.iter().any(|it| it.was_resent && it.reply.is_ok())
        {
            true => self.send(&batch[thens.len()..]),
            false => after.collect(),
        };
        for (delivery, then) in deliveries.iter_mut().zip(&thens) {
            let Some(then) = then.as_ref().filter(|_| delivery.reply.is_ok()) else { continue };
            if let Err(why) = &after[distinct.partition_point(|it| it.bytes < then.bytes)] {
                delivery.reply = Err(why.clone().after_unconfirmed_write());
            }
        }
        deliveries
    }
}

/// Sends a batch of so many calls. One thread's interruption must not fail the calls of others.
fn for_all<T>(calls: usize, send: impl FnOnce() -> T) -> T {
    if calls > 1 { interrupt::deferred(send) } else { send() }
}

/// Converts a reply that is a list of `count` booleans.
pub fn parse_answers(reply: Reply, count: usize) -> Result<Vec<bool>> {
    let answers = parse::<Vec<Value>>(reply)?.into_iter().map(|answer| parse(Ok(answer)));
    match answers.collect::<Result<Vec<bool>>>()? {
        answers if answers.len() == count => Ok(answers),
        _ => Err(Error::new(ErrorKind::InvalidData, "the server's reply is unexpected")),
    }
}
