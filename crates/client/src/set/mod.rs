//! A set: one filter or sketch, or several of one family that share the items between them.

mod bulk;
mod lookup;
mod parcel;
mod pieces;
mod shards;
mod watch;

use bloomline_core::base::hashing::Hashing;
pub use bulk::{Bulk, Items, Packed, Verb};
pub use lookup::Lookup;
pub(crate) use parcel::Packer;
pub use parcel::Parcel;
pub use pieces::{Piece, Pieces, pack};
use redis::{FromRedisValue, ToRedisArgs};
pub use shards::{Dealt, MAX_SHARDS, Shards};
pub use watch::Watch;

use crate::connection::{Client, Operation, Reply, parse};
use crate::error::Result;
use crate::key_family::KeyFamily;

/// The keys of a set, and the client that reaches them.
#[derive(Clone)]
pub struct Set {
    pub client: Client,
    pub shards: Shards,
    pub family: KeyFamily,
}

impl Set {
    /// Returns the hashing by which a client can send hashes in place of items, if every key is a
    /// native filter with the same one.
    pub fn hashing(&self) -> Option<Hashing> {
        let names = self.family.is_filter().then(|| self.read_each("STATS", "HASHING"))?;
        let names: Vec<Vec<u8>> = names.ok()?;
        let hashing = Hashing::parse(&names[0]).filter(|_| names.iter().all(|it| *it == names[0]));
        // A filter in RedisBloom's format may have RedisBloom replicas, which need the items.
        hashing.filter(|it| !matches!(it, Hashing::Murmur64 | Hashing::Murmur32))
    }

    /// Sends one of the family's read commands to every key.
    pub fn read_each<T: FromRedisValue>(
        &self,
        verb: &str,
        arguments: impl ToRedisArgs,
    ) -> Result<Vec<T>> {
        let command = self.family.command(verb);
        self.send_each(|_, key| Operation::read(&command, key, &arguments))
    }

    /// Sends every key the operation that `make` returns for its shard number and name.
    pub fn send_each<T: FromRedisValue>(
        &self,
        make: impl Fn(usize, &[u8]) -> Operation,
    ) -> Result<Vec<T>> {
        let keys = self.shards.keys().iter().enumerate();
        let batch: Vec<_> = keys.map(|(shard, key)| make(shard, key)).collect();
        self.parse_each(self.client.send(&batch))
    }

    /// Converts one reply for each key. An error names its key.
    pub fn parse_each<T: FromRedisValue>(&self, replies: Vec<Reply>) -> Result<Vec<T>> {
        let replies = replies.into_iter().zip(self.shards.keys());
        replies.map(|(reply, key)| parse(reply).map_err(|why| why.for_key(key))).collect()
    }
}
