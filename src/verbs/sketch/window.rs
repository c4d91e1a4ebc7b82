//! Windowed sketches: their type beside the plain one, and the time of their writes.
//!
//! A follower must put each add into the slice in which the primary put it, whatever its own clock
//! says. `BULKADD` is propagated with `AT`. Other adds have no place for an option, so one that starts
//! a slice is preceded by an empty `BULKADD` with its time. On a follower, an add without a time
//! falls into the latest slice.

use bloomline_core::codec::value::Stored;
use bloomline_core::sketch::window::Timeline;

use super::family::Sketch;
use crate::server::{Access, Call, Declaration, Key, Param, Result, ValueType};
use crate::verbs::options::{Opt, Options, Rules, Syntax};

/// How far a client's clock may run ahead of the server's.
const TOLERATED_SKEW_MS: u64 = 5000;

pub const PARAM: Param =
    Param::new("window-seconds", ValueType::Integer).after("WINDOW").optional();
pub const NO_WINDOW: &str = "ERR AT is only for a sketch that was created with WINDOW";

/// A sketch whose family also has a windowed type.
pub trait HasWindow: Sketch {
    type Windowed: Stored;

    fn timeline(windowed: &Self::Windowed) -> Timeline;
}

/// The value of a key in such a family.
pub enum AnySketch<'k, S: HasWindow> {
    Plain(&'k mut S),
    Windowed(&'k mut S::Windowed),
}

/// Returns the sketch of either type in a key.
#[inline(always)]
pub fn existing<'k, S: HasWindow>(key: &'k mut Key) -> Result<AnySketch<'k, S>> {
    let sketch = match key.value::<S>().is_some() {
        true => key.value().map(AnySketch::Plain),
        false => key.value().map(AnySketch::Windowed),
    };
    sketch.ok_or_else(|| S::MISSING.into())
}

/// Runs a command that only reads its key, which must exist.
#[inline(always)]
pub fn read<S: HasWindow>(call: &Call, answer: impl FnOnce(AnySketch<S>) -> Result) -> Result {
    answer(existing(&mut call.read_key(S::FAMILY)?)?)
}

/// Returns the timeline of a key's sketch, or `None` if it has no window.
pub fn timeline_in<S: HasWindow>(key: &mut Key) -> Option<Timeline> {
    key.value().map(|windowed| S::timeline(windowed))
}

/// Declares the windowed type of a family whose commands have been declared.
pub fn declare<S: HasWindow>(declaration: &mut Declaration) {
    declaration.value_type::<S::Windowed>();
    // Its answers change with time alone, which invalidates no client's cache.
    let reads = declaration.commands.iter_mut().filter(|command| command.access == Access::Read);
    reads.for_each(|command| command.cacheable = false);
}

/// Parses argument `index` as the seconds of `WINDOW`.
pub fn seconds(call: &Call, index: usize) -> Result<u32> {
    Ok(parse(call, Opt::Window, index)?.window.expect("a positional option"))
}

/// Parses argument `index` as the time of `AT`.
pub fn at(call: &Call, index: usize) -> Result<u64> {
    Ok(parse(call, Opt::At, index)?.at.expect("a positional option"))
}

/// Parses one option's value with the range and the error that the filters have for it.
fn parse(call: &Call, option: Opt, index: usize) -> Result<Options> {
    let syntax = Syntax::plain(std::slice::from_ref(&option), &[]);
    Options::parse(&[call.arg(index)], &syntax, Rules::of(call, &syntax))
}

/// Returns the time of an add in Unix milliseconds, given its `AT`. A primary's time stands, whatever
/// this server's clock says.
pub fn time_of_add(call: &Call, at: Option<u64>) -> Result<u64> {
    let now = call.now();
    match at {
        Some(at) if call.is_upstream() => Ok(at),
        Some(at) if at > now + TOLERATED_SKEW_MS => Err(format!(
            "ERR AT is {} ms in the future; it takes a past Unix time in milliseconds",
            at - now
        )
        .into()),
        at => Ok(at.map_or(now, |at| at.min(now))),
    }
}

/// Returns the time of an add that has no `AT`.
#[inline]
pub fn current_time(call: &Call, timeline: Timeline) -> u64 {
    let now = call.now();
    // The origin of a command is slow to ask for, and only matters if a slice would start.
    match timeline.expired_at(now) > 0 && call.is_upstream() {
        true => timeline.start_of(timeline.latest()),
        false => now,
    }
}

/// Tells followers that the running add has started a slice, if it has. Call this before the add
/// itself is propagated.
#[inline]
pub fn propagate_turn<S: Sketch>(call: &Call, before: Timeline, time: u64) {
    if before.expired_at(time) > 0 {
        let words = [Opt::At.keyword(), &time.to_string(), ""];
        call.replicate(&format!("{}.BULKADD", S::FAMILY.prefix), words.map(Into::into));
    }
}
