//! The keys of a set. It is one key, or is spread over `KEY:0` to `KEY:N-1` by the CRC-32 of each
//! item modulo N, which any language can compute.

use std::num::NonZeroU32;
use std::sync::Arc;

use crate::connection::{Client, Operation};
use crate::error::{Error, ErrorKind, Result, fail};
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
    next_key: Option<Arc<[u8]>>,
}

fn shard_key(name: &[u8], shard: u32) -> Vec<u8> {
    [name, format!(":{shard}").as_bytes()].concat()
}

impl Shards {
    /// Without a count the set is the one key `name`.
    pub fn new(name: &[u8], count: Option<NonZeroU32>) -> Self {
        let keys = match count {
            Some(count) => (0..count.get()).map(|shard| shard_key(name, shard)).collect(),
            None => [name.to_vec()].into(),
        };
        let next_key = count.map(|count| shard_key(name, count.get()).into());
        Self { name: name.into(), count, keys, next_key }
    }

    /// Returns the same set with other keys in place of its own, one for each shard.
    pub(crate) fn with_keys(&self, keys: &[Vec<u8>]) -> Self {
        Self { keys: keys.into(), ..self.clone() }
    }

    /// Returns the keys in the order of their shard numbers.
    pub fn keys(&self) -> &[Vec<u8>] {
        &self.keys
    }

    /// Returns the key after the last shard, which must not exist. A set of one key has none.
    pub(crate) fn next_key(&self) -> Option<&[u8]> {
        self.next_key.as_deref()
    }

    /// Returns an error message for a missing set that seems to exist with shards where the caller
    /// gave none, or the other way round. A key of another `family` is taken to be unrelated.
    pub(crate) fn other_layout(
        &self,
        client: &Client,
        family: Option<KeyFamily>,
    ) -> Option<String> {
        let name = self.quoted_name();
        let key = self.count.map_or_else(|| shard_key(&self.name, 0), |_| self.name.to_vec());
        let found = KeyFamily::of_type(&client.types(&[&key]).ok()?[0]);
        found.filter(|found| family.is_none_or(|family| family == *found))?;
        Some(match self.count {
            Some(_) => format!("{name} is one key; leave the number of shards out"),
            None => format!(
                "{name} does not exist, but {} does; give the number of shards",
                quoted(key)
            ),
        })
    }

    /// Returns the error for a set in which [`Self::next_key`] exists.
    pub(crate) fn too_few(&self) -> Error {
        let (next, count) = (quoted(self.next_key().unwrap_or_default()), self.keys.len());
        Error::new(
            ErrorKind::ShardCount,
            format!("{next} exists, so the set has more than {count} shards"),
        )
    }

    /// Returns the error for a set that has only `existing` of its shards.
    pub(crate) fn missing(&self, existing: usize) -> Error {
        let (all, name) = (self.keys.len(), self.quoted_name());
        Error::new(
            ErrorKind::MissingShards,
            format!(
                "only {existing} of the {all} shards of {name} exist. Check the number of shards. If \
                 one has been lost, BF.REBUILD key BEGIN creates it again, as not ready"
            ),
        )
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
        if let Some(next) = self.next_key() {
            let type_name = match client.call(Operation::read_key("TYPE", next)) {
                // A user may be allowed exactly the keys of the set.
                Err(why) if why.kind() == ErrorKind::Permission => String::new(),
                type_name => type_name?,
            };
            let is_shard = |of_next| found.is_none_or(|(family, _)| family == of_next);
            if KeyFamily::of_type(&type_name).is_some_and(is_shard) {
                return Err(self.too_few());
            }
        }
        Ok(found)
    }
}
