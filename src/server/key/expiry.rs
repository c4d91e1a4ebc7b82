//! A key's expiry.

use super::Key;
use crate::server::call::now;

const NO_EXPIRY: i64 = -1;

impl Key<'_> {
    /// Returns when the key expires, in Unix milliseconds.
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

    /// Sets the expiry. Unlike `PEXPIREAT`, this leaves the key in place even if the time has passed.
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
