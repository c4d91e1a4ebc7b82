//! How much memory one command may take.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use bloomline_core::base::budget::{Budget, Refusal};
use bloomline_core::base::buffer::{Supply, mapping};
use redis_module::raw;

use super::call::Call;
use super::info::Info;
use super::settings::{Setting, Type};
use super::{c_text, metrics};

pub static MAX_CAPACITY: Setting =
    Setting::new("bf-max-capacity", 1 << 30, Type::Integer(1, 1 << 40));
pub static MAX_FILTER_BYTES: Setting = Setting::new("bf-max-filter-bytes", 4 << 30, Type::Bytes);
pub static MAX_BULK_BYTES: Setting = Setting::new("bf-max-bulk-bytes", 200 << 20, Type::Bytes);
static HUGE_PAGES: Setting = Setting::new("bf-huge-pages", 0, Type::Choice(&["no", "yes"]))
    .with_rule(|| {
        mapping::HUGE_PAGES.store(HUGE_PAGES.get() == 1, Relaxed);
        Ok(())
    });
pub(super) static SETTINGS: [&Setting; 4] =
    [&MAX_CAPACITY, &MAX_FILTER_BYTES, &MAX_BULK_BYTES, &HUGE_PAGES];

/// Asking the server is slow, so less than this is left to its own check between commands.
const CHECKED_FROM: u64 = 1 << 20;

/// The one budget of a command. The limits do not bind commands from a primary or an AOF.
pub struct Limits<'a> {
    call: &'a Call<'a>,
    /// What values have been given so far, and what decoding and replies have.
    stored: Cell<u64>,
    working: Cell<u64>,
    /// Memory does not come back within a command, so a value that was denied it asks no more.
    denied: Cell<Option<Refusal>>,
    has_grown: Cell<bool>,
}

impl<'a> Limits<'a> {
    #[inline(always)]
    pub fn of(call: &'a Call) -> Self {
        let (stored, working, denied, has_grown) = Default::default();
        Self { call, stored, working, denied, has_grown }
    }

    /// Tells that an allocation which was allowed has failed.
    pub fn note_out_of_memory(&self) {
        self.denied.set(Some(Refusal::OutOfMemory));
    }

    pub fn has_grown(&self) -> bool {
        self.has_grown.get()
    }

    /// Whether so much more can be taken for a moment without any key being evicted.
    pub fn has_headroom(&self, bytes: u64) -> bool {
        !self.call.has_flag(raw::REDISMODULE_CTX_FLAGS_MAXMEMORY) || {
            let memory = Info::of(c"memory");
            used(&memory).saturating_add(bytes) <= memory.number(c"maxmemory")
        }
    }

    /// As [`Budget::allow`], by `maxmemory` alone.
    pub(super) fn fit_memory(&self, total: u64, extra: u64) -> Result<(), Refusal> {
        let is_working = total == 0;
        if let Some(why) = self.denied.get().filter(|_| !is_working) {
            return Err(why);
        }
        let spent = if is_working { &self.working } else { &self.stored };
        let so_far = spent.get().saturating_add(extra);
        if total.max(so_far) >= CHECKED_FROM
            && self.call.has_flag(raw::REDISMODULE_CTX_FLAGS_MAXMEMORY)
            && !self.call.is_upstream()
        {
            let memory = Info::of(c"memory");
            let limit = memory.number(c"maxmemory");
            // A full server still answers reads, so only what could never fit is refused there.
            let needed = if is_working { so_far } else { self.needed(&memory, total, extra) };
            if needed > limit {
                let why = Refusal::OverMaxmemory { needed, limit };
                self.denied.set(Some(why));
                return Err(why);
            }
        }
        spent.set(so_far);
        Ok(())
    }

    /// The memory in use after an allocation, and after the server has evicted all that it can.
    fn needed(&self, memory: &Info, total: u64, extra: u64) -> u64 {
        let policy = memory.text(c"maxmemory_policy");
        if policy.starts_with("allkeys") {
            return total.saturating_add(memory.number(c"used_memory_startup"));
        }
        let mut evictable = 0;
        if policy.starts_with("volatile") {
            let others = memory.number(c"used_memory_dataset").saturating_sub(metrics::bytes());
            evictable = (others as f64 * self.share_of_keys_that_expire()) as u64;
        }
        used(memory).saturating_sub(evictable).saturating_add(extra)
    }

    /// The server does not tell their size, so they are taken to be as large as other keys.
    fn share_of_keys_that_expire(&self) -> f64 {
        let line = Info::of(c"keyspace").text(&c_text(&format!("db{}", self.call.database())));
        let count =
            |name| line.split(',').find_map(|it| it.strip_prefix(name)?.parse::<f64>().ok());
        count("expires=").zip(count("keys=")).map_or(0.0, |(expiring, all)| expiring / all)
    }
}

/// What counts towards `maxmemory`, less a buffer that was made for this command beforehand.
fn used(memory: &Info) -> u64 {
    let prepared = Supply::with(|supply| supply.spare.as_ref().map_or(0, |it| it.extent().len));
    memory
        .number(c"used_memory")
        .saturating_sub(memory.number(c"mem_not_counted_for_evict") + prepared)
}

impl Budget for Limits<'_> {
    fn allow(&self, total: u64, extra: u64) -> Result<(), Refusal> {
        let limit = MAX_FILTER_BYTES.get();
        if total > limit && !self.call.is_upstream() {
            return Err(Refusal::OverFilterLimit { needed: total, limit });
        }
        self.fit_memory(total, extra)
    }

    fn note_growth(&self) {
        self.has_grown.set(true);
        metrics::EXPANSIONS.raise();
    }
}
