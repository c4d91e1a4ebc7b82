//! `SCANDUMP` and `LOADCHUNK`, for every family.

use std::hash::{DefaultHasher, Hash, Hasher};

use bloomline_core::base::budget::{Budget, Refusal, boxed};
use bloomline_core::codec::chunks::{self, Chunk, ChunkError, HEADER_ITERATOR};
use bloomline_core::codec::damage::Damage;
use bloomline_core::codec::regions::{self, extents};
use bloomline_core::filter::{Filter, Partial};

use super::dialect::{Dialect, Texts};
use super::refusal;
use super::target::finish_with_zeros;
use crate::server::{Call, Error, Key, Limits, Result, Word, log, number};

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
        (false, true) if call.is_upstream() && take_counts(call, dialect, &mut key)? => {}
        (false, true) => return Err(dialect.texts.header_for_existing_key.into()),
        (false, false) => load_data(call, dialect, &mut key, iterator, &limits)?,
    }
    call.replicate_verbatim();
    if let Some(partial) = key.value::<Partial>().filter(|partial| partial.is_complete()) {
        let mut filter = partial.finish();
        // A primary's counts stand, right or wrong, or this server would grow and fill at other times.
        if !call.is_upstream() && filter.recount() {
            propagate_counts(call, &*filter, key.expiry());
        }
        key.set(filter);
    }
    key.close_changed(&[dialect.events.loadchunk]);
    call.reply().ok();
    Ok(())
}

/// A native filter's header is sent again. RedisBloom takes none for a key that exists, so a filter in
/// its format is sent again whole.
fn propagate_counts(call: &Call, filter: &dyn Filter, expiry: Option<u64>) {
    let command = format!("{}.LOADCHUNK", filter.family().prefix);
    // Only the header needs memory. Without it a replica keeps the counts that it has.
    let Ok(Some(header)) = chunks::scan(filter, 0) else { return };
    let load = |chunk: Chunk| {
        let iterator = chunk.iterator.to_string();
        call.replicate(&command, [iterator.as_str().into(), Word::Bytes(&chunk.bytes)]);
    };
    if filter.is_native() {
        load(header);
    } else if call.has_followers() {
        call.replicate("UNLINK", []);
        load(header);
        let next = |iterator| chunks::scan(filter, iterator).expect("borrowed chunks");
        std::iter::successors(next(HEADER_ITERATOR), |last| next(last.iterator)).for_each(load);
        expiry
            .into_iter()
            .for_each(|at| call.replicate("PEXPIREAT", [at.to_string().as_str().into()]));
    }
}

/// Gives a native filter the header that its primary has sent again. False if it is another filter's.
fn take_counts(call: &Call, dialect: &Dialect, key: &mut Key) -> Result<bool> {
    let Some(old) = key.find().ok().flatten().filter(|old| old.is_native()) else {
        return Ok(false);
    };
    let mut new = begin(call, dialect, &Limits::of(call))?.into_skeleton();
    if !new.is_native() || !extents(&mut *new).eq(extents(old)) {
        return Ok(false);
    }
    let taken = |index, _| old.vacancy(index).map(|it| std::mem::take(it.buffer)).ok_or(());
    regions::fill(&mut *new, taken).expect("the same regions");
    key.set(new);
    Ok(true)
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
