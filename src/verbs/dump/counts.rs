//! Telling replicas of the counts that the last `LOADCHUNK` has corrected.

use bloomline_core::codec::chunks::{self, Chunk, HEADER_ITERATOR};
use bloomline_core::codec::regions::move_contents;
use bloomline_core::filter::FilterValue;

use super::header::begin;
use crate::server::{Call, Key, Limits, Result, Word};
use crate::verbs::dialect::Dialect;
use crate::verbs::refusal;

/// A native filter's header is sent again. RedisBloom takes none for a key that exists, so a filter in
/// its format is sent again whole.
pub fn propagate_counts(call: &Call, filter: &dyn FilterValue, expiry: Option<u64>) {
    let command = format!("{}.LOADCHUNK", filter.family().prefix);
    // Only the header needs memory. Without it a replica keeps the counts that it has.
    let Ok(Some(header)) = chunks::scan(filter, 0) else { return };
    let load = |chunk: Chunk| {
        let iterator = chunk.iterator.to_string();
        call.replicate(&command, [iterator.as_str().into(), Word::Bytes(&chunk.bytes)]);
    };
    if !filter.format().redisbloom_can_hold() {
        load(header);
    } else if call.has_followers() {
        call.replicate("UNLINK", []);
        load(header);
        let next = |iterator| chunks::scan(filter, iterator).expect("borrowed chunks");
        std::iter::successors(next(HEADER_ITERATOR), |last| next(last.iterator)).for_each(load);
        expiry.into_iter().for_each(|at| call.replicate_expiry(at));
    }
}

/// Gives a native filter the header that its primary has sent again. False if it is another filter's.
pub fn take_counts(call: &Call, dialect: &Dialect, key: &mut Key) -> Result<bool> {
    let Some(old) = key.find().ok().flatten().filter(|old| !old.format().redisbloom_can_hold())
    else {
        return Ok(false);
    };
    let mut new = begin(call, dialect, &Limits::of(call))?.into_skeleton();
    if new.format().redisbloom_can_hold()
        || !move_contents(old, &mut *new).map_err(refusal::of_creation)?
    {
        return Ok(false);
    }
    key.set(new);
    Ok(true)
}
