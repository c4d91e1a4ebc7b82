//! The callbacks in which a filter needs more than other values do. Every argument is the server's own.

use std::ffi::{c_int, c_void};

use bloomline_core::codec::value::Stored;
use bloomline_core::filter::FilterValue;
use redis_module::raw::{RedisModuleIO, RedisModuleString};

use crate::server::call::{Call, bytes_of};
use crate::server::{catch_panic, format, guards, topology, watch};

pub(super) unsafe extern "C" fn rdb_load<F: Stored + FilterValue>(
    io: *mut RedisModuleIO,
    encoding: c_int,
) -> *mut c_void {
    // SAFETY: the server's own arguments.
    let loaded = unsafe { super::rdb_load::<F>(io, encoding) };
    // SAFETY: it is null, or a filter that nothing else refers to yet.
    let Some(filter) = (unsafe { loaded.cast::<F>().as_mut() }) else { return loaded };
    catch_panic(|| {
        guards::enter(filter);
        format::note_filter(filter.format(), || Call::detached().is_upstream());
        if topology::is_in_cluster() {
            // SAFETY: the server's own argument. It gives the key's name, or null.
            unsafe {
                let name = api!(RedisModule_GetKeyNameFromIO)(io).as_ref();
                name.into_iter().for_each(|name| watch::mirrors::note_arrival(bytes_of(name)));
            }
        }
    });
    loaded
}

pub(super) unsafe extern "C" fn copy<F: Stored + FilterValue>(
    from: *mut RedisModuleString,
    to: *mut RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the server's own arguments.
    let copy = unsafe { super::copy::<F>(from, to, value) };
    // SAFETY: it is null, or a filter that nothing else refers to yet.
    if let Some(filter) = unsafe { copy.cast::<F>().as_mut() } {
        catch_panic(|| guards::enter(filter));
    }
    copy
}

/// The server calls this just before a filter leaves its key, unless the whole database is emptied.
pub(super) unsafe extern "C" fn unlink<F: FilterValue>(
    name: *mut RedisModuleString,
    value: *const c_void,
) {
    if watch::any() {
        // SAFETY: the server's own arguments.
        let (name, filter) = unsafe { (bytes_of(name), &*value.cast::<F>()) };
        catch_panic(|| watch::note_removal(name, filter.stamp().identity()));
    }
}

pub(super) unsafe extern "C" fn free<F: Stored + FilterValue>(value: *mut c_void) {
    // SAFETY: the server's own argument, which is freed only afterwards.
    unsafe {
        catch_panic(|| guards::leave((*value.cast::<F>()).guard()));
        super::free::<F>(value);
    }
}
