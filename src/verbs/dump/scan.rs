//! `SCANDUMP`.

use bloomline_core::codec::chunks;

use super::open_dumps;
use crate::server::{Call, Error, Result, number};
use crate::verbs::dialect::{Dialect, Texts};

pub fn scandump(call: &Call, dialect: &'static Dialect) -> Result {
    let (texts, iterator) = (&dialect.texts, number::integer(call.arg(2)));
    if let (None | Some(..0), Some(invalid)) = (iterator, texts.invalid_iterator) {
        return Err(invalid.into());
    }
    let mut key = call.read_key(dialect.family)?;
    let (filter, iterator) = (&*key.filter()?, iterator.ok_or(texts.iterator_not_numeric)?);
    let chunk = chunks::scan(filter, iterator).map_err(Error::of_working_memory)?;
    let next = chunk.as_ref().map(|chunk| chunk.iterator);
    // A sealed chunk carries the stamp, and `LOADCHUNK` compares it.
    if !chunks::is_sealed(filter.format())
        && !open_dumps::follow(call, filter.stamp(), iterator, next)
    {
        return Err(Texts::CHANGED_DURING_DUMP.into());
    }
    let reply = call.reply();
    reply.check_room(chunk.as_ref().map_or(0, |chunk| chunk.bytes.len()))?;
    reply.array(2);
    reply.integer(next.unwrap_or(0));
    match chunk {
        Some(chunk) => reply.bytes(&chunk.bytes),
        None if texts.dump_ends_with_nil => reply.nil(),
        None => reply.bytes(b""),
    }
    Ok(())
}
