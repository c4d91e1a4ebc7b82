//! `TOPK.ADD`, `TOPK.INCRBY` and `TOPK.BULKADD`.

use bloomline_core::base::budget::{Refusal, Refused};
use bloomline_core::base::pipeline::Items;
use bloomline_core::codec::lines::Data;
use bloomline_core::sketch::topk::{FAMILY, TopK};

use crate::server::{Call, Error, Key, Limits, Result, Word, number};
use crate::verbs::sketch::{self, Sketch, Stopped, existing, parsed};

const MAX_INCREMENT: i64 = 100_000;
const BAD_INCREMENT: &str = "TopK: increment must be an integer greater or equal to 0                            and smaller or equal to 100,000";
const NOT_APPLIED: &str = "ERR not applied, because another pair has a bad increment";

fn no_room_for_names(why: Refusal) -> Error {
    Error::refused(why, "ERR Insufficient memory for the names of the top-k")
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

/// The last argument has the command's name, and the number of words for each item.
#[inline(always)]
fn apply(
    call: &Call,
    mut key: Key,
    items: Items,
    increment: impl Fn(usize) -> u32,
    (command, words_each): (&str, usize),
) -> Result {
    let (sketch, reply) = (existing::<TopK>(&mut key)?, call.reply());
    sketch.allow_names(items, &Limits::of(call)).map_err(no_room_for_names)?;
    reply.array(items.len());
    let outcome = sketch.increment(
        items,
        increment,
        #[inline(always)]
        |expelled| match expelled {
            Some(name) => reply.bytes(name),
            None => reply.nil(),
        },
    );
    let Err(Refused { at, why }) = outcome else {
        sketch::commit(call, key, TopK::ADD_EVENT);
        return Ok(());
    };
    let error = no_room_for_names(why);
    call.note_failed_write(&error);
    items[at..].iter().for_each(|_| reply.error(&error));
    if at > 0 {
        call.replicate(command, (2..2 + at * words_each).map(Word::Argument));
        key.close_changed(&[TopK::ADD_EVENT]);
    }
    Ok(())
}

pub fn bulk_add(
    sketch: &mut TopK,
    data: &Data,
    limits: &Limits,
) -> std::result::Result<usize, Stopped> {
    let mut taken = 0;
    let added = data.try_for_each_batch(|batch| {
        let added = sketch.add(batch.items, limits);
        taken += added.map_or_else(|refused| refused.at, |()| batch.items.len());
        added
    });
    added.map(|()| taken).map_err(|Refused { why, .. }| {
        let cause = no_room_for_names(why);
        let text = format!("{}; the first {taken} items went in, the rest did not", cause.text());
        Stopped { why: Error::Refused(why, text.into()), taken }
    })
}
