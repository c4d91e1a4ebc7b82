//! Replies. Redis 6.2 has no booleans or maps for modules, and gets integers and flat arrays.

use std::ffi::{CStr, c_int, c_long};

use bloomline_core::base::budget::Refusal;
use bloomline_core::base::buffer::SEGMENT;
use redis_module::raw::{self, RedisModuleCtx};

use super::allocator::has_room;
use super::c_text;
use super::call::Call;
use super::error::{Error, Result};

#[derive(Clone, Copy)]
pub struct Reply<'a> {
    call: &'a Call<'a>,
    ctx: *mut RedisModuleCtx,
}

impl Call<'_> {
    pub fn reply(&self) -> Reply<'_> {
        Reply { call: self, ctx: self.ctx }
    }
}

impl Reply<'_> {
    pub fn ok(self) {
        self.word(c"OK");
    }

    /// Sends a simple string.
    pub fn status(self, text: &str) {
        self.word(&c_text(text));
    }

    /// Sends a simple string, which must have no line break.
    pub fn word(self, text: &CStr) -> Self {
        // SAFETY: the context is valid for the call, here and below; the server copies the text.
        unsafe { api!(RedisModule_ReplyWithSimpleString)(self.ctx, text.as_ptr()) };
        self
    }

    pub fn error(self, error: &Error) {
        let text = match error {
            Error::Text(text) | Error::Refused(_, text) => c_text(text),
            Error::Deferred => return,
            // The server has matched the name, so it is one of ours.
            Error::WrongArity => c_text(&format!(
                "ERR wrong number of arguments for '{}' command",
                self.call.arg(0).to_ascii_lowercase().escape_ascii()
            )),
        };
        // SAFETY: as above.
        unsafe { api!(RedisModule_ReplyWithError)(self.ctx, text.as_ptr()) };
    }

    /// Checks that a string of this length can be sent. The server copies it, and aborts if it
    /// cannot.
    pub fn check_room(self, len: usize) -> Result {
        let fits = len < SEGMENT || has_room(len);
        if fits { Ok(()) } else { Err(Error::of_working_memory(Refusal::OutOfMemory)) }
    }

    pub fn bytes(self, bytes: &[u8]) {
        let (start, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: as above.
        unsafe { api!(RedisModule_ReplyWithStringBuffer)(self.ctx, start, len) };
    }

    #[inline]
    pub fn integer(self, value: i64) {
        // SAFETY: as above.
        unsafe { api!(RedisModule_ReplyWithLongLong)(self.ctx, value) };
    }

    pub fn count(self, value: u64) {
        self.integer(value.try_into().unwrap_or(i64::MAX));
    }

    pub fn double(self, value: f64) {
        // SAFETY: as above.
        unsafe { api!(RedisModule_ReplyWithDouble)(self.ctx, value) };
    }

    pub fn nil(self) {
        // SAFETY: as above.
        unsafe { api!(RedisModule_ReplyWithNull)(self.ctx) };
    }

    #[inline]
    pub fn bool(self, value: bool) {
        match newer_api!(RedisModule_ReplyWithBool) {
            // SAFETY: as above.
            Some(reply) => _ = unsafe { reply(self.ctx, c_int::from(value)) },
            None => self.integer(value.into()),
        }
    }

    /// Tells whether the client will see booleans and maps as such.
    pub fn speaks_resp3(self) -> bool {
        self.call.has_flag(raw::REDISMODULE_CTX_FLAGS_RESP3)
    }

    /// Announces `len` elements.
    pub fn array(self, len: usize) {
        // SAFETY: as above.
        unsafe { api!(RedisModule_ReplyWithArray)(self.ctx, len as c_long) };
    }

    pub fn bools(self, values: impl ExactSizeIterator<Item = bool>) {
        self.array(values.len());
        values.for_each(|value| self.bool(value));
    }

    /// Announces `len` fields, each to be given by [`Self::field`].
    pub fn map(self, len: usize) {
        match newer_api!(RedisModule_ReplyWithMap) {
            // SAFETY: as above.
            Some(reply) => _ = unsafe { reply(self.ctx, len as c_long) },
            None => self.array(2 * len),
        }
    }

    /// Sends fields of a map. A number past 63 bits shows as negative, as RedisBloom's do.
    pub fn integer_fields(self, fields: &[(&CStr, u64)]) {
        fields.iter().for_each(|&(name, value)| self.word(name).integer(value as i64));
    }

    /// Sends a field's name. Its value must follow.
    pub fn field(self, name: &str) -> Self {
        self.status(name);
        self
    }
}
