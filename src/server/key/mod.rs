//! An open key.
//!
//! A [`Key`] hands out `&mut` references to its value, so no two may be open on one value. A command
//! therefore has at most one for its first key, and one set of [`OtherKeys`], which opens each other
//! name once. A second attempt at either is a bug, and panics.

mod expiry;
mod others;

use std::ffi::{CStr, c_int};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bloomline_core::codec::value::{Family, Gauges, Value};
use bloomline_core::filter::{FilterValue, catalog};
pub use others::OtherKeys;
use redis_module::raw::{self, RedisModuleKey};

use super::call::Call;
use super::datatype::Pointer;
use super::error::{Error, Result};
use super::options::signal_on_close;
use super::{format, guards, metrics, watch};

const EMPTY: c_int = raw::REDISMODULE_KEYTYPE_EMPTY as c_int;
const READ: u32 = raw::REDISMODULE_READ;
const WRITE: u32 = raw::REDISMODULE_READ | raw::REDISMODULE_WRITE;
const STILL_LOADING: &str =
    "ERR filter is still loading; send the rest of its chunks with LOADCHUNK, or delete the key";

/// The server runs one command at a time, so a plain load and store are enough.
static IS_FIRST_KEY_OPEN: AtomicBool = AtomicBool::new(false);

pub struct Key<'a> {
    call: &'a Call<'a>,
    /// The argument that names the key.
    index: usize,
    /// Null for a missing key that was opened for reading.
    raw: *mut RedisModuleKey,
    family: Family,
    value: Option<Pointer>,
    is_written: bool,
    /// The value's gauges as the metrics have them, or `None` if the key is missing or only read.
    counted: Option<Gauges>,
}

impl Call<'_> {
    /// Opens the command's first key, which must be missing or belong to `family`.
    #[inline(always)]
    pub fn read_key(&self, family: Family) -> Result<Key<'_>> {
        Key::open(self, 1, family, READ)
    }

    /// Opens the command's first key for a change. It must be missing or belong to `family`.
    #[inline(always)]
    pub fn write_key(&self, family: Family) -> Result<Key<'_>> {
        Key::open(self, 1, family, WRITE)
    }
}

impl<'a> Key<'a> {
    #[inline(always)]
    fn open(call: &'a Call, index: usize, family: Family, mode: u32) -> Result<Self> {
        assert!(index != 1 || !IS_FIRST_KEY_OPEN.load(Relaxed), "a key was opened twice");
        // SAFETY: the context and the name are valid for the call.
        let raw = unsafe { api!(RedisModule_OpenKey)(call.ctx, call.argv[index], mode as c_int) };
        // SAFETY: the key is open or null.
        let value = unsafe { Pointer::in_key(raw) };
        let is_ours = match &value {
            Some(value) => value.family() == family,
            // SAFETY: the key is open or null.
            None => unsafe { api!(RedisModule_KeyType)(raw) == EMPTY },
        };
        if !is_ours {
            // SAFETY: the key is open, and is not used again.
            unsafe { api!(RedisModule_CloseKey)(raw) };
            return Err(Error::WRONG_TYPE);
        }
        let is_written = mode == WRITE;
        let counted = value.as_ref().filter(|_| is_written).map(|it| it.value().gauges());
        if index == 1 {
            IS_FIRST_KEY_OPEN.store(true, Relaxed);
        }
        // It is built last and in place, because copying fresh fields slows single commands down.
        Ok(Self { call, index, raw, family, value, is_written, counted })
    }

    pub fn is_missing(&self) -> bool {
        self.value.is_none()
    }

    /// Returns the filter, or `None` for a missing key. An unfinished `LOADCHUNK` is an error.
    #[inline]
    pub fn find(&mut self) -> Result<Option<&mut (dyn FilterValue + 'static)>> {
        let value = self.value.as_mut();
        value.map(|value| value.filter().ok_or_else(|| STILL_LOADING.into())).transpose()
    }

    /// As [`Self::find`], but a missing key is an error too.
    pub fn filter(&mut self) -> Result<&mut (dyn FilterValue + 'static)> {
        self.find()?.ok_or(Error::NOT_FOUND)
    }

    /// Returns the value, if it has this type.
    #[inline(always)]
    pub fn value<V: Value>(&mut self) -> Option<&mut V> {
        self.value.as_mut()?.downcast()
    }

    /// Gives the key a new value, of any of the module's types. The key keeps its expiry, and what
    /// eviction knows of its use.
    pub fn set(&mut self, value: Box<dyn Value>) {
        self.replace(value);
    }

    /// As [`Self::set`], and returns the old value if that has the same type.
    fn replace(&mut self, value: Box<dyn Value>) -> Option<Box<dyn Value>> {
        assert!(self.is_written, "a write to a key opened for reading");
        self.update_metrics();
        let kept = self.value.is_some().then(|| (self.expiry(), self.frequency()));
        metrics::change(self.family, None, *self.counted.insert(value.gauges()));
        let old_guard = self.value.as_mut().and_then(Pointer::filter).and_then(|old| old.guard());
        // SAFETY: the key is open for writing, and nothing refers to its old value any more.
        let (value, old) = unsafe { Pointer::install(self.raw, value) };
        if let Some(filter) = self.value.insert(value).filter() {
            format::note_filter(filter.format(), || self.call.is_upstream());
            guards::enter(filter);
        }
        match (&old, kept) {
            (Some(old), _) => {
                metrics::leave(&**old);
                guards::leave(old_guard);
            }
            (None, Some((expiry, frequency))) => {
                expiry.into_iter().for_each(|expiry| self.set_expiry(expiry));
                // SAFETY: the key is open. The server ignores this unless it evicts by frequency.
                unsafe { api!(RedisModule_SetLFU)(self.raw, frequency) };
            }
            (None, None) => {}
        }
        old
    }

    /// Takes the filter out of the key. What stays is a skeleton without contents, so the caller must
    /// go on to [`Self::set`] or [`Self::delete`].
    pub fn take_filter(&mut self) -> Result<Box<dyn Value>> {
        let skeleton = catalog::skeleton_of(self.filter()?).map_err(|why| format!("ERR {why}"))?;
        Ok(self.replace(skeleton).expect("a value of the same type"))
    }

    pub fn delete(&mut self) {
        self.update_metrics();
        (self.value, self.counted) = (None, None);
        // SAFETY: the key is open, and the server checks that it is open for writing.
        unsafe { api!(RedisModule_DeleteKey)(self.raw) };
    }

    /// Returns the key's counter of uses, or -1 unless the server evicts by frequency.
    fn frequency(&self) -> i64 {
        let mut frequency = -1;
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_GetLFU)(self.raw, &raw mut frequency) };
        frequency
    }

    /// Closes a key that has been changed by anything but adds, and announces that with these
    /// keyspace events. Subscribers may be other modules that change keys in turn, so no other key
    /// may be open.
    #[inline(always)]
    pub fn close_changed(mut self, events: &[&CStr]) {
        self.update_metrics();
        if watch::any() {
            watch::note_change(self.call.database(), self.call.arg(self.index));
        }
        self.close_after_adds(true, events);
    }

    /// As [`Self::close_changed`], after adds that [`watch`] has been told of. The metrics must be
    /// up to date.
    #[inline(always)]
    pub fn close_after_adds(self, is_changed: bool, events: &[&CStr]) {
        let (ctx, name) = (self.call.ctx, self.call.argv[self.index]);
        if is_changed {
            // SAFETY: the context is valid for the call, here and below.
            unsafe { signal_on_close(ctx, true) };
        }
        ManuallyDrop::new(self).close();
        if is_changed {
            // SAFETY: as above.
            unsafe { signal_on_close(ctx, false) };
        }
        for event in events {
            let class = raw::REDISMODULE_NOTIFY_MODULE;
            // SAFETY: as above.
            unsafe { api!(RedisModule_NotifyKeyspaceEvent)(ctx, class, event.as_ptr(), name) };
        }
    }

    /// Brings the metrics up to date, and returns the value's gauges before and after.
    #[inline(always)]
    pub fn update_metrics(&mut self) -> Option<(Gauges, Gauges)> {
        let (counted, value) = (self.counted.as_mut()?, self.value.as_ref()?);
        let before = std::mem::replace(counted, value.value().gauges());
        metrics::change(self.family, Some(before), *counted);
        Some((before, *counted))
    }

    /// This must be the key's last use.
    #[inline(always)]
    fn close(&mut self) {
        if self.index == 1 {
            IS_FIRST_KEY_OPEN.store(false, Relaxed);
        }
        // SAFETY: the key is open or null, and is not used again.
        unsafe { api!(RedisModule_CloseKey)(self.raw) };
    }
}

impl Drop for Key<'_> {
    fn drop(&mut self) {
        self.update_metrics();
        self.close();
    }
}
