//! An open key.

use std::ffi::{CStr, c_int};
use std::mem::ManuallyDrop;

use bloomline_core::codec::value::{Family, Gauges, Value};
use bloomline_core::filter::FilterValue;
use redis_module::raw::{self, RedisModuleKey};

use super::call::{Call, now};
use super::datatype::Pointer;
use super::error::{Error, Result};
use super::options::signal_on_close;
use super::{format, metrics};

const EMPTY: c_int = raw::REDISMODULE_KEYTYPE_EMPTY as c_int;
const NO_EXPIRY: i64 = -1;
const STILL_LOADING: &str =
    "ERR filter is still loading; send the rest of its chunks with LOADCHUNK, or delete the key";

/// A command must not open one key twice: each `Key` hands out the value as its own.
pub struct Key<'a> {
    call: &'a Call<'a>,
    /// Null for a missing key that was opened for reading.
    raw: *mut RedisModuleKey,
    family: Family,
    value: Option<Pointer>,
    is_written: bool,
    /// The value as the metrics knows it; `None` if the key is missing or only read.
    counted: Option<Gauges>,
}

impl Call<'_> {
    /// Opens the key named by argument `index`, which must be missing or belong to `family`.
    #[inline(always)]
    pub fn read_key(&self, index: usize, family: Family) -> Result<Key<'_>> {
        Key::open(self, index, family, raw::REDISMODULE_READ)
    }

    /// As [`Self::read_key`], for the command's first key.
    #[inline(always)]
    pub fn write_key(&self, family: Family) -> Result<Key<'_>> {
        Key::open(self, 1, family, raw::REDISMODULE_READ | raw::REDISMODULE_WRITE)
    }
}

impl<'a> Key<'a> {
    #[inline(always)]
    fn open(call: &'a Call, index: usize, family: Family, mode: u32) -> Result<Self> {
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
        let is_written = mode & raw::REDISMODULE_WRITE != 0;
        let counted = value.as_ref().filter(|_| is_written).map(|it| it.value().gauges());
        // Built last and in place: copying a key that was just written stalls a single command.
        Ok(Self { call, raw, family, value, is_written, counted })
    }

    pub fn is_missing(&self) -> bool {
        self.value.is_none()
    }

    /// The filter, or `None` for a missing key. An unfinished load is an error.
    #[inline]
    pub fn find(&mut self) -> Result<Option<&mut (dyn FilterValue + 'static)>> {
        let value = self.value.as_mut();
        value.map(|value| value.filter().ok_or_else(|| STILL_LOADING.into())).transpose()
    }

    /// As [`Self::find`], where a missing key is an error too.
    pub fn filter(&mut self) -> Result<&mut (dyn FilterValue + 'static)> {
        self.find()?.ok_or(Error::NOT_FOUND)
    }

    /// The value, if it has this type.
    #[inline(always)]
    pub fn value<V: Value>(&mut self) -> Option<&mut V> {
        self.value.as_mut()?.downcast()
    }

    /// Gives the key a new value, of any of the module's types. Its expiry, and what eviction knows
    /// of its use, stay.
    pub fn set(&mut self, value: Box<dyn Value>) {
        assert!(self.is_written, "a write to a key opened for reading");
        self.update_metrics();
        let old = self.value.is_some().then(|| (self.expiry(), self.frequency()));
        metrics::change(self.family, None, *self.counted.insert(value.gauges()));
        // SAFETY: the key is open for writing, and nothing refers to its old value any more.
        let (mut value, is_new_key) = unsafe { Pointer::install(self.raw, value) };
        if let Some(filter) = value.filter() {
            format::note_filter(filter.format(), || self.call.is_upstream());
        }
        self.value = Some(value);
        if let Some((expiry, frequency)) = old.filter(|_| is_new_key) {
            expiry.into_iter().for_each(|expiry| self.set_expiry(expiry));
            // SAFETY: the key is open. The server ignores this unless it evicts by frequency.
            unsafe { api!(RedisModule_SetLFU)(self.raw, frequency) };
        }
    }

    /// -1 unless the server evicts by frequency.
    fn frequency(&self) -> i64 {
        let mut frequency = -1;
        // SAFETY: the key is open.
        unsafe { api!(RedisModule_GetLFU)(self.raw, &raw mut frequency) };
        frequency
    }

    /// Unix milliseconds.
    pub fn expiry(&self) -> Option<u64> {
        // Redis 8 crashes if it is asked about a missing key.
        self.value.as_ref()?;
        let (expiry, since) = match newer_api!(RedisModule_GetAbsExpire) {
            // SAFETY: the key is open.
            Some(get) => (unsafe { get(self.raw) }, 0),
            // SAFETY: the key is open.
            None => within_one_tick(|now| (unsafe { api!(RedisModule_GetExpire)(self.raw) }, now)),
        };
        (expiry != NO_EXPIRY).then(|| since + expiry.max(0) as u64)
    }

    /// Unlike `PEXPIREAT`, leaves the key in place even if the time has passed.
    pub fn set_expiry(&mut self, at: u64) {
        match newer_api!(RedisModule_SetAbsExpire) {
            // SAFETY: the key is open; the server checks that it is for writing.
            Some(set) => unsafe { set(self.raw, at as i64) },
            // SAFETY: as above.
            None => within_one_tick(|now| unsafe {
                api!(RedisModule_SetExpire)(self.raw, at.saturating_sub(now) as i64)
            }),
        };
    }

    pub fn persist(&mut self) {
        // SAFETY: the key is open; the server checks that it is for writing.
        unsafe { api!(RedisModule_SetExpire)(self.raw, NO_EXPIRY) };
    }

    /// Closes a key that has been changed, and announces that with these keyspace events.
    /// Subscribers may be other modules that change keys in turn, so no other may be open.
    #[inline(always)]
    pub fn close_changed(mut self, events: &[&CStr]) {
        self.update_metrics();
        self.close_settled(true, events);
    }

    /// As [`Self::close_changed`], for a key that has not been changed since the metrics was settled.
    #[inline(always)]
    pub fn close_settled(self, is_changed: bool, events: &[&CStr]) {
        let (ctx, name) = (self.call.ctx, self.call.argv[1]);
        let key = ManuallyDrop::new(self);
        // SAFETY: the context and the name are valid for the call, and the key is not used again.
        unsafe {
            if is_changed {
                signal_on_close(ctx, true);
            }
            api!(RedisModule_CloseKey)(key.raw);
            if is_changed {
                signal_on_close(ctx, false);
            }
            for event in events {
                let class = raw::REDISMODULE_NOTIFY_MODULE;
                api!(RedisModule_NotifyKeyspaceEvent)(ctx, class, event.as_ptr(), name);
            }
        }
    }

    /// Brings the metrics up to date, and gives the value's gauges before and after.
    #[inline(always)]
    pub fn update_metrics(&mut self) -> Option<(Gauges, Gauges)> {
        let (counted, value) = (self.counted.as_mut()?, self.value.as_ref()?);
        let before = std::mem::replace(counted, value.value().gauges());
        metrics::change(self.family, Some(before), *counted);
        Some((before, *counted))
    }
}

impl Drop for Key<'_> {
    fn drop(&mut self) {
        self.update_metrics();
        // SAFETY: the key is open or null, and is not used again.
        unsafe { api!(RedisModule_CloseKey)(self.raw) };
    }
}

/// Redis 6.2 deals only in time to live, which converts exactly if the clock has not moved meanwhile.
fn within_one_tick<T>(convert: impl Fn(u64) -> T) -> T {
    loop {
        let before = now();
        let result = convert(before);
        if now() == before {
            return result;
        }
    }
}
