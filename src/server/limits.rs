//! How much memory one command may take.

use std::cell::Cell;

use bloomline_core::base::budget::{Budget, Refusal};
use redis_module::raw;

use super::background::{Reserved, mapping};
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
        mapping::set_huge_pages(HUGE_PAGES.get() == 1);
        Ok(())
    });
pub(super) static SETTINGS: [&Setting; 4] =
    [&MAX_CAPACITY, &MAX_FILTER_BYTES, &MAX_BULK_BYTES, &HUGE_PAGES];

/// The size from which an allocation is checked against `maxmemory`. Asking the server is slow, so
/// smaller ones are left to its own check between commands.
const CHECKED_FROM: u64 = 1 << 20;
/// A value that grows in small steps is checked only when its size passes a multiple of this.
const CHECKED_EVERY: u64 = 256 << 10;

/// The memory budget of one command. No limit applies to a command from a primary or an AOF.
pub struct Limits<'a> {
    call: &'a Call<'a>,
    /// The bytes allowed so far for values.
    stored: Cell<u64>,
    /// The bytes allowed so far for decoding and replies.
    working: Cell<u64>,
    /// The first refusal. It is repeated without asking again, since no memory is freed meanwhile.
    denied: Cell<Option<Refusal>>,
    has_grown: Cell<bool>,
}

impl<'a> Limits<'a> {
    #[inline(always)]
    pub fn of(call: &'a Call) -> Self {
        let (stored, working, denied, has_grown) = Default::default();
        Self { call, stored, working, denied, has_grown }
    }

    /// Records that an allocation has failed although it was allowed.
    pub fn note_out_of_memory(&self) {
        self.denied.set(Some(Refusal::OutOfMemory));
    }

    pub fn has_grown(&self) -> bool {
        self.has_grown.get()
    }

    /// Returns whether `bytes` more can be taken for a moment without any key being evicted.
    pub fn has_headroom(&self, bytes: u64) -> bool {
        !self.call.has_flag(raw::REDISMODULE_CTX_FLAGS_MAXMEMORY) || {
            let memory = Memory::now();
            memory.used().saturating_add(bytes) <= memory.limit()
        }
    }

    /// Decides like [`Budget::allow`], but by `maxmemory` alone.
    pub(super) fn fit_memory(&self, total: u64, extra: u64) -> Result<(), Refusal> {
        let is_working = total == 0;
        if let Some(why) = self.denied.get().filter(|_| !is_working) {
            return Err(why);
        }
        let spent = if is_working { &self.working } else { &self.stored };
        let so_far = spent.get().saturating_add(extra);
        let reaches_a_step = total / CHECKED_EVERY != total.saturating_sub(extra) / CHECKED_EVERY;
        if total.max(so_far) >= CHECKED_FROM
            && (is_working || reaches_a_step)
            && self.call.has_flag(raw::REDISMODULE_CTX_FLAGS_MAXMEMORY)
            && !self.call.is_upstream()
        {
            let memory = Memory::now();
            let limit = memory.limit();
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

    /// Returns the memory in use after an allocation, once the server has evicted all that it can.
    /// It cannot evict the spares of waiting commands, which belong to no key yet.
    fn needed(&self, memory: &Memory, total: u64, extra: u64) -> u64 {
        let Memory { reserved, info } = memory;
        let policy = info.text(c"maxmemory_policy");
        if policy.starts_with("allkeys") {
            return total.saturating_add(info.number(c"used_memory_startup") + reserved.others);
        }
        let mut evictable = 0;
        if policy.starts_with("volatile") {
            let spares = (reserved.own + reserved.others).saturating_sub(reserved.unallocated);
            let others =
                info.number(c"used_memory_dataset").saturating_sub(metrics::bytes() + spares);
            evictable = (others as f64 * self.share_of_keys_that_expire()) as u64;
        }
        memory.used().saturating_sub(evictable).saturating_add(extra)
    }

    /// Returns the share of keys that have an expiry. The server does not report their size, so they
    /// are assumed to be as large as other keys.
    fn share_of_keys_that_expire(&self) -> f64 {
        let line = Info::of(c"keyspace").text(&c_text(&format!("db{}", self.call.database())));
        let count =
            |name| line.split(',').find_map(|it| it.strip_prefix(name)?.parse::<f64>().ok());
        count("expires=").zip(count("keys=")).map_or(0.0, |(expiring, all)| expiring / all)
    }
}

/// The server's memory at one moment, with what is reserved for waiting commands.
struct Memory {
    reserved: Reserved,
    info: Info,
}

impl Memory {
    fn now() -> Self {
        let reserved = Reserved::now();
        Self { reserved, info: Info::of(c"memory") }
    }

    fn limit(&self) -> u64 {
        self.info.number(c"maxmemory")
    }

    /// Returns what counts towards `maxmemory`. That includes the spares of other commands, but not
    /// those of the running command, which is about to ask for them.
    fn used(&self) -> u64 {
        let not_counted = self.info.number(c"mem_not_counted_for_evict") + self.reserved.own;
        (self.info.number(c"used_memory") + self.reserved.unallocated).saturating_sub(not_counted)
    }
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
