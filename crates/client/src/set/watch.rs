//! Noticing that a key no longer holds the filter or sketch that a job began with.
//!
//! A job of many commands is wrong if its key is reset or recreated half way, or if a failover or a
//! restart loses what the server had acknowledged. So each of its commands is followed, in the same
//! round trip, by a probe whose answer stays the same only while none of that happens.
//!
//! A slot migration changes the answer too, but loses nothing. It is recognised by two signs: the old
//! node is still a primary and sends the key on, and the key counts all the items that it should.

use redis::Value;

use super::Set;
use crate::connection::{Address, Info, Operation, Reply, ReplyMap, parse};
use crate::error::{Error, ErrorKind, Result};

/// The ways to ask for a key's identity, from the best to the weakest.
#[derive(Clone, Copy, PartialEq)]
enum Probe {
    /// `STATS key IDENTITY`, which only Bloomline's filters have.
    Filter,
    /// The `run_id` of the key's server, which shows a restart or a failover.
    Process,
    /// The address of the key's server, for a user who may not call `INFO`.
    Address,
}

/// A probe's reply, and the node that gave it.
pub type Sighting = (Reply, Option<Address>);

/// What is known of one key.
struct Known {
    identity: String,
    node: Option<Address>,
    /// What the key counted at the start, plus what the job has added. `None` if it keeps no count,
    /// or forgets items over time.
    min_items: Option<u64>,
    error_rate: Option<f64>,
    bytes: Option<u64>,
}

/// Follows the identity of each key of a set.
pub struct Watch<'a> {
    set: &'a Set,
    probe: Probe,
    known: Vec<Known>,
    has_bloomline_filters: bool,
}

fn item_count(stats: &ReplyMap) -> Option<u64> {
    let has_window = stats.first_of::<Value>(&["window", "Window"]).is_some();
    let count: u64 = stats.first_of(&["items", "count", "Observations"]).filter(|_| !has_window)?;
    // During a rebuild `items` counts only the fresh filter.
    Some(count.saturating_add(stats.get("previous_items").unwrap_or(0)))
}

fn changed(key: &[u8]) -> Error {
    let message = "the key has changed meanwhile: it was reset, replaced or created again, or its \
                   server has restarted or failed over";
    Error::new(ErrorKind::Changed, message).for_key(key)
}

impl<'a> Watch<'a> {
    /// Notes what each key holds now.
    pub fn begin(set: &'a Set) -> Result<Self> {
        let is_filter = set.family.is_filter();
        let probe = if is_filter { Probe::Filter } else { Probe::Process };
        let mut watch = Self { set, probe, known: Vec::new(), has_bloomline_filters: is_filter };
        let sightings = loop {
            let (_, sightings) = watch.send(Vec::new());
            let refusal =
                sightings.iter().find_map(|(reply, _)| reply.as_ref().err().map(Error::kind));
            let (
                Some(
                    kind @ (ErrorKind::UnknownCommand | ErrorKind::Permission | ErrorKind::Refused),
                ),
                Probe::Filter | Probe::Process,
            ) = (refusal, watch.probe)
            else {
                break sightings;
            };
            watch.has_bloomline_filters &= kind != ErrorKind::UnknownCommand;
            watch.probe =
                if watch.probe == Probe::Filter { Probe::Process } else { Probe::Address };
        };
        let stats: Vec<_> = set.shards.keys().iter().map(|key| watch.stats_of(key)).collect();
        let stats = set.client.send(&stats);
        for ((key, (reply, node)), stats) in set.shards.keys().iter().zip(sightings).zip(stats) {
            let identity = watch.identity(reply, &node).map_err(|why| why.for_key(key))?;
            let stats = parse::<ReplyMap>(stats).unwrap_or_default();
            let (min_items, error_rate) = (item_count(&stats), stats.get("error_target"));
            watch.known.push(Known {
                identity,
                node,
                min_items,
                error_rate,
                bytes: stats.get("bytes"),
            });
        }
        Ok(watch)
    }

    /// Returns whether the keys are filters on nodes that run Bloomline, and not RedisBloom.
    pub fn has_bloomline_filters(&self) -> bool {
        self.has_bloomline_filters
    }

    /// Returns how many items the keys should count by now, if they keep a count.
    pub fn min_items(&self) -> Option<u64> {
        self.known.iter().try_fold(0, |sum: u64, known| Some(sum.saturating_add(known.min_items?)))
    }

    /// Returns the size of the keys at the start, if the server tells it.
    pub fn bytes(&self) -> Option<u64> {
        self.known.iter().map(|known| known.bytes).sum()
    }

    /// Returns whether the keys had the same error rates when each of two watches began.
    pub fn has_rates_of(&self, other: &Self) -> bool {
        self.known.iter().zip(&other.known).all(|(own, other)| own.error_rate == other.error_rate)
    }

    /// Records that a shard has acknowledged this many items that raise its count.
    pub fn note_added(&mut self, shard: usize, items: u64) {
        let count = &mut self.known[shard].min_items;
        *count = count.map(|count| count.saturating_add(items));
    }

    /// Sends a batch with a probe of every key after it. Give the sightings to [`Self::check`].
    pub fn send(&self, mut batch: Vec<Operation>) -> (Vec<Reply>, Vec<Sighting>) {
        let own = batch.len();
        batch.extend(self.set.shards.keys().iter().map(|key| self.probe_of(key)));
        let mut replies = self.set.client.send_traced(&batch);
        let sightings = replies.split_off(own);
        (replies.into_iter().map(|(reply, _)| reply).collect(), sightings)
    }

    /// Fails, with the kind [`ErrorKind::Changed`], unless every key is still what it was.
    pub fn check(&mut self, sightings: Vec<Sighting>) -> Result<()> {
        for (shard, (reply, node)) in sightings.into_iter().enumerate() {
            let key = &self.set.shards.keys()[shard];
            let identity = self.identity(reply, &node).map_err(|why| match why.kind() {
                ErrorKind::NotFound | ErrorKind::WrongType | ErrorKind::UnknownCommand => {
                    changed(key)
                }
                _ => why.for_key(key),
            })?;
            if identity != self.known[shard].identity && !self.was_migrated(shard, &node)? {
                return Err(changed(key));
            }
            (self.known[shard].identity, self.known[shard].node) = (identity, node);
        }
        Ok(())
    }

    /// Checks once more at the end of a job, on the server that is the primary by now.
    pub fn confirm(&mut self) -> Result<()> {
        self.set.client.confirm_primary()?;
        let (_, sightings) = self.send(Vec::new());
        self.check(sightings)?;
        // A sketch has no identity of its own, but its count shows if it has started from empty.
        if !self.set.family.is_filter() {
            for (shard, key) in self.set.shards.keys().iter().enumerate() {
                if !self.counts_enough(shard)? {
                    return Err(changed(key));
                }
            }
        }
        Ok(())
    }

    fn probe_of(&self, key: &[u8]) -> Operation {
        match self.probe {
            Probe::Filter => Operation::read(&self.set.family.command("STATS"), key, "IDENTITY"),
            // `TYPE` takes the transaction to the node that has the key.
            Probe::Process => Operation::transaction([
                Operation::read_key("TYPE", key),
                Operation::keyless("INFO", "server"),
            ]),
            Probe::Address => Operation::read_key("TYPE", key),
        }
    }

    fn stats_of(&self, key: &[u8]) -> Operation {
        let verb = if self.set.family.is_filter() { "STATS" } else { "INFO" };
        Operation::read_key(&self.set.family.command(verb), key)
    }

    fn identity(&self, reply: Reply, node: &Option<Address>) -> Result<String> {
        Ok(match self.probe {
            Probe::Filter => parse::<i64>(reply)?.to_string(),
            Probe::Process => {
                let (type_name, info): (String, Info) = parse(reply)?;
                format!("{type_name} {}", info.get("run_id"))
            }
            Probe::Address => format!("{} {node:?}", parse::<String>(reply)?),
        })
    }

    fn was_migrated(&self, shard: usize, new_node: &Option<Address>) -> Result<bool> {
        let (old_node, key) = (&self.known[shard].node, &self.set.shards.keys()[shard]);
        let was_handed_over = old_node != new_node
            && old_node.as_ref().is_some_and(|old| self.set.client.has_handed_over(old, key));
        Ok(was_handed_over && self.counts_enough(shard)?)
    }

    fn counts_enough(&self, shard: usize) -> Result<bool> {
        let Some(min_items) = self.known[shard].min_items else { return Ok(true) };
        let key = &self.set.shards.keys()[shard];
        let stats = self.set.client.call(self.stats_of(key)).map_err(|why| why.for_key(key))?;
        Ok(item_count(&stats).is_some_and(|items| items >= min_items))
    }
}
