//! Bloomline: membership filters as a module for Redis and Valkey.
//!
//! Imports run one way: `commands` → `server` → `format` → `filter` (docs/architecture.md). The
//! interface is the commands; what is public here serves only the benchmarks and the fuzzers.

#[doc(hidden)]
pub mod commands;
mod server;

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
    unsafe { server::load(ctx, argv, argc, commands::table) }
}
