//! Bloomline: membership filters and sketches as a module for Redis and Valkey.
//!
//! Imports run one way: `families` → `verbs` → `server` → `bloomline_core` (docs/architecture.md).
//! The interface is the commands; what is public here serves only the fuzzers.

mod server;
#[doc(hidden)]
pub mod verbs;

#[doc(hidden)]
pub mod families {
    pub mod bf;
    pub mod cbf;
    pub mod cf;
    mod cms;
    mod tdigest;
    mod topk;
    pub mod wbf;

    pub(crate) fn all() -> Vec<crate::server::Declaration> {
        let filters = [bf::declare, cf::declare, cbf::declare, wbf::declare];
        let sketches = [cms::declare, topk::declare, tdigest::declare];
        filters.iter().chain(&sketches).map(|declare| declare()).collect()
    }
}

use std::ffi::c_int;

use redis_module::raw::{RedisModuleCtx, RedisModuleString};

#[global_allocator]
static ALLOCATOR: server::ServerAllocator = server::ServerAllocator;

#[unsafe(export_name = "RedisModule_OnLoad")]
unsafe extern "C" fn on_load(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the server's own arguments.
    unsafe { server::load(ctx, argv, argc, families::all) }
}
