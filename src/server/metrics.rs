//! Gauges that follow every change of a value, so that no key is ever scanned, and counters.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bloomline_core::codec::value::{Family, Gauges, Value};

pub static REFUSED_ADDS: Counter = Counter(AtomicU64::new(0));
pub static EXPANSIONS: Counter = Counter(AtomicU64::new(0));
pub(super) static UPSTREAM_FAILURES: Counter = Counter(AtomicU64::new(0));

pub struct Counter(AtomicU64);

impl Counter {
    /// Adds one, and returns the new count.
    pub fn raise(&self) -> u64 {
        self.0.fetch_add(1, Relaxed) + 1
    }
}

/// The gauges of a family, in the order of [`row_of`]. Each has the first two; the next three are
/// shown on request, under valkey-bloom's names; the last two are shown over all families.
const NAMES: [&str; 7] = [
    "num_objects",
    "total_memory_bytes",
    "num_items_across_objects",
    "num_filters_across_objects",
    "capacity_across_objects",
    "num_full",
    "num_rebuilding",
];
const BYTES: usize = 1;
const TOTALS: usize = 2;
const OVERALL: usize = 5;

type Row<T> = [T; NAMES.len()];

type Ledger = [Row<AtomicU64>; Family::MAX_COUNT];

/// Each gauge is the sum of its entries in these two tables. Commands run one at a time, so they
/// need no locked instruction. Callbacks do, because values are also freed in the background.
static BY_COMMANDS: Ledger = [const { [const { AtomicU64::new(0) }; _] }; _];
static BY_CALLBACKS: Ledger = [const { [const { AtomicU64::new(0) }; _] }; _];
/// The families, each with whether `INFO` shows its totals.
static FAMILIES: OnceLock<Vec<(Family, bool)>> = OnceLock::new();

#[inline(always)]
fn row_of(gauges: Gauges) -> Row<u64> {
    let Gauges { bytes, items, layers, capacity, is_full, is_rebuilding } = gauges;
    [1, bytes, items, layers, capacity, is_full.into(), is_rebuilding.into()]
}

pub(super) fn list(families: impl Iterator<Item = (Family, bool)>) {
    FAMILIES.get_or_init(|| families.collect());
}

pub(super) fn enter(value: &dyn Value) {
    let amounts = row_of(value.gauges());
    for (gauge, amount) in BY_CALLBACKS[usize::from(value.family().tag)].iter().zip(amounts) {
        gauge.fetch_add(amount, Relaxed);
    }
}

pub(super) fn leave(value: &dyn Value) {
    let amounts = row_of(value.gauges());
    for (gauge, amount) in BY_CALLBACKS[usize::from(value.family().tag)].iter().zip(amounts) {
        if amount > 0 {
            gauge.fetch_sub(amount, Relaxed);
        }
    }
}

/// Records what a command did to a value. `before` is `None` if the command made the key.
#[inline(always)]
pub(super) fn change(family: Family, before: Option<Gauges>, after: Gauges) {
    let (before, after) = (before.map(row_of).unwrap_or_default(), row_of(after));
    for (index, gauge) in BY_COMMANDS[usize::from(family.tag)].iter().enumerate() {
        if after[index] != before[index] {
            gauge.store(
                gauge.load(Relaxed).wrapping_add(after[index]).wrapping_sub(before[index]),
                Relaxed,
            );
        }
    }
}

fn read(tag: usize, gauge: usize) -> u64 {
    BY_COMMANDS[tag][gauge].load(Relaxed).wrapping_add(BY_CALLBACKS[tag][gauge].load(Relaxed))
}

fn overall(gauge: usize) -> u64 {
    (0..Family::MAX_COUNT).fold(0, |sum, tag| sum.wrapping_add(read(tag, gauge)))
}

/// Returns the bytes of all the module's values.
pub(super) fn bytes() -> u64 {
    overall(BYTES)
}

/// Calls `field` with the name and the value of each gauge and counter.
pub(super) fn for_each(field: impl Fn(&str, u64)) {
    for &(family, shows_totals) in FAMILIES.get().into_iter().flatten() {
        for (gauge, name) in NAMES[..if shows_totals { OVERALL } else { TOTALS }].iter().enumerate()
        {
            field(&format!("{}_{name}", family.name), read(family.tag.into(), gauge));
        }
    }
    (OVERALL..NAMES.len()).for_each(|gauge| field(NAMES[gauge], overall(gauge)));
    field("refused_adds", REFUSED_ADDS.0.load(Relaxed));
    field("expansions", EXPANSIONS.0.load(Relaxed));
    field("upstream_failures", UPSTREAM_FAILURES.0.load(Relaxed));
}
