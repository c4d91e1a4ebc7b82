//! The commands of mirrors: `SCHEDULE`, `FOLLOW`, `POLL`, `UNFOLLOW` and `WAIT` (docs/protocols.md).

use std::time::Duration;

use bloomline_core::filter::bloom::FAMILY;

use crate::server::watch::mirrors::{self, Cursor};
use crate::server::{Access, Call, Declaration, Error, Keys, Param, Result, ValueType, number};
use crate::verbs::read::trusted;

const CURSOR: &[Param] =
    &[Param::new("epoch", ValueType::Integer), Param::new("position", ValueType::Integer)];

#[rustfmt::skip]
pub fn declare(d: &mut Declaration) {
    let cursor = Param::new("cursor", ValueType::Block(CURSOR)).optional();
    d.report("schedule", &[Param::KEY], schedule, "Tells a mirror how long to wait before its snapshot");
    d.report("follow", &[Param::KEY, cursor], follow, "Starts to send the filter's adds to this connection's polls");
    d.report("unfollow", &[Param::new("session", ValueType::Integer)], unfollow, "Ends a mirror's session and its lease").keys = Keys::None;
    let poll = d.command("poll", Access::Read, &[Param::new("timeout-ms", ValueType::Integer)], poll, "Returns the adds to the followed filters, and renews the lease");
    (poll.keys, poll.cacheable, poll.fast_flag) = (Keys::None, false, false);
    let wait = d.command("wait", Access::Read, &[Param::KEY], wait, "Waits until every mirror has the earlier adds or has lost its lease");
    (wait.cacheable, wait.fast_flag) = (false, false);
}

fn whole_number(call: &Call, index: usize, name: &str) -> Result<u64> {
    let number = number::integer(call.arg(index)).and_then(|number| u64::try_from(number).ok());
    number.ok_or_else(|| format!("ERR the {name} must be a whole number, and not negative").into())
}

/// A replica lags, so it cannot promise a mirror that it has every add.
fn require_primary(call: &Call) -> Result {
    const REPLICA: &str = "READONLY this server is a replica, and mirrors follow the primary";
    if call.is_on_replica() { Err(REPLICA.into()) } else { Ok(()) }
}

fn require_blocking(call: &Call) -> Result {
    const INSIDE: &str = "ERR this command waits, so it cannot run in a transaction or a script";
    if call.may_block() { require_primary(call) } else { Err(INSIDE.into()) }
}

fn schedule(call: &Call) -> Result {
    require_primary(call)?;
    let bytes = trusted(call, &mut call.read_key(FAMILY)?)?.bytes();
    let reply = call.reply();
    reply.map(2);
    reply.field("delay").count(mirrors::take_turn(bytes).as_millis() as u64);
    reply.field("bytes").count(bytes);
    Ok(())
}

fn follow(call: &Call) -> Result {
    let cursor = match call.arity() {
        2 => None,
        4 => Some(Cursor {
            epoch: whole_number(call, 2, "epoch")?,
            position: whole_number(call, 3, "position")?,
        }),
        _ => return Err(Error::WrongArity),
    };
    if call.is_in_script() {
        return Err("ERR a script has no connection with which to follow a key".into());
    }
    require_primary(call)?;
    let mut key = call.read_key(FAMILY)?;
    let filter = trusted(call, &mut key)?;
    let hashing = filter.hashing().expect("every Bloom filter takes hashes");
    let (session, cursor) = mirrors::follow(call, filter.stamp().identity(), hashing, cursor)?;
    let reply = call.reply();
    reply.map(4);
    reply.field("session").count(session);
    reply.field("epoch").count(cursor.epoch);
    reply.field("position").count(cursor.position);
    reply.field("hashing").bytes(hashing.to_string().as_bytes());
    Ok(())
}

fn unfollow(call: &Call) -> Result {
    call.reply().bool(mirrors::unfollow(whole_number(call, 1, "session")?));
    Ok(())
}

fn poll(call: &Call) -> Result {
    let timeout = Duration::from_millis(whole_number(call, 1, "timeout")?);
    require_blocking(call)?;
    mirrors::poll(call, timeout)
}

fn wait(call: &Call) -> Result {
    require_blocking(call)?;
    // Opening the key refuses another type, and tells the mirrors if the key has expired.
    drop(call.read_key(FAMILY)?);
    mirrors::wait(call);
    Ok(())
}
