//! The server's place in a cluster.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleCtx};

use super::OK;
use super::call::Call;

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

/// Tells whether the cluster knows this node as a replica. That is so from the node's start, before
/// the server itself takes that role.
pub(super) fn is_cluster_replica(call: &Call) -> bool {
    let (none, mut flags) = (std::ptr::null_mut(), 0);
    // SAFETY: the context is valid for the call, and every result but the flags may be left out.
    is_in_cluster()
        && unsafe {
            // The id comes without a NUL behind it, but Redis 7.0 measures it as a C string.
            const LENGTH: usize = raw::REDISMODULE_NODE_ID_LEN as usize;
            let mut id = [0; LENGTH + 1];
            api!(RedisModule_GetMyClusterID)().copy_to_nonoverlapping(id.as_mut_ptr(), LENGTH);
            let info = api!(RedisModule_GetClusterNodeInfo);
            info(call.ctx, id.as_ptr(), none, none, std::ptr::null_mut(), &raw mut flags) == OK
        }
        && flags as u32 & raw::REDISMODULE_NODE_SLAVE != 0
}
