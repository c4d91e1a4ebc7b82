//! Changing a filter on the server: adds, picks and deletes.

use super::filter::SharedFilter;
use super::pieces::{BULK_ITEMS, LISTED_ITEMS, MAX_SHARED_BYTES, in_pieces, parse_flags};
use super::settings::Family;
use crate::connection::{Delivery, Operation, Write, parse_answers};
use crate::error::{Error, ErrorKind, Outcome, Result, fail};
use crate::set::{Packed, Verb};

impl SharedFilter {
    /// Adds an item, and returns whether it tested negative before.
    ///
    /// When it has returned, every mirror's lookups see the item. A cuckoo or counting filter stores
    /// one more copy each time.
    ///
    /// # Errors
    ///
    /// If the reply is lost, a cuckoo or counting filter gives an error whose outcome is unknown. The
    /// other families send the add again, and give that error only if they cannot tell any more
    /// whether the item was new.
    pub fn add(&self, item: impl AsRef<[u8]>) -> Result<bool> {
        let item = item.as_ref();
        Ok(match item.len() {
            ..=MAX_SHARED_BYTES => self.add_single(item)?,
            _ => self.add_many(&[item])?[0],
        })
    }

    fn add_single(&self, item: &[u8]) -> Result<bool> {
        let (piece, mut answers): (&[&[u8]], _) = (&[item], Vec::new());
        self.add_piece(piece, &mut answers, |packed| {
            let (key, write) = (self.key(packed.shards[0]), self.writes(packed).remove(0));
            vec![self.client().write_shared(key, write)]
        })?;
        Ok(answers[0])
    }

    /// Adds the items in order, and returns what [`Self::add`] would for each.
    ///
    /// It takes one round trip, to all nodes at once, for each 32,768 items or each megabyte of them.
    /// After an error, its [`outcome`](Error::outcome) tells whether some items went in.
    pub fn add_many(&self, items: &[impl AsRef<[u8]>]) -> Result<Vec<bool>> {
        in_pieces(items, (BULK_ITEMS, true), |piece, answers| {
            self.add_piece(piece, answers, |packed| self.client().send_writes(self.writes(packed)))
        })
    }

    fn add_piece(
        &self,
        piece: &[&[u8]],
        answers: &mut Vec<bool>,
        send: impl Fn(&mut Packed) -> Vec<Delivery>,
    ) -> Result<()> {
        // A guard that lacks shards still adds to those that it has.
        self.has_right_shards()?;
        let mut packed = self.bulk.pack(&Verb::ADD, piece);
        let mut deliveries = send(&mut packed);
        self.bulk.resend_refused(&packed, piece, &mut deliveries, |mut again| send(&mut again));
        let flags = deliveries.into_iter().enumerate().map(|(index, delivery)| {
            let flags = self.flags_of_add(delivery, packed.counts[index]);
            flags.map_err(|why| why.for_key(self.key(packed.shards[index])))
        });
        packed.in_item_order(&all_written(flags)?, answers);
        Ok(())
    }

    /// Takes the operations out of `packed`. Those of a Bloom filter then wait for its mirrors.
    fn writes(&self, packed: &mut Packed) -> Vec<Write> {
        let wait = |shard| (self.family == Family::Bloom).then(|| self.wait_command(shard));
        let operations = packed.operations.drain(..).zip(&packed.shards);
        operations.map(|(operation, &shard)| Write { operation, then: wait(shard) }).collect()
    }

    fn wait_command(&self, shard: usize) -> Operation {
        Operation::read_key("BF.WAIT", self.key(shard))
    }

    /// Waits until every mirror has the earlier writes or has lost its lease.
    pub(crate) fn wait_for_mirrors(&self) -> Result<()> {
        self.bulk.set.send_each::<()>(|shard, _| self.wait_command(shard)).map(drop)
    }

    fn flags_of_add(&self, delivery: Delivery, count: usize) -> Result<Vec<u8>> {
        let flags = match parse_flags(delivery.reply, count) {
            Err(why) if self.excuses(&why) => return Ok(vec![b'0'; count]),
            flags => flags?,
        };
        // The add may have run twice. If any item was new the second time, the first attempt was
        // not applied. Otherwise it is unknown which items were new, and a caller who skips known
        // items would wrongly skip them. Callers of a guard do not use the answer that way.
        if delivery.may_have_run_twice && !flags.contains(&b'1') && !self.is_guard {
            let message = "the connection was lost during an add. The items are in the filter now, \
                           but it is not known whether they were new";
            return Err(Error::new(ErrorKind::Connection, message).with_outcome(Outcome::Unknown));
        }
        Ok(flags)
    }

    /// Adds the first `limit` items that a window filter does not hold, and answers true for exactly
    /// those. Two callers never pick the same item, and an item that is held is not refreshed.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use bloomline_client::{Client, Settings};
    /// # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
    /// # let client = Client::connect(&server.url())?;
    /// let week = Duration::from_secs(7 * 86_400);
    /// let shown = client.create("shown:42", &Settings::window(0.001, week))?;
    /// let stories = ["a", "b", "c"];
    /// assert_eq!(shown.pick_new(&stories, 2)?, [true, true, false]);
    /// assert_eq!(shown.pick_new(&stories, 2)?, [false, false, true]);
    /// # Ok::<(), bloomline_client::Error>(())
    /// ```
    pub fn pick_new(&self, items: &[impl AsRef<[u8]>], limit: usize) -> Result<Vec<bool>> {
        if self.family != Family::Window {
            fail!(WrongType, "{} is not a window filter, so it cannot pick", self.quoted_name());
        }
        let [key] = self.shards().keys() else {
            fail!(InvalidArgument, "a pick is one step on one key, so it takes no sharded set")
        };
        let mut left = limit.min(items.len());
        in_pieces(items, (LISTED_ITEMS, true), |piece, answers| {
            if left == 0 {
                answers.resize(answers.len() + piece.len(), false);
                return Ok(());
            }
            let arguments = (&["NOCREATE", "NX", "LIMIT"], left, "ITEMS", piece);
            let reply = self.client().send(&[Operation::write("WBF.INSERT", key, arguments)]);
            let reply = reply.into_iter().next().expect("one reply");
            let picked = parse_answers(reply, piece.len()).map_err(|why| why.for_key(key))?;
            left = left.saturating_sub(picked.iter().filter(|&&is_picked| is_picked).count());
            answers.extend(picked);
            Ok(())
        })
    }

    /// Removes one copy of an item from a cuckoo or counting filter, and returns whether there was one.
    ///
    /// Delete only what was added. Deleting a false positive removes a copy of another item.
    ///
    /// ```
    /// # use bloomline_client::{Client, Settings};
    /// # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
    /// # let client = Client::connect(&server.url())?;
    /// let sessions = client.create("sessions", &Settings::cuckoo(0.001))?;
    /// sessions.add("4f2a")?;
    /// assert!(sessions.delete("4f2a")?);
    /// assert!(!sessions.contains("4f2a")?);
    /// # Ok::<(), bloomline_client::Error>(())
    /// ```
    pub fn delete(&self, item: impl AsRef<[u8]>) -> Result<bool> {
        Ok(self.delete_many(&[item])?[0])
    }

    /// Deletes the items in order, and returns what [`Self::delete`] would for each.
    pub fn delete_many(&self, items: &[impl AsRef<[u8]>]) -> Result<Vec<bool>> {
        if !matches!(self.family, Family::Cuckoo | Family::Counting) {
            let (name, family) = (self.quoted_name(), self.family);
            fail!(WrongType, "{name} is a {family} filter, which cannot delete");
        }
        let command = self.family.commands().command("MDEL");
        in_pieces(items, (LISTED_ITEMS, true), |piece, answers| {
            self.has_right_shards()?;
            let shares = self.shards().group(piece);
            let operation = |(shard, places): &(usize, Vec<usize>)| {
                let items: Vec<_> = places.iter().map(|&at| piece[at]).collect();
                Operation::write(&command, self.key(*shard), items)
            };
            let replies = self.client().send(&shares.iter().map(operation).collect::<Vec<_>>());
            let removed =
                replies.into_iter().zip(&shares).map(
                    |(reply, (shard, places))| match parse_answers(reply, places.len()) {
                        Err(why) if self.excuses(&why) => Ok(vec![false; places.len()]),
                        removed => removed.map_err(|why| why.for_key(self.key(*shard))),
                    },
                );
            let (removed, start) = (all_written(removed)?, answers.len());
            answers.resize(start + piece.len(), false);
            let places = shares.iter().flat_map(|(_, places)| places);
            places.zip(removed.concat()).for_each(|(at, removed)| answers[start + at] = removed);
            Ok(())
        })
    }
}

/// Returns the results of a write to each of several shards, or else one error for all of them.
fn all_written<T>(results: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut written, mut errors) = (Vec::new(), Vec::new());
    results.for_each(|result| result.map_or_else(|why| errors.push(why), |it| written.push(it)));
    // Of equally grave errors, this picks the first.
    match errors.into_iter().rev().max_by_key(|why| why.outcome() as u8) {
        None => Ok(written),
        Some(why) if written.is_empty() => Err(why),
        Some(why) => Err(why.after_writes()),
    }
}
