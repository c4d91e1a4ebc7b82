//! Blocking a client until another command or a timer releases it.

use std::ffi::{c_int, c_void};
use std::time::Duration;

use redis_module::raw::{self, RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::call::Call;
use super::{OK, catch_panic};

/// What runs when a timer fires, or when a blocked client is to get its reply.
pub type Callback = fn(&Call);

/// A client that waits for its reply. It must be released, even if it has disconnected meanwhile.
pub struct Blocked(*mut RedisModuleBlockedClient);

// SAFETY: the server lets any thread release a blocked client.
unsafe impl Send for Blocked {}

/// A timer that has been started.
pub struct Timer(u64);

impl Blocked {
    /// Has the server run `reply` for the client soon, unless the client has gone.
    pub fn release(self, reply: Callback) {
        // SAFETY: the handle stays valid until this call.
        unsafe { api!(RedisModule_UnblockClient)(self.0, reply as *mut c_void) };
    }
}

impl Call<'_> {
    /// Tells whether the client may be blocked. One in a transaction or a script may not.
    pub fn may_block(&self) -> bool {
        !self.is_in_script()
            && !self.has_flag(
                raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING | raw::REDISMODULE_CTX_FLAGS_MULTI,
            )
    }

    pub fn is_in_script(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_LUA)
    }

    /// Blocks the client. [`Self::may_block`] must hold, and the command must not reply.
    pub(super) fn block(&self) -> Blocked {
        // SAFETY: the context is valid for the call.
        Blocked(unsafe { api!(RedisModule_BlockClient)(self.ctx, Some(reply), None, None, 0) })
    }

    /// Runs `callback` on the main thread once `delay` has passed. Its call has no arguments.
    pub(super) fn start_timer(&self, delay: Duration, callback: Callback) -> Timer {
        let milliseconds = delay.as_micros().div_ceil(1000) as i64;
        // SAFETY: the context is valid for the call.
        Timer(unsafe {
            api!(RedisModule_CreateTimer)(
                self.ctx,
                milliseconds,
                Some(fire),
                callback as *mut c_void,
            )
        })
    }

    /// Stops a timer that has not fired yet.
    pub(super) fn stop_timer(&self, timer: Timer) {
        // SAFETY: the context is valid for the call.
        unsafe { api!(RedisModule_StopTimer)(self.ctx, timer.0, std::ptr::null_mut()) };
    }
}

unsafe extern "C" fn reply(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the server's own arguments, and the callback that `release` gave it.
    unsafe {
        let call = Call::new(ctx, std::slice::from_raw_parts(argv, argc as usize));
        run(api!(RedisModule_GetBlockedClientPrivateData)(ctx), &call);
    }
    OK
}

unsafe extern "C" fn fire(ctx: *mut RedisModuleCtx, callback: *mut c_void) {
    // SAFETY: the server's own context, and the callback that `start_timer` gave it.
    unsafe { run(callback, &Call::new(ctx, &[])) };
}

/// # Safety
/// `callback` must have been a [`Callback`].
unsafe fn run(callback: *mut c_void, call: &Call) {
    // SAFETY: the caller's contract.
    let callback = unsafe { std::mem::transmute::<*mut c_void, Callback>(callback) };
    catch_panic(|| callback(call));
}
