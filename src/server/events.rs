//! The events of the server as a whole that the module follows. All arrive on the main thread.

use std::ffi::c_void;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent};

use super::{catch_panic, format};

/// # Safety
/// `ctx` must be that of the module's load.
pub(super) unsafe fn subscribe(ctx: *mut RedisModuleCtx) {
    let event = RedisModuleEvent { id: raw::REDISMODULE_EVENT_LOADING, dataver: 1 };
    // SAFETY: the caller's contract.
    unsafe { api!(RedisModule_SubscribeToServerEvent)(ctx, event, Some(on_event)) };
}

unsafe extern "C" fn on_event(
    _ctx: *mut RedisModuleCtx,
    _event: RedisModuleEvent,
    step: u64,
    _data: *mut c_void,
) {
    if step < raw::REDISMODULE_SUBEVENT_LOADING_ENDED {
        catch_panic(format::forget_inheritance);
    }
}
