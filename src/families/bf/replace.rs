//! `BF.REBUILD`: the steps that swap in a filter which a client has built (docs/protocols.md).

use bloomline_core::base::buffer::discard;
use bloomline_core::base::hashing::Hashing;
use bloomline_core::codec::lines::{BATCH, Data};
use bloomline_core::filter::bloom::{Bloom, FAMILY};
use bloomline_core::filter::{AddOptions, FilterValue, Outcome};

use super::dialect::DIALECT;
use super::guard;
use super::kinds::as_layered;
use super::rebuild::{EVENT, fresh_filter, propagate, require_enough};
use crate::server::watch::claims;
use crate::server::{Call, Error, Key, Limits, OtherKeys, Result, Word};
use crate::verbs::options::{Opt, Options, Rules, Syntax, Wording};
use crate::verbs::refusal;

pub const CLAIM: Syntax = Syntax {
    wording: &Wording::WITH_AUTO,
    ..Syntax::plain(
        &[],
        &[Opt::Hashed, Opt::Capacity, Opt::Error, Opt::Seed, Opt::Guard, Opt::Format],
    )
};
const SWAP: Syntax = Syntax::plain(&[], &[Opt::MinItems, Opt::Guard]);
const TOKEN: Syntax = Syntax::plain(&[Opt::Token], &[]);

pub const FROM: &str = "FROM";
/// The index of the uploaded key in `BF.REBUILD key SWAP token FROM upload`.
const UPLOAD: usize = 5;

/// Claims the key. A missing one becomes a placeholder, which is all that a replica is told of.
pub fn claim(call: &Call) -> Result {
    let options = Options::parse(&call.args_from(3)?, &CLAIM, Rules::of(call, &CLAIM))?;
    let mut key = call.write_key(FAMILY)?;
    claims::refuse_if_claimed(call)?;
    let is_new = key.is_missing();
    if is_new {
        let (mut placeholder, words) = fresh_filter(call, &mut key, &options)?;
        placeholder.make_placeholder().map_err(refusal::of_creation)?;
        key.set(placeholder);
        propagate(call, "CLAIM", &words);
    }
    let filter = key.filter()?;
    let (identity, is_empty) = (filter.stamp().identity(), as_layered(filter).cardinality() == 0);
    let is_placeholder = filter.downcast().is_some_and(Bloom::is_placeholder);
    let state = match (is_placeholder, filter.gauges().is_rebuilding) {
        (true, _) if is_empty => "missing",
        (true, _) => "unfinished",
        (false, true) => "rebuilding",
        (false, false) => "whole",
    };
    if is_new {
        key.close_changed(&[EVENT]);
    }
    let reply = call.reply();
    if call.is_upstream() {
        reply.ok();
        return Ok(());
    }
    let token = claims::begin(call, identity, options.hashed, is_placeholder && is_empty);
    reply.map(3);
    reply.field("token").count(token);
    reply.field("lifetime").count(claims::LIFETIME.as_millis() as u64);
    reply.field("state").bytes(state.as_bytes());
    Ok(())
}

fn token(call: &Call) -> Result<u64> {
    let words = call.args_from(3)?;
    let options = Options::parse(&words[..words.len().min(1)], &TOKEN, Rules::of(call, &TOKEN))?;
    options.token.ok_or(Error::WrongArity)
}

/// Opens the key, after checking and prolonging the claim that the command's token names.
fn claimed_key<'a>(call: &'a Call) -> Result<Key<'a>> {
    let (token, mut key) = (token(call)?, call.write_key(FAMILY));
    let filter = key.as_mut().ok().and_then(|key| key.filter().ok());
    claims::renew(call, token, filter.map(|filter| filter.stamp().identity()))?;
    key
}

pub fn renew(call: &Call) -> Result {
    if call.arity() != 4 {
        return Err(Error::WrongArity);
    }
    claimed_key(call).map(|_| call.reply().ok())
}

pub fn release(call: &Call) -> Result {
    if call.arity() != 4 {
        return Err(Error::WrongArity);
    }
    let (token, key) = (token(call)?, claimed_key(call));
    if claims::release(call, token)
        && let Ok(mut key) = key
    {
        key.delete();
        call.replicate("DEL", []);
        key.close_changed(&[EVENT]);
    }
    call.reply().ok();
    Ok(())
}

/// Adds some of the recorded hashes to the upload, and replies with how many are left. When none is,
/// it has also moved the upload to the key.
pub fn swap(call: &Call) -> Result {
    if call.arity() <= UPLOAD || !call.arg(UPLOAD - 1).eq_ignore_ascii_case(FROM.as_bytes()) {
        return Err("ERR SWAP takes a token, then FROM and the key that was uploaded".into());
    }
    let options = Options::parse(&call.args_from(UPLOAD + 1)?, &SWAP, Rules::of(call, &SWAP))?;
    let (mut key, mut others) = (claimed_key(call)?, OtherKeys::to_write(call, FAMILY));
    others.open(UPLOAD)?.ok_or("ERR the upload must be another key")?;
    let upload = &mut others.keys()[0];
    let fresh = upload.find()?.ok_or("ERR the upload is gone; it has expired or was evicted")?;
    let hashing = judge_upload(call, &options, fresh, key.filter()?)?;
    if fresh.guard().is_none() && (options.is_guard || key.filter()?.guard().is_some()) {
        guard::make_guard(fresh)?;
        call.replicate_words("BF.REBUILD", [Word::Argument(UPLOAD), Opt::Guard.keyword().into()]);
    }

    let limits = Limits::of(call);
    let left =
        claims::apply_record(call, |hashes| add_recorded(call, fresh, hashing, hashes, &limits))?;
    if left > 0 {
        others.close_changed();
    } else {
        let fresh = upload.take_filter()?;
        // Where no skeleton can be had for the old filter, it is freed at once.
        let old = key.take_filter().ok();
        claims::release(call, token(call)?);
        upload.delete();
        key.set(fresh);
        old.into_iter().for_each(|old| {
            let bytes = old.bytes();
            discard(old, bytes);
        });
        call.replicate_words("RENAME", [UPLOAD, 1].map(Word::Argument));
        match key.expiry() {
            Some(at) => call.replicate_expiry(at),
            None => call.replicate("PERSIST", []),
        }
        others.close_changed();
        key.close_changed(&[EVENT]);
    }
    call.reply().count(left);
    Ok(())
}

/// Refuses an upload that cannot take the place of `old`, and returns the hashing of the record.
fn judge_upload(
    call: &Call,
    options: &Options,
    fresh: &(dyn FilterValue + 'static),
    old: &(dyn FilterValue + 'static),
) -> Result<Hashing> {
    let recorded = claims::recorded_hashing(call)
        .ok_or("ERR the claim was made without HASHED, so it has not recorded the key's adds")?;
    if fresh.hashing() != Some(recorded) {
        return Err(format!("ERR the upload does not hash by {recorded}, as was claimed").into());
    } else if !fresh.is_ready() {
        return Err("ERR the upload is not ready".into());
    }
    // During a rebuild, the key still answers for its old list.
    let previous = old.downcast().map_or(0, Bloom::previous_items);
    let (fresh, old) =
        (as_layered(fresh).cardinality(), as_layered(old).cardinality().max(previous));
    require_enough(call, options, fresh, old).map_err(|cause| format!("ERR {cause}"))?;
    Ok(recorded)
}

/// Adds recorded hashes to the upload, and propagates those that went in.
fn add_recorded(
    call: &Call,
    upload: &mut dyn FilterValue,
    hashing: Hashing,
    hashes: &[u8],
    limits: &Limits,
) -> Result {
    let how = AddOptions { is_hashed: true, budget: limits, ..AddOptions::PLAIN };
    let data = Data::records(hashes, hashing.width()).expect("whole hashes");
    let (mut outcomes, mut taken) = ([Outcome::Present; BATCH], 0);
    let added = data.try_for_each_batch(|batch| {
        let added = upload.add(batch.items, &how, &mut outcomes[..batch.items.len()]);
        taken += added.map_or_else(|refused| refused.at, |()| batch.items.len());
        added
    });
    let name = hashing.to_string();
    let form = [Opt::Hashed.keyword(), &name].map(Word::from);
    let words = [Word::Argument(UPLOAD), form[0], form[1], Word::Bytes(data.prefix(taken))];
    call.replicate_words("BF.BULKADD", words);
    added.map_err(|refused| refusal::of_add(&DIALECT, refused.why))
}
