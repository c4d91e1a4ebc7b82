use std::num::NonZeroUsize;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::{ONE_THREAD, STRANGERS, frozen, in_batches};
use crate::base::buffer::Buffer;
use crate::base::cpu::FORCE_PORTABLE;
use crate::filter::bloom::frozen::ribbon::Shape;
use crate::filter::bloom::frozen::table::{self, MAX_ITEMS, RATE_SHARE, Table};
use crate::filter::bloom::frozen::{BuildError, Builder};

fn build(error: f64, seed: u64, numbers: impl IntoIterator<Item = u64>) -> Table {
    frozen(error, seed, numbers).table
}

fn positives(table: &Table, numbers: Range<u64>) -> u64 {
    let mut count = 0;
    in_batches(numbers, |items| {
        let mut found = vec![true; items.len()];
        table.test(items, false, &mut found);
        count += found.iter().filter(|&&found| found).count() as u64;
    });
    count
}

fn contents(table: &Table) -> (Vec<Shape>, Vec<u8>) {
    let shapes = table.parts.iter().map(|part| part.shape).collect();
    (shapes, table.slots.pieces().flatten().copied().collect())
}

#[test]
fn every_member_is_found_at_every_size_and_width() {
    for error in [0.25, 0.01, 0.003, 1e-4, 1e-6, 1e-9] {
        for items in (0..=130).chain([1000, 4096, 4097, 70_000]) {
            let table = build(error, items, (0..items).chain(0..items / 2));
            assert_eq!(table.items(), items);
            assert_eq!(positives(&table, 0..items), items, "{items} items at {error}");
        }
    }
}

#[test]
fn an_empty_list_holds_nothing() {
    let table = build(0.25, 0, []);
    assert_eq!((positives(&table, 0..1000), table.rate(), table.bytes()), (0, 0.0, 0));
}

#[test]
fn the_measured_rate_is_the_stated_one_and_leaves_a_share_for_adds() {
    for error in [0.25, 0.1, 0.01, 0.001] {
        for items in [1, 10, 1000, 100_000] {
            let table = build(error, 7, 0..items);
            assert!(table.rate() <= error * RATE_SHARE);
            let lookups = (2000.0 / error) as u64;
            let expected = table.rate() * lookups as f64;
            let seen = positives(&table, STRANGERS..STRANGERS + lookups) as f64;
            assert!((seen - expected).abs() < 4.0 * expected.sqrt(), "{items} at {error}: {seen}");
        }
    }
}

/// Rates too low to measure hold if each bit of a fingerprint halves them.
#[test]
fn every_bit_of_the_widest_fingerprint_is_tested() {
    let table = build(1e-9, 0, 0..1000);
    let width = usize::from(table.widest());
    let (shapes, slots) = contents(&table);
    for bit in 0..width {
        let mut damaged = Table::skeleton(1e-9, 0, 1000, &shapes).unwrap();
        let mut slots = slots.clone();
        slots.as_chunks_mut().0.iter_mut().skip(bit).step_by(width).for_each(|it| *it = [0, 0]);
        damaged.slots = Buffer::Flat(slots.into());
        assert!((400..600).contains(&positives(&damaged, 0..1000)), "bit {bit}");
    }
}

#[test]
fn equal_hashes_count_towards_the_rate() {
    assert!(table::rate(MAX_ITEMS, [32].into_iter()) > 1.9 * table::rate(1, [32].into_iter()));
    assert!(table::rate(MAX_ITEMS, [31].into_iter()) < table::MIN_RATE * RATE_SHARE);
}

#[test]
fn a_million_items_are_within_15_percent_of_the_bound() {
    // The worst rates are the highest, and those that fall between two widths.
    for error in [0.01, 0.0073, 1e-6] {
        let bits = build(error, 0, 0..1_000_000).bytes() as f64 * 8.0 / 1e6;
        assert!(bits < 1.13 * -error.log2(), "{bits} bits at {error}");
    }
}

#[test]
fn order_repeats_threads_and_processor_do_not_change_the_bytes() {
    for items in [3, 5000, 1_100_000] {
        let expected = contents(&build(0.001, 5, 0..items));
        let mut numbers: Vec<_> = (0..items).chain(0..items / 2).chain([1; 9000]).collect();
        fastrand::Rng::with_seed(items).shuffle(&mut numbers);
        let builder = Builder::new(0.001, 5).unwrap();
        std::thread::scope(|scope| {
            for share in numbers.chunks(numbers.len() / 3) {
                scope.spawn(|| in_batches(share.to_vec(), |items| builder.add(items).unwrap()));
            }
        });
        FORCE_PORTABLE.set(true);
        let table = builder.finish(NonZeroUsize::new(5).unwrap()).unwrap().table;
        assert!(contents(&table) == expected, "{items} items");
        assert_eq!(positives(&table, 0..items), items);
        FORCE_PORTABLE.set(false);
    }
}

#[test]
fn a_part_that_fails_is_tried_again() {
    let (shapes, _) = contents(&build(0.01, 0, 0..250_000));
    let retried = shapes.iter().filter(|shape| shape.attempt > 0).count();
    assert!((1..shapes.len() / 3).contains(&retried), "{retried} of {}", shapes.len());
}

/// Whoever knows the seed can choose items whose hashes share their top bits.
#[test]
fn crowded_hashes_are_solved_or_refused_by_name() {
    let crowded = |count: u64| {
        let builder = Builder::new(0.01, 0).unwrap();
        builder.add_hashes(&(0..count).map(|it| it << 20).collect::<Vec<_>>()).unwrap();
        builder.finish(ONE_THREAD).map(|filter| filter.table.items())
    };
    assert_eq!(crowded(100_000), Ok(100_000));
    assert_eq!(crowded(1_100_000), Err(BuildError::Unsolvable));
}

#[test]
fn rates_out_of_range_are_refused() {
    for error in [0.0, -0.1, 0.9e-9, 0.26, 1.0, f64::NAN, f64::INFINITY] {
        assert_eq!(Builder::new(error, 0).err(), Some(BuildError::Rate), "{error}");
    }
}

#[test]
fn any_parts_that_validate_can_be_read() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut valid = 0;
    for _ in 0..300 {
        let shape = |_| Shape {
            blocks: random.u16(..) >> random.u32(..14),
            width: random.u8(..35),
            attempt: random.u8(..),
        };
        let shapes: Vec<_> = (0..3).map(shape).collect();
        let Ok(mut table) = Table::skeleton(0.25, 0, 1, &shapes) else { continue };
        table.slots = Buffer::zeroed(table.extent()).unwrap();
        assert!(positives(&table, 0..5000) < 1250);
        valid += 1;
    }
    assert!((100..300).contains(&valid), "{valid}");
}

#[test]
fn the_bytes_of_a_table_are_pinned() {
    let digests = [(0.01, 10), (0.01, 100_000), (1e-9, 10_000)]
        .map(|(error, items)| xxh3_64(&contents(&build(error, 42, 0..items)).1));
    assert_eq!(digests, [135069535443634865, 15611838514449661311, 13209840415130374994]);
}
