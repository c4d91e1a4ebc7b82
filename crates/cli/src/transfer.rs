//! Moving a whole filter to and from a key.

use anyhow::{Context, Result, anyhow, bail, ensure};
use bloomline_core::Filter;
use bloomline_core::base::budget::Unlimited;
use bloomline_core::codec::chunks::{self, ChunkError};
use bloomline_core::filter::Partial;
use bloomline_core::filter::catalog::Entry;

use crate::report;
use crate::server::family::Family;
use crate::server::payload::Payload;
use crate::server::{Refusal, Request, Server, plain_slot};

/// How long a temporary key outlives its latest chunk.
const UPLOAD_MILLISECONDS: u64 = 60_000;

pub fn family_of(filter: &Filter) -> Family {
    Family::of_filter(filter.stored().family())
}

/// `KEY:upload:` and a random number that puts it in the key's slot. If the key has a hash tag then
/// so has this, and any number would do.
fn temporary_key(key: &[u8]) -> Vec<u8> {
    let name = || [key, format!(":upload:{:016x}", fastrand::u64(..)).as_bytes()].concat();
    let slot = plain_slot(key);
    std::iter::repeat_with(name).find(|name| plain_slot(name) == slot).expect("endless")
}

/// The command that gives `to` the expiry that `from` has.
fn copy_expiry(server: &mut Server, from: &[u8], to: &[u8]) -> Result<Request> {
    let (command, time): (_, i64) = match server.call(Request::bare("PEXPIRETIME", from)) {
        Ok(time) => ("PEXPIREAT", time),
        // Before Redis 7.
        Err(why) if why.is::<Refusal>() => ("PEXPIRE", server.call(Request::bare("PTTL", from))?),
        Err(why) => return Err(why),
    };
    Ok(if time < 0 { Request::bare("PERSIST", to) } else { Request::new(command, to, time) })
}

/// Loads the filter under a temporary key and renames that, so readers see the old filter or the new.
/// Every step that writes the temporary key is a transaction which leaves it with an expiry.
pub fn upload(server: &mut Server, key: &[u8], filter: &Filter, replace: bool) -> Result<()> {
    let temporary = temporary_key(key);
    let expire = || Request::new("PEXPIRE", &temporary, UPLOAD_MILLISECONDS);
    let mut steps = || {
        let progress = report::progress("sending", Some(filter.stored().bytes()));
        let command = family_of(filter).command("LOADCHUNK");
        for chunk in chunks::dump(filter.stored()) {
            let chunk = chunk.map_err(|_| anyhow!("memory ran out"))?;
            let load = Request::new(&command, &temporary, (chunk.iterator, &*chunk.bytes));
            server.call::<()>(Request::transaction([load, expire()]))?;
            progress.inc(chunk.bytes.len() as u64);
        }
        if replace {
            let expiry = copy_expiry(server, key, &temporary)?;
            return server
                .call(Request::transaction([expiry, Request::new("RENAME", &temporary, key)]));
        }
        let (persist, rename) =
            (Request::bare("PERSIST", &temporary), Request::new("RENAMENX", &temporary, key));
        let (_, is_renamed, _): (bool, bool, bool) =
            server.call(Request::transaction([persist, rename, expire()]))?;
        ensure!(is_renamed, "the key was created meanwhile; give --replace to overwrite it");
        Ok(())
    };
    match steps() {
        Ok(()) => Ok(()),
        Err(why) if why.is::<Refusal>() => {
            let _it_expires_anyway = server.call::<()>(Request::bare("UNLINK", &temporary));
            bail!("{why}. The key is as it was")
        }
        Err(why) => {
            bail!("{why:#}. The key is whole: as it was, unless the last step went through")
        }
    }
}

/// One step of a dump. The iterator is 0 after the last.
pub fn scandump(
    server: &mut Server,
    family: Family,
    key: &[u8],
    iterator: i64,
) -> Result<(i64, Vec<u8>)> {
    let (next, bytes): (_, Option<_>) =
        server.call(Request::new(&family.command("SCANDUMP"), key, iterator))?;
    Ok((next, bytes.unwrap_or_default()))
}

/// The filter, with every item that it had when this began.
pub fn download(server: &mut Server, key: &[u8], kind: &Entry) -> Result<Filter> {
    // RedisBloom does not tell when an add has moved a cuckoo filter's items between two chunks.
    let can_tell = Family::of_filter(kind.family) == Family::Bf || server.is_bloomline()?;
    if can_tell && let Some(filter) = in_chunks(server, key, kind)? {
        return Ok(filter);
    }
    let dump: Option<Vec<u8>> = server.call(Request::bare("DUMP", key))?;
    let mut payload =
        dump.as_deref().and_then(Payload::parse).context("the key has been replaced")?;
    Ok(Filter::from_stored((kind.load)(payload.encoding, &mut payload.fields)?)?)
}

/// This never holds the server up for long. None if data moved meanwhile.
fn in_chunks(server: &mut Server, key: &[u8], kind: &Entry) -> Result<Option<Filter>> {
    let family = Family::of_filter(kind.family);
    let (mut iterator, header) = scandump(server, family, key, 0)?;
    let mut partial = Partial::begin(kind.family, &header)?;
    let progress = report::progress("receiving", Some(partial.skeleton().bytes()));
    // A layer that has been added since the header holds only newer items.
    while !partial.is_complete() {
        let bytes;
        (iterator, bytes) = match scandump(server, family, key, iterator) {
            Err(why) if Refusal::says(&why, "changed during the dump") => return Ok(None),
            chunk => chunk?,
        };
        match partial.accept(iterator, &bytes, &Unlimited) {
            Ok(()) => progress.inc(bytes.len() as u64),
            Err(ChunkError::Refused(_)) => bail!("memory ran out"),
            Err(_) => return Ok(None),
        }
    }
    let mut filter = partial.finish();
    filter.recount();
    Ok(Some(Filter::from_stored(filter)?))
}
