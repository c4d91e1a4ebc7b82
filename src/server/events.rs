//! The events of the server as a whole that the module follows.
//!
//! All arrive on the main thread. Those of a save and of a slot migration can also arrive in a forked
//! child, where their handlers take no lock.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent};

use super::call::Call;
use super::guards::{self, Source};
use super::info::Info;
use super::topology::is_in_cluster;
use super::watch::{self, mirrors};
use super::{catch_panic, followers, format};

/// The events of an atomic slot migration, which Redis has from 8.4 and Valkey from 9.0. On the
/// other server, each number means something else.
const REDIS_SLOT_MIGRATION: u64 = 18;
const VALKEY_SLOT_MIGRATION: u64 = 19;
const ALL_DATABASES: i32 = -1;

/// The event at the end of a load does not say what was loaded.
static IS_LOADING_AOF: AtomicBool = AtomicBool::new(false);
/// The event at the end of a save does not say whether it arrives in a forked child.
static IS_SAVING_IN_FOREGROUND: AtomicBool = AtomicBool::new(false);

/// # Safety
/// `ctx` must be that of the module's load.
pub(super) unsafe fn subscribe(ctx: *mut RedisModuleCtx) {
    mirrors::note_takeover();
    // SAFETY: the caller's contract.
    let call = &unsafe { Call::new(ctx, &[]) };
    guards::note_module_load(call);
    followers::check_soon(call);
    let slot_migration = is_in_cluster().then(|| {
        let is_valkey = !Info::of(c"server").text(c"valkey_version").is_empty();
        if is_valkey { VALKEY_SLOT_MIGRATION } else { REDIS_SLOT_MIGRATION }
    });
    let common = [
        raw::REDISMODULE_EVENT_LOADING,
        raw::REDISMODULE_EVENT_FLUSHDB,
        raw::REDISMODULE_EVENT_SWAPDB,
        raw::REDISMODULE_EVENT_SHUTDOWN,
        raw::REDISMODULE_EVENT_PERSISTENCE,
        raw::REDISMODULE_EVENT_FORK_CHILD,
        raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
    ];
    for id in common.into_iter().chain(slot_migration) {
        let event = RedisModuleEvent { id, dataver: 1 };
        // SAFETY: the caller's contract. A server refuses an event that it does not have.
        unsafe { api!(RedisModule_SubscribeToServerEvent)(ctx, event, Some(on_event)) };
    }
}

unsafe extern "C" fn on_event(
    ctx: *mut RedisModuleCtx,
    event: RedisModuleEvent,
    step: u64,
    data: *mut c_void,
) {
    // SAFETY: the server's own context.
    let call = &unsafe { Call::new(ctx, &[]) };
    catch_panic(|| match event.id {
        raw::REDISMODULE_EVENT_LOADING if step < raw::REDISMODULE_SUBEVENT_LOADING_ENDED => {
            IS_LOADING_AOF.store(step == raw::REDISMODULE_SUBEVENT_LOADING_AOF_START, Relaxed);
            followers::expect();
            format::forget_inheritance();
            watch::note_upheaval("the server loaded its data anew", |_| true);
        }
        raw::REDISMODULE_EVENT_LOADING => {
            let source = if IS_LOADING_AOF.load(Relaxed) { Source::Aof } else { Source::Snapshot };
            guards::note_loaded(call, source);
        }
        raw::REDISMODULE_EVENT_FORK_CHILD if step == raw::REDISMODULE_SUBEVENT_FORK_CHILD_DIED => {
            followers::check_soon(call);
            guards::note_save_end(call);
        }
        raw::REDISMODULE_EVENT_FORK_CHILD => {
            followers::expect();
            guards::note_save_start(call);
        }
        raw::REDISMODULE_EVENT_PERSISTENCE => {
            followers::expect();
            let is_start = step == raw::REDISMODULE_SUBEVENT_PERSISTENCE_SYNC_RDB_START;
            match (IS_SAVING_IN_FOREGROUND.swap(is_start, Relaxed), is_start) {
                (_, true) => guards::note_save_start(call),
                (true, false) => guards::note_save_end(call),
                (false, false) => {}
            }
        }
        raw::REDISMODULE_EVENT_SHUTDOWN => guards::note_shutdown(call),
        raw::REDISMODULE_EVENT_FLUSHDB => {
            // SAFETY: this is the data of that event.
            let flushed = unsafe { (*data.cast::<raw::RedisModuleFlushInfo>()).dbnum };
            let is_flushed = |database| flushed == ALL_DATABASES || flushed == database;
            watch::note_upheaval("the database was flushed", is_flushed);
        }
        raw::REDISMODULE_EVENT_SWAPDB => {
            // SAFETY: this is the data of that event.
            let swap = unsafe { &*data.cast::<raw::RedisModuleSwapDbInfo>() };
            let is_swapped = |database| [swap.dbnum_first, swap.dbnum_second].contains(&database);
            watch::note_upheaval("the database was swapped with another", is_swapped);
        }
        raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED => {
            followers::expect();
            watch::note_upheaval("the server failed over", |_| true);
            mirrors::note_takeover();
            if step == raw::REDISMODULE_EVENT_REPLROLECHANGED_NOW_MASTER {
                guards::note_promotion(call);
            }
        }
        _ => mirrors::note_takeover(),
    });
}
