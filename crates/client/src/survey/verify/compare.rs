//! How the same keys differ on two servers.

use bloomline_core::codec::chunks::unseal;
use bloomline_core::codec::fields::Fields;
use bloomline_core::codec::payload::Payload;
use bloomline_core::codec::regions::{FilterType, Regions};
use bloomline_core::codec::value::{Stored, Value};
use bloomline_core::filter::bloom::ClassicBloom;
use bloomline_core::filter::catalog::{Entry, kind_named};
use xxhash_rust::xxh3::Xxh3;

use super::side::Side;
use super::sketches;
use crate::connection::{Client, Operation, parse};
use crate::error::{Error, ErrorKind, Result};
use crate::key_family::{KeyFamily, is_module_type, is_native_type};
use crate::pull::{parse_chunk, scandump};

/// `DUMP` holds a server up in proportion to the key, so larger filters are read in chunks. This
/// also bounds the replies that are asked for at once.
const DUMP_BYTES: u64 = 1 << 20;
/// The two servers are not asked at the same instant, and their clocks differ.
const EXPIRY_SLACK_MILLISECONDS: i64 = 10_000;
const CONTENTS: &str = "the contents differ";

/// The facts about a key that are cheap to ask for.
struct Outline {
    type_name: String,
    /// The milliseconds until it expires, or a negative number if it does not.
    lifetime: i64,
    bytes: u64,
}

fn outlines(server: &Client, names: &[Vec<u8>]) -> Result<Vec<Outline>> {
    let ask =
        |name: &Vec<u8>| ["TYPE", "PTTL", "MEMORY USAGE"].map(|it| Operation::read_key(it, name));
    let mut replies = server.send(&names.iter().flat_map(ask).collect::<Vec<_>>()).into_iter();
    let mut next = || replies.next().expect("a reply to each");
    let mut outline = || {
        let (type_name, lifetime) = (parse(next())?, parse(next())?);
        Ok(Outline { type_name, lifetime, bytes: parse::<Option<_>>(next())?.unwrap_or(0) })
    };
    names.iter().map(|_| outline()).collect()
}

fn outline_difference(old: &Outline, new: &Outline) -> Option<String> {
    let gap = (old.lifetime - new.lifetime).abs();
    Some(match (old.type_name.as_str(), new.type_name.as_str()) {
        (old, new) if old == new && !is_module_type(old) => return None,
        (_, "none") => "missing on the new server".to_owned(),
        ("none", _) => "only on the new server".to_owned(),
        (old, new) if old != new => format!("{old} on the old server and {new} on the new"),
        _ if (old.lifetime < 0) != (new.lifetime < 0) || gap > EXPIRY_SLACK_MILLISECONDS => {
            "the expiries differ".to_owned()
        }
        _ => return None,
    })
}

/// Returns the keys that differ, each with a description of the difference.
pub fn differences<'a>(
    sides: &[Side; 2],
    database: i64,
    names: &'a [Vec<u8>],
) -> Result<Vec<(&'a [u8], String)>> {
    let is_exact = sides.iter().all(|side| !side.has_redisbloom);
    let servers = &sides.each_ref().map(|side| side.database(database));
    let (old, new) = (outlines(&servers[0], names)?, outlines(&servers[1], names)?);

    let (mut found, mut batches, mut room) = (Vec::new(), Vec::<Vec<_>>::new(), 0);
    for ((name, old), new) in names.iter().map(Vec::as_slice).zip(old).zip(new) {
        let large_kind = kind_named(old.type_name.as_bytes()).filter(|_| old.bytes > DUMP_BYTES);
        if let Some(how) = outline_difference(&old, &new) {
            found.push((name, how));
        } else if let Some(kind) = large_kind
            && let Some(are_equal) = equal_in_chunks(servers, name, kind)?
        {
            found.extend((!are_equal).then(|| (name, CONTENTS.to_owned())));
        } else if is_module_type(&old.type_name) {
            if batches.is_empty() || room < old.bytes {
                batches.push(Vec::new());
                room = DUMP_BYTES;
            }
            room = room.saturating_sub(old.bytes);
            // Only the types that RedisBloom has too can drift apart.
            let drifting =
                KeyFamily::of_type(&old.type_name).filter(|_| !is_native_type(&old.type_name));
            batches.last_mut().expect("pushed").push((name, drifting));
        }
    }
    for batch in batches {
        let requests: Vec<_> =
            batch.iter().map(|(name, _)| Operation::read_key("DUMP", name)).collect();
        let dumps = servers[0].send(&requests).into_iter().zip(servers[1].send(&requests));
        for ((name, family), (old, new)) in batch.into_iter().zip(dumps) {
            let dump = |reply| parse::<Option<Vec<u8>>>(reply).map_err(|why| why.for_key(name));
            let payloads = [dump(old)?, dump(new)?].map(|dump| Payload::parse(&dump?));
            if !are_alike(payloads, family, is_exact) {
                found.push((name, CONTENTS.to_owned()));
            }
        }
    }
    found.sort_unstable();
    Ok(found)
}

fn are_alike(payloads: [Option<Payload>; 2], family: Option<KeyFamily>, is_exact: bool) -> bool {
    let [Some(old), Some(new)] = payloads else { return false };
    old.fields == new.fields
        || match family {
            Some(KeyFamily::Bf) => {
                comparable_fields(old).is_some_and(|old| Some(old) == comparable_fields(new))
            }
            Some(KeyFamily::Topk) if !is_exact => sketches::alike([old, new], sketches::top_lists),
            Some(KeyFamily::Tdigest) => sketches::alike([old, new], sketches::digests),
            _ => false,
        }
}

/// Returns the fields of a Bloom filter in RedisBloom's format, without an expansion that it never uses.
fn comparable_fields(mut payload: Payload) -> Option<Fields> {
    let mut filter = ClassicBloom::load(payload.encoding, &mut payload.fields).ok()?;
    let mut fields = Fields::default();
    filter.clear_unused_expansion();
    filter.save(&mut fields).ok().map(|()| fields)
}

/// Does the same for the header of such a filter's dump.
fn comparable_header(header: &[u8]) -> Option<Vec<u8>> {
    let mut filter = ClassicBloom::from_header(header).ok()?;
    filter.clear_unused_expansion();
    filter.header().ok()
}

/// Compares two large filters. Returns `None` if a server gives no chunks, as RedisBloom does for an
/// empty cuckoo filter.
fn equal_in_chunks(servers: &[Client; 2], name: &[u8], kind: &Entry) -> Result<Option<bool>> {
    let mut digests = Vec::new();
    for server in servers {
        match digest(server, name, kind) {
            Ok(Some(digest)) => digests.push(digest),
            Ok(None) => return Ok(None),
            Err(why) if matches!(why.kind(), ErrorKind::Changed | ErrorKind::NotFound) => {
                return Ok(Some(false));
            }
            Err(why) => return Err(why.for_key(name)),
        }
    }
    Ok(Some(digests[0] == digests[1]))
}

/// Returns a hash of the header and the data that does not depend on how the server cuts and seals
/// its chunks.
fn digest(server: &Client, name: &[u8], kind: &Entry) -> Result<Option<u128>> {
    let (mut digest, mut iterator) = (Xxh3::new(), 0);
    loop {
        let (next, bytes) = parse_chunk(server.call(scandump(kind, name, iterator)))?;
        if next == 0 {
            return Ok((iterator != 0).then(|| digest.digest128()));
        }
        let data = unseal(kind.tag.is_some(), next, &bytes);
        let data = data.map_err(|why| Error::new(ErrorKind::InvalidData, why))?.0;
        let is_classic_header = iterator == 0 && kind.type_name == ClassicBloom::NAME;
        let header = is_classic_header.then(|| comparable_header(data)).flatten();
        digest.update(header.as_deref().unwrap_or(data));
        iterator = next;
    }
}
