//! Creating a digest, adding to it and emptying it.

use bloomline_core::base::budget::list;
use bloomline_core::base::pipeline::Items;
use bloomline_core::codec::lines::{BATCH, Data};
use bloomline_core::sketch::tdigest::number::decimal;
use bloomline_core::sketch::tdigest::{Compression, FAMILY, NotAdded, TDigest, WindowedTDigest};

use crate::server::{Call, Error, Key, Limits, Param, Result, ValueType, number, quoted};
use crate::verbs::options::Opt;
use crate::verbs::sketch::window::AnySketch::{Plain, Windowed};
use crate::verbs::sketch::window::{self, existing};
use crate::verbs::sketch::{self, Sketch, Stopped, fraction, is_keyword, parsed};

pub const COMPRESSION: &str = "COMPRESSION";
pub const COMPRESSION_PARAM: Param =
    Param::new("compression", ValueType::Integer).after(COMPRESSION).optional();
pub const WRONG_KEYWORD: &str = error!("wrong keyword");

/// Parses a compression. Returns `None` if it is too large, which each command reports in its own
/// words and at its own time.
pub fn compression(word: &[u8]) -> Result<Option<Compression>> {
    match number::integer(word).ok_or(error!("error parsing compression parameter"))? {
        ..=0 => Err(error!("compression parameter needs to be a positive integer").into()),
        compression => Ok(Compression::new(compression as u64)),
    }
}

/// Returns the error for values that were not added.
pub fn explain(why: NotAdded) -> Error {
    match why {
        NotAdded::TooManyObservations => error!("overflow detected").into(),
        NotAdded::Refused(why) => TDigest::refused(why),
    }
}

pub fn create(call: &Call) -> Result {
    let keywords = || (2..call.arity()).step_by(2);
    let windows = keywords().filter(|&index| Opt::Window.is_spelled(call.arg(index))).count();
    if !matches!((call.arity(), windows), (2 | 4, _) | (6, 1)) {
        return Err(Error::WrongArity);
    }
    sketch::create::<TDigest>(call, |_| {
        let (mut chosen, mut seconds) = (Compression::DEFAULT, None);
        for index in keywords() {
            if is_keyword(call.arg(index), COMPRESSION) {
                chosen = compression(call.arg(index + 1))?.ok_or(TDigest::NO_MEMORY)?;
            } else if Opt::Window.is_spelled(call.arg(index)) {
                seconds = Some(window::seconds(call, index + 1)?);
            } else {
                return Err(WRONG_KEYWORD.into());
            }
        }
        call.replicate_verbatim();
        Ok(match seconds {
            None => Box::new(TDigest::new(chosen)),
            Some(seconds) => Box::new(WindowedTDigest::new(chosen, seconds)),
        })
    })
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
    let mut key = call.write_key(FAMILY)?;
    let digest = existing::<TDigest>(&mut key)?;
    let (values, limits) = (parsed(call, 2..call.arity(), value)?, Limits::of(call));
    match digest {
        Plain(digest) => digest.add(&values, &limits).map_err(explain)?,
        Windowed(digest) => {
            let before = digest.timeline();
            let time = window::current_time(call, before);
            digest.add(time, &values, &limits).map_err(explain)?;
            window::propagate_turn::<TDigest>(call, before, time);
        }
    }
    sketch::commit(call, key, TDigest::ADD_EVENT);
    call.reply().ok();
    Ok(())
}

pub fn bulk_add(
    call: &Call,
    key: &mut Key,
    data: &Data,
    time: u64,
) -> std::result::Result<usize, Stopped> {
    let (numbers, limits) = (CheckedNumbers::of(data)?, Limits::of(call));
    let count = numbers.count;
    match existing::<TDigest>(key)? {
        Plain(digest) => numbers.feed(digest.intake(count, &limits).map_err(explain)?),
        // Only a primary sends empty data to start a slice.
        Windowed(_) if count == 0 && !call.is_upstream() => {}
        Windowed(digest) => numbers.feed(digest.intake(time, count, &limits).map_err(explain)?),
    }
    Ok(count)
}

/// Bulk data whose numbers have all been read once, so that a bad one changes nothing.
struct CheckedNumbers<'a> {
    data: &'a Data<'a>,
    count: usize,
    /// The first numbers, which are all of those in a usual piece. Any others are read again.
    kept: Vec<f64>,
}

impl<'a> CheckedNumbers<'a> {
    const MAX_KEPT: usize = 200_000;

    fn of(data: &'a Data) -> Result<Self> {
        let room = Self::MAX_KEPT.min(data.size() + BATCH);
        let mut kept = list(room).map_err(Error::of_working_memory)?;
        let (mut count, mut values) = (0, [0.0; BATCH]);
        data.try_for_each_batch(|batch| {
            let values = numbers(batch.items, &mut values, count)?;
            if kept.len() == count && kept.capacity() - count >= values.len() {
                kept.extend_from_slice(values);
            }
            count += values.len();
            Ok::<_, Error>(())
        })?;
        Ok(Self { data, count, kept })
    }

    /// Passes all the numbers to `add`, in order.
    fn feed(self, mut add: impl FnMut(&[f64])) {
        add(&self.kept);
        if self.kept.len() < self.count {
            let (mut seen, mut values) = (0, [0.0; BATCH]);
            self.data.for_each_batch(|batch| {
                if seen >= self.kept.len() {
                    add(numbers(batch.items, &mut values, seen).unwrap_or_default());
                }
                seen += batch.items.len();
            });
        }
    }
}

/// Parses `items` into `values`. `before` is the number of earlier items, for the error.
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
    match existing::<TDigest>(&mut key)? {
        Plain(digest) => *digest = TDigest::new(digest.compression()),
        Windowed(it) => *it = WindowedTDigest::new(it.compression(), it.timeline().seconds()),
    }
    sketch::commit(call, key, c"tdigest.reset");
    call.reply().ok();
    Ok(())
}
