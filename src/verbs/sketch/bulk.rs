//! `BULKADD` for sketches: many items in one argument.

use bloomline_core::codec::lines::Data;

use super::{Sketch, existing};
use crate::server::{Access, Call, Declaration, Error, Limits, Param, Result, Word};
use crate::verbs::data::{FORMS, data, form_words, parse};
use crate::verbs::options::Syntax;
use crate::verbs::table::{ONLY_KEY, params};

/// Why not all the items went in.
pub struct Stopped {
    pub why: Error,
    /// How many of them a replica must be given, from the first on.
    pub taken: usize,
}

impl From<Error> for Stopped {
    fn from(why: Error) -> Self {
        Self { why, taken: 0 }
    }
}

/// Adds the items, and gives their number.
type Add<S> = fn(&mut S, &Data, &Limits) -> std::result::Result<usize, Stopped>;

pub fn declare_bulk_add<S: Sketch>(d: &mut Declaration, add: Add<S>, summary: &'static str) {
    let params = params(ONLY_KEY, &Syntax::plain(&[], &FORMS), &[Param::DATA]);
    d.command("bulkadd", Access::Insert, &params, move |call| bulk_add(call, add), summary);
}

fn bulk_add<S: Sketch>(call: &Call, add: Add<S>) -> Result {
    let (request, _) = parse(call, &FORMS)?;
    let data = data(call, &request)?;
    let mut key = call.write_key(S::FAMILY)?;
    let outcome = add(existing(&mut key)?, &data, &Limits::of(call));
    let taken = *outcome.as_ref().unwrap_or_else(|stopped| &stopped.taken);
    if taken > 0 {
        let accepted = match outcome {
            Ok(_) => Word::Argument(call.arity() - 1),
            Err(_) => Word::Bytes(data.prefix(taken)),
        };
        let options = form_words(&request);
        let words = options.iter().map(|word| word.as_str().into()).chain([accepted]);
        call.replicate(&format!("{}.BULKADD", S::FAMILY.prefix), words);
        key.close_changed(&[S::ADD_EVENT]);
    }
    call.reply().count(outcome.map_err(|stopped| stopped.why)? as u64);
    Ok(())
}
