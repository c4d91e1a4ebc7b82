//! Temporary keys, which hold a set's new filters until they are whole.
//!
//! Every write that creates one is a transaction that leaves it with an expiry, so it goes by itself
//! if the loader dies.

use bloomline_core::Filter;
use bloomline_core::codec::chunks;

use super::eviction::require_room;
use super::upkeep::Upkeep;
use crate::connection::{Address, Client, NO_ARGUMENTS, Operation, slot_ignoring_tags};
use crate::error::{Error, ErrorKind, Outcome, Result, fail};
use crate::interrupt;
use crate::key_family::KeyFamily;
use crate::progress::{Event, Progress, Stage};
use crate::set::Set;
use crate::text::counted;

/// How long a temporary key outlives its loader.
const EXPIRY_MILLISECONDS: u64 = 60_000;
/// How often the chunks are sent from the start, if a lost connection leaves one in doubt.
const MAX_ATTEMPTS: u32 = 3;

const GONE: &str = "the temporary key with the new filter is gone or incomplete. The server has \
    evicted it to stay within maxmemory, or has been flushed, restarted or failed over";

/// Returns `KEY:upload:`, a random number, and octal digits that put the name in the key's slot. If
/// the key has a hash tag then so has this name, and any digits would do.
pub(super) fn temporary_name(key: &[u8]) -> Vec<u8> {
    // Forked children have the same state of the generator.
    let number = fastrand::u64(..) ^ u64::from(std::process::id());
    // A slot is a CRC, so each bit of the digits changes it by a fixed amount, whatever the rest is.
    let digits = |bits: u32| format!("{bits:06o}").into_bytes();
    let change_by =
        |bit: usize| slot_ignoring_tags(&digits(1_u32 << bit)) ^ slot_ignoring_tags(&digits(0));
    let changes: [u16; 18] = std::array::from_fn(change_by);
    let name = |bits| [key, format!(":upload:{number:016x}").as_bytes(), &digits(bits)].concat();
    let (mut bits, mut gap) = (0, slot_ignoring_tags(key) ^ slot_ignoring_tags(&name(0)));
    // This is a Gray code, which goes through all the digits' values by one bit at a time.
    for bit in (1_u32..).map(u32::trailing_zeros) {
        if gap == 0 {
            break;
        }
        (bits, gap) = (bits ^ (1 << bit), gap ^ changes[bit as usize]);
    }
    name(bits)
}

/// Returns a temporary key for `key`, which `upkeep` renews and in the end removes.
pub(super) fn temporary_key(key: &[u8], upkeep: &Upkeep) -> Vec<u8> {
    let temporary = temporary_name(key);
    upkeep.hold(&temporary, expire(&temporary), unlink(&temporary));
    temporary
}

pub(super) fn expire(temporary: &[u8]) -> Operation {
    Operation::write("PEXPIRE", temporary, EXPIRY_MILLISECONDS)
}

pub(super) fn unlink(temporary: &[u8]) -> Operation {
    Operation::write("UNLINK", temporary, NO_ARGUMENTS).repeatable()
}

/// Returns the error for a temporary key that has been lost.
pub(super) fn gone() -> Error {
    Error::new(ErrorKind::Changed, GONE)
}

/// Adds to a failure that no key of the set has been switched.
pub(super) fn unchanged(set: &Set, why: Error) -> Error {
    let sentence = match set.shards.keys().len() {
        1 => "The load has not changed the key",
        _ => "The load has not changed any shard",
    };
    why.with_outcome(Outcome::NotApplied).followed_by(sentence)
}

/// Sends each shard's filter to a temporary key, and returns those keys.
pub(super) fn upload_all(
    set: &Set,
    filters: &[&Filter],
    upkeep: &Upkeep,
    progress: Progress,
) -> Result<Vec<Vec<u8>>> {
    let sizes: Vec<_> = filters.iter().map(|filter| filter.stored().bytes()).collect();
    require_room(set, &sizes)?;
    progress(Event::Began(Stage::Sending, Some(sizes.iter().sum())));
    let uploads = set.shards.keys().iter().zip(filters).map(|(key, filter)| {
        upkeep.check()?;
        upload(set, key, filter, upkeep, progress).map_err(|why| match why.kind() {
            ErrorKind::NotFound => gone().for_key(key),
            _ => why.for_key(key),
        })
    });
    let uploads = uploads.collect::<Result<Vec<_>>>()?;
    progress(Event::Ended);
    // A later upload may have evicted an earlier one, and a new primary may have only some chunks.
    let types = set.client.types(&uploads)?;
    match types.iter().position(|name| KeyFamily::of_type(name).is_none()) {
        Some(shard) => Err(gone().for_key(&set.shards.keys()[shard])),
        None => Ok(uploads),
    }
}

fn upload(
    set: &Set,
    key: &[u8],
    filter: &Filter,
    upkeep: &Upkeep,
    progress: Progress,
) -> Result<Vec<u8>> {
    let (client, command, mut attempts) = (upkeep.client(), set.family.command("LOADCHUNK"), 0);
    loop {
        // A chunk in doubt may still be on its way to the last name.
        let temporary = temporary_key(key, upkeep);
        let Err(why) = send_chunks(client, &command, &temporary, filter, progress) else {
            return Ok(temporary);
        };
        attempts += 1;
        // The server refuses a chunk that it already has, so the one in doubt cannot be sent again.
        let is_in_doubt = why.outcome() == Outcome::Unknown && client.retries_after_failures();
        if !is_in_doubt
            || attempts == MAX_ATTEMPTS
            || client.call::<()>(unlink(&temporary)).is_err()
        {
            return Err(why);
        }
    }
}

fn send_chunks(
    client: &Client,
    command: &str,
    temporary: &[u8],
    filter: &Filter,
    progress: Progress,
) -> Result<()> {
    for chunk in chunks::dump(filter.stored()) {
        interrupt::check()?;
        let Ok(chunk) = chunk else { fail!(OutOfMemory, "memory ran out") };
        let load = Operation::write(command, temporary, (chunk.iterator, &*chunk.bytes));
        client.call::<()>(Operation::transaction([load, expire(temporary)]))?;
        progress(Event::Advanced(chunk.bytes.len() as u64));
    }
    Ok(())
}

/// Moves a temporary key to `key`, which must not exist.
pub(super) fn rename_to_missing(client: &Client, temporary: &[u8], key: &[u8]) -> Result<()> {
    let persist = Operation::write("PERSIST", temporary, NO_ARGUMENTS);
    let rename = Operation::write("RENAMENX", temporary, key);
    match client.call(Operation::transaction([persist, rename, expire(temporary)]))? {
        ((), true, ()) => Ok(()),
        ((), false, ()) => fail!(Changed, "the key was created meanwhile"),
    }
}

/// Switches the shards to their new list one by one, if `confirm` finds nothing wrong. A failure
/// says which of them have it, or goes through `none_switched`.
pub(super) fn switch_each(
    set: &Set,
    upkeep: &Upkeep,
    none_switched: fn(&Set, Error) -> Error,
    confirm: impl FnOnce() -> Result<()>,
    switch: impl Fn(usize, &[u8]) -> Result<()>,
) -> Result<()> {
    let _uninterrupted = upkeep.begin_switch();
    confirm().map_err(|why| none_switched(set, why))?;
    let keys = set.shards.keys();
    for (shard, key) in keys.iter().enumerate() {
        let Err(why) = interrupt::deferred(|| switch(shard, key)) else { continue };
        let (is_unknown, why) = (why.outcome() == Outcome::Unknown, why.for_key(key));
        let why = match is_unknown {
            true => why.followed_by("The key is whole, but it is unknown which list it has"),
            false if shard == 0 => return Err(none_switched(set, why)),
            false => why.after_writes().followed_by("The load has not changed that shard"),
        };
        let (before, after) = (shard, keys.len() - shard - 1);
        return Err(match keys.len() {
            1 => why,
            _ => why.followed_by(format_args!(
                "The new list is in the {} before it, and not in the {after} after it; run this again",
                counted(before as u64, "shard")
            )),
        });
    }
    Ok(())
}

/// Fails if the Sentinels no longer name `primary`, which has just acknowledged a job's last write.
pub(super) fn confirm_no_failover(client: &Client, primary: Option<&Address>) -> Result<()> {
    let why = match client.confirm_primary() {
        Ok(current) if current.as_ref() == primary => return Ok(()),
        Ok(_) => Error::new(ErrorKind::Changed, "the primary has failed over"),
        Err(why) => why,
    };
    let advice = "It is unknown whether the last step was kept; run this again";
    Err(why.with_outcome(Outcome::Unknown).followed_by(advice))
}

/// Each name starts from a random slot. If some slots could not be reached, half of them would fail.
#[test]
fn a_temporary_name_is_in_the_slot_of_its_key() {
    for key in (0..200).map(|number| format!("key {number}").into_bytes()) {
        assert_eq!(slot_ignoring_tags(&temporary_name(&key)), slot_ignoring_tags(&key));
    }
}
