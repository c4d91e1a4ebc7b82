//! Questions about keys and clients that are not the running command's own.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use redis_module::raw::{self, RedisModuleString};

use super::call::Call;
use super::datatype::Pointer;
use super::replicate::{free_string, new_string};
use super::topology::is_in_cluster;
use super::{OK, c_text};

impl Call<'_> {
    pub fn is_on_replica(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_SLAVE)
    }

    /// Returns the identity of the filter that this server has under `name` and is responsible for.
    /// It counts as a use of the key, and removes a key that has expired.
    pub(super) fn identity_of(&self, name: &[u8]) -> Option<u32> {
        with_string(name, |name| {
            // The server refuses a module's own call if it has given the slot away or its cluster is
            // down. `ENOENT` only means that the command has been renamed.
            if is_in_cluster()
                && self.run(c"EXISTS", c"s", name).is_err_and(|it| it != libc::ENOENT)
            {
                return None;
            }
            // SAFETY: the context and the name are valid, and the key is open while it is used.
            unsafe {
                let key = api!(RedisModule_OpenKey)(self.ctx, name, raw::REDISMODULE_READ as c_int);
                let identity = Pointer::in_key(key).and_then(|value| value.identity());
                api!(RedisModule_CloseKey)(key);
                identity
            }
        })
    }

    /// Tells whether the client's user may read the key. Redis 6.2 cannot tell, and answers true.
    pub(super) fn may_read(&self, name: &[u8]) -> bool {
        // A caller that may not block is not a real client, and may have no user to ask about.
        let check = newer_api!(RedisModule_ACLCheckKeyPermissions).filter(|_| self.may_block());
        let Some(check) = check else { return true };
        // SAFETY: the context is valid for the call, and each object is freed after its last use.
        with_string(name, |name| unsafe {
            let user_name = api!(RedisModule_GetCurrentUserName)(self.ctx);
            let user = api!(RedisModule_GetModuleUserFromUserName)(user_name);
            api!(RedisModule_FreeString)(self.ctx, user_name);
            // A user that another module has made for itself has no entry to look up.
            user.is_null() || {
                let verdict = check(user, name, raw::REDISMODULE_CMD_KEY_ACCESS as c_int);
                api!(RedisModule_FreeModuleUser)(user);
                verdict == OK
            }
        })
    }

    /// Returns one of the server's own settings, unless it lacks that or `CONFIG` has been renamed.
    pub(super) fn server_setting(&self, name: &str) -> Option<String> {
        let (get, name, mut len) = (c"GET".as_ptr(), c_text(name), 0);
        // SAFETY: the context is valid for the call, and "cc" takes two texts. The value is copied
        // before the reply is freed.
        unsafe {
            let call = api!(RedisModule_Call);
            let reply = call(self.ctx, c"CONFIG".as_ptr(), c"cc".as_ptr(), get, name.as_ptr());
            if reply.is_null() {
                return None;
            }
            let value = api!(RedisModule_CallReplyArrayElement)(reply, 1);
            let text = (!value.is_null()).then(|| {
                let start = api!(RedisModule_CallReplyStringPtr)(value, &raw mut len);
                String::from_utf8_lossy(std::slice::from_raw_parts(start.cast(), len)).into_owned()
            });
            api!(RedisModule_FreeCallReply)(reply);
            text
        }
    }

    /// Deletes a key from a timer, and propagates that.
    pub(super) fn unlink(&self, database: i32, name: &[u8]) {
        // SAFETY: the context is valid for the call.
        if unsafe { api!(RedisModule_SelectDb)(self.ctx, database) } == OK {
            let _the_key_stays = with_string(name, |name| self.run(c"UNLINK", c"!s", name));
        }
    }

    /// Runs one of the server's commands on a key. The error is the `errno` of a refusal.
    fn run(&self, command: &CStr, format: &CStr, key: *mut RedisModuleString) -> Result<(), c_int> {
        // SAFETY: the context is valid for the call, and the format takes one string.
        unsafe {
            let reply = api!(RedisModule_Call)(self.ctx, command.as_ptr(), format.as_ptr(), key);
            if reply.is_null() {
                return Err(std::io::Error::last_os_error().raw_os_error().unwrap_or(0));
            }
            api!(RedisModule_FreeCallReply)(reply);
        }
        Ok(())
    }
}

/// Tells whether the server allows writes of its own now. It does not during a failover or a pause.
pub(super) fn may_write_unprompted() -> bool {
    // SAFETY: takes nothing.
    unsafe { api!(RedisModule_AvoidReplicaTraffic)() == 0 }
}

pub(super) fn is_connected(client: u64) -> bool {
    // SAFETY: with no place for the details, this only looks the client up.
    unsafe { api!(RedisModule_GetClientInfoById)(null_mut(), client) == OK }
}

fn with_string<T>(bytes: &[u8], work: impl FnOnce(*mut RedisModuleString) -> T) -> T {
    let string = new_string(bytes);
    let result = work(string);
    free_string(string);
    result
}
