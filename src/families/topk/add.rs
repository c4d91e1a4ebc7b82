//! `TOPK.ADD`, `TOPK.INCRBY` and `TOPK.BULKADD`.

use bloomline_core::base::budget::{Refusal, Refused};
use bloomline_core::base::pipeline::Items;
use bloomline_core::codec::lines::Data;
use bloomline_core::sketch::topk::{FAMILY, TopK};

use crate::server::{Call, Error, Key, Limits, Result, Word, number};
use crate::verbs::readiness::{Incoming, Ready};
use crate::verbs::sketch::window::AnySketch::{self, Plain, Windowed};
use crate::verbs::sketch::window::{self, existing};
use crate::verbs::sketch::{self, Sketch, Stopped, parsed};

const MAX_INCREMENT: i64 = 100_000;
const BAD_INCREMENT: &str = "TopK: increment must be an integer greater or equal to 0                            and smaller or equal to 100,000";
const NOT_APPLIED: &str = "ERR not applied, because another pair has a bad increment";

fn no_room(why: Refusal) -> Error {
    Error::refused(why, "ERR Insufficient memory for the names of the top-k, or for its next slice")
}

pub fn add(call: &Call) -> Result {
    let mut key = call.write_key(FAMILY)?;
    existing::<TopK>(&mut key)?;
    apply(call, key, &call.args_from(2)?, |_| 1, ("TOPK.ADD", 1))
}

pub fn incrby(call: &Call) -> Result {
    let [items, increments] = sketch::pairs(call)?;
    let mut key = call.write_key(FAMILY)?;
    existing::<TopK>(&mut key)?;
    let increment = |word| {
        // Early releases of RedisBloom had no upper bound.
        let is_allowed = |&it: &i64| it >= 0 && (it <= MAX_INCREMENT || call.is_upstream());
        Ok(number::integer(word).filter(is_allowed).map(|it| it.try_into().unwrap_or(u32::MAX)))
    };
    let (items, increments) = (parsed(call, items, Ok)?, parsed(call, increments, increment)?);
    let good = increments.iter().take_while(|increment| increment.is_some()).count();
    // A RedisBloom primary keeps the pairs before a bad one, and passes the whole command on.
    if good == items.len() || call.is_upstream() {
        let increment = |index: usize| increments[index].unwrap_or(0);
        return apply(call, key, &items[..good], increment, ("TOPK.INCRBY", 2));
    }
    call.reply().array(items.len());
    for increment in increments {
        call.reply().error(&increment.map_or(BAD_INCREMENT, |_| NOT_APPLIED).into());
    }
    Ok(())
}

/// Adds the items, replies and propagates. The last argument has the command's name, and the number
/// of its words for each item.
#[inline(always)]
fn apply(
    call: &Call,
    mut key: Key,
    items: Items,
    increment: impl Fn(usize) -> u32,
    (command, words_each): (&str, usize),
) -> Result {
    let (sketch, reply) = (existing::<TopK>(&mut key)?, call.reply());
    let time = match &sketch {
        Plain(_) => 0,
        Windowed(sketch) => window::current_time(call, sketch.timeline()),
    };
    let _ready = prefault(call, &sketch, &items, time)?;
    let answer = |expelled: Option<&[u8]>| match expelled {
        Some(name) => reply.bytes(name),
        None => reply.nil(),
    };
    let outcome = match sketch {
        Plain(sketch) => {
            sketch.allow_names(items, &Limits::of(call)).map_err(no_room)?;
            reply.array(items.len());
            sketch.increment(items, increment, answer)
        }
        Windowed(sketch) => {
            let before = sketch.timeline();
            sketch.prepare(time, items, &Limits::of(call)).map_err(no_room)?;
            window::propagate_turn::<TopK>(call, before, time);
            reply.array(items.len());
            sketch.increment(items, increment, answer)
        }
    };
    let Err(Refused { at, why }) = outcome else {
        sketch::commit(call, key, TopK::ADD_EVENT);
        return Ok(());
    };
    let error = no_room(why);
    call.note_failed_write(&error);
    items[at..].iter().for_each(|_| reply.error(&error));
    if at > 0 {
        call.replicate(command, (2..2 + at * words_each).map(Word::Argument));
        key.close_changed(&[TopK::ADD_EVENT]);
    }
    Ok(())
}

pub fn bulk_add(
    call: &Call,
    key: &mut Key,
    data: &Data,
    time: u64,
) -> std::result::Result<usize, Stopped> {
    let (mut sketch, limits, mut taken) = (existing::<TopK>(key)?, Limits::of(call), 0);
    let _ready = prefault(call, &sketch, data, time)?;
    // A primary sends empty data to start a slice.
    if let Windowed(sketch) = &mut sketch
        && call.is_upstream()
    {
        sketch.prepare(time, &[], &limits).map_err(no_room)?;
    }
    let added = data.try_for_each_batch(|batch| {
        let added = match &mut sketch {
            _ if batch.items.is_empty() => Ok(()),
            Plain(sketch) => sketch.add(batch.items, &limits),
            Windowed(sketch) => sketch.add(time, batch.items, &limits),
        };
        taken += added.map_or_else(|refused| refused.at, |()| batch.items.len());
        added
    });
    added.map(|()| taken).map_err(|Refused { why, .. }| {
        let cause = no_room(why);
        let text = format!("{}; the first {taken} items went in, the rest did not", cause.text());
        Stopped { why: Error::Refused(why, text.into()), taken }
    })
}

#[inline(always)]
fn prefault(
    call: &Call,
    sketch: &AnySketch<TopK>,
    incoming: &impl Incoming,
    time: u64,
) -> Result<Option<Ready>> {
    match sketch {
        Plain(it) => {
            sketch::prefault(call, (it.buffers(), None), incoming, it.shape().depth.into())
        }
        Windowed(it) => {
            sketch::prefault(call, it.buffers_at(time), incoming, it.shape().depth.into())
        }
    }
}
