//! Testing items on the server.

use super::filter::SharedFilter;
use super::pieces::{BULK_ITEMS, MAX_SHARED_BYTES, in_pieces, parse_flags};
use crate::connection::{Client, Operation, Reply, SingleLookup, parse_answers};
use crate::error::{Result, fail};
use crate::set::{Packed, Verb};

/// Up to this many items for each shard, on average, are sent as arguments.
const MAX_LISTED_PER_SHARD: usize = 3;

impl SharedFilter {
    /// Returns true for every item that was added, and for others at no more than the filter's rate.
    pub fn contains(&self, item: impl AsRef<[u8]>) -> Result<bool> {
        let item = item.as_ref();
        if item.len() > MAX_SHARED_BYTES {
            return Ok(self.contains_many(&[item])?[0]);
        }
        if !self.has_right_shards()? {
            return Ok(true);
        }
        let command = self.check_command();
        let key = self.key(self.shards().shard_of(item));
        match self.client().look_up_shared(SingleLookup {
            command,
            key: key.into(),
            item: item.into(),
        }) {
            Err(why) if self.excuses(&why) => Ok(true),
            answer => answer.map_err(|why| why.for_key(key)),
        }
    }

    /// Returns what [`Self::contains`] says of each item.
    ///
    /// It takes one round trip, to all nodes at once, for each 32,768 items or each megabyte of them.
    pub fn contains_many(&self, items: &[impl AsRef<[u8]>]) -> Result<Vec<bool>> {
        in_pieces(items, (BULK_ITEMS, false), |piece, answers| {
            if !self.has_right_shards()? {
                answers.resize(answers.len() + piece.len(), true);
                return Ok(());
            } else if self.is_thinly_spread(piece) {
                return self.look_up_listed(piece, answers);
            }
            let packed = self.bulk.pack(&Verb::EXISTS, piece);
            let replies = self.client().send(&packed.operations);
            self.read_answers(&packed, piece, replies, answers)
        })
    }

    fn check_command(&self) -> &'static str {
        ["BF.CHECK", "CF.CHECK", "CBF.CHECK", "WBF.CHECK"][self.family as usize]
    }

    /// Returns whether each shard gets so few items that plain arguments are cheaper than a bulk
    /// command.
    fn is_thinly_spread(&self, piece: &[&[u8]]) -> bool {
        let shards = self.shards().keys().len();
        piece.len() <= MAX_LISTED_PER_SHARD * shards
            && piece.iter().all(|item| item.len() <= MAX_SHARED_BYTES)
    }

    /// Sends each shard its items as arguments.
    fn look_up_listed(&self, piece: &[&[u8]], answers: &mut Vec<bool>) -> Result<()> {
        let (shares, start) = (self.shards().group(piece), answers.len());
        let mut items = Vec::new();
        let operation = |(shard, places): &(usize, Vec<usize>)| {
            items.clear();
            items.extend(places.iter().map(|&at| piece[at]));
            Operation::read(self.check_command(), self.key(*shard), &items)
        };
        let replies = self.client().send(&shares.iter().map(operation).collect::<Vec<_>>());
        answers.resize(start + piece.len(), true);
        for ((shard, places), reply) in shares.iter().zip(replies) {
            match parse_answers(reply, places.len()) {
                Ok(found) => places.iter().zip(found).for_each(|(at, it)| answers[start + at] = it),
                Err(why) if self.excuses(&why) => {}
                Err(why) => return Err(why.for_key(self.key(*shard))),
            }
        }
        Ok(())
    }

    fn read_answers(
        &self,
        packed: &Packed,
        piece: &[&[u8]],
        mut replies: Vec<Reply>,
        answers: &mut Vec<bool>,
    ) -> Result<()> {
        let send = |again: Packed| self.client().send(&again.operations);
        self.bulk.resend_refused(packed, piece, &mut replies, send);
        let flags_of = |(index, reply)| match parse_flags(reply, packed.counts[index]) {
            Err(why) if self.excuses(&why) => Ok(vec![b'1'; packed.counts[index]]),
            flags => flags.map_err(|why| why.for_key(self.key(packed.shards[index]))),
        };
        let flags = replies.into_iter().enumerate().map(flags_of).collect::<Result<Vec<_>>>()?;
        packed.in_item_order(&flags, answers);
        Ok(())
    }
}

impl Client {
    /// Returns, for each item, the positions in `filters` of those that hold it.
    ///
    /// All filters are asked in one round trip. They may be of any family, and must have been opened
    /// through this client.
    ///
    /// ```
    /// # use bloomline_client::{Client, Settings};
    /// # let server = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/server.rs"));
    /// # let client = Client::connect(&server.url())?;
    /// let spam = client.create("spam", &Settings::bloom(0.0001))?;
    /// let fraud = client.create("fraud", &Settings::bloom(0.0001))?;
    /// spam.add_many(&["a", "b"])?;
    /// fraud.add("b")?;
    ///
    /// let holders = client.which_hold(&[&spam, &fraud], &["a", "b", "c"])?;
    /// assert_eq!(holders, [vec![0], vec![0, 1], vec![]]);
    /// # Ok::<(), bloomline_client::Error>(())
    /// ```
    pub fn which_hold(
        &self,
        filters: &[&SharedFilter],
        items: &[impl AsRef<[u8]>],
    ) -> Result<Vec<Vec<usize>>> {
        if let Some(foreign) = filters.iter().find(|filter| !filter.client().is_clone_of(self)) {
            fail!(InvalidArgument, "{} was opened through another client", foreign.quoted_name());
        }
        let max_items = BULK_ITEMS.div_ceil(filters.len().max(1));
        in_pieces(items, (max_items, false), |piece, holders| {
            let are_right =
                filters.iter().map(|it| it.has_right_shards()).collect::<Result<Vec<_>>>()?;
            let mut all: Vec<_> =
                filters.iter().map(|filter| filter.bulk.pack(&Verb::EXISTS, piece)).collect();
            let batch: Vec<_> = all.iter_mut().flat_map(|it| it.operations.drain(..)).collect();
            let (mut replies, start) = (self.send(&batch).into_iter(), holders.len());
            holders.resize(start + piece.len(), Vec::new());
            for (position, (filter, packed)) in filters.iter().zip(&all).enumerate() {
                let (own, mut found) = (replies.by_ref().take(packed.shards.len()), Vec::new());
                filter.read_answers(packed, piece, own.collect(), &mut found)?;
                let held = holders[start..]
                    .iter_mut()
                    .zip(found)
                    .filter(|(_, found)| *found || !are_right[position]);
                held.for_each(|(holders, _)| holders.push(position));
            }
            Ok(())
        })
    }
}
