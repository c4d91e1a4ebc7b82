//! `LOADCHUNK`.

use bloomline_core::base::budget::boxed;
use bloomline_core::codec::chunks::{self, ChunkError, HEADER_ITERATOR};
use bloomline_core::filter::Partial;

use super::counts::{propagate_counts, take_counts};
use super::header::begin;
use crate::server::{Call, Error, Key, Limits, Result, number};
use crate::verbs::dialect::{Dialect, Texts};
use crate::verbs::refusal;
use crate::verbs::target::finish_with_zeros;

pub fn loadchunk(call: &Call, dialect: &'static Dialect) -> Result {
    let iterator = match (number::integer(call.arg(2)), dialect.texts.invalid_iterator) {
        (None | Some(0), Some(invalid)) => return Err(invalid.into()),
        (iterator, _) => iterator.ok_or(Texts::DEFAULT.iterator_not_numeric)?,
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

fn load_data(
    call: &Call,
    dialect: &Dialect,
    key: &mut Key,
    iterator: i64,
    limits: &Limits,
) -> Result {
    let bytes = call.arg(3);
    let (format, loaded) = match key.value::<Partial>() {
        Some(partial) => (partial.skeleton().format(), partial.accept(iterator, bytes, limits)),
        None => {
            let filter = key.filter()?;
            let placed = chunks::place(filter, iterator, bytes);
            (filter.format(), placed.and(Err(ChunkError::AlreadyComplete)))
        }
    };
    match loaded {
        // A RedisBloom primary takes any chunk at any time, and its replica must follow.
        Err(ChunkError::OutOfOrder { .. } | ChunkError::AlreadyComplete)
            if format.redisbloom_can_hold() && call.is_upstream() =>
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
        ChunkError::PieceOutOfOrder => {
            "ERR chunk out of order: send chunks in the order that SCANDUMP gave them".into()
        }
        ChunkError::OtherStamp => Texts::CHANGED_DURING_DUMP.into(),
        ChunkError::AlreadyComplete => {
            "ERR the filter is already complete; delete the key to load it again".into()
        }
        ChunkError::Refused(why) => refusal::of_creation(why),
        ChunkError::BadData | ChunkError::Empty => misplaced(Texts::BAD_DATA),
        ChunkError::OutsideRegions => misplaced("ERR invalid offset - no link found"),
        ChunkError::PastItsRegion => misplaced("ERR invalid chunk - Too big for current filter"),
    }
}
