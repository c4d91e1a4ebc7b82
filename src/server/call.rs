//! One running command: its arguments and where it came from.

use std::cell::OnceCell;

use bloomline_core::base::budget::list;
use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};
use smallvec::SmallVec;

use super::error::{Error, Result};

pub type Arguments<'a> = SmallVec<[&'a [u8]; 8]>;

/// How to run a deferred command again, and what the server must allow for that.
#[derive(Clone, Copy)]
pub(super) struct Rerun {
    /// Runs the command that has this `index`, and replies.
    pub run: fn(usize, &Call),
    pub index: usize,
    pub is_write: bool,
    /// Whether the server refuses the command past `maxmemory`.
    pub takes_memory: bool,
}

/// One call of a command.
pub struct Call<'a> {
    pub(super) ctx: *mut RedisModuleCtx,
    pub(super) argv: &'a [*mut RedisModuleString],
    /// The context's flags. They are fetched on first use, because the server computes them each time.
    flags: OnceCell<u32>,
    /// This is `None` if the command has waited already, or if the call is not a command.
    pub(super) rerun: Option<Rerun>,
}

/// Returns the contents of one of the server's strings.
///
/// # Safety
/// `string` must outlive `'a` unchanged.
#[inline(always)]
pub(super) unsafe fn bytes_of<'a>(string: *const RedisModuleString) -> &'a [u8] {
    let mut len = 0;
    // SAFETY: the server returns the string's own buffer and its length.
    unsafe {
        let start = api!(RedisModule_StringPtrLen)(string, &raw mut len);
        std::slice::from_raw_parts(start.cast(), len)
    }
}

/// Returns the server's clock in Unix milliseconds.
pub(super) fn now() -> u64 {
    // SAFETY: the function takes no arguments.
    unsafe { api!(RedisModule_Milliseconds)() }.max(0) as u64
}

impl<'a> Call<'a> {
    /// # Safety
    /// `ctx` and the strings must be the server's, and valid for `'a`.
    pub(super) unsafe fn new(ctx: *mut RedisModuleCtx, argv: &'a [*mut RedisModuleString]) -> Self {
        Self { ctx, argv, flags: OnceCell::new(), rerun: None }
    }

    /// Returns a call without arguments, for callbacks to which the server gives no context.
    pub(super) fn detached() -> Self {
        Self { ctx: std::ptr::null_mut(), argv: &[], flags: OnceCell::new(), rerun: None }
    }

    /// Returns the number of words, including the command's name.
    pub fn arity(&self) -> usize {
        self.argv.len()
    }

    pub fn arg(&self, index: usize) -> &'a [u8] {
        // SAFETY: arguments live as long as the call.
        unsafe { bytes_of(self.argv[index]) }
    }

    #[inline]
    pub fn args_from(&self, first: usize) -> Result<Arguments<'a>> {
        // SAFETY: as in `arg`.
        let bytes = |&string: &*mut RedisModuleString| unsafe { bytes_of(string) };
        let (strings, mut arguments) = (&self.argv[first..], Arguments::new());
        if strings.len() <= arguments.inline_size() {
            strings.iter().for_each(|string| arguments.push(bytes(string)));
            return Ok(arguments);
        }
        let mut arguments = list(strings.len()).map_err(Error::of_working_memory)?;
        arguments.extend(strings.iter().map(bytes));
        Ok(SmallVec::from_vec(arguments))
    }

    pub fn database(&self) -> i32 {
        // SAFETY: the context is valid for the call.
        if self.ctx.is_null() { 0 } else { unsafe { api!(RedisModule_GetSelectedDb)(self.ctx) } }
    }

    /// Returns the number that `CLIENT ID` gives the calling client.
    pub fn client_id(&self) -> u64 {
        // SAFETY: the context is valid for the call.
        unsafe { api!(RedisModule_GetClientId)(self.ctx) }
    }

    pub fn now(&self) -> u64 {
        now()
    }

    pub(super) fn has_flag(&self, flags: u32) -> bool {
        // SAFETY: the context is valid for the call, or null.
        let fetch = || unsafe { api!(RedisModule_GetContextFlags)(self.ctx) } as u32;
        self.flags.get_or_init(fetch) & flags != 0
    }

    /// Returns whether the command comes from a primary or an AOF. It was accepted there, so it must
    /// have the same effect here, whatever this server's limits and clock say.
    pub fn is_upstream(&self) -> bool {
        let from_primary = match self.ctx.is_null() {
            true => raw::REDISMODULE_CTX_FLAGS_SLAVE,
            false => raw::REDISMODULE_CTX_FLAGS_REPLICATED,
        };
        self.has_flag(from_primary | raw::REDISMODULE_CTX_FLAGS_LOADING)
    }

    /// Returns whether the server uses more than `maxmemory`.
    pub fn is_out_of_memory(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_OOM)
    }
}
