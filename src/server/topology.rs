//! Whether the server is a node of a cluster, which cannot change while it runs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleCtx};

static IS_IN_CLUSTER: AtomicBool = AtomicBool::new(false);

/// # Safety
/// `ctx` must be that of the module's load.
pub(super) unsafe fn detect(ctx: *mut RedisModuleCtx) {
    // SAFETY: the caller's contract.
    let flags = unsafe { api!(RedisModule_GetContextFlags)(ctx) } as u32;
    IS_IN_CLUSTER.store(flags & raw::REDISMODULE_CTX_FLAGS_CLUSTER != 0, Relaxed);
}

pub(super) fn is_in_cluster() -> bool {
    IS_IN_CLUSTER.load(Relaxed)
}
