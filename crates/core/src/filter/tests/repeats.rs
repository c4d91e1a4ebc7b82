//! A native cuckoo filter takes any number of copies of an item.

use fastrand::Rng;

use super::*;
use crate::codec::regions::Regions;
use crate::codec::value::Value;
use crate::filter::{Query, Remove};

fn count(filter: &Cuckoo, item: u64) -> u64 {
    filter.count(&item.to_le_bytes())
}

#[test]
fn repeats_take_no_memory_and_leave_nothing_behind() {
    for (error, capacity, expansion) in [(0.01, 1000, 2), (0.25, 1, 1), (1e-24, 50, 0)] {
        let mut filter = cuckoo(error, capacity, expansion, 0);
        add(&mut filter, [7; 20]);
        let size = filter.bytes();
        assert_eq!(add(&mut filter, vec![7; 100_000]), 100_000);
        assert_eq!((filter.bytes(), count(&filter, 7)), (size, 100_020));
        assert_eq!(filter.stats(0).items, 100_020);
        remove(&mut filter, vec![7; 100_020]);
        assert_eq!((count(&filter, 7), filter.stats(0).items), (0, 0));
        assert!(filter.bytes() < size && contents(&filter).iter().all(|&byte| byte == 0));
    }
}

/// At 25% many items look alike, and so come to rely on each other's fingerprints. At 1e-12 none
/// do, and every count must be exact.
#[test]
fn counts_follow_a_plain_multiset() {
    const ITEMS: usize = 400;
    for (seed, error) in (0..40).zip([0.25, 1e-12].into_iter().cycle()) {
        let mut random = Rng::with_seed(seed);
        let mut filter = cuckoo(error, random.u64(1..30), random.u16(1..3), seed);
        let mut model = [0; ITEMS];
        for step in 0..6000 {
            let item = random.usize(..ITEMS);
            if random.u8(..10) < [8, 1][step / 1500 % 2] {
                model[item] += add(&mut filter, vec![item as u64; random.usize(1..9)]);
            } else {
                let deleted = model[item].min(random.u64(1..30));
                remove(&mut filter, vec![item as u64; deleted as usize]);
                model[item] -= deleted;
            }
            if step % 100 == 0 {
                for (item, &live) in (0..).zip(&model) {
                    let counted = count(&filter, item);
                    assert!(counted == live || counted > live && error > 0.1, "seed {seed}");
                    assert_eq!(positives(&filter, 0, [item]), u64::from(counted > 0));
                }
                assert_eq!(filter.stats(0).items, model.iter().sum::<u64>());
            }
        }
    }
}

#[test]
fn the_rate_holds_and_the_size_stays_when_every_item_is_repeated() {
    let mut filter = cuckoo(0.01, 1024, 2, 0);
    let rounds = |count| (0..count).flat_map(|_| 0..20_000);
    assert_eq!(add(&mut filter, rounds(10)), 200_000);
    let size = filter.bytes();
    assert_eq!((add(&mut filter, rounds(30)), filter.bytes()), (600_000, size));
    assert!(rate_at(&filter, 0, 1_000_000) <= 0.01);
    remove(&mut filter, rounds(40));
    assert_eq!(positives(&filter, 0, 0..20_000), 0);
}

#[test]
fn a_growing_filter_takes_every_distinct_item_without_an_overflow_table() {
    for (error, capacity) in [(0.1, 1000), (0.25, 10), (0.25, 2_000_000)] {
        let mut filter = cuckoo(error, capacity, 2, 0);
        assert_eq!(add(&mut filter, 0..2_000_000), 2_000_000);
        assert!(filter.region(filter.stats(0).layers).is_none());
        let size = filter.bytes();
        assert!((0..1000).all(|item| add(&mut filter, [item; 100]) == 100));
        // A filter that was exactly full has added one table, and each item has its counter.
        assert!(filter.bytes() <= 3 * size + 1000 * 64);
    }
}

#[test]
fn copies_that_crowd_a_fixed_filter_do_not_cost_it_capacity() {
    for copies in [2, 3, 4, 100] {
        let (mut filter, distinct) = (cuckoo(0.001, 1200, 0, 0), 1200 / copies.min(4));
        let items = || (0..distinct * copies).map(|index| index / copies);
        assert_eq!(add(&mut filter, items()), distinct * copies);
        remove(&mut filter, items());
    }
    let mut filter = cuckoo(0.001, 1200, 0, 0);
    let taken: u64 = (0..5000).map(|item| add(&mut filter, [item; 5]).min(1)).sum();
    assert!(taken <= 2 * 1200, "a fixed filter must stay bounded");
}

#[test]
fn a_dump_under_repeats_has_counts_that_agree_with_its_contents() {
    let mut filter = cuckoo(0.01, 1000, 2, 0);
    add(&mut filter, [7; 10]);
    let mut copy = dumped(&mut filter, |filter| _ = add(filter, [7; 10])).unwrap();
    assert_eq!((copy.stats(0).items, copy.removal().unwrap().count(&7u64.to_le_bytes())), (30, 30));
    assert!(dumped(&mut filter, |filter| _ = add(filter, [8; 10])).is_none());
}

#[test]
fn an_overflow_table_of_arbitrary_bytes_is_safe_to_use() {
    for seed in 0..50 {
        let (mut filter, mut random) = (cuckoo(0.01, 1000, 2, 0), Rng::with_seed(seed));
        add(&mut filter, [7; 10]);
        let buffer = filter.region_mut(1).unwrap().buffer;
        buffer.pieces_mut().flatten().for_each(|byte| *byte = random.u8(..));
        let items = || (100..400).map(|index| index / 10);
        assert_eq!(add(&mut filter, items()), 300);
        remove(&mut filter, items());
    }
}
