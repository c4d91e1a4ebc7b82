//! The keys of a command whose key positions depend on its arguments.
//!
//! Redis 6.2 learns such keys by calling the command with a special context (`getkeys-api`). Later
//! servers must not be given that flag: Valkey would make the call on an I/O thread, and Redis 8 while
//! it propagates a command, and both then crash. They check ACLs by the key specifications, but may
//! route by the first key alone, so the module checks the slots of the others.

use std::ffi::c_int;

use crc::{CRC_16_XMODEM, Crc};
use redis_module::raw;

use crate::server::call::Call;
use crate::server::command::Keys;
use crate::server::deferral::checks::dry_run;
use crate::server::error::Result;
use crate::server::number;

/// Returns whether the server is Redis 6.2, which has no key specifications.
pub fn server_asks_for_keys() -> bool {
    newer_api!(RedisModule_SetCommandInfo).is_none()
}

/// Returns the number of keys that a [`Keys::Counted`] command gives, if there are that many.
fn valid_count(call: &Call) -> Option<usize> {
    let available = call.arity().checked_sub(3)?;
    let count = usize::try_from(number::integer(call.arg(2))?).ok()?;
    (1..=available).contains(&count).then_some(count)
}

/// Returns the indexes of the arguments that are keys.
fn positions(call: &Call, keys: Keys) -> impl Iterator<Item = usize> + Clone {
    let others = match keys {
        Keys::None | Keys::First => 0..0,
        Keys::All => 2..call.arity(),
        Keys::Counted => 3..3 + valid_count(call).unwrap_or(0),
        Keys::FirstAndAfter { keyword, search_from } => (search_from..call.arity() - 1)
            .find(|&index| call.arg(index).eq_ignore_ascii_case(keyword.as_bytes()))
            .map_or(0..0, |index| index + 1..index + 2),
    };
    (1..call.arity()).take(usize::from(keys != Keys::None)).chain(others)
}

/// Tells Redis 6.2 where the keys are, if that is why it has called the command. Returns true if so.
pub fn answer_request(call: &Call, keys: Keys) -> bool {
    // SAFETY: the context is valid for the call, here and below.
    let is_request = unsafe { api!(RedisModule_IsKeysPositionRequest)(call.ctx) } != 0;
    for index in positions(call, keys).take_while(|_| is_request) {
        // SAFETY: as above.
        unsafe { api!(RedisModule_KeyAtPos)(call.ctx, index as c_int) };
    }
    is_request
}

/// Makes the checks on a client's keys that the server leaves out.
pub fn check(call: &Call, keys: Keys) -> Result {
    if call.is_upstream() {
        return Ok(());
    }
    if keys == Keys::Counted && valid_count(call).is_none() {
        check_access_to_first_key(call)?;
    }
    if call.has_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER) { check_slots(call, keys) } else { Ok(()) }
}

/// With a wrong count, the server finds no keys and so applies no key patterns. The command will
/// fail, but its error could reveal whether the first key exists. So the ACL is asked about the
/// well-formed command `NAME key 1 key`.
fn check_access_to_first_key(call: &Call) -> Result {
    // SAFETY: the context is valid for the call, and the string is freed after its one use.
    let verdict = unsafe {
        let one = api!(RedisModule_CreateStringFromLongLong)(call.ctx, 1);
        let verdict = dry_run(call, "C", call.arg(0), &[call.argv[1], one, call.argv[1]]);
        api!(RedisModule_FreeString)(call.ctx, one);
        verdict
    };
    match verdict {
        Err(rejection) if rejection.errno == libc::EACCES => Err(rejection.error),
        _ => Ok(()),
    }
}

fn check_slots(call: &Call, keys: Keys) -> Result {
    let (positions, own_slot) = (positions(call, keys), slot(call.arg(1)));
    if positions.clone().any(|index| slot(call.arg(index)) != own_slot) {
        return Err("CROSSSLOT Keys in request don't hash to the same slot".into());
    }
    // While a slot moves key by key, some of the keys may be on the other node.
    let names: Vec<_> = positions.map(|index| call.argv[index]).collect();
    match (names.len() > 1).then(|| dry_run(call, "", b"EXISTS", &names)) {
        Some(Err(rejection)) if rejection.errno == libc::EPERM => {
            Err("TRYAGAIN Multiple keys request during rehashing of slot".into())
        }
        _ => Ok(()),
    }
}

/// Returns the cluster slot of a key. Only its hash tag counts, if it has one that is not empty.
fn slot(key: &[u8]) -> u16 {
    static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        Some(&rest[..rest.iter().position(|&byte| byte == b'}').filter(|&len| len > 0)?])
    });
    CRC.checksum(tag.unwrap_or(key)) % 16384
}
