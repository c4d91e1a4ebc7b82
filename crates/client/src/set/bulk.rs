//! Bulk commands that carry hashes in place of items wherever the key takes them.
//!
//! A hash is 8 bytes for an item of any length, and leaves the server only the probes. The server
//! refuses hashes that no longer suit the key, as after a replacement with another seed. Those items
//! are then sent as they are, and the key is asked for its hashing again.

use std::borrow::Borrow;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bloomline_core::base::hashing::Hashing;
use bloomline_core::codec::lines::Data;

use super::Set;
use super::pieces::pack;
use crate::connection::{Operation, PerProcess, Reply, lock, parse};
use crate::error::ErrorKind;

/// A key that takes no hashes is asked again after this long, since its rebuild may have ended.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(2);

/// Items that can be gone through more than once.
pub trait Items {
    fn for_each_batch(&self, visit: impl FnMut(&[&[u8]]));
}

impl Items for [&[u8]] {
    fn for_each_batch(&self, mut visit: impl FnMut(&[&[u8]])) {
        visit(self);
    }
}

impl Items for Data<'_> {
    fn for_each_batch(&self, mut visit: impl FnMut(&[&[u8]])) {
        Data::for_each_batch(self, |batch| visit(batch.items));
    }
}

/// A bulk command without its family, key and data.
#[derive(Clone, Copy)]
pub struct Verb {
    pub name: &'static str,
    pub options: &'static [&'static str],
    pub is_write: bool,
}

impl Verb {
    pub const ADD: Self =
        Self { name: "BULKADD", options: &["NOCREATE", "REPLY", "FLAGS"], is_write: true };
    pub const EXISTS: Self =
        Self { name: "BULKEXISTS", options: &["REPLY", "FLAGS"], is_write: false };
}

/// The commands that carry some items, one for each shard that has any.
pub struct Packed {
    pub operations: Vec<Operation>,
    /// The shard of each operation.
    pub shards: Vec<usize>,
    /// The number of items in each operation.
    pub counts: Vec<usize>,
    /// The shard of each item, if the set has several.
    order: Vec<u32>,
    verb: Verb,
    hashings: Arc<[Option<Hashing>]>,
}

struct Known {
    hashings: Arc<[Option<Hashing>]>,
    /// When to ask the keys again. `None` means that all of them take hashes.
    ask_at: Option<Instant>,
}

/// A set of filters, with what is known of their hashing. Clones share that knowledge.
#[derive(Clone)]
pub struct Bulk {
    pub set: Set,
    known: Arc<PerProcess<Mutex<Known>>>,
}

fn nothing_known(set: &Set) -> Mutex<Known> {
    let hashings = vec![None; set.shards.keys().len()].into();
    Mutex::new(Known { hashings, ask_at: set.family.is_filter().then(Instant::now) })
}

impl Bulk {
    /// Does no I/O. The keys are asked for their hashing at the first [`Self::pack`].
    pub fn new(set: Set) -> Self {
        Self { known: Arc::new(PerProcess::new(nothing_known(&set))), set }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        lock(self.known.get(|| nothing_known(&self.set)))
    }

    /// Returns the commands that ask each key for its hashing.
    pub fn questions(&self) -> Vec<Operation> {
        let command = self.set.family.command("STATS");
        self.set.shards.keys().iter().map(|key| Operation::read(&command, key, "HASHING")).collect()
    }

    /// Takes the replies to [`Self::questions`]. A key that gave an error is sent the items.
    pub fn learn(&self, replies: Vec<Reply>) {
        self.remember(replies.into_iter().map(parse_hashing).collect());
    }

    fn remember(&self, hashings: Arc<[Option<Hashing>]>) {
        let ask_at = hashings.contains(&None).then(|| Instant::now() + ASK_AGAIN_AFTER);
        *self.known() = Known { hashings, ask_at };
    }

    /// Turns items into commands.
    pub fn pack(&self, verb: &Verb, items: &(impl Items + ?Sized)) -> Packed {
        let mut known = self.known();
        if let Some(ask_at) = known.ask_at.as_mut().filter(|at| **at <= Instant::now()) {
            // Other threads go on with what is known.
            *ask_at = Instant::now() + ASK_AGAIN_AFTER;
            drop(known);
            self.learn(self.set.client.without_retries().send(&self.questions()));
            known = self.known();
        }
        let hashings = Arc::clone(&known.hashings);
        drop(known);
        self.pack_as(verb, items, hashings, |_| true)
    }

    fn pack_as(
        &self,
        verb: &Verb,
        items: &(impl Items + ?Sized),
        hashings: Arc<[Option<Hashing>]>,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Packed {
        let keys = self.set.shards.keys();
        let (mut shares, mut order) = (vec![(0, Vec::new()); keys.len()], Vec::new());
        let mut append = |shard: usize, items: &[&[u8]]| {
            let (count, data) = &mut shares[shard];
            *count += items.len();
            match hashings[shard] {
                Some(hashing) => hashing.write(items, data),
                None => items.iter().for_each(|item| pack(item, data)),
            }
        };
        items.for_each_batch(|batch| match keys {
            [_] => append(0, batch),
            _ => order.extend(batch.iter().map(|item| {
                let shard = self.set.shards.shard_of(item);
                append(shard, &[item]);
                shard as u32
            })),
        });

        let shards: Vec<_> =
            (0..keys.len()).filter(|&shard| shares[shard].0 > 0 && is_wanted(shard)).collect();
        let (command, mut named) = (self.set.family.command(verb.name), (None, String::new()));
        let operation = |&shard: &usize| {
            if let Some(hashing) = hashings[shard].filter(|&it| Some(it) != named.0) {
                named = (Some(hashing), hashing.to_string());
            }
            let form: &[&str] =
                if hashings[shard].is_some() { &["HASHED", &named.1] } else { &["PACKED"] };
            let (key, arguments) = (&keys[shard], (verb.options, form, &shares[shard].1[..]));
            match (verb.is_write, self.set.family.counts_repeats()) {
                (false, _) => Operation::read(&command, key, arguments),
                (true, false) => Operation::write(&command, key, arguments).repeatable(),
                (true, true) => Operation::write(&command, key, arguments),
            }
        };
        let operations = shards.iter().map(operation).collect();
        let counts = shards.iter().map(|&shard| shares[shard].0).collect();
        Packed { operations, shards, counts, order, verb: *verb, hashings }
    }

    /// Sends the items of each operation whose hashes were refused, and replaces its reply.
    pub fn resend_refused<R: Borrow<Reply>>(
        &self,
        packed: &Packed,
        items: &(impl Items + ?Sized),
        replies: &mut [R],
        send: impl FnOnce(Packed) -> Vec<R>,
    ) {
        let is_refused =
            |reply: &R| reply.borrow().as_ref().is_err_and(|it| it.kind() == ErrorKind::WrongHash);
        let refused = packed.shards.iter().zip(&*replies).filter(|(_, reply)| is_refused(reply));
        let refused: Vec<usize> = refused.map(|(&shard, _)| shard).collect();
        if refused.is_empty() {
            return;
        }
        let was_refused = |shard| refused.binary_search(&shard).is_ok();
        let unhashed = vec![None; packed.hashings.len()].into();
        let again = send(self.pack_as(&packed.verb, items, unhashed, was_refused));
        let places = replies.iter_mut().filter(|reply| is_refused(reply));
        places.zip(again).for_each(|(place, reply)| *place = reply);

        // A key that still names the refused hashing is being replaced by a filter with another.
        let named = self.set.client.without_retries().send(&self.questions()).into_iter();
        let usable = |(shard, hashing): (usize, Option<Hashing>)| {
            hashing.filter(|_| !was_refused(shard) || hashing != packed.hashings[shard])
        };
        self.remember(named.map(parse_hashing).enumerate().map(usable).collect());
    }
}

/// Returns a native filter's hashing. One in RedisBloom's format may have RedisBloom replicas, which
/// need the items.
fn parse_hashing(reply: Reply) -> Option<Hashing> {
    let hashing = Hashing::parse(&parse::<Vec<u8>>(reply).ok()?);
    hashing.filter(|it| !matches!(it, Hashing::Murmur64 | Hashing::Murmur32))
}

impl Packed {
    /// Appends an answer for each item to `answers`, given the reply to `REPLY FLAGS` of each operation.
    pub fn in_item_order(&self, flags: &[Vec<u8>], answers: &mut Vec<bool>) {
        if self.order.is_empty() {
            return answers.extend(flags.iter().flat_map(|it| it.iter().map(|&it| it == b'1')));
        }
        let mut of_shard = vec![[].iter(); self.hashings.len()];
        self.shards.iter().zip(flags).for_each(|(&shard, flags)| of_shard[shard] = flags.iter());
        answers.extend(self.order.iter().map(|&it| of_shard[it as usize].next() == Some(&b'1')));
    }
}
