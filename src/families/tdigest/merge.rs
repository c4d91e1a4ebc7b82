//! `TDIGEST.MERGE`.

use bloomline_core::sketch::tdigest::{Compression, FAMILY, TDigest};

use super::write::{COMPRESSION, COMPRESSION_PARAM, WRONG_KEYWORD, compression, explain};
use crate::server::{Call, Error, Limits, Param, Result, ValueType, number};
use crate::verbs::sketch::{MERGED_KEYS, Sketch, Sources, is_keyword};

const OVERRIDE: &str = "OVERRIDE";
const FIRST_SOURCE: usize = 3;

pub const PARAMS: &[Param] = &[
    MERGED_KEYS[0],
    MERGED_KEYS[1],
    MERGED_KEYS[2],
    COMPRESSION_PARAM,
    Param::new("override", ValueType::None).after(OVERRIDE).optional(),
];

#[derive(Default)]
struct MergeOptions {
    /// `Some(None)` if the one given is too large.
    compression: Option<Option<Compression>>,
    overrides: bool,
}

impl MergeOptions {
    fn parse(call: &Call, first: usize) -> Result<Self> {
        let (mut options, mut is_wrong) = (Self::default(), false);
        let mut words = (first..call.arity()).map(|index| call.arg(index));
        while let Some(word) = words.next() {
            if is_keyword(word, COMPRESSION) && options.compression.is_none() {
                options.compression = Some(compression(words.next().ok_or(Error::WrongArity)?)?);
            } else if is_keyword(word, OVERRIDE) {
                options.overrides = true;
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
    let end = match number::integer(call.arg(2)).ok_or(error!("error parsing numkeys"))? {
        ..=0 => return Err(error!("numkeys needs to be a positive integer").into()),
        count if count as usize > call.arity() - FIRST_SOURCE => return Err(Error::WrongArity),
        count => FIRST_SOURCE + count as usize,
    };
    let options = MergeOptions::parse(call, end)?;
    let merged = merged(call, key.value(), end, &options)?;
    let expiry = key.expiry();
    match key.value() {
        Some(old) => *old = merged,
        None => key.set(Box::new(merged)),
    }
    // RedisBloom's merge drops the expiry. So a replica does that too, and is then told it again.
    call.replicate_verbatim();
    match expiry {
        Some(_) if call.is_upstream() => key.persist(),
        Some(at) => call.replicate("PEXPIREAT", [at.to_string().as_str().into()]),
        None => {}
    }
    key.close_changed(&[c"tdigest.merge"]);
    call.reply().ok();
    Ok(())
}

/// The sources are the arguments before `end`.
fn merged(
    call: &Call,
    mut old: Option<&mut TDigest>,
    end: usize,
    options: &MergeOptions,
) -> Result<TDigest> {
    let keeps_old = old.is_some() && !options.overrides;
    let (mut sources, mut largest) = (Sources::<TDigest>::of(call), None);
    let mut inputs = Vec::from_iter(keeps_old.then_some(None));
    for index in FIRST_SOURCE..end {
        let slot = sources.open(index)?;
        let source = slot.map(|slot| sources.get(slot)).or(old.as_deref_mut());
        largest = largest.max(Some(source.ok_or(TDigest::MISSING)?.compression()));
        inputs.push(slot);
    }
    let kept = old.as_ref().filter(|_| keeps_old).map(|old| old.compression());
    let compression = options.compression.unwrap_or(kept.or(largest));
    let compression = compression.ok_or(error!("allocation of destination digest failed"))?;
    let (mut merged, limits) = (TDigest::new(compression), Limits::of(call));
    for slot in inputs {
        let input = slot.map(|slot| sources.get(slot)).or(old.as_deref_mut());
        merged.merge(input.expect("checked above"), &limits).map_err(explain)?;
    }
    Ok(merged)
}
