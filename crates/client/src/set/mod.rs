//! A set: one filter or sketch, or several of one family that share the items between them.

mod bulk;
mod lookup;
mod pieces;
mod sender;
mod shards;
mod watch;

pub use bulk::{Bulk, Items, Packed, Verb};
pub use lookup::Lookup;
pub use pieces::{Piece, Pieces, pack};
use redis::{FromRedisValue, ToRedisArgs};
pub(crate) use sender::Sender;
pub use shards::{MAX_SHARDS, Shards};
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
