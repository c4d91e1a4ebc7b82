//! What the server asks of a value, written once for every type.
//!
//! Every callback's arguments are the server's own: the value is of the type that it was registered
//! for, and nothing else uses it meanwhile.

mod filter;

use std::any::TypeId;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{NonNull, null_mut};

use bloomline_core::base::blocks::{Blocks, Heap};
use bloomline_core::base::budget::{Refusal, boxed};
use bloomline_core::codec::chunks;
use bloomline_core::codec::error::DecodeError;
use bloomline_core::codec::value::{Family, Stored};
use bloomline_core::filter::{FilterValue, Partial};
use redis_module::raw::{self, RedisModuleIO, RedisModuleString};

use super::call::Call;
use super::datatype::{DataType, release};
use super::error::Error;
use super::fields::{Digest, Rdb};
use super::limits::Limits;
use super::log::{halt, log};
use super::rewrite::Rewrite;
use super::{catch_panic, metrics};

/// The server frees a value in the background if its effort is over 64, so from 1 MiB.
const BYTES_PER_EFFORT: u64 = 16 << 10;
/// The server's own record of a module value, which `MEMORY USAGE` leaves out.
const WRAPPER_BYTES: usize = 2 * size_of::<usize>();

/// How an AOF rewrite recreates a `V`.
trait Recreate<V> {
    fn emit(value: &V, aof: Rewrite) -> Result<(), Refusal>;
}

struct ByRestore;
struct ByChunks;
struct ByChunksSoFar;

impl<V: Stored> Recreate<V> for ByRestore {
    fn emit(value: &V, aof: Rewrite) -> Result<(), Refusal> {
        aof.restore(value)
    }
}

impl<F: FilterValue> Recreate<F> for ByChunks {
    fn emit(filter: &F, aof: Rewrite) -> Result<(), Refusal> {
        aof.load_chunks(filter.family(), chunks::dump(filter))
    }
}

impl Recreate<Partial> for ByChunksSoFar {
    fn emit(partial: &Partial, aof: Rewrite) -> Result<(), Refusal> {
        aof.load_chunks(partial.skeleton().family(), partial.chunks())
    }
}

pub fn value_type<V: Stored>(family: Family) -> DataType {
    data_type::<V, ByRestore>(Some(family))
}

pub fn filter_type<F: Stored + FilterValue>(family: Family) -> DataType {
    let as_filter = |address: *mut c_void| address.cast::<F>() as *mut dyn FilterValue;
    let methods = || raw::RedisModuleTypeMethods {
        rdb_load: Some(filter::rdb_load::<F>),
        copy: Some(filter::copy::<F>),
        unlink: Some(filter::unlink::<F>),
        free: Some(filter::free::<F>),
        ..(data_type::<F, ByChunks>(None).methods)()
    };
    DataType { as_filter: Some(as_filter), methods, ..data_type::<F, ByChunks>(Some(family)) }
}

/// Of an unfinished `LOADCHUNK`, in any family.
pub fn loading_type() -> DataType {
    data_type::<Partial, ByChunksSoFar>(None)
}

fn data_type<V: Stored, R: Recreate<V>>(family: Option<Family>) -> DataType {
    DataType {
        name: V::TYPE_NAME,
        encoding: V::ENCODING,
        id: TypeId::of::<V>(),
        family,
        as_value: |address| address.cast::<V>(),
        as_filter: None,
        methods: || raw::RedisModuleTypeMethods {
            version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
            rdb_load: Some(rdb_load::<V>),
            rdb_save: Some(rdb_save::<V>),
            aof_rewrite: Some(aof_rewrite::<V, R>),
            mem_usage: Some(mem_usage::<V>),
            mem_usage2: Some(mem_usage2::<V>),
            digest: Some(digest::<V>),
            free: Some(free::<V>),
            free_effort: Some(free_effort::<V>),
            copy: Some(copy::<V>),
            defrag: Some(defrag::<V>),
            // SAFETY: every other field is an optional callback or an integer.
            ..unsafe { std::mem::zeroed() }
        },
    }
}

/// Hands over a value that was loaded or copied, or tells why there is none.
fn deliver<V: Stored>(verb: &str, made: Result<V, DecodeError>) -> *mut c_void {
    let damage = match made.and_then(|value| Ok(boxed(value)?)) {
        Ok(value) => return release(value),
        Err(damage) => damage,
    };
    let message = format!("cannot {verb} a {} key: {damage}", V::TYPE_NAME);
    log(&message);
    Call::detached().note_failed_write(&match damage {
        DecodeError::OutOfMemory => Error::Refused(Refusal::OutOfMemory, message.into()),
        _ => message.into(),
    });
    null_mut()
}

unsafe extern "C" fn rdb_load<V: Stored>(io: *mut RedisModuleIO, encoding: c_int) -> *mut c_void {
    catch_panic(|| deliver("load", V::load(encoding as u32, &mut Rdb(io)))).unwrap_or(null_mut())
}

/// A save has no way to report a failure, and a torn file would replace a good one. So the process,
/// which is usually a child that only saves, ends. For the same reason a panic is not caught.
fn must_save(saved: Result<(), Refusal>) {
    if saved.is_err() {
        halt("memory ran out while saving a key");
    }
}

unsafe extern "C" fn rdb_save<V: Stored>(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: the server's own arguments, here and in the callbacks below.
    must_save(unsafe { &*value.cast::<V>() }.save(&mut Rdb(io)));
}

unsafe extern "C" fn aof_rewrite<V: Stored, R: Recreate<V>>(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: as above.
    must_save(R::emit(unsafe { &*value.cast() }, Rewrite { io, key }));
}

unsafe extern "C" fn digest<V: Stored>(md: *mut raw::RedisModuleDigest, value: *mut c_void) {
    // SAFETY: as above.
    unsafe {
        catch_panic(|| (*value.cast::<V>()).save(&mut Digest(md)));
        api!(RedisModule_DigestEndSequence)(md);
    }
}

/// Shows the value's own block, then whatever `visit_rest` shows, and returns the value's address afterwards.
///
/// # Safety
/// `value` must be a callback's.
unsafe fn visit<V: Stored>(
    value: *mut c_void,
    heap: &mut dyn Heap,
    visit_rest: impl FnOnce(&mut V, &mut Blocks),
) -> *mut c_void {
    // SAFETY: the value came from `release`, and stays the server's.
    let (mut owner, mut blocks) =
        (ManuallyDrop::new(unsafe { Box::from_raw(value.cast::<V>()) }), Blocks(heap));
    blocks.boxed(&mut owner);
    catch_panic(|| visit_rest(&mut owner, &mut blocks));
    Box::into_raw(ManuallyDrop::into_inner(owner)).cast()
}

/// Asks the allocator about each block, so that its rounding counts as it does in `used_memory`.
struct Measure(usize);

// SAFETY: it moves nothing.
unsafe impl Heap for Measure {
    fn relocate(&mut self, block: NonNull<u8>) -> Option<NonNull<u8>> {
        self.note(block);
        None
    }

    fn note(&mut self, block: NonNull<u8>) {
        // SAFETY: it is the start of a live block from the server's allocator.
        self.0 += unsafe { api!(RedisModule_MallocSize)(block.as_ptr().cast()) };
    }
}

unsafe extern "C" fn mem_usage<V: Stored>(value: *const c_void) -> usize {
    let mut measure = Measure(WRAPPER_BYTES);
    // SAFETY: as above.
    unsafe { visit(value.cast_mut(), &mut measure, V::visit_blocks) };
    measure.0
}

unsafe extern "C" fn mem_usage2<V: Stored>(
    _key: *mut raw::RedisModuleKeyOptCtx,
    value: *const c_void,
    _samples: usize,
) -> usize {
    // SAFETY: as above.
    unsafe { mem_usage::<V>(value) }
}

struct Defragment(*mut raw::RedisModuleDefragCtx);

// SAFETY: the server gives null, or a block of its own with the same size and contents.
unsafe impl Heap for Defragment {
    fn relocate(&mut self, block: NonNull<u8>) -> Option<NonNull<u8>> {
        // SAFETY: it is the start of a live block from the server's allocator.
        NonNull::new(unsafe { api!(RedisModule_DefragAlloc)(self.0, block.as_ptr().cast()) }.cast())
    }

    fn note(&mut self, _block: NonNull<u8>) {}
}

/// Moves a value's blocks, a group at a time. Returns 1 if the server's time has run out before the last.
///
/// The server gives a cursor and a time limit only for a value whose effort is above
/// `active-defrag-max-scan-fields`. It then calls again with that cursor.
unsafe extern "C" fn defrag<V: Stored>(
    ctx: *mut raw::RedisModuleDefragCtx,
    _key: *mut RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    let (mut group, mut is_unfinished) = (0, false);
    // SAFETY: as above.
    unsafe {
        let has_cursor =
            api!(RedisModule_DefragCursorGet)(ctx, &mut group) == raw::REDISMODULE_OK as c_int;
        *value = visit(*value, &mut Defragment(ctx), |value: &mut V, blocks| {
            while !is_unfinished && value.visit_block_group(group as usize, blocks) {
                group += 1;
                is_unfinished = has_cursor && api!(RedisModule_DefragShouldStop)(ctx) != 0;
            }
        });
        api!(RedisModule_DefragCursorSet)(ctx, if is_unfinished { group } else { 0 });
    }
    is_unfinished.into()
}

unsafe extern "C" fn free_effort<V: Stored>(
    _key: *mut RedisModuleString,
    value: *const c_void,
) -> usize {
    // SAFETY: as above.
    let bytes = catch_panic(|| unsafe { &*value.cast::<V>() }.bytes()).unwrap_or(0);
    1 + (bytes / BYTES_PER_EFFORT) as usize
}

/// May run on a background thread.
unsafe extern "C" fn free<V: Stored>(value: *mut c_void) {
    // SAFETY: the value came from `release`, and the server is done with it.
    catch_panic(|| metrics::leave(&*unsafe { Box::from_raw(value.cast::<V>()) }));
}

unsafe extern "C" fn copy<V: Stored>(
    _from: *mut RedisModuleString,
    _to: *mut RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: as above.
    let value = unsafe { &*value.cast::<V>() };
    let copy = || match Limits::of(&Call::detached()).fit_memory(value.bytes(), value.bytes()) {
        Ok(()) => deliver("copy", value.duplicate()),
        Err(why) => {
            log(Error::refused(why, "COPY was refused").text());
            null_mut()
        }
    };
    catch_panic(copy).unwrap_or(null_mut())
}

#[cfg(test)]
mod tests;
