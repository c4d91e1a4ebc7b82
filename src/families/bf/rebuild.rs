//! `BF.REBUILD`.

use bloomline_core::base::budget::{Budget, Refusal, boxed};
use bloomline_core::base::sizing::MAX_RATE;
use bloomline_core::codec::format::Format;
use bloomline_core::codec::regions::Regions;
use bloomline_core::filter::bloom::{Bloom, FAMILY, Layered, Settings};

use super::dialect::DEFAULT_EXPANSION;
use super::kinds::{as_layered, refuse_frozen};
use crate::server::number::rate_word;
use crate::server::{Call, Error, Key, Limits, Result, Word};
use crate::verbs::options::{Opt, Options, Rules, Syntax};
use crate::verbs::{defaults, refusal};

pub const BEGIN: Syntax = Syntax::plain(&[], &[Opt::Capacity, Opt::Error, Opt::Seed, Opt::Format]);
pub const COMMIT: Syntax = Syntax::plain(&[], &[Opt::MinItems]);

pub fn rebuild(call: &Call) -> Result {
    let key = match (&call.arg(2).to_ascii_uppercase()[..], call.arity()) {
        (b"BEGIN", _) => begin(call)?,
        (b"COMMIT", 3 | 5) => commit(call)?,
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

/// Room for what a filter has counted, for the false positives that it did not, and an eighth more.
fn room_for(count: u64, error: f64) -> u64 {
    (count as f64 * (1.125 + error.min(MAX_RATE))) as u64
}

fn begin<'a>(call: &'a Call) -> Result<Key<'a>> {
    let rules = Rules::of(call, &BEGIN);
    let request = Options::parse(&call.args_from(3)?, &BEGIN, rules)?;
    let format = match request.format {
        Some(Format::RedisBloom) => {
            return Err("ERR a rebuild makes a native filter; drop FORMAT REDISBLOOM".into());
        }
        Some(Format::V2) => return Err("ERR this family has no format V2".into()),
        Some(Format::V1) | None => Format::V1,
    };
    if !rules.upstream && call.is_out_of_memory() {
        // The server cannot refuse the command for us, since `COMMIT` frees memory.
        return Err("OOM command not allowed when used memory > 'maxmemory'.".into());
    }

    let mut key = call.write_key(FAMILY)?;
    let (old, old_bytes) = match key.find()? {
        Some(old) if old.downcast().is_some_and(Bloom::is_rebuilding) => {
            return Err("ERR a rebuild has begun already; add the live set and COMMIT".into());
        }
        Some(old) => {
            refuse_frozen(old)?;
            let (settings, count) = (as_layered(old).settings(), as_layered(old).cardinality());
            let fitted = room_for(count, settings.error).min(rules.max_capacity());
            (Settings { capacity: settings.capacity.max(fitted), ..settings }, old.bytes())
        }
        None => {
            let capacity = request.capacity_or(&defaults::INITIAL_SIZE, rules)?;
            (Settings { error: defaults::ERROR_RATE.rate(), capacity, expansion: 0, seed: 0 }, 0)
        }
    };
    let settings = Settings {
        error: request.error.unwrap_or(old.error.min(MAX_RATE)),
        capacity: request.capacity.unwrap_or(old.capacity),
        expansion: if old.expansion == 0 { DEFAULT_EXPANSION } else { old.expansion },
        seed: request.seed.unwrap_or(old.seed),
    };
    let mut fresh = Bloom::skeleton(settings).and_then(boxed).map_err(refusal::of_creation)?;
    fresh.allocate(&Beside(Limits::of(call), old_bytes)).map_err(refusal::of_creation)?;

    fresh.begin_rebuild(key.find()?).map_err(refusal::of_creation)?;
    key.set(fresh);
    let (capacity, error) = (settings.capacity.to_string(), rate_word(settings.error));
    let seed = settings.seed.to_string();
    let words = [
        "BEGIN",
        "CAPACITY",
        &capacity,
        "ERROR",
        &error,
        "SEED",
        &seed,
        "FORMAT",
        format.keyword(),
    ];
    call.replicate("BF.REBUILD", words.into_iter().map(Word::from));
    Ok(key)
}

fn commit<'a>(call: &'a Call) -> Result<Key<'a>> {
    let request = Options::parse(&call.args_from(3)?, &COMMIT, Rules::of(call, &COMMIT))?;
    let mut key = call.write_key(FAMILY)?;
    refuse_frozen(key.filter()?)?;
    let filter = key.filter()?.downcast_mut::<Bloom>().filter(|filter| filter.is_rebuilding());
    let filter = filter.ok_or("ERR no rebuild has begun; start one with BEGIN")?;
    if let Some(least) = request.min_items.filter(|&least| filter.cardinality() < least) {
        return Err(format!(
            "ERR the fresh filter counts {} items, fewer than MINITEMS {least}; the rebuild stays \
             open, so add the live set and COMMIT again",
            filter.cardinality()
        )
        .into());
    }
    filter.commit_rebuild();
    call.replicate("BF.REBUILD", [Word::from("COMMIT")]);
    Ok(key)
}
