//! The keys of a set. It is one key, or is spread over `KEY:0` to `KEY:N-1` by the CRC-32 of each
//! item modulo N, which any language can compute.

use std::num::NonZeroU32;
use std::sync::Arc;

use bloomline_core::base::hashing::Hashing;

use super::pieces::{Piece, pack};
use crate::connection::{Client, Operation};
use crate::error::{Result, fail};
use crate::key_family::KeyFamily;
use crate::text::quoted;

/// The most shards that a set can have.
pub const MAX_SHARDS: u32 = 1 << 16;

/// The names of a set's keys.
#[derive(Clone)]
pub struct Shards {
    name: Arc<[u8]>,
    count: Option<NonZeroU32>,
    keys: Arc<[Vec<u8>]>,
}

/// Some items, divided between the shards.
#[derive(Default)]
pub struct Dealt {
    /// Each shard's items as `PACKED` data, or their hashes.
    pub packed: Vec<Vec<u8>>,
    /// Each item's shard. It stays empty if there is only one.
    pub order: Vec<u32>,
}

fn shard_key(name: &[u8], shard: u32) -> Vec<u8> {
    [name, format!(":{shard}").as_bytes()].concat()
}

/// Returns the shard of each item.
fn shards_of(items: &[&[u8]], count: NonZeroU32) -> impl Iterator<Item = u32> {
    // Making a hasher looks up the processor's features, so that is done once.
    let fresh = crc32fast::Hasher::new();
    items.iter().map(move |item| {
        let mut crc = fresh.clone();
        crc.update(item);
        crc.finalize() % count
    })
}

impl Shards {
    /// Without a count the set is the one key `name`.
    pub fn new(name: &[u8], count: Option<NonZeroU32>) -> Self {
        let keys = match count {
            Some(count) => (0..count.get()).map(|shard| shard_key(name, shard)).collect(),
            None => [name.to_vec()].into(),
        };
        Self { name: name.into(), count, keys }
    }

    /// Returns the same set with other keys in place of its own, one for each shard.
    pub(crate) fn with_keys(&self, keys: &[Vec<u8>]) -> Self {
        Self { keys: keys.into(), ..self.clone() }
    }

    /// Returns the keys in the order of their shard numbers.
    pub fn keys(&self) -> &[Vec<u8>] {
        &self.keys
    }

    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// Returns the number of the shard that an item belongs to.
    #[inline(always)]
    pub fn shard_of(&self, item: &[u8]) -> usize {
        self.count.map_or(0, |count| (crc32fast::hash(item) % count) as usize)
    }

    /// Returns each shard that has some of the items, with their positions in order.
    pub fn group(&self, items: &[&[u8]]) -> Vec<(usize, Vec<usize>)> {
        let mut places: Vec<_> = items.iter().map(|item| self.shard_of(item)).zip(0..).collect();
        places.sort_unstable();
        let groups = places.chunk_by(|one, next| one.0 == next.0);
        groups.map(|group| (group[0].0, group.iter().map(|place| place.1).collect())).collect()
    }

    /// Returns the set's name in quotes, for messages.
    pub fn quoted_name(&self) -> String {
        quoted(&self.name)
    }

    /// Divides a piece between the shards. Returns `None` if there is only one.
    pub fn deal(&self, piece: &impl Piece) -> Option<Dealt> {
        let count = self.count.filter(|count| count.get() > 1)?;
        let mut dealt = Dealt { packed: vec![Vec::new(); self.keys.len()], order: Vec::new() };
        piece.data().for_each_batch(|batch| {
            for (item, shard) in batch.items.iter().zip(shards_of(batch.items, count)) {
                pack(item, &mut dealt.packed[shard as usize]);
                dealt.order.push(shard);
            }
        });
        Some(dealt)
    }

    /// Appends the hash of each item to its shard's data in `dealt`.
    pub fn deal_hashes(&self, hashing: Hashing, items: &[&[u8]], dealt: &mut Dealt) {
        dealt.packed.resize_with(self.keys.len(), Vec::new);
        let Some(count) = self.count.filter(|count| count.get() > 1) else {
            return hashing.write(items, &mut dealt.packed[0]);
        };
        let mut hashes = Vec::new();
        hashing.write(items, &mut hashes);
        for (hash, shard) in hashes.chunks(hashing.width().get()).zip(shards_of(items, count)) {
            dealt.packed[shard as usize].extend_from_slice(hash);
            dealt.order.push(shard);
        }
    }

    /// Returns the hashes of a piece's items, divided between the shards.
    pub fn hash_piece(&self, hashing: Hashing, piece: &impl Piece) -> Dealt {
        let mut dealt = Dealt { packed: vec![Vec::new(); self.keys.len()], order: Vec::new() };
        piece.data().for_each_batch(|batch| self.deal_hashes(hashing, batch.items, &mut dealt));
        dealt
    }

    /// Returns the capacity that each shard needs for this many items in all. It is six standard
    /// deviations above the mean, since items do not fall evenly.
    pub fn capacity_each(&self, items: u64) -> u64 {
        let mean = items.div_ceil(self.keys.len() as u64);
        if self.keys.len() == 1 { mean } else { mean.saturating_add(6 * mean.isqrt() + 6) }
    }

    /// Returns the family of the keys that exist and how many do, or `None` if none does.
    pub fn look_up(&self, client: &Client) -> Result<Option<(KeyFamily, usize)>> {
        let mut found = None;
        for (key, type_name) in self.keys.iter().zip(client.types(&self.keys)?) {
            match (KeyFamily::of_key(key, &type_name)?, &mut found) {
                (None, _) => {}
                (Some(family), None) => found = Some((family, 1)),
                (Some(family), Some((first, count))) if family == *first => *count += 1,
                _ => fail!(
                    WrongType,
                    "{} is of another family than the shards before it",
                    quoted(key)
                ),
            }
        }
        // With too small a number every key would be found, and most items would not.
        if let Some(count) = self.count {
            let next = shard_key(&self.name, count.get());
            let type_name = match client.call(Operation::read_key("TYPE", &next)) {
                // A user may be allowed exactly the keys of the set.
                Err(why) if why.kind() == crate::ErrorKind::Permission => String::new(),
                type_name => type_name?,
            };
            let is_shard = |of_next| found.is_none_or(|(family, _)| family == of_next);
            if KeyFamily::of_type(&type_name).is_some_and(is_shard) {
                fail!(
                    ShardCount,
                    "{} exists, so the set has more than {count} shards",
                    quoted(next)
                );
            }
        }
        Ok(found)
    }
}
