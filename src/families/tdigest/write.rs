//! Creating a digest, adding to it and emptying it.

use bloomline_core::base::budget::list;
use bloomline_core::base::pipeline::Items;
use bloomline_core::codec::lines::{BATCH, Data};
use bloomline_core::sketch::tdigest::number::decimal;
use bloomline_core::sketch::tdigest::{Compression, FAMILY, NotAdded, TDigest};

use crate::server::{Call, Error, Limits, Param, Result, ValueType, number, quoted};
use crate::verbs::sketch::{self, Sketch, Stopped, existing, fraction, is_keyword, parsed};

pub const COMPRESSION: &str = "COMPRESSION";
pub const COMPRESSION_PARAM: Param =
    Param::new("compression", ValueType::Integer).after(COMPRESSION).optional();
pub const WRONG_KEYWORD: &str = error!("wrong keyword");

/// `None` if it is too large, which each command says in its own words and at its own time.
pub fn compression(word: &[u8]) -> Result<Option<Compression>> {
    match number::integer(word).ok_or(error!("error parsing compression parameter"))? {
        ..=0 => Err(error!("compression parameter needs to be a positive integer").into()),
        compression => Ok(Compression::new(compression as u64)),
    }
}

pub fn explain(why: NotAdded) -> Error {
    match why {
        NotAdded::TooManyObservations => error!("overflow detected").into(),
        NotAdded::Refused(why) => TDigest::refused(why),
    }
}

pub fn create(call: &Call) -> Result {
    if !matches!(call.arity(), 2 | 4) {
        return Err(Error::WrongArity);
    }
    let make = |_: &Limits| match call.arity() {
        2 => Ok(TDigest::new(Compression::DEFAULT)),
        _ if !is_keyword(call.arg(2), COMPRESSION) => Err(WRONG_KEYWORD.into()),
        _ => Ok(TDigest::new(compression(call.arg(3))?.ok_or(TDigest::NO_MEMORY)?)),
    };
    sketch::create(call, make, |_| call.replicate_verbatim())
}

#[inline(always)]
fn value(word: &[u8]) -> Result<f64> {
    match fraction(word) {
        Some(value) if value.is_finite() => Ok(value),
        Some(_) => Err(error!("val parameter needs to be a finite number").into()),
        None => Err(error!("error parsing val parameter").into()),
    }
}

pub fn add(call: &Call) -> Result {
    sketch::add(call, |digest: &mut TDigest| {
        digest.add(&parsed(call, 2..call.arity(), value)?, &Limits::of(call)).map_err(explain)?;
        call.reply().ok();
        Ok(true)
    })
}

/// Reads all the numbers first, so that a bad one changes nothing. Those of a usual piece are kept,
/// and any others are read again.
pub fn bulk_add(
    digest: &mut TDigest,
    data: &Data,
    limits: &Limits,
) -> std::result::Result<usize, Stopped> {
    const MAX_KEPT: usize = 200_000;
    let mut kept = list(MAX_KEPT.min(data.size() + BATCH)).map_err(Error::of_working_memory)?;
    let (mut count, mut values) = (0, [0.0; BATCH]);
    data.try_for_each_batch(|batch| {
        let values = numbers(batch.items, &mut values, count)?;
        if kept.len() == count && kept.capacity() - count >= values.len() {
            kept.extend_from_slice(values);
        }
        count += values.len();
        Ok::<_, Error>(())
    })?;
    let (mut add, mut seen) = (digest.intake(count, limits).map_err(explain)?, 0);
    add(&kept);
    if kept.len() < count {
        data.for_each_batch(|batch| {
            if seen >= kept.len() {
                add(numbers(batch.items, &mut values, seen).unwrap_or_default());
            }
            seen += batch.items.len();
        });
    }
    Ok(count)
}

/// So many items of the data come before these.
fn numbers<'a>(items: Items, values: &'a mut [f64], before: usize) -> Result<&'a [f64]> {
    for (index, (value, item)) in values.iter_mut().zip(items).enumerate() {
        let number = decimal(item).filter(|value| value.is_finite());
        *value = number.ok_or_else(|| not_a_number(before + index + 1, item))?;
    }
    Ok(&values[..items.len()])
}

#[cold]
fn not_a_number(position: usize, item: &[u8]) -> Error {
    format!(
        "ERR item {position} of the data, {}, is not a finite number such as 12 or 0.5; nothing was \
         added",
        quoted(item)
    )
    .into()
}

pub fn reset(call: &Call) -> Result {
    let mut key = call.write_key(FAMILY)?;
    let digest = existing::<TDigest>(&mut key)?;
    *digest = TDigest::new(digest.compression());
    sketch::commit(call, key, c"tdigest.reset");
    call.reply().ok();
    Ok(())
}
