use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

use super::{STRANGERS, frozen, in_batches};
use crate::base::budget::{Budget, Refusal};
use crate::codec::error::DecodeError;
use crate::codec::fields::Fields;
use crate::codec::regions::{FilterType, Regions};
use crate::codec::value::{Stored, Value};
use crate::filter::bloom::frozen::{Added, Chained, Frozen};
use crate::filter::tests::{add, positives};
use crate::filter::{AddOptions, Insert, Outcome, Query};

/// Returns the frozen filter in format V1 that has this list.
fn v1_frozen(error: f64, seed: u64, list: std::ops::Range<u64>) -> Frozen {
    let added = Added::V1(Chained { room: (list.end / 100).max(100), chain: None });
    Frozen { added, ..frozen(error, seed, list) }
}

fn saved(filter: &Frozen) -> Fields {
    let mut fields = Fields::default();
    filter.save(&mut fields).unwrap();
    fields
}

/// The most bytes that a filter may have.
struct Limit(u64);

impl Budget for Limit {
    fn allow(&self, needed: u64, _extra: u64) -> Result<(), Refusal> {
        let refusal = Refusal::OverFilterLimit { needed, limit: self.0 };
        if needed <= self.0 { Ok(()) } else { Err(refusal) }
    }
}

#[test]
fn the_rate_holds_as_built_and_after_further_adds() {
    for (error, listed) in [(0.25, 50_000), (0.01, 10), (0.01, 100_000), (0.001, 100_000)] {
        let (mut filter, lookups) = (frozen(error, 3, 0..listed), (4000.0 / error) as u64);
        for total in [listed, listed + listed / 100, 2 * listed, 2 * listed + 100_000] {
            add(&mut filter, 0..total);
            assert_eq!(positives(&filter, 0, 0..total), total);
            let rate =
                positives(&filter, 0, STRANGERS..STRANGERS + lookups) as f64 / lookups as f64;
            let stated = filter.stats(0).error_now;
            assert!(rate.max(stated) < error, "{rate} with {total} of {listed} at {error}");
            assert!((rate / stated - 1.0).abs() < 0.1, "{rate}, stated as {stated}");
        }
    }
}

#[test]
fn adds_resets_and_reloads_follow_a_plain_set() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let listed = random.choice([0, 1, 2, 10, 1000]).unwrap();
        let (mut filter, mut model) = (frozen(1e-9, seed, 0..listed), HashSet::new());
        model.extend(0..listed);
        for _ in 0..30 {
            let numbers: Vec<_> = (0..random.u16(..700)).map(|_| random.u64(..3000)).collect();
            let expected: Vec<_> =
                numbers.iter().map(|&number| Outcome::added_if(model.insert(number))).collect();
            let mut outcomes = vec![Outcome::Repeated; numbers.len()];
            in_batches(numbers, |items| {
                filter.add(items, &AddOptions::PLAIN, &mut outcomes).unwrap()
            });
            assert_eq!(outcomes, expected);
            match random.u8(..10) {
                0 => {
                    filter.reset();
                    model.clear();
                }
                1 => filter = filter.duplicate().unwrap(),
                2 => filter = Frozen::load(Frozen::ENCODING, &mut saved(&filter)).unwrap(),
                _ => {}
            }
            assert_eq!(filter.stats(0).items, model.len() as u64);
            assert_eq!(positives(&filter, 0, model.iter().copied()), model.len() as u64);
            assert_eq!(positives(&filter, 0, 0..3000), model.len() as u64);
        }
    }
}

#[test]
fn listed_items_are_added_without_a_change() {
    let mut filter = frozen(0.01, 0, 0..1000);
    let before = saved(&filter);
    assert_eq!(add(&mut filter, 0..1000), 1000);
    assert_eq!(saved(&filter), before);
}

#[test]
fn a_refusal_names_its_item_and_keeps_those_before() {
    let mut filter = v1_frozen(1e-9, 0, 0..1000);
    let refused_at = |filter: &mut Frozen| {
        let (before, mut at) = (filter.bytes(), 0);
        let how = AddOptions { budget: &Limit(before), ..AddOptions::PLAIN };
        in_batches(300..2000, |items| {
            at = filter.add(items, &how, &mut [Outcome::Present; 2000]).unwrap_err().at;
        });
        assert_eq!(filter.bytes(), before);
        at
    };
    let before = saved(&filter);
    assert_eq!(refused_at(&mut filter), 700);
    assert_eq!(saved(&filter), before);
    add(&mut filter, [5000]);
    assert_eq!(refused_at(&mut filter), 799);
    assert_eq!(positives(&filter, 0, 0..2000), 1099);
}

#[test]
fn a_refusal_in_the_tail_names_its_item_and_keeps_those_before() {
    let (mut filter, mut at) = (frozen(1e-9, 0, 0..1000), 0);
    let how = AddOptions { budget: &Limit(filter.bytes() + 1000), ..AddOptions::PLAIN };
    in_batches(300..2000, |items| {
        at = filter.add(items, &how, &mut [Outcome::Present; 2000]).unwrap_err().at as u64;
    });
    assert!(at > 750 && positives(&filter, 0, 0..300 + at) == 300 + at);
    assert_eq!(positives(&filter, 0, 300 + at..2000), 0);
}

#[test]
fn the_next_region_is_the_one_that_adds_allocate() {
    let mut filter = v1_frozen(1e-6, 0, 0..50_000);
    assert_eq!(filter.next_region(0, 0), None);
    for (index, new) in [(1, 50_000..50_001), (2, 60_000..60_500)] {
        let announced = filter.next_region(new.end - new.start, 0);
        add(&mut filter, new);
        assert_eq!(announced, Some(filter.region(index).unwrap().extent()));
        assert_eq!(filter.next_region(499, 0), None);
    }
}

#[test]
fn a_reset_frees_all_and_leaves_room_for_the_list() {
    let mut filter = v1_frozen(0.01, 0, 0..50_000);
    add(&mut filter, 50_000..60_000);
    let stamp = filter.stamp().value();
    filter.reset();
    assert_ne!(filter.stamp().value(), stamp);
    assert_eq!(
        (filter.bytes(), positives(&filter, 0, 0..60_000)),
        (frozen(0.01, 0, []).bytes(), 0)
    );
    add(&mut filter, 0..50_000);
    assert_eq!((filter.stats(0).layers, positives(&filter, 0, 0..50_000)), (2, 50_000));
}

#[test]
fn a_header_that_breaks_a_promise_is_refused_by_name() {
    let mut filter = v1_frozen(0.01, 0, 0..1000);
    add(&mut filter, 1000..1010);
    let forgeries: [(usize, &[u8], &str); 11] = [
        (10, &f64::NAN.to_le_bytes(), "rate is out of range"),
        (10, &0.009_f64.to_le_bytes(), "too narrow"),
        (18, &[1], "differ in their settings"),
        (26, &[0, 0], "count does not fit"),
        (26, &[0, 9], "count does not fit"),
        (34, &[0], "capacity is out of range"),
        (42, &[0, 0, 0, 1], "wrong length"),
        (50, &[3, 0], "size or width"),
        (52, &[33], "size or width"),
        (54, &[2], "wrong length"),
        (55, &0.003_f64.to_le_bytes(), "exceed the error rate"),
    ];
    for (offset, bytes, cause) in forgeries {
        let mut header = filter.header().unwrap();
        header[offset..][..bytes.len()].copy_from_slice(bytes);
        assert_eq!(Frozen::from_header(&header).err(), Some(DecodeError::Checksum));
        let (checked, checksum) = header.split_last_chunk_mut().unwrap();
        *checksum = xxh3_64(checked).to_le_bytes();
        let refusal = Frozen::from_header(&header).err().expect(cause).to_string();
        assert!(refusal.contains(cause), "{refusal} at {offset}");
    }
}

#[test]
fn the_header_has_the_documented_layout() {
    let mut expected = b"BLOOMLNE\x01\x10".to_vec();
    expected.extend([0.01_f64.to_bits(), 42, 10, 100, 1].map(u64::to_le_bytes).as_flattened());
    expected.extend([4, 0, 7, 0, 0]);
    expected.extend(xxh3_64(&expected).to_le_bytes());
    assert_eq!(v1_frozen(0.01, 42, 0..10).header().unwrap(), expected);

    let mut expected = b"BLOOMLNE\x02\x10".to_vec();
    expected.extend([0.01_f64.to_bits(), 42, 10, 1].map(u64::to_le_bytes).as_flattened());
    expected.extend([4, 0, 7, 0, 0]);
    expected.extend(xxh3_64(&expected).to_le_bytes());
    assert_eq!(frozen(0.01, 42, 0..10).header().unwrap(), expected);
}
