//! `BF.REBUILD`: its steps `BEGIN` and `COMMIT`, which refill a filter on the server.

use std::ffi::CStr;

use bloomline_core::base::budget::{Budget, Refusal, boxed};
use bloomline_core::base::sizing::MAX_RATE;
use bloomline_core::codec::format::Format;
use bloomline_core::codec::regions::Regions;
use bloomline_core::filter::bloom::{
    Bloom, DEFAULT_CAPACITY, DEFAULT_EXPANSION, FAMILY, Layered, Settings,
};

use super::design::{AUTO, Native, require_v2_rate};
use super::guard;
use super::kinds::as_bloom;
use crate::server::number::rate_word;
use crate::server::watch::claims;
use crate::server::{Call, Error, Key, Limits, Result, Word};
use crate::verbs::options::{Opt, Options, Rules, Syntax, Wording};
use crate::verbs::{defaults, refusal};

pub const BEGIN: Syntax = Syntax {
    wording: &Wording::WITH_AUTO,
    ..Syntax::plain(&[], &[Opt::Capacity, Opt::Error, Opt::Seed, Opt::Guard, Opt::Format])
};
pub const COMMIT: Syntax = Syntax::plain(&[], &[Opt::MinItems, Opt::Token]);

pub const EVENT: &CStr = c"bloom.rebuild";

pub fn begin(call: &Call) -> Result {
    let options = Options::parse(&call.args_from(3)?, &BEGIN, Rules::of(call, &BEGIN))?;
    let mut key = call.write_key(FAMILY)?;
    claims::refuse_if_claimed(call)?;
    let (mut fresh, words) = fresh_filter(call, &mut key, &options)?;
    fresh.begin_rebuild(key.find()?).map_err(refusal::of_creation)?;
    key.set(fresh);
    guard::note_begin(key.filter()?)?;
    propagate(call, "BEGIN", &words);
    key.close_changed(&[EVENT]);
    call.reply().ok();
    Ok(())
}

pub fn propagate(call: &Call, step: &str, words: &[String]) {
    let words = [step].into_iter().chain(words.iter().map(String::as_str));
    call.replicate("BF.REBUILD", words.map(Word::from));
}

/// The limits, for a filter that will share its key with the old contents.
struct Beside<'a>(Limits<'a>, u64);

impl Budget for Beside<'_> {
    fn allow(&self, total: u64, extra: u64) -> std::result::Result<(), Refusal> {
        self.0.allow(total.saturating_add(self.1), extra)
    }
}

/// Room for what a filter has counted, for the false positives that it did not, and an eighth more.
fn room_for(count: u64, error: f64) -> u64 {
    (count as f64 * (1.125 + error.min(MAX_RATE))) as u64
}

/// Completes the options from the settings and the count of the key's filter, if it has one.
fn fresh_settings(
    options: &Options,
    old: Option<(Settings, u64)>,
    rules: Rules,
) -> Result<(Native, Settings)> {
    let (old_error, expansion, seed) = match old {
        None => (defaults::ERROR_RATE.rate(), DEFAULT_EXPANSION, 0),
        Some((Settings { error, expansion: 0, seed, .. }, _)) => (error, DEFAULT_EXPANSION, seed),
        Some((Settings { error, expansion, seed, .. }, _)) => (error, expansion, seed),
    };
    let error = options.error.unwrap_or(old_error.min(MAX_RATE));
    let format = match options.format {
        Some(Format::V2) => require_v2_rate(error).map(|()| Native::V2)?,
        None if !rules.upstream => Native::preferred(error, expansion != DEFAULT_EXPANSION),
        Some(Format::V1 | Format::RedisBloom) | None => Native::V1,
    };
    // The fresh filter is sized for the old one's items, since a layer is smaller and faster than a tail.
    let fitted = old.map(|(settings, count)| match (settings.capacity, count) {
        (0, ..=DEFAULT_CAPACITY) => 0,
        (capacity, _) => capacity.max(room_for(count, settings.error).min(rules.max_capacity())),
    });
    let capacity = format.capacity(options.capacity.or(fitted), rules)?;
    Ok((format, Settings { error, capacity, expansion, seed: options.seed.unwrap_or(seed) }))
}

/// Makes the filter that takes the adds during a rebuild of `key`. Also returns the options that
/// make the same filter on a server with any settings.
pub fn fresh_filter(
    call: &Call,
    key: &mut Key,
    options: &Options,
) -> Result<(Box<Bloom>, Vec<String>)> {
    let rules = Rules::of(call, &BEGIN);
    if options.format.is_some_and(Format::redisbloom_can_hold) {
        return Err("ERR a rebuild makes a native filter; drop FORMAT REDISBLOOM".into());
    }
    if !rules.upstream && call.is_out_of_memory() {
        // The server cannot refuse the command for us, since `COMMIT` frees memory.
        return Err("OOM command not allowed when used memory > 'maxmemory'.".into());
    }

    let (old, old_bytes) = match key.find()? {
        Some(old) if old.gauges().is_rebuilding => {
            return Err("ERR a rebuild has begun already; add the live set and COMMIT".into());
        }
        Some(old) => {
            let (bytes, old) = (old.bytes(), as_bloom(old)?);
            (Some((old.settings(), old.cardinality())), bytes)
        }
        None => (None, 0),
    };
    let (format, settings) = fresh_settings(options, old, rules)?;
    let mut fresh =
        format.skeleton_with(settings, options).and_then(boxed).map_err(refusal::of_creation)?;
    fresh.allocate(&Beside(Limits::of(call), old_bytes)).map_err(refusal::of_creation)?;
    let capacity = if settings.capacity == 0 { AUTO.into() } else { settings.capacity.to_string() };
    let (error, format) = (rate_word(settings.error), format.format());
    let seed = settings.seed.to_string();
    let words = ["CAPACITY", &capacity, "ERROR", &error, "SEED", &seed, "FORMAT", format.keyword()];
    let guard = options.is_guard.then(|| Opt::Guard.keyword());
    Ok((fresh, words.into_iter().chain(guard).map(str::to_owned).collect()))
}

pub fn commit(call: &Call) -> Result {
    if call.arity().is_multiple_of(2) {
        return Err(Error::WrongArity);
    }
    let options = Options::parse(&call.args_from(3)?, &COMMIT, Rules::of(call, &COMMIT))?;
    let mut key = call.write_key(FAMILY)?;
    match options.token {
        _ if call.is_upstream() => {}
        Some(token) => claims::renew(call, token, key.find()?.map(|it| it.stamp().identity()))?,
        None => claims::refuse_if_claimed(call)?,
    }
    as_bloom(key.filter()?)?;
    let filter = key.filter()?.downcast_mut::<Bloom>().filter(|filter| filter.is_rebuilding());
    let filter = filter.ok_or("ERR no rebuild has begun; start one with BEGIN")?;
    require_enough(call, &options, filter.cardinality(), filter.previous_items()).map_err(
        |cause| {
            format!("ERR {cause}; the rebuild stays open, so add the live set and COMMIT again")
        },
    )?;
    filter.commit_rebuild();
    guard::note_commit(filter, options.token.is_some())?;
    options.token.into_iter().for_each(|token| _ = claims::release(call, token));
    let token = options.token.map(|token| [Opt::Token.keyword().to_owned(), token.to_string()]);
    propagate(call, "COMMIT", token.as_slice().as_flattened());
    key.close_changed(&[EVENT]);
    call.reply().ok();
    Ok(())
}

/// Keeps a loader that sent too little from wiping the list. The error is the cause.
pub fn require_enough(
    call: &Call,
    options: &Options,
    fresh: u64,
    previous: u64,
) -> std::result::Result<(), String> {
    match options.min_items {
        Some(least) if fresh < least => {
            Err(format!("the fresh filter counts {fresh} items, fewer than MINITEMS {least}"))
        }
        None if fresh < previous.div_ceil(2) && !call.is_upstream() => Err(format!(
            "the fresh filter counts {fresh} items, under half of the {previous} before it (give \
             MINITEMS if the list is meant to shrink)"
        )),
        _ => Ok(()),
    }
}
