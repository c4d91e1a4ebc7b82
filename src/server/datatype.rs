//! The module's data types, and how a value that the server holds gets its type back.

use std::any::{Any, TypeId};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use bloomline_core::codec::value::{Family, Value};
use bloomline_core::filter::FilterValue;
use redis_module::raw::{self, RedisModuleCtx, RedisModuleKey};

use super::{c_text, metrics};

#[derive(Clone)]
pub struct DataType {
    pub name: &'static str,
    pub encoding: u32,
    pub id: TypeId,
    /// The family of all its values, or `None` if that differs from value to value.
    pub family: Option<Family>,
    pub methods: fn() -> raw::RedisModuleTypeMethods,
    pub as_value: fn(*mut c_void) -> *mut dyn Value,
    pub as_filter: Option<fn(*mut c_void) -> *mut dyn FilterValue>,
}

/// A data type, with the server's own record of it.
type Registered = (AtomicPtr<raw::RedisModuleType>, DataType);

static TYPES: OnceLock<Vec<Registered>> = OnceLock::new();

fn types() -> &'static [Registered] {
    TYPES.get().map_or(&[], Vec::as_slice)
}

/// # Safety
/// `ctx` must be that of the module's load.
pub unsafe fn register(
    ctx: *mut RedisModuleCtx,
    types: impl Iterator<Item = DataType>,
) -> Result<(), String> {
    for (record, datatype) in
        TYPES.get_or_init(|| types.map(|it| (AtomicPtr::default(), it)).collect())
    {
        let (name, mut methods) = (c_text(datatype.name), (datatype.methods)());
        // SAFETY: the server copies the name and the methods.
        let created = unsafe {
            let create = api!(RedisModule_CreateDataType);
            create(ctx, name.as_ptr(), datatype.encoding as c_int, &raw mut methods)
        };
        if created.is_null() {
            return Err(format!("another module has the data type {}", datatype.name));
        }
        record.store(created, Relaxed);
    }
    Ok(())
}

/// Hands a value to the server, which will give it back to be freed.
pub fn release(value: Box<dyn Value>) -> *mut c_void {
    metrics::enter(&*value);
    Box::into_raw(value).cast()
}

/// A value that the server owns. It must stay alive, and otherwise unused, while this is used.
pub struct Pointer {
    address: *mut c_void,
    datatype: &'static DataType,
}

impl Pointer {
    /// # Safety
    /// `key` must be null, or stay open while the result is used.
    #[inline(always)]
    pub unsafe fn in_key(key: *mut RedisModuleKey) -> Option<Self> {
        // SAFETY: the server answers null for a key that holds no module value. No record is null
        // once the module has loaded.
        unsafe {
            let found = api!(RedisModule_ModuleTypeGetType)(key);
            let (_, datatype) = types().iter().find(|(record, _)| record.load(Relaxed) == found)?;
            Some(Self { address: api!(RedisModule_ModuleTypeGetValue)(key), datatype })
        }
    }

    /// Puts `value` in the key. If the key held a value of the same type, that is returned and the
    /// key stays as it is. Otherwise the server frees the old value and makes the key anew.
    ///
    /// # Safety
    /// `key` must be open for writing, and stay so while the result is used.
    pub unsafe fn install(
        key: *mut RedisModuleKey,
        value: Box<dyn Value>,
    ) -> (Self, Option<Box<dyn Value>>) {
        let id = (&*value as &dyn Any).type_id();
        let (record, datatype) = types().iter().find(|it| it.1.id == id).expect("a declared type");
        let (record, address) = (record.load(Relaxed), Box::into_raw(value).cast());
        // SAFETY: the value is of this type, as is an old one that the server gives back.
        let old = unsafe {
            if api!(RedisModule_ModuleTypeGetType)(key) == record {
                let mut old = null_mut();
                api!(RedisModule_ModuleTypeReplaceValue)(key, record, address, &raw mut old);
                Some(Box::from_raw((datatype.as_value)(old)))
            } else {
                api!(RedisModule_ModuleTypeSetValue)(key, record, address);
                None
            }
        };
        (Self { address, datatype }, old)
    }

    /// Returns the identity of the value, if it is a filter.
    pub fn identity(&self) -> Option<u32> {
        // SAFETY: the address is that of a live value of this type.
        self.datatype.as_filter.map(|it| unsafe { &*it(self.address) }.stamp().identity())
    }

    #[inline(always)]
    pub fn family(&self) -> Family {
        self.datatype.family.unwrap_or_else(|| self.value().family())
    }

    #[inline(always)]
    pub fn value(&self) -> &dyn Value {
        // SAFETY: the address is that of a live value of this type, here and below.
        unsafe { &*(self.datatype.as_value)(self.address) }
    }

    #[inline(always)]
    pub fn downcast<V: Value>(&mut self) -> Option<&mut V> {
        // SAFETY: as above.
        (self.datatype.id == TypeId::of::<V>()).then(|| unsafe { &mut *self.address.cast() })
    }

    #[inline(always)]
    pub fn filter(&mut self) -> Option<&mut (dyn FilterValue + 'static)> {
        // SAFETY: as above.
        self.datatype.as_filter.map(|as_filter| unsafe { &mut *as_filter(self.address) })
    }
}
