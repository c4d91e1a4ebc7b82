//! What a set's keys hold when a load looks at them.

use crate::connection::{Operation, ReplyMap, parse};
use crate::error::{ErrorKind, Result, fail};
use crate::set::Set;

/// Each key's name and its reply to `STATS`, or `None` if it is missing. A sketch has no fields.
pub(super) struct Keys(Vec<(Vec<u8>, Option<ReplyMap>)>);

impl Keys {
    /// Looks at the keys of a set that is about to be loaded. It fails unless all of its shards
    /// exist or none does, because readers with another number of shards would miss items.
    pub fn checked(set: &Set) -> Result<Self> {
        let name = set.shards.quoted_name();
        let found = set.shards.look_up(&set.client)?;
        if let Some((family, _)) = found.filter(|(family, _)| *family != set.family) {
            fail!(WrongType, "{name} is a {family}, not a {}", set.family);
        }
        let keys = Self::read(set)?;
        let (existing, all) = (keys.existing().count(), set.shards.keys().len());
        // A first load that failed leaves only the placeholders that have had adds.
        let is_unfinished = keys.existing().all(|(_, stats)| is_in_first_load(stats));
        if existing != all && !is_unfinished {
            return Err(set.shards.missing(existing));
        }
        Ok(keys)
    }

    pub fn read(set: &Set) -> Result<Self> {
        let command = set.family.command("STATS");
        let command = if set.family.is_filter() { &command } else { "TYPE" };
        let names = set.shards.keys();
        let batch: Vec<_> = names.iter().map(|key| Operation::read_key(command, key)).collect();
        let keys = names.iter().zip(set.client.send(&batch)).map(|(key, reply)| {
            let stats = match set.family.is_filter() {
                true => parse(reply).map(Some),
                false => parse::<String>(reply).map(|it| (it != "none").then(ReplyMap::default)),
            };
            match stats {
                Err(why) if why.kind() == ErrorKind::NotFound => Ok((key.clone(), None)),
                stats => Ok((key.clone(), stats.map_err(|why| why.for_key(key))?)),
            }
        });
        keys.collect::<Result<_>>().map(Self)
    }

    /// Fails if a missing key is about to be replaced, and a sharded set has its name. The readers of
    /// the shards would keep the old list.
    pub fn refuse_forgotten_shards(&self, set: &Set) -> Result<()> {
        match self.other_layout(set).filter(|_| set.shards.next_key().is_none()) {
            Some(message) => fail!(ShardCount, "{message}, or create the key first"),
            None => Ok(()),
        }
    }

    /// Returns a message if none of the keys exists, but the set does with or without shards.
    pub fn other_layout(&self, set: &Set) -> Option<String> {
        let is_missing = self.existing().next().is_none();
        is_missing.then(|| set.shards.other_layout(&set.client, Some(set.family)))?
    }

    pub fn existing(&self) -> impl Iterator<Item = (&[u8], &ReplyMap)> {
        self.0.iter().filter_map(|(key, stats)| Some((&key[..], stats.as_ref()?)))
    }

    pub fn all_exist(&self) -> bool {
        self.existing().count() == self.0.len()
    }

    pub fn any_is_in_first_load(&self) -> bool {
        self.existing().any(|(_, stats)| is_in_first_load(stats))
    }

    /// Returns the keys that hold a list, which a key in its first load does not.
    pub fn lists(&self) -> impl Iterator<Item = &ReplyMap> {
        self.existing().map(|(_, stats)| stats).filter(|stats| !is_in_first_load(stats))
    }

    /// Returns the length of the list that the keys answer for. During a rebuild that is the old
    /// list.
    pub fn list_length(&self) -> u64 {
        let length = |stats: &ReplyMap| match stats.get("previous_items") {
            Some(previous @ 1..) => previous,
            _ => stats.get("items").unwrap_or(0),
        };
        self.lists().map(length).fold(0, u64::saturating_add)
    }
}

/// Tells whether a key is a placeholder, or was created by `BEGIN` and is not yet committed.
///
/// A guard that is in doubt looks the same while it is claimed, so a loader looks before it claims.
fn is_in_first_load(stats: &ReplyMap) -> bool {
    stats.get("rebuilding") == Some(true)
        && stats.get("ready") == Some(false)
        && stats.get("previous_items") == Some(0)
}
