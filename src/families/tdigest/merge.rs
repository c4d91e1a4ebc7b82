//! `TDIGEST.MERGE`.

use bloomline_core::codec::value::Value;
use bloomline_core::sketch::tdigest::{Compression, FAMILY, TDigest, WindowedTDigest};

use super::write::{COMPRESSION, COMPRESSION_PARAM, WRONG_KEYWORD, compression, explain};
use crate::server::{Call, Error, Key, Limits, OtherKeys, Param, Result, ValueType, Word, number};
use crate::verbs::options::Opt;
use crate::verbs::sketch::window::AnySketch::{self, Plain, Windowed};
use crate::verbs::sketch::{self, FIRST_SOURCE, MERGED_KEYS, is_keyword, window};

const OVERRIDE: &str = "OVERRIDE";
const WINDOWED_DESTINATION: &str =
    error!("a digest with a WINDOW can be a source of a merge, but not its destination");
const TOO_EARLY: &str =
    error!("AT is before a source's latest add, and a window cannot be read as it stood earlier");

pub const PARAMS: &[Param] = &[
    MERGED_KEYS[0],
    MERGED_KEYS[1],
    MERGED_KEYS[2],
    COMPRESSION_PARAM,
    Param::new("override", ValueType::None).after(OVERRIDE).optional(),
    Param::new("unix-ms", ValueType::Integer).after("AT").optional(),
];

#[derive(Default)]
struct MergeOptions {
    /// `Some(None)` if the one given is too large.
    compression: Option<Option<Compression>>,
    overrides: bool,
    /// The time at which windowed sources are read, and the index of its argument.
    at: Option<(u64, usize)>,
}

impl MergeOptions {
    fn parse(call: &Call, first: usize) -> Result<Self> {
        let (mut options, mut is_wrong) = (Self::default(), false);
        let mut indexes = (first..call.arity()).peekable();
        while let Some(word) = indexes.next().map(|index| call.arg(index)) {
            if is_keyword(word, COMPRESSION) && options.compression.is_none() {
                let index = indexes.next().ok_or(Error::WrongArity)?;
                options.compression = Some(compression(call.arg(index))?);
            } else if is_keyword(word, OVERRIDE) {
                options.overrides = true;
            } else if Opt::At.is_spelled(word)
                && options.at.is_none()
                && let Some(index) = indexes.next_if(|&it| number::integer(call.arg(it)).is_some())
            {
                options.at = Some((window::at(call, index)?, index));
            } else {
                is_wrong = true;
            }
        }
        // RedisBloom ignores other words beside an option, and passes them on.
        if is_wrong && !call.is_upstream() { Err(WRONG_KEYWORD.into()) } else { Ok(options) }
    }
}

pub fn merge(call: &Call) -> Result {
    let mut key = call.write_key(FAMILY)?;
    if key.value::<WindowedTDigest>().is_some() {
        return Err(WINDOWED_DESTINATION.into());
    }
    let end = match number::integer(call.arg(2)).ok_or(error!("error parsing numkeys"))? {
        ..=0 => return Err(error!("numkeys needs to be a positive integer").into()),
        count if count as usize > call.arity() - FIRST_SOURCE => return Err(Error::WrongArity),
        count => FIRST_SOURCE + count as usize,
    };
    let options = MergeOptions::parse(call, end)?;
    let (merged, time) = merged(call, &mut key, end, &options)?;
    let expiry = key.expiry();
    match key.value() {
        Some(old) => *old = merged,
        None => key.set(Box::new(merged)),
    }
    match time {
        Some(time) => propagate_with_time(call, &options, time),
        None => call.replicate_verbatim(),
    }
    // RedisBloom's merge drops the expiry. So a replica does that too, and is then told it again.
    match expiry {
        Some(_) if call.is_upstream() => key.persist(),
        Some(at) => call.replicate_expiry(at),
        None => {}
    }
    key.close_changed(&[c"tdigest.merge"]);
    call.reply().ok();
    Ok(())
}

/// Merges the sources, which are the arguments before `end`, into a new digest. If any has a window,
/// also returns the time at which it was read.
fn merged(
    call: &Call,
    destination: &mut Key,
    end: usize,
    options: &MergeOptions,
) -> Result<(TDigest, Option<u64>)> {
    let old = destination.value::<TDigest>().filter(|_| !options.overrides);
    let kept = old.as_ref().map(|old| old.compression());
    // Each input is its position among the sources, or `None` for the destination, and its size.
    let mut inputs = Vec::from_iter(old.map(|old| (None, old.bytes())));
    let (mut sources, mut largest, mut has_window) =
        (OtherKeys::to_read(call, FAMILY), None, false);
    for index in FIRST_SOURCE..end {
        let position = sources.open(index)?;
        let (compression, bytes) = match input(destination, &mut sources, position)? {
            Plain(source) => (source.compression(), source.bytes()),
            Windowed(source) => {
                let latest_start = source.timeline().start_of(source.timeline().latest());
                if options.at.is_some_and(|(at, _)| at < latest_start) && !call.is_upstream() {
                    return Err(TOO_EARLY.into());
                }
                has_window = true;
                (source.compression(), source.bytes())
            }
        };
        largest = largest.max(Some(compression));
        inputs.push((position, bytes));
    }
    let compression = options.compression.unwrap_or(kept.or(largest));
    let compression = compression.ok_or(error!("allocation of destination digest failed"))?;
    sketch::limit_repeats(call, inputs.iter().copied())?;
    let time = match options.at.map(|(time, _)| time) {
        at if has_window => Some(window::time_of_add(call, at)?),
        Some(_) if !call.is_upstream() => return Err(window::NO_WINDOW.into()),
        _ => None,
    };

    let (mut merged, limits) = (TDigest::new(compression), Limits::of(call));
    for (position, _) in inputs {
        let added = match input(destination, &mut sources, position)? {
            Plain(input) => merged.merge(input, &limits),
            Windowed(input) => {
                let snapshot = input.snapshot(time.unwrap_or_default());
                merged.merge(&mut snapshot.map_err(Error::of_working_memory)?, &limits)
            }
        };
        added.map_err(explain)?;
    }
    Ok((merged, time))
}

fn input<'k>(
    destination: &'k mut Key,
    sources: &'k mut OtherKeys,
    position: Option<usize>,
) -> Result<AnySketch<'k, TDigest>> {
    match position {
        Some(position) => window::existing(&mut sources.keys()[position]),
        None => window::existing(destination),
    }
}

/// Propagates the merge with the time that it used, so that a follower sees the same slices.
fn propagate_with_time(call: &Call, options: &MergeOptions, time: u64) {
    let is_old_time = |index| options.at.is_some_and(|(_, at)| (at - 1..=at).contains(&index));
    let words = (2..call.arity()).filter(|&index| !is_old_time(index)).map(Word::Argument);
    let time = time.to_string();
    call.replicate("TDIGEST.MERGE", words.chain([Opt::At.keyword(), &time].map(Word::from)));
}
