//! What the module tells the server that it can handle.

use std::ffi::c_int;

use redis_module::raw::{self, RedisModuleCtx};

/// Valkey 9 refuses `CLUSTER MIGRATESLOTS` while any module lacks this. Others ignore it.
const HANDLE_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;
const OPTIONS: u32 = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
    | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
    | HANDLE_ATOMIC_SLOT_MIGRATION;

/// Sets whether closing a key that is open for writing tells `WATCH` and client-side caches that it
/// has changed. This is on only while a changed key is closed. Signalling by name would do too, but
/// looks the key up a second time.
///
/// # Safety
/// `ctx` must be valid.
#[inline]
pub(super) unsafe fn signal_on_close(ctx: *mut RedisModuleCtx, on: bool) {
    let quiet = if on { 0 } else { raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED };
    // SAFETY: the caller's contract.
    unsafe { api!(RedisModule_SetModuleOptions)(ctx, (OPTIONS | quiet) as c_int) };
}
