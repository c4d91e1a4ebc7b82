//! A set that is one key, or spread over `KEY:0` to `KEY:N-1` by the CRC-32 of each item modulo N,
//! which any language can repeat.

use std::num::NonZeroU32;

use anyhow::{Result, bail};

use crate::input::{Piece, pack};
use crate::report::quoted;
use crate::server::family::Family;
use crate::server::{Request, Server};

#[derive(Clone)]
pub struct Shards {
    name: Vec<u8>,
    count: Option<NonZeroU32>,
    pub keys: Vec<Vec<u8>>,
}

/// The items of a piece, dealt out.
pub struct Dealt {
    /// Each shard's, as `PACKED` data.
    pub packed: Vec<Vec<u8>>,
    /// Each item's shard.
    pub order: Vec<u32>,
}

const MAX_SHARDS: u32 = 1 << 16;

pub fn count(text: &str) -> Result<NonZeroU32, String> {
    let count = text.parse().ok().filter(|count: &NonZeroU32| count.get() <= MAX_SHARDS);
    count.ok_or(format!("give a number from 1 to {MAX_SHARDS}"))
}

fn shard_key(name: &[u8], shard: u32) -> Vec<u8> {
    [name, format!(":{shard}").as_bytes()].concat()
}

impl Shards {
    pub fn new(name: impl Into<Vec<u8>>, count: Option<NonZeroU32>) -> Self {
        let name = name.into();
        let keys = match count {
            Some(count) => (0..count.get()).map(|shard| shard_key(&name, shard)).collect(),
            None => vec![name.clone()],
        };
        Self { name, count, keys }
    }

    /// For messages.
    pub fn name(&self) -> String {
        quoted(&self.name)
    }

    /// None for a single key.
    pub fn deal(&self, piece: &Piece) -> Option<Dealt> {
        let count = self.count.filter(|count| count.get() > 1)?;
        let mut dealt = Dealt { packed: vec![Vec::new(); self.keys.len()], order: Vec::new() };
        let fresh = crc32fast::Hasher::new();
        piece.data().for_each_batch(|batch| {
            for item in batch.items {
                let mut crc = fresh.clone();
                crc.update(item);
                let shard = crc.finalize() % count;
                pack(item, &mut dealt.packed[shard as usize]);
                dealt.order.push(shard);
            }
        });
        Some(dealt)
    }

    /// The capacity that each shard needs for so many items in all, however they happen to fall.
    pub fn share(&self, items: u64) -> u64 {
        let mean = items.div_ceil(self.keys.len() as u64);
        if self.keys.len() == 1 { mean } else { mean.saturating_add(6 * mean.isqrt() + 6) }
    }

    /// The family of those keys that exist, and how many do.
    pub fn look_up(&self, server: &mut Server) -> Result<Option<(Family, usize)>> {
        let mut found = None;
        for (key, type_name) in self.keys.iter().zip(server.types(&self.keys)?) {
            match (Family::of_key(key, &type_name)?, &mut found) {
                (None, _) => {}
                (Some(family), None) => found = Some((family, 1)),
                (Some(family), Some((first, count))) if family == *first => *count += 1,
                _ => bail!("{} is of another family than the shards before it", quoted(key)),
            }
        }
        // With too small a number every key would be found, and most items would not.
        if let (Some(count), Some((family, _))) = (self.count, found) {
            let next = shard_key(&self.name, count.get());
            let type_name = server.call::<String>(Request::bare("TYPE", &next)).unwrap_or_default();
            if Family::of_type(&type_name) == Some(family) {
                bail!("{} exists, so the set has more than {count} shards", quoted(next));
            }
        }
        Ok(found)
    }
}
