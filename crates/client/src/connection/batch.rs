//! Sending a batch of operations, and sending again those that may be.
//!
//! | What happened | What follows |
//! |---|---|
//! | `MOVED`, `ASK` | It goes to the node that was named |
//! | `TRYAGAIN`, `LOADING`, `CLUSTERDOWN` and the like | It is sent again after a pause |
//! | `READONLY` | It is sent again once the primary has been looked up again |
//! | The connection failed before it was written whole | It is sent again on a new connection |
//! | The connection failed later | The same if it is safe to repeat; else its outcome is unknown |

use std::collections::BTreeMap;
use std::time::Duration;

use redis::{FromRedisValue, ToRedisArgs, Value};

use super::address::Address;
use super::backoff::Backoff;
use super::client::Client;
use super::delivery::Delivery;
use super::operation::{Effect, Operation};
use super::reply::{Failure, Redirect, Reply, parse};
use super::socket::Outgoing;
use crate::error::{Error, ErrorKind, Outcome, Result};

/// Redirections are part of a healthy cluster, so they are followed for at least this long.
const MIN_TIME_FOR_REDIRECTS: Duration = Duration::from_secs(10);

/// An operation that has no final reply yet.
#[derive(Default)]
struct Pending {
    /// Its place in the batch.
    index: usize,
    /// The node that an `ASK` has sent it to.
    asked_to: Option<Address>,
    /// Whether an earlier attempt may have been applied.
    may_be_applied: bool,
    /// Whether it has already been refused by a replica.
    met_replica: bool,
}

/// What became of one attempt, and at which node if one was found.
type Attempt = (Pending, Option<Address>, Result<Value, Failure>);

fn all_fail(pending: Vec<Pending>, why: &Error) -> Vec<Attempt> {
    pending.into_iter().map(|it| (it, None, Err(why.clone().into()))).collect()
}

#[doc(hidden)]
impl Client {
    /// Sends one operation, and converts its reply.
    pub fn call<T: FromRedisValue>(&self, operation: Operation) -> Result<T> {
        parse(self.send(&[operation]).remove(0))
    }

    /// Sends a keyless command that changes nothing to the server that the URL leads to.
    pub fn ask<T: FromRedisValue>(&self, command: &str, arguments: impl ToRedisArgs) -> Result<T> {
        self.call(Operation::keyless(command, arguments))
    }

    /// Returns each key's reply to `TYPE`.
    pub fn types(&self, keys: &[impl AsRef<[u8]>]) -> Result<Vec<String>> {
        let batch: Vec<_> =
            keys.iter().map(|it| Operation::read_key("TYPE", it.as_ref())).collect();
        self.send(&batch).into_iter().map(parse).collect()
    }

    /// Sends a batch to all of its nodes in one round trip, and returns a reply for each operation.
    ///
    /// A node runs its operations in order, but one that is sent again runs after the others. Writes
    /// that depend on each other therefore belong in a transaction.
    pub fn send(&self, batch: &[Operation]) -> Vec<Reply> {
        self.deliver(batch).into_iter().map(|delivery| delivery.reply).collect()
    }

    /// Does what [`Self::send`] does, and also returns the node that each reply came from.
    pub fn send_traced(&self, batch: &[Operation]) -> Vec<(Reply, Option<Address>)> {
        self.deliver(batch).into_iter().map(|delivery| (delivery.reply, delivery.node)).collect()
    }

    /// Does what [`Self::send`] does, and also tells how each reply came about.
    pub(super) fn deliver(&self, batch: &[Operation]) -> Vec<Delivery> {
        let mut deliveries: Vec<Option<Delivery>> = vec![None; batch.len()];
        let mut pending: Vec<_> =
            (0..batch.len()).map(|index| Pending { index, ..Pending::default() }).collect();
        let (mut backoff, mut was_resent) = (Backoff::new(), false);
        while !pending.is_empty() {
            let paused = if was_resent { backoff.wait() } else { Ok(()) };
            let attempts = match paused {
                Ok(()) => self.attempt(batch, std::mem::take(&mut pending)),
                Err(why) => all_fail(std::mem::take(&mut pending), &why),
            };
            let failures = attempts.iter().filter_map(|(it, node, reply)| {
                Some((&batch[it.index], node.as_ref()?, reply.as_ref().err()?))
            });
            self.learn_from(failures);
            for (mut it, node, reply) in attempts {
                let reply = match reply {
                    Ok(value) => Ok(value),
                    Err(failure)
                        if self.retries(&batch[it.index], &mut it, &failure, &mut backoff) =>
                    {
                        pending.push(it);
                        continue;
                    }
                    Err(failure) if it.may_be_applied => {
                        Err(failure.error.with_outcome(Outcome::Unknown))
                    }
                    Err(failure) => Err(failure.error),
                };
                let may_have_run_twice = it.may_be_applied;
                deliveries[it.index] =
                    Some(Delivery { reply, node, was_resent, may_have_run_twice });
            }
            pending.sort_unstable_by_key(|it| it.index);
            was_resent = true;
        }
        deliveries.into_iter().map(|delivery| delivery.expect("a final reply")).collect()
    }

    /// Sends each operation once. It writes to all nodes before it reads, so they work side by side.
    fn attempt(&self, batch: &[Operation], mut pending: Vec<Pending>) -> Vec<Attempt> {
        let mut by_node = BTreeMap::<Address, Vec<Pending>>::new();
        let routed = self.with_routes(|routes| {
            for it in pending.drain(..) {
                let node = it.asked_to.as_ref().unwrap_or(routes.node_for(batch[it.index].slot));
                by_node.entry(node.clone()).or_default().push(it);
            }
        });
        if let Err(why) = routed {
            return all_fail(pending, &why);
        }

        let outgoing = |it: &Pending| Outgoing {
            operation: &batch[it.index],
            is_asking: it.asked_to.is_some(),
        };
        let write = |(node, pending): (Address, Vec<Pending>)| {
            let outgoing: Vec<_> = pending.iter().map(outgoing).collect();
            let mut connection = self.take(&node);
            connection.iter_mut().for_each(|connection| connection.write(&outgoing));
            (node, pending, outgoing, connection)
        };
        let written: Vec<_> = by_node.into_iter().map(write).collect();
        let mut attempts = Vec::with_capacity(batch.len());
        for (node, pending, outgoing, connection) in written {
            let replies = match connection {
                Ok(mut connection) => {
                    let replies = connection.read(&outgoing);
                    self.put_back(connection);
                    replies
                }
                Err(why) => {
                    self.note_failure(&node);
                    vec![Err(why.into()); outgoing.len()]
                }
            };
            let replies = pending.into_iter().zip(replies);
            attempts.extend(replies.map(|(it, reply)| (it, Some(node.clone()), reply)));
        }
        attempts
    }

    /// Updates the routes after failures, which are given in the order of their nodes.
    pub(super) fn learn_from<'a>(
        &self,
        failures: impl Iterator<Item = (&'a Operation, &'a Address, &'a Failure)>,
    ) {
        let (mut has_refreshed, mut last_failed) = (false, None);
        for (operation, node, failure) in failures {
            if let (Some(Redirect::Moved(owner)), Some(slot)) = (&failure.redirect, operation.slot)
            {
                if !std::mem::replace(&mut has_refreshed, true) {
                    self.refresh_slots(node);
                }
                let _routes_exist = self.with_routes(|routes| routes.assign(slot..=slot, owner));
            }
            let kind = failure.error.kind();
            if matches!(kind, ErrorKind::Connection | ErrorKind::Timeout | ErrorKind::ReadOnly)
                && last_failed.replace(node) != Some(node)
            {
                self.note_failure(node);
            }
        }
    }

    /// Decides whether a failed operation is sent again, and prepares it for that.
    fn retries(
        &self,
        operation: &Operation,
        pending: &mut Pending,
        failure: &Failure,
        backoff: &mut Backoff,
    ) -> bool {
        let (kind, retry_for) = (failure.error.kind(), self.retry_for());
        let is_lost = matches!(kind, ErrorKind::Connection | ErrorKind::Timeout);
        if failure.error.outcome() != Outcome::NotApplied {
            if !is_lost || operation.effect == Effect::Write {
                return false;
            }
            pending.may_be_applied = true;
        }
        pending.asked_to = match &failure.redirect {
            Some(Redirect::Ask(node)) => Some(node.clone()),
            Some(Redirect::Moved(_)) | None => None,
        };
        let limit = match kind {
            _ if is_lost => retry_for,
            ErrorKind::Unavailable if failure.redirect.is_some() => {
                retry_for.max(MIN_TIME_FOR_REDIRECTS)
            }
            ErrorKind::Unavailable => retry_for,
            ErrorKind::ReadOnly if self.uses_sentinels() => retry_for,
            // The URL's name may lead to a new primary by now. If it does not, it names a replica.
            ErrorKind::ReadOnly if !std::mem::replace(&mut pending.met_replica, true) => retry_for,
            _ => return false,
        };
        backoff.allows_retry(limit)
    }
}
