//! `SCANDUMP` and `LOADCHUNK`, for every family.

use std::hash::{DefaultHasher, Hash, Hasher};

use bloomline_core::base::budget::{Budget, Refusal, boxed};
use bloomline_core::codec::chunks::{self, ChunkError, HEADER_ITERATOR};
use bloomline_core::codec::damage::Damage;
use bloomline_core::filter::{Filter, Partial};

use super::dialect::{Dialect, Texts};
use super::refusal;
use super::target::finish_with_zeros;
use crate::server::{Call, Error, Key, Limits, Result, log, number};

const CHANGED: &str = "ERR the filter changed during the dump; start again from iterator 0, and \
    dump a COPY if the filter is busy";

pub fn scandump(call: &Call, dialect: &'static Dialect) -> Result {
    let (texts, iterator) = (&dialect.texts, number::integer(call.arg(2)));
    if let (None | Some(..0), Some(invalid)) = (iterator, texts.invalid_iterator) {
        return Err(invalid.into());
    }
    let mut key = call.read_key(1, dialect.family)?;
    let (filter, iterator) = (&*key.filter()?, iterator.ok_or(texts.iterator_not_numeric)?);
    let chunk = chunks::scan(filter, iterator).map_err(Error::of_working_memory)?;
    // Native chunks carry the stamp, for `LOADCHUNK` to compare.
    if !filter.is_native() {
        follow_dump(call, filter, iterator, chunk.is_some())?;
    }
    let reply = call.reply();
    reply.check_room(chunk.as_ref().map_or(0, |chunk| chunk.bytes.len()))?;
    reply.array(2);
    reply.integer(chunk.as_ref().map_or(0, |chunk| chunk.iterator));
    match chunk {
        Some(chunk) => reply.bytes(&chunk.bytes),
        None if texts.dump_ends_with_nil => reply.nil(),
        None => reply.bytes(b""),
    }
    Ok(())
}

/// Fails unless this value gave the dump's header, under this name, and has not changed since.
fn follow_dump(call: &Call, filter: &dyn Filter, iterator: i64, has_data: bool) -> Result {
    let mut name = DefaultHasher::new();
    (call.database(), call.arg(1)).hash(&mut name);
    match filter.stamp().dump_is_current(name.finish()) {
        _ if iterator == 0 => filter.stamp().note_dump(name.finish()),
        Some(false) => return Err(CHANGED.into()),
        None if has_data => return Err(CHANGED.into()),
        _ => {}
    }
    Ok(())
}

pub fn loadchunk(call: &Call, dialect: &'static Dialect) -> Result {
    let iterator = match (number::integer(call.arg(2)), dialect.texts.invalid_iterator) {
        (None | Some(0), Some(invalid)) => return Err(invalid.into()),
        (iterator, _) => iterator.ok_or(Texts::USUAL.iterator_not_numeric)?,
    };
    let (mut key, limits) = (call.write_key(dialect.family)?, Limits::of(call));
    match (key.is_missing(), iterator == HEADER_ITERATOR) {
        (true, true) => {
            key.set(boxed(begin(call, dialect, &limits)?).map_err(refusal::of_creation)?)
        }
        (true, false) => return Err(Error::NOT_FOUND),
        (false, true) => return Err(dialect.texts.header_for_existing_key.into()),
        (false, false) => load_data(call, dialect, &mut key, iterator, &limits)?,
    }
    if let Some(partial) = key.value::<Partial>().filter(|partial| partial.is_complete()) {
        let filter = partial.finish();
        key.set(filter);
    }
    call.replicate_verbatim();
    key.close_changed(&[dialect.events.loadchunk]);
    call.reply().ok();
    Ok(())
}

/// Judges a header, and the size that it announces, before anything is allocated.
fn begin(call: &Call, dialect: &Dialect, limits: &Limits) -> Result<Partial> {
    // RedisBloom's texts do not name the cause, so the log does.
    let refuse = |cause: &dyn std::fmt::Display, has_right_length: bool| {
        log(&format!("{}.LOADCHUNK refused a header: {cause}", dialect.family.prefix));
        (dialect.texts.bad_header)(cause, has_right_length)
    };
    let partial = Partial::begin(dialect.family, call.arg(3)).map_err(|damage| match damage {
        Damage::UnknownVersion(_) => format!("{}: {damage}", Texts::BAD_DATA).into(),
        Damage::OutOfMemory => refusal::of_creation(Refusal::OutOfMemory),
        _ => refuse(&damage, matches!(damage, Damage::Invalid(_))),
    })?;
    let skeleton = partial.skeleton();
    if let Some(limit) = dialect.admission.table_limit
        && !skeleton.is_native()
        && skeleton.tally().layers > limit.get()
        && !call.is_upstream()
    {
        return Err(refuse(&format!("it has more tables than {}", limit.name()), true));
    }
    match limits.allow(skeleton.bytes(), skeleton.bytes()) {
        Ok(()) => Ok(partial),
        Err(Refusal::OverFilterLimit { needed, .. }) if !skeleton.is_native() => {
            Err(refuse(&format!("its {needed} bytes are more than bf-max-filter-bytes"), true))
        }
        Err(why) => Err(refusal::of_creation(why)),
    }
}

fn load_data(
    call: &Call,
    dialect: &Dialect,
    key: &mut Key,
    iterator: i64,
    limits: &Limits,
) -> Result {
    let bytes = call.arg(3);
    let (is_native, loaded) = match key.value::<Partial>() {
        Some(partial) => (partial.skeleton().is_native(), partial.accept(iterator, bytes, limits)),
        None => {
            let filter = key.filter()?;
            let placed = chunks::place(filter, iterator, bytes);
            (filter.is_native(), placed.and(Err(ChunkError::AlreadyComplete)))
        }
    };
    match loaded {
        // A RedisBloom primary takes any chunk at any time, and its replica must follow.
        Err(ChunkError::OutOfOrder { .. } | ChunkError::AlreadyComplete)
            if !is_native && call.is_upstream() =>
        {
            finish_with_zeros(key)?;
            let filter = key.filter()?;
            chunks::place(filter, iterator, bytes).map(|placed| placed.overwrite(filter))
        }
        loaded => loaded,
    }
    .map_err(|why| chunk_error(&dialect.texts, why))
}

fn chunk_error(texts: &Texts, why: ChunkError) -> Error {
    let misplaced = |text| texts.bad_chunk.unwrap_or(text).into();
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
        ChunkError::Refused(why) => refusal::of_creation(why),
        ChunkError::BadData | ChunkError::Empty => misplaced(Texts::BAD_DATA),
        ChunkError::OutsideRegions => misplaced("ERR invalid offset - no link found"),
        ChunkError::PastItsRegion => misplaced("ERR invalid chunk - Too big for current filter"),
    }
}
