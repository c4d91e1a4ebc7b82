//! `SCANDUMP` and `LOADCHUNK`, for every family.

use super::target::finish_with_zeros;
use super::{Dialect, cuckoo, refusal};
use crate::server::{Call, Error, Key, Limits, Result, log, number};
use bloomline_core::filter::{Budget, Refusal};
use bloomline_core::format::chunk::{self, ChunkError, HEADER_ITERATOR};
use bloomline_core::format::{Damage, Family, Owned, Partial};

const BAD_DATA: &str = "ERR received bad data";
const INVALID_POSITION: &str = "Invalid position";
const CHANGED: &str = "ERR the filter changed during the dump; start again from iterator 0, and \
    dump a COPY if the filter is busy";

pub fn scandump(call: &Call, dialect: &'static Dialect) -> Result {
    let family = dialect.family;
    let iterator = match (number::integer(call.arg(2)), family) {
        (None | Some(..0), Family::Cuckoo) => return Err(INVALID_POSITION.into()),
        (None, Family::Bloom) => Err("Second argument must be numeric"),
        (iterator, _) => iterator.ok_or("ERR Second argument must be numeric"),
    };
    let mut key = call.read_key(1, family)?;
    let (filter, iterator) = (&*key.filter()?, iterator?);
    let chunk = chunk::scan(filter, iterator);
    // Native chunks carry the stamp, for `LOADCHUNK` to compare.
    if !filter.kind().is_native() {
        match filter.stamp().dump_is_current() {
            _ if iterator == 0 => filter.stamp().note_dump(),
            Some(false) => return Err(CHANGED.into()),
            // The header that the client holds was not this value's.
            None if chunk.is_some() => return Err(CHANGED.into()),
            _ => {}
        }
    }
    let reply = call.reply();
    reply.array(2);
    reply.integer(chunk.as_ref().map_or(0, |chunk| chunk.iterator));
    match chunk {
        Some(chunk) => reply.bytes(&chunk.bytes),
        None if family == Family::Cuckoo => reply.nil(),
        None => reply.bytes(b""),
    }
    Ok(())
}

pub fn loadchunk(call: &Call, dialect: &'static Dialect) -> Result {
    let family = dialect.family;
    let iterator = match (number::integer(call.arg(2)), family) {
        (None | Some(0), Family::Cuckoo) => return Err(INVALID_POSITION.into()),
        (iterator, _) => iterator.ok_or("ERR Second argument must be numeric")?,
    };
    let mut key = call.write_key(family)?;
    match (key.is_missing(), iterator == HEADER_ITERATOR) {
        (true, true) => key.set(Owned::Partial(Box::new(begin(call, family)?))),
        (true, false) => return Err(Error::NOT_FOUND),
        (false, true) if family == Family::Bloom => return Err(BAD_DATA.into()),
        (false, true) => return Err("ERR item exists".into()),
        (false, false) => load_data(call, &mut key, family, iterator)?,
    }
    if let Some(partial) = key.partial().filter(|partial| partial.is_complete()) {
        let filter = partial.take_finished();
        key.set(Owned::Whole(filter));
    }
    call.replicate_verbatim();
    key.close_changed(&[dialect.events.loadchunk]);
    call.reply().ok();
    Ok(())
}

/// Judges a header, and the size that it announces, before anything is allocated.
fn begin(call: &Call, family: Family) -> Result<Partial> {
    // RedisBloom's texts do not name the cause, so the log does.
    let refuse = |cause: &dyn std::fmt::Display, has_right_length: bool| -> Error {
        log(&format!("{}.LOADCHUNK refused a header: {cause}", family.prefix()));
        match family {
            Family::Bloom => BAD_DATA.into(),
            Family::Cuckoo if has_right_length => "Couldn't create filter!".into(),
            Family::Cuckoo => "Invalid header".into(),
            Family::Counting | Family::Window => format!("{BAD_DATA}: {cause}").into(),
        }
    };
    let partial = Partial::begin(family, call.arg(3)).map_err(|damage| match damage {
        Damage::UnknownVersion(_) => format!("{BAD_DATA}: {damage}").into(),
        _ => refuse(&damage, matches!(damage, Damage::Invalid(_))),
    })?;
    let (skeleton, limits) = (partial.skeleton(), Limits::of(call));
    if cuckoo::classic_tables(skeleton).is_some_and(|tables| tables > limits.most_tables()) {
        return Err(refuse(&"it has more tables than cf-max-expansions", true));
    }
    match limits.allow(skeleton.bytes(), skeleton.bytes()) {
        Ok(()) => Ok(partial),
        Err(Refusal::OverFilterLimit { needed, .. }) if !skeleton.kind().is_native() => {
            Err(refuse(&format!("its {needed} bytes are more than bf-max-filter-bytes"), true))
        }
        Err(why) => Err(refusal::of_creation(why)),
    }
}

fn load_data(call: &Call, key: &mut Key, family: Family, iterator: i64) -> Result {
    let bytes = call.arg(3);
    let (kind, loaded) = match key.partial() {
        Some(partial) => (partial.kind(), partial.accept(iterator, bytes)),
        None => {
            let filter = key.filter()?;
            let placed = chunk::place(filter, iterator, bytes);
            (filter.kind(), placed.and(Err(ChunkError::AlreadyComplete)))
        }
    };
    match loaded {
        // A RedisBloom primary takes any chunk at any time, and its replica must follow.
        Err(ChunkError::OutOfOrder { .. } | ChunkError::AlreadyComplete)
            if !kind.is_native() && call.is_upstream() =>
        {
            finish_with_zeros(key)?;
            let filter = key.filter()?;
            chunk::place(filter, iterator, bytes).map(|placed| placed.overwrite(filter))
        }
        loaded => loaded,
    }
    .map_err(|why| chunk_error(family, why))
}

fn chunk_error(family: Family, why: ChunkError) -> Error {
    match why {
        ChunkError::OutOfOrder { next_offset } => format!(
            "ERR chunk out of order: the next one must start at byte {next_offset}; send chunks in \
             the order that SCANDUMP gave them"
        )
        .into(),
        ChunkError::OtherStamp => CHANGED.into(),
        ChunkError::AlreadyComplete => {
            "ERR the filter is already complete; delete the key to load it again".into()
        }
        ChunkError::OutOfMemory => refusal::of_creation(Refusal::OutOfMemory),
        _ if family == Family::Cuckoo => "Couldn't load chunk!".into(),
        ChunkError::BadData | ChunkError::Empty => BAD_DATA.into(),
        ChunkError::OutsideRegions => "ERR invalid offset - no link found".into(),
        ChunkError::PastItsRegion => "ERR invalid chunk - Too big for current filter".into(),
    }
}
