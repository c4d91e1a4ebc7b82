//! Changing a key whose `LOADCHUNK` may not have finished.

use bloomline_core::codec::value::Family;
use bloomline_core::filter::Partial;

use crate::server::{Call, Key, Result};
use crate::verbs::refusal;

/// Opens the command's key for a change to its filter.
///
/// RedisBloom treats a filter as complete from its header on. So if a primary or an AOF uses an
/// unfinished load, it must be RedisBloom's, and the missing bytes are taken as zeros.
#[inline(always)]
pub fn open_to_change<'a>(call: &'a Call, family: Family) -> Result<Key<'a>> {
    let mut key = call.write_key(family)?;
    if key
        .value::<Partial>()
        .is_some_and(|it| it.skeleton().format().redisbloom_can_hold() && call.is_upstream())
    {
        finish_with_zeros(&mut key)?;
    }
    Ok(key)
}

#[cold]
pub fn finish_with_zeros(key: &mut Key) -> Result {
    if let Some(partial) = key.value::<Partial>() {
        partial.pad().map_err(refusal::of_creation)?;
        let filter = partial.finish();
        key.set(filter);
    }
    Ok(())
}
