//! Makes the settings known to `CONFIG` and the configuration file, from Redis 7 on.

use std::ffi::{c_char, c_int, c_longlong, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::call::bytes_of;
use super::settings::{Setting, Type};
use super::{ERR, OK, c_text, catch_panic};

/// Sets every setting to its default, or to what the configuration file says.
///
/// # Safety
/// `ctx` must be that of the module's load.
pub unsafe fn register(ctx: *mut RedisModuleCtx, all: &[&'static Setting]) -> Result<(), String> {
    // An earlier, failed load may have left other values behind.
    all.iter().for_each(|setting| setting.store(setting.default));
    let Some(load_configs) = newer_api!(RedisModule_LoadConfigs) else { return Ok(()) };
    // Only Redis 8 has names without a prefix, and this function. Valkey gives the flag's bit
    // another meaning, so it cannot simply be tried.
    let is_redis_8 = newer_api!(RedisModule_LoadDefaultConfigs).is_some();
    let flags = if is_redis_8 { raw::REDISMODULE_CONFIG_UNPREFIXED } else { 0 };
    for setting in all {
        // SAFETY: the caller's contract.
        if unsafe { register_one(ctx, setting, flags) } != OK {
            return Err(format!("the setting {} is taken", setting.name));
        }
    }
    // SAFETY: the caller's contract.
    match unsafe { load_configs(ctx) } {
        OK => Ok(()),
        _ => Err("a setting in the configuration is invalid".to_owned()),
    }
}

unsafe fn register_one(ctx: *mut RedisModuleCtx, setting: &'static Setting, flags: u32) -> c_int {
    let (name, default) = (c_text(setting.name), c_text(&setting.text()));
    let private = std::ptr::from_ref(setting).cast_mut().cast();
    let has_unit = matches!(setting.kind, Type::Bytes);
    // SAFETY: the server copies the texts, and hands `private` back to the callbacks below.
    unsafe {
        match setting.range() {
            Some((low, high)) => api!(RedisModule_RegisterNumericConfig)(
                ctx,
                name.as_ptr(),
                setting.default as c_longlong,
                flags | if has_unit { raw::REDISMODULE_CONFIG_MEMORY } else { 0 },
                low as c_longlong,
                high as c_longlong,
                Some(get_number),
                Some(set_number),
                setting.rule.and(Some(apply)),
                private,
            ),
            None => api!(RedisModule_RegisterStringConfig)(
                ctx,
                name.as_ptr(),
                default.as_ptr(),
                flags,
                Some(get_text),
                Some(set_text),
                setting.rule.and(Some(apply)),
                private,
            ),
        }
    }
}

/// # Safety
/// `private` must be what [`register_one`] gave the server.
unsafe fn setting(private: *mut c_void) -> &'static Setting {
    // SAFETY: the caller's contract.
    unsafe { &*private.cast() }
}

fn new_string(text: &str) -> *mut RedisModuleString {
    // SAFETY: the server copies the text.
    unsafe { api!(RedisModule_CreateString)(null_mut(), text.as_ptr().cast(), text.len()) }
}

/// # Safety
/// `error` must be writable. The server frees the message.
unsafe fn conclude(
    error: *mut *mut RedisModuleString,
    change: impl FnOnce() -> Result<(), String>,
) -> c_int {
    let Err(message) = catch_panic(change).unwrap_or_else(|| Err("internal error".to_owned()))
    else {
        return OK;
    };
    // SAFETY: the caller's contract.
    unsafe { error.write(new_string(&message)) };
    ERR
}

unsafe extern "C" fn get_number(_name: *const c_char, private: *mut c_void) -> c_longlong {
    // SAFETY: the server's own arguments, here and below.
    unsafe { setting(private) }.get() as c_longlong
}

unsafe extern "C" fn set_number(
    _name: *const c_char,
    value: c_longlong,
    private: *mut c_void,
    _error: *mut *mut RedisModuleString,
) -> c_int {
    // SAFETY: as above. The server has checked the range.
    unsafe { setting(private) }.store(value as u64);
    OK
}

unsafe extern "C" fn apply(
    _ctx: *mut RedisModuleCtx,
    private: *mut c_void,
    error: *mut *mut RedisModuleString,
) -> c_int {
    // SAFETY: as above.
    unsafe { conclude(error, || setting(private).check_rule()) }
}

unsafe extern "C" fn get_text(
    _name: *const c_char,
    private: *mut c_void,
) -> *mut RedisModuleString {
    // The server copies the answer at once but does not free it, so the next call does.
    static LAST_ANSWER: AtomicPtr<RedisModuleString> = AtomicPtr::new(null_mut());
    // SAFETY: as above.
    catch_panic(|| unsafe {
        let answer = new_string(&setting(private).text());
        let last = LAST_ANSWER.swap(answer, Relaxed);
        if !last.is_null() {
            api!(RedisModule_FreeString)(null_mut(), last);
        }
        answer
    })
    .unwrap_or(null_mut())
}

unsafe extern "C" fn set_text(
    _name: *const c_char,
    value: *mut RedisModuleString,
    private: *mut c_void,
    error: *mut *mut RedisModuleString,
) -> c_int {
    // SAFETY: as above.
    unsafe { conclude(error, || setting(private).set_text(bytes_of(value))) }
}
