//! `INFO bf`: how many filters each family has, and their bytes.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw::RedisModuleInfoCtx;

use super::{c_text, guarded};
use bloomline_core::format::{Family, Value};

/// Atomic because values are also freed in the background.
static OBJECTS: [AtomicU64; Family::ALL.len()] = [const { AtomicU64::new(0) }; Family::ALL.len()];
static BYTES: [AtomicU64; Family::ALL.len()] = [const { AtomicU64::new(0) }; Family::ALL.len()];

pub fn enter(value: Value) {
    OBJECTS[value.family() as usize].fetch_add(1, Relaxed);
    resize(value.family(), 0, value.bytes());
}

pub fn leave(value: Value) {
    OBJECTS[value.family() as usize].fetch_sub(1, Relaxed);
    resize(value.family(), value.bytes(), 0);
}

pub fn resize(family: Family, before: u64, after: u64) {
    if after != before {
        BYTES[family as usize].fetch_add(after.wrapping_sub(before), Relaxed);
    }
}

pub unsafe extern "C" fn report(info: *mut RedisModuleInfoCtx, _for_crash_report: c_int) {
    // SAFETY: the server's own argument; it copies each name and puts `bf_` before it.
    guarded(|| unsafe {
        api!(RedisModule_InfoAddSection)(info, c"".as_ptr());
        for family in Family::ALL {
            for (field, counters) in [("num_objects", &OBJECTS), ("total_memory_bytes", &BYTES)] {
                let name = c_text(&format!("{}_{field}", family.name()));
                let value = counters[family as usize].load(Relaxed);
                api!(RedisModule_InfoAddFieldULongLong)(info, name.as_ptr(), value);
            }
        }
    });
}
