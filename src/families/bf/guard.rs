//! Guards: making one, ending its doubt by a rebuild, and `BF.DOUBT`.

use bloomline_core::base::budget::Refusal;
use bloomline_core::filter::bloom::FAMILY;
use bloomline_core::filter::{FilterValue, Guard, Trust};

use crate::server::watch::claims;
use crate::server::{Call, Error, Result, guards};
use crate::verbs::refusal;

fn explain(why: Refusal) -> Error {
    match why {
        Refusal::CannotGrow => {
            "ERR a filter in this format cannot be a guard; load it again in a newer one".into()
        }
        _ => refusal::of_creation(why),
    }
}

/// Makes the filter in a key a trusted guard, unless it is a guard already.
pub fn make_guard(filter: &mut dyn FilterValue) -> Result {
    if filter.guard().is_some() { Ok(()) } else { set_trust(filter, Trust::Trusted) }
}

fn set_trust(filter: &mut dyn FilterValue, trust: Trust) -> Result {
    guards::set_trust(filter, trust).map_err(explain)
}

/// Notes that a rebuild has begun, whose commit will end any doubt that arose before it.
pub fn note_begin(filter: &mut dyn FilterValue) -> Result {
    match filter.guard().map(Guard::trust) {
        Some(Trust::InDoubt) => set_trust(filter, Trust::Recovering),
        Some(Trust::Trusted | Trust::Recovering) | None => Ok(()),
    }
}

/// Notes that a rebuild has been committed. Doubt that arose during it stays, because the fresh filter
/// may have lost adds too. It does not if the loader holds a claim, which no such event survives.
pub fn note_commit(filter: &mut dyn FilterValue, is_claimed: bool) -> Result {
    match filter.guard().map(Guard::trust) {
        Some(Trust::InDoubt) if !is_claimed => Ok(()),
        Some(Trust::InDoubt | Trust::Recovering) => set_trust(filter, Trust::Trusted),
        Some(Trust::Trusted) | None => Ok(()),
    }
}

/// Runs `BF.REBUILD key GUARD`.
pub fn mark(call: &Call) -> Result {
    if call.arity() != 3 {
        return Err(Error::WrongArity);
    }
    let mut key = call.write_key(FAMILY)?;
    claims::refuse_if_claimed(call)?;
    make_guard(key.filter()?)?;
    call.replicate_verbatim();
    key.close_changed(&[c"bloom.rebuild"]);
    call.reply().ok();
    Ok(())
}

/// Runs `BF.DOUBT`. It names no key, so no ACL could limit what a client did with it.
pub fn doubt(call: &Call) -> Result {
    if !call.is_upstream() {
        return Err("ERR only a primary or an AOF may send BF.DOUBT".into());
    }
    guards::doubt_all();
    call.replicate_verbatim();
    call.reply().ok();
    Ok(())
}
