//! The checks that a server makes between reading a command and running it.
//!
//! A command that has waited runs in a callback, before which the server checks nothing. So the
//! module has the server repeat its checks in a dry run, and adds those that a dry run leaves out.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleString};

use crate::server::c_text;
use crate::server::call::{Call, Rerun};
use crate::server::error::{Error, Result};
use crate::server::info::Info;
use crate::server::keyspace::may_write_unprompted;

const CHANGED: &str =
    "TRYAGAIN the server changed while memory was being prepared, and nothing was done";
const NO_PERMISSION: &str = "NOPERM this user has no permissions to run this command on these keys";
const OUT_OF_MEMORY: &str = "OOM command not allowed when used memory > 'maxmemory'.";

/// The server versions from which `RedisModule_Call` can make the checks, and can stop after them.
const HAS_CALL_CHECKS: i32 = 0x07_00_06;
const HAS_DRY_RUN: i32 = 0x07_02_00;

static IS_DRY_RUN: AtomicBool = AtomicBool::new(false);

fn server_version() -> i32 {
    // SAFETY: the function takes no arguments.
    unsafe { api!(RedisModule_GetServerVersion)() }
}

/// Returns whether the running command is a dry run on Redis 7.0, and so must do nothing.
#[inline(always)]
pub fn is_dry_run() -> bool {
    IS_DRY_RUN.load(Relaxed)
}

/// Why the server would not run a command.
pub struct Rejection {
    /// The class of the cause, as `RedisModule_Call` reports it.
    pub errno: i32,
    pub error: Error,
}

/// Asks the server whether it would run a command for this client now. `flags` are the letters with
/// which `RedisModule_Call` selects its checks; the check of the cluster slot is always made.
///
/// Redis 7.0 has no dry run, so there the command is called, and must be a read or one of the
/// module's. An older server is not asked.
pub fn dry_run(
    call: &Call,
    flags: &str,
    name: &[u8],
    arguments: &[*mut RedisModuleString],
) -> std::result::Result<(), Rejection> {
    let mode = match server_version() {
        HAS_DRY_RUN.. => "D",
        HAS_CALL_CHECKS.. => "E",
        _ => return Ok(()),
    };
    let (name, format) =
        (c_text(&String::from_utf8_lossy(name)), c_text(&[flags, mode, "v"].concat()));
    // SAFETY: the context and the strings are valid for the call, and "v" takes an array of strings
    // and its length. The reply is copied before it is freed.
    unsafe {
        let (ctx, strings, count) = (call.ctx, arguments.as_ptr(), arguments.len());
        IS_DRY_RUN.store(true, Relaxed);
        let reply = api!(RedisModule_Call)(ctx, name.as_ptr(), format.as_ptr(), strings, count);
        let errno = std::io::Error::last_os_error().raw_os_error().unwrap_or(0);
        IS_DRY_RUN.store(false, Relaxed);
        if reply.is_null() {
            return Ok(());
        }
        let is_error =
            api!(RedisModule_CallReplyType)(reply) == raw::REDISMODULE_REPLY_ERROR as i32;
        let rejection = is_error.then(|| {
            let mut len = 0;
            let text = api!(RedisModule_CallReplyStringPtr)(reply, &raw mut len);
            let text = String::from_utf8_lossy(std::slice::from_raw_parts(text.cast(), len));
            // Redis 7.0 gives a module a plain `ERR` where it would give a client `NOPERM`.
            let lacks_code = errno == libc::EACCES && !text.starts_with("NOPERM");
            let error = if lacks_code { NO_PERMISSION.into() } else { text.into_owned().into() };
            Rejection { errno, error }
        });
        api!(RedisModule_FreeCallReply)(reply);
        rejection.map_or(Ok(()), Err)
    }
}

/// Returns whether the command's client can be blocked, and the command be run correctly afterwards.
pub(super) fn may_wait(call: &Call, rerun: Rerun) -> bool {
    // The server would track a read's key from the start of the wait. A write during the wait would
    // end that tracking before the reply, and the client's cache would then never be invalidated.
    let is_tracked_read = || !rerun.is_write && is_tracking(call);
    call.may_block() && !call.is_upstream() && can_resume() && !is_tracked_read()
}

fn is_tracking(call: &Call) -> bool {
    // SAFETY: zeros are valid in every field, and the server fills in the version that is asked for.
    unsafe {
        let mut client = raw::RedisModuleClientInfo { version: 1, ..std::mem::zeroed() };
        api!(RedisModule_GetClientInfoById)((&raw mut client).cast(), call.client_id());
        client.flags & u64::from(raw::REDISMODULE_CLIENTINFO_FLAG_TRACKING) != 0
    }
}

/// Returns whether the server handles a write that is made when a client is unblocked. Redis 6.2 may
/// not propagate it, and on Redis 7.0 a following `WAIT` would not cover it.
fn can_resume() -> bool {
    match server_version() {
        HAS_DRY_RUN.. => true,
        HAS_CALL_CHECKS.. => Info::of(c"replication").number(c"repl_backlog_active") == 0,
        _ => false,
    }
}

/// Checks a command that has waited as if it had just arrived.
pub(super) fn repeat(call: &Call, rerun: Rerun, was_replica: bool) -> Result {
    // The server's own verdict on memory ("M") dates from the last command that it read. It is used
    // only if memory is still short, and is needed only to learn whether eviction has failed.
    let is_short = rerun.takes_memory && call.is_out_of_memory();
    // "C" checks the ACL. "S" checks the role, the link to the primary, the replicas and the disk.
    let flags = if is_short { "CSM" } else { "CS" };
    dry_run(call, flags, call.arg(0), &call.argv[1..]).map_err(|rejection| {
        match rejection.errno {
            // The server does not say where the slot went. The client's next attempt is redirected.
            libc::EPERM => CHANGED.into(),
            libc::ENETDOWN | libc::EROFS => "CLUSTERDOWN The cluster is down".into(),
            _ => rejection.error,
        }
    })?;
    if is_short && !call.has_flag(raw::REDISMODULE_CTX_FLAGS_EVICT) {
        return Err(OUT_OF_MEMORY.into());
    }
    // A dry run accepts a write on a writable replica, from which Valkey may redirect the client.
    let is_demoted = !was_replica && call.is_on_replica();
    if is_demoted || rerun.is_write && (!may_write_unprompted() || !can_resume()) {
        return Err(CHANGED.into());
    }
    Ok(())
}
