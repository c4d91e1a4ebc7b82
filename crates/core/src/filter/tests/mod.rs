//! Checks the filters against plain models, and measures their error rates. Everything is seeded.

mod batches;
mod library;
mod promises;
mod rates;
mod repeats;
mod stored;

use super::bloom::{Bloom, Settings};
use super::counting::Counting;
use super::cuckoo::Cuckoo;
use super::{AddOptions, FilterValue, Outcome, Partial};
use crate::base::budget::Unlimited;
use crate::base::buffer::Buffer;
use crate::base::pipeline::Items;
use crate::codec::chunks::{self, Chunk};
use crate::codec::regions::regions;

pub fn allocated<T: FilterValue>(mut skeleton: T) -> T {
    skeleton.allocate(&Unlimited).unwrap();
    skeleton
}

pub fn bloom(error: f64, capacity: u64, expansion: u16, seed: u64) -> Bloom {
    allocated(Bloom::skeleton(Settings { error, capacity, expansion, seed }).unwrap())
}

pub fn cuckoo(error: f64, capacity: u64, expansion: u16, seed: u64) -> Cuckoo {
    allocated(Cuckoo::skeleton(error, capacity, expansion, seed).unwrap())
}

pub fn counting(error: f64, capacity: u64) -> Counting {
    allocated(Counting::skeleton(error, capacity, 0).unwrap())
}

/// Hands numbers over as eight-byte items, until `visit` returns false.
fn in_batches(numbers: impl IntoIterator<Item = u64>, mut visit: impl FnMut(Items) -> bool) {
    let mut numbers = numbers.into_iter();
    loop {
        let bytes: Vec<_> = numbers.by_ref().take(1000).map(u64::to_le_bytes).collect();
        if bytes.is_empty() || !visit(&bytes.iter().map(|it| &it[..]).collect::<Vec<_>>()) {
            return;
        }
    }
}

/// Returns how many numbers went in before the first refusal.
pub fn add_at(
    filter: &mut dyn FilterValue,
    now: u64,
    numbers: impl IntoIterator<Item = u64>,
) -> u64 {
    let mut taken = 0;
    in_batches(numbers, |items| {
        let result = filter.add(
            items,
            &AddOptions { now, ..AddOptions::PLAIN },
            &mut [Outcome::Present; 1000],
        );
        taken += result.map_or_else(|refused| refused.at, |()| items.len()) as u64;
        result.is_ok()
    });
    taken
}

pub fn add(filter: &mut dyn FilterValue, numbers: impl IntoIterator<Item = u64>) -> u64 {
    add_at(filter, 0, numbers)
}

pub fn positives(
    filter: &dyn FilterValue,
    now: u64,
    numbers: impl IntoIterator<Item = u64>,
) -> u64 {
    let mut count = 0;
    in_batches(numbers, |items| {
        let mut found = vec![false; items.len()];
        filter.test(items, now, &mut found);
        count += found.iter().filter(|&&found| found).count() as u64;
        true
    });
    count
}

pub fn remove(filter: &mut dyn FilterValue, numbers: impl IntoIterator<Item = u64>) {
    in_batches(numbers, |items| {
        let mut removed = vec![false; items.len()];
        filter.removal().unwrap().remove(items, &mut removed);
        assert!(!removed.contains(&false), "a live copy was not found");
        true
    });
}

fn rate_at(filter: &dyn FilterValue, now: u64, lookups: u64) -> f64 {
    positives(filter, now, (0..lookups).map(|number| !number)) as f64 / lookups as f64
}

fn contents(filter: &dyn FilterValue) -> Vec<u8> {
    regions(filter).flat_map(Buffer::pieces).flatten().copied().collect()
}

/// Returns the copy that a client gets by a dump, with `meanwhile` run before each data chunk, or
/// `None` if the load is refused.
fn dumped(
    filter: &mut dyn FilterValue,
    mut meanwhile: impl FnMut(&mut dyn FilterValue),
) -> Option<Box<dyn FilterValue>> {
    let Chunk { mut iterator, bytes } = chunks::scan(filter, 0).unwrap().unwrap();
    let mut partial = Partial::begin(filter.family(), &bytes).unwrap();
    while !partial.is_complete() {
        meanwhile(filter);
        let chunk = chunks::scan(filter, iterator).unwrap()?;
        partial.accept(chunk.iterator, &chunk.bytes, &Unlimited).ok()?;
        iterator = chunk.iterator;
    }
    let mut copy = partial.finish();
    copy.recount();
    Some(copy)
}
