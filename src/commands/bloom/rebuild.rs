//! `BF.REBUILD`.

use super::{USUAL_EXPANSION, as_bloom};
use crate::commands::options::{Opt, Request, Rules, Wording};
use crate::commands::{Dialect, rate_word, refusal};
use crate::server::settings::{self, Format};
use crate::server::{Call, Error, Key, Limits, Result, Word};
use bloomline_core::filter::bloom::{Bloom, ClassicBloom, Previous, Settings};
use bloomline_core::filter::{Budget, Refusal, Storage};
use bloomline_core::format::Owned;

pub const BEGIN_OPTIONS: &[Opt] = &[Opt::Capacity, Opt::Error, Opt::Format];

pub fn rebuild(call: &Call, dialect: &'static Dialect) -> Result {
    let key = match (&call.arg(2).to_ascii_uppercase()[..], call.arity()) {
        (b"BEGIN", _) => begin(call, dialect)?,
        (b"COMMIT", 3) => commit(call, dialect)?,
        (b"COMMIT", _) => return Err(Error::WrongArity),
        _ => return Err("ERR the key must be followed by BEGIN or COMMIT".into()),
    };
    key.close_changed(&[c"bloom.rebuild"]);
    call.reply().ok();
    Ok(())
}

/// The limits, for a filter that will share its key with the old contents.
struct Beside<'a>(Limits<'a>, u64);

impl Budget for Beside<'_> {
    fn allow(&self, total: u64, extra: u64) -> std::result::Result<(), Refusal> {
        self.0.allow(total.saturating_add(self.1), extra)
    }
}

fn begin<'a>(call: &'a Call, dialect: &Dialect) -> Result<Key<'a>> {
    let rules = Rules { wording: Wording::Plain, upstream: call.is_upstream() };
    let request = Request::parse(&call.args_from(3), &[], BEGIN_OPTIONS, rules)?;
    if request.format == Some(Format::RedisBloom) {
        return Err("ERR a rebuild makes a native filter; drop FORMAT REDISBLOOM".into());
    } else if !rules.upstream && call.is_out_of_memory() {
        // The server cannot refuse the command for us, since `COMMIT` frees memory.
        return Err("OOM command not allowed when used memory > 'maxmemory'.".into());
    }

    let mut key = call.write_key(dialect.family)?;
    let (old, old_bytes) = match key.find()? {
        Some(old) if old.downcast().is_some_and(Bloom::is_rebuilding) => {
            return Err("ERR a rebuild has begun already; add the live set and COMMIT".into());
        }
        Some(old) => (as_bloom(old).settings(), old.bytes()),
        None => {
            let capacity = request.capacity_or(&settings::BF_INITIAL_SIZE, rules)?;
            (Settings { error: settings::BF_ERROR_RATE.rate(), capacity, expansion: 0, seed: 0 }, 0)
        }
    };
    let settings = Settings {
        error: request.error.unwrap_or(old.error.min(bloomline_core::filter::sizing::HIGHEST_RATE)),
        capacity: request.capacity.unwrap_or(old.capacity),
        expansion: if old.expansion == 0 { USUAL_EXPANSION } else { old.expansion },
        seed: old.seed,
    };
    let mut fresh = Bloom::skeleton(settings).map_err(refusal::of_creation)?;
    fresh.allocate(&Beside(Limits::of(call), old_bytes)).map_err(refusal::of_creation)?;

    fresh.begin_rebuild(match key.find()? {
        None => Previous::Missing,
        Some(old) => match old.downcast_mut::<ClassicBloom>() {
            Some(classic) => Previous::Classic(std::mem::take(classic)),
            None => Previous::Native(old.downcast_mut::<Bloom>().expect("Bloom").take_chain()),
        },
    });
    key.set(Owned::Whole(Box::new(fresh)));
    let (capacity, error) = (settings.capacity.to_string(), rate_word(settings.error));
    let words = ["BEGIN", "CAPACITY", &capacity, "ERROR", &error, "FORMAT", "V1"];
    call.replicate("BF.REBUILD", words.map(Word::from));
    Ok(key)
}

fn commit<'a>(call: &'a Call, dialect: &Dialect) -> Result<Key<'a>> {
    let mut key = call.write_key(dialect.family)?;
    if !key.filter()?.downcast_mut().is_some_and(Bloom::commit_rebuild) {
        return Err("ERR no rebuild has begun; start one with BEGIN".into());
    }
    call.replicate_verbatim();
    Ok(key)
}
