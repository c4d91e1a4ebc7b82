//! How much memory a command may give a filter.

use std::cell::Cell;
use std::ffi::CStr;

use redis_module::raw;

use super::{Call, settings};
use bloomline_core::filter::{Budget, Refusal};

/// Smaller allocations are left to the server's own check between commands.
const CHECKED_FROM: u64 = 1 << 20;

/// The configured limits, which do not bind commands from a primary or an AOF.
pub struct Limits<'a> {
    call: &'a Call<'a>,
    /// How many tables beyond `cf-max-expansions` this one command may add.
    extra_tables: usize,
    /// Asking the server is slow, and the answer will not change within a command.
    refused: Cell<Option<Refusal>>,
}

impl<'a> Limits<'a> {
    pub fn of(call: &'a Call) -> Self {
        Self { call, extra_tables: 0, refused: Cell::new(None) }
    }

    pub fn with_extra_tables(self, extra_tables: usize) -> Self {
        Self { extra_tables, ..self }
    }

    fn fit_maxmemory(&self, total: u64, extra: u64) -> Result<(), Refusal> {
        let [limit, used, exempt] =
            self.memory_info([c"maxmemory", c"used_memory", c"mem_not_counted_for_evict"]);
        let needed = match self.call.has_flag(raw::REDISMODULE_CTX_FLAGS_EVICT) {
            true => total,
            false => used.saturating_sub(exempt).saturating_add(extra),
        };
        if needed > limit { Err(Refusal::OverMaxmemory { needed, limit }) } else { Ok(()) }
    }

    fn memory_info<const N: usize>(&self, fields: [&CStr; N]) -> [u64; N] {
        // SAFETY: the context is valid for the call, and the snapshot is freed after its last use.
        unsafe {
            let info = api!(RedisModule_GetServerInfo)(self.call.ctx, c"memory".as_ptr());
            let get = api!(RedisModule_ServerInfoGetFieldUnsigned);
            let values = fields.map(|field| get(info, field.as_ptr(), std::ptr::null_mut()));
            api!(RedisModule_FreeServerInfo)(self.call.ctx, info);
            values
        }
    }
}

impl Budget for Limits<'_> {
    fn allow(&self, total: u64, extra: u64) -> Result<(), Refusal> {
        let limit = settings::MAX_FILTER_BYTES.get();
        if (total <= limit && extra < CHECKED_FROM) || self.call.is_upstream() {
            return Ok(());
        } else if total > limit {
            return Err(Refusal::OverFilterLimit { needed: total, limit });
        }
        if self.refused.get().is_none() && self.call.has_flag(raw::REDISMODULE_CTX_FLAGS_MAXMEMORY)
        {
            self.refused.set(self.fit_maxmemory(total, extra).err());
        }
        self.refused.get().map_or(Ok(()), Err)
    }

    fn most_tables(&self) -> usize {
        match self.call.is_upstream() {
            true => usize::MAX,
            false => settings::CF_MAX_EXPANSIONS.get() as usize + self.extra_tables,
        }
    }
}
