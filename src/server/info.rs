//! Reading the server's `INFO`.

use std::ffi::CStr;

use redis_module::raw::RedisModuleServerInfoData;

/// A snapshot of one section of `INFO`. A missing field reads as 0, or as empty text.
pub struct Info(*mut RedisModuleServerInfoData);

impl Info {
    pub fn of(section: &CStr) -> Self {
        // SAFETY: the function accepts a null context.
        Self(unsafe { api!(RedisModule_GetServerInfo)(std::ptr::null_mut(), section.as_ptr()) })
    }

    pub fn text(&self, field: &CStr) -> String {
        // SAFETY: the snapshot is alive, and gives null or a string that lives as long.
        unsafe {
            let text = api!(RedisModule_ServerInfoGetFieldC)(self.0, field.as_ptr());
            if text.is_null() {
                String::new()
            } else {
                CStr::from_ptr(text).to_string_lossy().into()
            }
        }
    }

    pub fn number(&self, field: &CStr) -> u64 {
        self.text(field).parse().unwrap_or(0)
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: the snapshot is not used again.
        unsafe { api!(RedisModule_FreeServerInfo)(std::ptr::null_mut(), self.0) };
    }
}
