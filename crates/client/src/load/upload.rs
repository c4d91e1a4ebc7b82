//! Putting a whole filter in a key.
//!
//! The filter is loaded under a temporary key, which is then renamed, so readers see the old filter
//! or the new. Every write to the temporary key is a transaction that leaves it with an expiry.

use bloomline_core::Filter;
use bloomline_core::codec::chunks;

use crate::connection::{Address, Client, NO_ARGUMENTS, Operation, slot_ignoring_tags};
use crate::error::{Error, ErrorKind, Outcome, Result, fail};
use crate::key_family::KeyFamily;
use crate::progress::{Event, Progress, Stage};
use crate::text::quoted;

/// How long a temporary key outlives its latest chunk.
const EXPIRY_MILLISECONDS: u64 = 60_000;
/// How often the chunks are sent from the start, if a lost connection leaves one in doubt.
const MAX_ATTEMPTS: u32 = 3;

/// Puts a filter in a key that is missing or, with `replace`, holds a filter of the same family.
pub fn push(
    client: &Client,
    key: &[u8],
    filter: &Filter,
    replace: bool,
    progress: Progress,
) -> Result<()> {
    let type_name: String = client.call(Operation::read_key("TYPE", key))?;
    let (name, family) = (quoted(key), family_of(filter));
    match KeyFamily::of_key(key, &type_name)? {
        Some(held) if held != family => {
            fail!(WrongType, "{name} is a {held}, and the file holds a {family}")
        }
        Some(_) if !replace => fail!(AlreadyExists, "{name} exists"),
        _ => upload(client, key, filter, replace, progress),
    }
}

fn family_of(filter: &Filter) -> KeyFamily {
    KeyFamily::of_filter(filter.stored().family())
}

/// Does the work of [`push`] without looking at what the key holds.
pub(super) fn upload(
    client: &Client,
    key: &[u8],
    filter: &Filter,
    replace: bool,
    progress: Progress,
) -> Result<()> {
    let unchanged = |why: Error| match why.kind() {
        ErrorKind::AlreadyExists => why.for_key(key),
        _ => why.with_outcome(Outcome::NotApplied).for_key(key).followed_by("The key is as it was"),
    };
    let temporary = send_chunks_with_retries(client, key, filter, progress).map_err(unchanged)?;
    let primary = client.confirm_primary().map_err(unchanged)?;
    match rename(client, &temporary, key, replace) {
        Ok(()) => confirm_no_failover(client, primary).map_err(|why| why.for_key(key)),
        Err(why) if why.outcome() == Outcome::Unknown => Err(why
            .for_key(key)
            .followed_by("The key is whole: as it was, unless the last step went through")),
        Err(why) => {
            discard(client, &temporary, &why);
            Err(unchanged(why))
        }
    }
}

/// Fails if the Sentinels no longer name `primary`, which has just acknowledged a job's last write.
pub(super) fn confirm_no_failover(client: &Client, primary: Option<Address>) -> Result<()> {
    let why = match client.confirm_primary() {
        Ok(current) if current == primary => return Ok(()),
        Ok(_) => Error::new(ErrorKind::Changed, "the primary has failed over"),
        Err(why) => why,
    };
    let advice = "It is unknown whether the last step was kept; run this again";
    Err(why.with_outcome(Outcome::Unknown).followed_by(advice))
}

/// Returns `KEY:upload:` and a random number that puts it in the key's slot. If the key has a hash
/// tag then so has this name, and any number would do.
fn temporary_key(key: &[u8]) -> Vec<u8> {
    // Forked children have the same state of the generator.
    let number = || fastrand::u64(..) ^ u64::from(std::process::id());
    let name = || [key, format!(":upload:{:016x}", number()).as_bytes()].concat();
    let slot = slot_ignoring_tags(key);
    std::iter::repeat_with(name).find(|name| slot_ignoring_tags(name) == slot).expect("endless")
}

fn expire(temporary: &[u8]) -> Operation {
    Operation::write("PEXPIRE", temporary, EXPIRY_MILLISECONDS)
}

/// Frees a temporary key early, unless the server is out of reach. It would expire anyway.
fn discard(client: &Client, temporary: &[u8], cause: &Error) {
    if !matches!(cause.kind(), ErrorKind::Connection | ErrorKind::Timeout | ErrorKind::Unavailable)
    {
        let _expires = client.call::<()>(Operation::write("UNLINK", temporary, NO_ARGUMENTS));
    }
}

/// Returns the temporary key that holds the whole filter.
fn send_chunks_with_retries(
    client: &Client,
    key: &[u8],
    filter: &Filter,
    progress: Progress,
) -> Result<Vec<u8>> {
    let (mut temporary, mut attempts) = (temporary_key(key), 1);
    while let Err(why) = send_chunks(client, &temporary, filter, progress) {
        // The server refuses a chunk that it already has, so the one in doubt cannot be sent again.
        let is_in_doubt = why.outcome() == Outcome::Unknown && client.retries_after_failures();
        let unlink = Operation::write("UNLINK", &temporary, NO_ARGUMENTS).repeatable();
        if !is_in_doubt || attempts == MAX_ATTEMPTS || client.call::<()>(unlink).is_err() {
            discard(client, &temporary, &why);
            return Err(why);
        }
        // The chunk in doubt may still be on its way to the old name.
        (temporary, attempts) = (temporary_key(key), attempts + 1);
    }
    Ok(temporary)
}

fn send_chunks(
    client: &Client,
    temporary: &[u8],
    filter: &Filter,
    progress: Progress,
) -> Result<()> {
    progress(Event::Began(Stage::Sending, Some(filter.stored().bytes())));
    let command = family_of(filter).command("LOADCHUNK");
    for chunk in chunks::dump(filter.stored()) {
        let Ok(chunk) = chunk else { fail!(OutOfMemory, "memory ran out") };
        let load = Operation::write(&command, temporary, (chunk.iterator, &*chunk.bytes));
        client.call::<()>(Operation::transaction([load, expire(temporary)]))?;
        progress(Event::Advanced(chunk.bytes.len() as u64));
    }
    progress(Event::Ended);
    Ok(())
}

fn rename(client: &Client, temporary: &[u8], key: &[u8], replace: bool) -> Result<()> {
    // After a failover the new primary may have only some of the chunks.
    let type_name: String = client.call(Operation::read_key("TYPE", temporary))?;
    if KeyFamily::of_type(&type_name).is_none() {
        fail!(Changed, "the server no longer has the whole upload");
    }
    if replace {
        let expiry = copy_expiry(client, key, temporary)?;
        let rename = Operation::write("RENAME", temporary, key);
        return client.call(Operation::transaction([expiry, rename]));
    }
    let persist = Operation::write("PERSIST", temporary, NO_ARGUMENTS);
    let rename = Operation::write("RENAMENX", temporary, key);
    match client.call(Operation::transaction([persist, rename, expire(temporary)]))? {
        ((), true, ()) => Ok(()),
        ((), false, ()) => fail!(AlreadyExists, "the key was created meanwhile"),
    }
}

/// Returns the command that gives `to` the expiry that `from` has.
fn copy_expiry(client: &Client, from: &[u8], to: &[u8]) -> Result<Operation> {
    let (command, time): (_, i64) = match client.call(Operation::read_key("PEXPIRETIME", from)) {
        // Before Redis 7 there is no such command, and an ACL from then does not allow it.
        Err(why) if matches!(why.kind(), ErrorKind::UnknownCommand | ErrorKind::Permission) => {
            ("PEXPIRE", client.call(Operation::read_key("PTTL", from))?)
        }
        time => ("PEXPIREAT", time?),
    };
    Ok(match time {
        ..0 => Operation::write("PERSIST", to, NO_ARGUMENTS),
        _ => Operation::write(command, to, time),
    })
}
