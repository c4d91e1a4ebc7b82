//! Refusing an upload that would make the server evict the filter which it is to replace.
//!
//! The server holds both filters until the swap. It accepts any upload that fits once other keys are
//! evicted, and the live filter may be one of those.

use std::collections::BTreeMap;

use crate::connection::{Info, Operation, ReplyMap, parse};
use crate::error::{ErrorKind, Result, fail};
use crate::set::Set;

/// The most that the server needs beside an upload, for a chunk on its way in and to the replicas.
const MAX_BUFFER_BYTES: u64 = 6 << 20;
/// A full cache evicts all the time. An upload that displaces less than this share of its other
/// data is no greater danger than any other write.
const HARMLESS_SHARE: u64 = 100;

/// What a load means for one node.
#[derive(Default)]
struct Demand<'a> {
    any_key: &'a [u8],
    upload_bytes: u64,
    largest_upload: u64,
    live_bytes: u64,
    any_expires: bool,
}

/// Fails if uploads of these sizes, one for each shard, would put a live key at risk. It checks
/// nothing for a user who may not call `INFO`.
pub(super) fn require_room(set: &Set, sizes: &[u64]) -> Result<()> {
    let (keys, stats) = (set.shards.keys(), set.family.command("STATS"));
    let ask = |command| {
        let batch: Vec<_> = keys.iter().map(|key| Operation::read_key(command, key)).collect();
        set.client.send_traced(&batch)
    };
    let (mut by_node, replies) =
        (BTreeMap::<_, Demand>::new(), ask(&stats).into_iter().zip(ask("PTTL")));
    for (shard, ((stats, node), (expiry, _))) in replies.enumerate() {
        let stats: ReplyMap = unless_refused(parse(stats))?.unwrap_or_default();
        let expiry: Option<i64> = unless_refused(parse(expiry))?;
        let demand = by_node.entry(node).or_default();
        demand.any_key = &keys[shard];
        demand.upload_bytes += sizes[shard];
        demand.largest_upload = demand.largest_upload.max(sizes[shard]);
        if stats.get::<u64>("items") > Some(0) || stats.get::<u64>("previous_items") > Some(0) {
            demand.live_bytes += stats.get("bytes").unwrap_or(0);
            demand.any_expires |= expiry.is_none_or(|left| left >= 0);
        }
    }
    for demand in by_node.values().filter(|demand| demand.live_bytes > 0) {
        // `TYPE` takes the transaction to the node that has the key.
        let memory =
            [Operation::read_key("TYPE", demand.any_key), Operation::keyless("INFO", "memory")];
        if let Some(((), memory)) = unless_refused(set.client.call(Operation::transaction(memory)))?
        {
            demand.require_room(&memory).map_err(|why| why.for_key(demand.any_key))?;
        }
    }
    Ok(())
}

/// Returns `None` if the server has answered with an error, and fails if it could not be asked.
fn unless_refused<T>(reply: Result<T>) -> Result<Option<T>> {
    use ErrorKind::{NotFound, Permission, Refused, UnknownCommand};
    match reply {
        Err(why) if matches!(why.kind(), NotFound | Permission | Refused | UnknownCommand) => {
            Ok(None)
        }
        reply => reply.map(Some),
    }
}

impl Demand<'_> {
    fn require_room(&self, memory: &Info) -> Result<()> {
        let number = |field| memory.get(field).parse::<u64>().unwrap_or(0);
        let (limit, policy) = (number("maxmemory"), memory.get("maxmemory_policy"));
        let may_be_evicted =
            policy.starts_with("allkeys") || (policy.starts_with("volatile") && self.any_expires);
        let used = number("used_memory").saturating_sub(number("mem_not_counted_for_evict"));
        let free = limit.saturating_sub(used);
        let needed = self.upload_bytes + (3 * self.largest_upload).min(MAX_BUFFER_BYTES);
        let other_data = number("used_memory_dataset").saturating_sub(self.live_bytes);
        if limit > 0 && may_be_evicted && needed > free + other_data / HARMLESS_SHARE {
            fail!(
                OutOfMemory,
                "the upload needs {needed} bytes beside the live filter, and {free} are free. Under \
                 {policy} the server could evict the live filter to make room; raise maxmemory"
            );
        }
        Ok(())
    }
}
