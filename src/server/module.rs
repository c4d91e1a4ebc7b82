//! Loading the module, and its log.

use std::ffi::c_int;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::{Call, Command, ERR, OK, c_text, census, command, config, datatype, guarded, settings};

/// Clients look for this name, and for a version from 2.4.0 up to but not including 8.0.0.
const NAME: &std::ffi::CStr = c"bf";
const VERSION: c_int = 20800;

/// Valkey 9 refuses `CLUSTER MIGRATESLOTS` while any module lacks this. Others ignore it.
const HANDLE_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;
const OPTIONS: u32 = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
    | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
    | HANDLE_ATOMIC_SLOT_MIGRATION;

/// Whether closing a key that is open for writing tells `WATCH` and client-side caches that it has
/// changed. This is off but for the moment when a changed key is closed: signalling by name
/// instead would look the key up a second time.
///
/// # Safety
/// `ctx` must be valid.
#[inline]
pub(super) unsafe fn signal_on_close(ctx: *mut RedisModuleCtx, on: bool) {
    let quiet = if on { 0 } else { raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED };
    // SAFETY: the caller's contract.
    unsafe { api!(RedisModule_SetModuleOptions)(ctx, (OPTIONS | quiet) as c_int) };
}

/// Writes a warning to the server's log.
pub fn log(message: &str) {
    let (no_context, message) = (std::ptr::null_mut(), c_text(message));
    // SAFETY: the format takes one string.
    unsafe {
        let log = api!(RedisModule_Log);
        log(no_context, c"warning".as_ptr(), c"Bloomline: %s".as_ptr(), message.as_ptr());
    }
}

/// # Safety
/// The arguments must be those of `RedisModule_OnLoad`.
pub unsafe fn load(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
    commands: fn() -> Vec<Command>,
) -> c_int {
    let api_version = raw::REDISMODULE_APIVER_1 as c_int;
    // SAFETY: the caller's contract. Even a failure has fetched the server's functions.
    let named = unsafe { raw::Export_RedisModule_Init(ctx, NAME.as_ptr(), VERSION, api_version) };
    let register = || {
        if named != OK {
            return Err(
                "a module named 'bf' is loaded already. Bloomline replaces RedisBloom and \
                cannot run beside it: remove the other loadmodule line"
                    .to_owned(),
            );
        }
        // SAFETY: the caller's contract.
        unsafe {
            let argv = if argc > 0 { std::slice::from_raw_parts(argv, argc as usize) } else { &[] };
            signal_on_close(ctx, false);
            config::register(ctx)?;
            // After the file, so that they win over it.
            settings::apply_load_arguments(&Call::new(ctx, argv).args_from(0))?;
            datatype::register(ctx)?;
            command::register(ctx, commands)?;
            api!(RedisModule_RegisterInfoFunc)(ctx, Some(census::report));
        }
        std::panic::set_hook(Box::new(|panic| log(&format!("internal error: {panic}"))));
        Ok(())
    };
    match guarded(|| register().inspect_err(|why| log(&format!("not loaded: {why}")))) {
        Some(Ok(())) => OK,
        _ => ERR,
    }
}
