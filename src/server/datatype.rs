//! The module's data types: thin callbacks over `format`, written once and told apart by an index.

use std::ffi::{c_int, c_longlong, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleIO, RedisModuleKey, RedisModuleString};
use seq_macro::seq;

use super::fields::{Digest, Rdb};
use super::{c_text, census, guarded, log};
use bloomline_core::filter::bloom::{Bloom, ClassicBloom};
use bloomline_core::filter::counting::Counting;
use bloomline_core::filter::cuckoo::{ClassicCuckoo, Cuckoo};
use bloomline_core::filter::window::Window;
use bloomline_core::format::{Kind, Owned, Partial, Stored, Value, rdb};

/// One type for each [`Kind`], in order, and the last for an unfinished `LOADCHUNK`.
static TYPES: [AtomicPtr<raw::RedisModuleType>; 7] = [const { AtomicPtr::new(null_mut()) }; 7];

/// The server frees a value in the background if its effort is over 64, so from 1 MiB.
const BYTES_PER_EFFORT: u64 = 16 << 10;
/// The server's own record of a module value, which `MEMORY USAGE` leaves out.
const WRAPPER_BYTES: usize = 2 * size_of::<usize>();

fn kind_of(type_index: usize) -> Option<Kind> {
    Kind::ALL.get(type_index).copied()
}

fn type_name(kind: Option<Kind>) -> &'static str {
    kind.map_or("BLloading", Kind::type_name)
}

/// A value that the server owns, with its type restored.
pub enum Pointer {
    Whole(*mut dyn Stored),
    Partial(*mut Partial),
}

impl Pointer {
    /// # Safety
    /// `value` must be of that type, and stay alive and otherwise unused while the result is used.
    unsafe fn new(type_index: usize, value: *const c_void) -> Self {
        let value = value.cast_mut();
        match kind_of(type_index) {
            Some(Kind::Bloom) => Self::Whole(value.cast::<Bloom>()),
            Some(Kind::Cuckoo) => Self::Whole(value.cast::<Cuckoo>()),
            Some(Kind::Counting) => Self::Whole(value.cast::<Counting>()),
            Some(Kind::Window) => Self::Whole(value.cast::<Window>()),
            Some(Kind::ClassicBloom) => Self::Whole(value.cast::<ClassicBloom>()),
            Some(Kind::ClassicCuckoo) => Self::Whole(value.cast::<ClassicCuckoo>()),
            None => Self::Partial(value.cast()),
        }
    }

    /// # Safety
    /// `key` must be null, or stay open while the result is used.
    #[inline(always)]
    pub unsafe fn in_key(key: *mut RedisModuleKey) -> Option<Self> {
        // SAFETY: the server answers null for a key that holds no module value.
        unsafe {
            let datatype = api!(RedisModule_ModuleTypeGetType)(key);
            let type_index = TYPES.iter().position(|ours| ours.load(Relaxed) == datatype)?;
            Some(Self::new(type_index, api!(RedisModule_ModuleTypeGetValue)(key)))
        }
    }

    pub fn view(&self) -> Value<'_> {
        // SAFETY: the contract of `new`.
        unsafe {
            match *self {
                Self::Whole(filter) => Value::Whole(&*filter),
                Self::Partial(partial) => Value::Partial(&*partial),
            }
        }
    }

    pub fn filter(&mut self) -> Option<&mut dyn Stored> {
        let Self::Whole(filter) = *self else { return None };
        // SAFETY: the contract of `new`.
        Some(unsafe { &mut *filter })
    }

    pub fn partial(&mut self) -> Option<&mut Partial> {
        let Self::Partial(partial) = *self else { return None };
        // SAFETY: the contract of `new`.
        Some(unsafe { &mut *partial })
    }
}

/// Hands a value to the server, which will give it back to [`free`].
fn release(value: Owned) -> *mut c_void {
    census::enter(value.view());
    match value {
        Owned::Whole(filter) => Box::into_raw(filter).cast(),
        Owned::Partial(partial) => Box::into_raw(partial).cast(),
    }
}

/// Frees what the key held, and drops its expiry.
///
/// # Safety
/// `key` must be open for writing, and stay so while the result is used.
pub unsafe fn install(key: *mut RedisModuleKey, value: Owned) -> Pointer {
    let type_index = value.view().kind().map_or(Kind::ALL.len(), |kind| kind as usize);
    let value = release(value);
    // SAFETY: the value is of this type.
    unsafe {
        api!(RedisModule_ModuleTypeSetValue)(key, TYPES[type_index].load(Relaxed), value);
        Pointer::new(type_index, value)
    }
}

/// # Safety
/// `ctx` must be that of the module's load.
pub unsafe fn register(ctx: *mut RedisModuleCtx) -> Result<(), String> {
    let all_methods = seq!(TYPE in 0..7 { [#(methods::<TYPE>(),)*] });
    for (type_index, mut methods) in all_methods.into_iter().enumerate() {
        let kind = kind_of(type_index);
        let (name, version) = (c_text(type_name(kind)), rdb::version(kind) as c_int);
        // SAFETY: the server copies the name and the methods.
        let datatype = unsafe {
            api!(RedisModule_CreateDataType)(ctx, name.as_ptr(), version, &raw mut methods)
        };
        if datatype.is_null() {
            return Err(format!("another module has the data type {}", type_name(kind)));
        }
        TYPES[type_index].store(datatype, Relaxed);
    }
    Ok(())
}

fn methods<const TYPE: usize>() -> raw::RedisModuleTypeMethods {
    raw::RedisModuleTypeMethods {
        version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
        rdb_load: Some(rdb_load::<TYPE>),
        rdb_save: Some(rdb_save::<TYPE>),
        aof_rewrite: Some(aof_rewrite::<TYPE>),
        mem_usage: Some(mem_usage::<TYPE>),
        mem_usage2: Some(mem_usage2::<TYPE>),
        digest: Some(digest::<TYPE>),
        free: Some(free::<TYPE>),
        free_effort: Some(free_effort::<TYPE>),
        copy: Some(copy::<TYPE>),
        // SAFETY: every other field is an optional callback or an integer.
        ..unsafe { std::mem::zeroed() }
    }
}

/// # Safety
/// `value` must be what the server passed to a callback of that type.
unsafe fn with_value<T>(
    type_index: usize,
    value: *const c_void,
    callback: impl FnOnce(Value) -> T,
) -> Option<T> {
    // SAFETY: the server keeps the value still for the callback.
    guarded(|| callback(unsafe { Pointer::new(type_index, value) }.view()))
}

unsafe extern "C" fn rdb_load<const TYPE: usize>(
    io: *mut RedisModuleIO,
    encoding: c_int,
) -> *mut c_void {
    let load = || match rdb::load(kind_of(TYPE), encoding as u32, &mut Rdb(io)) {
        Ok(value) => release(value),
        Err(damage) => {
            log(&format!("cannot load a {} key: {damage}", type_name(kind_of(TYPE))));
            null_mut()
        }
    };
    guarded(load).unwrap_or(null_mut())
}

unsafe extern "C" fn rdb_save<const TYPE: usize>(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: the server's own arguments, here and in the callbacks below.
    unsafe { with_value(TYPE, value, |value| rdb::save(value, &mut Rdb(io))) };
}

unsafe extern "C" fn digest<const TYPE: usize>(
    md: *mut raw::RedisModuleDigest,
    value: *mut c_void,
) {
    // SAFETY: as above.
    unsafe {
        with_value(TYPE, value, |value| rdb::save(value, &mut Digest(md)));
        api!(RedisModule_DigestEndSequence)(md);
    }
}

unsafe extern "C" fn aof_rewrite<const TYPE: usize>(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    value: *mut c_void,
) {
    let rewrite = |value: Value| {
        let command = c_text(&format!("{}.LOADCHUNK", value.family().prefix()));
        for chunk in value.chunks() {
            let (iterator, bytes): (c_longlong, _) = (chunk.iterator, &*chunk.bytes);
            // SAFETY: "slb" takes a string, a long long, and a buffer with its length.
            unsafe {
                let emit = api!(RedisModule_EmitAOF);
                emit(
                    io,
                    command.as_ptr(),
                    c"slb".as_ptr(),
                    key,
                    iterator,
                    bytes.as_ptr(),
                    bytes.len(),
                );
            }
        }
    };
    // SAFETY: as above.
    unsafe { with_value(TYPE, value, rewrite) };
}

/// Asks the allocator about each block, so that its rounding counts as it does in `used_memory`.
unsafe extern "C" fn mem_usage<const TYPE: usize>(pointer: *const c_void) -> usize {
    let measure = |value: Value| {
        let blocks = value.allocations().into_iter().chain([pointer.cast()]);
        // SAFETY: each is the start of a live block from the server's allocator.
        blocks.map(|block| unsafe { api!(RedisModule_MallocSize)(block.cast_mut().cast()) }).sum()
    };
    // SAFETY: as above.
    WRAPPER_BYTES + unsafe { with_value(TYPE, pointer, measure) }.unwrap_or(0usize)
}

unsafe extern "C" fn mem_usage2<const TYPE: usize>(
    _key: *mut raw::RedisModuleKeyOptCtx,
    value: *const c_void,
    _samples: usize,
) -> usize {
    // SAFETY: as above.
    unsafe { mem_usage::<TYPE>(value) }
}

unsafe extern "C" fn free_effort<const TYPE: usize>(
    _key: *mut RedisModuleString,
    value: *const c_void,
) -> usize {
    // SAFETY: as above.
    let bytes = unsafe { with_value(TYPE, value, |value| value.bytes()) }.unwrap_or(0);
    1 + (bytes / BYTES_PER_EFFORT) as usize
}

/// May run on a background thread.
unsafe extern "C" fn free<const TYPE: usize>(value: *mut c_void) {
    // SAFETY: the value came from `release`, and the server is done with it.
    guarded(|| unsafe {
        let value = match Pointer::new(TYPE, value) {
            Pointer::Whole(filter) => Owned::Whole(Box::from_raw(filter)),
            Pointer::Partial(partial) => Owned::Partial(Box::from_raw(partial)),
        };
        census::leave(value.view());
    });
}

unsafe extern "C" fn copy<const TYPE: usize>(
    _from: *mut RedisModuleString,
    _to: *mut RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: as above.
    let copied = unsafe { with_value(TYPE, value, |value| value.duplicate().ok().map(release)) };
    copied.flatten().unwrap_or(null_mut())
}
