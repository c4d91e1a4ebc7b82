//! The filters against plain models, and their measured error rates. Everything is seeded.

use std::collections::HashMap;

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::bloom::{Bloom, ClassicBloom, Settings};
use super::buffer::{Buffer, Extent, Filling, SEGMENT};
use super::counting::Counting;
use super::cpu::FORCE_PORTABLE;
use super::cuckoo::{ClassicCuckoo, Cuckoo};
use super::hash::{Hash, Hasher};
use super::modulus::Modulus;
use super::sizing::{self, Cells, Geometry};
use super::window::Window;
use super::*;

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

pub fn allocated<T: Storage>(mut skeleton: T) -> T {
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

/// How many numbers went in before the first refusal.
pub fn add_at(filter: &mut dyn Filter, now: u64, numbers: impl IntoIterator<Item = u64>) -> u64 {
    let mut taken = 0;
    in_batches(numbers, |items| {
        let result =
            filter.add(items, &Adding { now, ..Adding::PLAIN }, &mut [Outcome::Present; 1000]);
        taken += result.map_or_else(|refused| refused.at, |()| items.len()) as u64;
        result.is_ok()
    });
    taken
}

pub fn add(filter: &mut dyn Filter, numbers: impl IntoIterator<Item = u64>) -> u64 {
    add_at(filter, 0, numbers)
}

pub fn positives(filter: &dyn Filter, now: u64, numbers: impl IntoIterator<Item = u64>) -> u64 {
    let mut count = 0;
    in_batches(numbers, |items| {
        let mut found = vec![false; items.len()];
        filter.test(items, now, &mut found);
        count += found.iter().filter(|&&found| found).count() as u64;
        true
    });
    count
}

pub fn remove(filter: &mut dyn Filter, numbers: impl IntoIterator<Item = u64>) {
    in_batches(numbers, |items| {
        let mut removed = vec![false; items.len()];
        filter.as_multiset().unwrap().remove(items, &mut removed);
        assert!(!removed.contains(&false), "a live copy was not found");
        true
    });
}

fn rate_at(filter: &dyn Filter, now: u64, lookups: u64) -> f64 {
    positives(filter, now, (0..lookups).map(|number| !number)) as f64 / lookups as f64
}

/// Enough lookups to expect 3,000 false positives, so that noise is below the filters' margin.
#[track_caller]
fn assert_within(filter: &dyn Filter, error: f64) {
    let (measured, stats) = (rate_at(filter, 0, (3000.0 / error).max(3e6) as u64), filter.stats(0));
    assert!(measured <= error && stats.error_now <= error, "{measured} with {stats:?}");
}

fn contents(filter: &dyn Storage) -> Vec<u8> {
    filter.regions().iter().flat_map(|region| region.pieces()).flatten().copied().collect()
}

#[test]
fn v1_hashing_is_frozen() {
    let hashes = [(0, 0.01), (7, 0.01), (7, 1e-7)]
        .map(|(seed, error)| Hasher::new(seed, error).hash(b"hello"));
    let expected = [
        Hash { low: 0x9555_e855_5c62_dcfd, high: 0xe445_71be_3108_cff7 },
        Hash { low: 0x1f68_3eda_4e82_9e1b, high: 0xde4f_f016_0e4c_d951 },
        Hash { low: 0x8d1d_1dc6_a128_ff15, high: 0xc876_9d64_4bec_d6cd },
    ];
    assert_eq!(hashes, expected);
}

#[test]
fn v1_sizing_is_frozen() {
    let mut all = Vec::new();
    for cells in [Cells::Bits, Cells::Counters] {
        for error in [0.25, 0.05, 1e-2, 5e-3, 1e-3, 1e-4, 1e-6, 1e-9, 1e-15, 1e-24] {
            for items in [1.0, 10.0, 100.0, 1e3, 1e5, 1e7, 1e9] {
                let Geometry { lines_per_part, parts, probes } =
                    Geometry::fit(cells, items, error).unwrap();
                all.extend(
                    [lines_per_part, parts.into(), probes.into()].map(u32::to_le_bytes).concat(),
                );
            }
        }
    }
    assert_eq!(xxhash_rust::xxh3::xxh3_64(&all), 0xca8d_0a16_91f5_cef9);
}

#[test]
fn large_fixed_filters_are_close_to_the_textbook_size() {
    for step in 0..90 {
        let (error, capacity) = (0.05 * 0.56f64.powi(step), 10_000_000);
        let filter = Bloom::skeleton(Settings { error, capacity, expansion: 0, seed: 0 }).unwrap();
        let textbook = capacity as f64 * -error.ln() / 2f64.ln().powi(2) / 8.0;
        assert!(
            filter.bytes() as f64 <= 1.06 * textbook,
            "{error}: {}",
            filter.bytes() as f64 / textbook
        );
    }
}

#[test]
fn the_portable_probe_gives_identical_bits_and_answers() {
    let run = |portable| {
        FORCE_PORTABLE.set(portable);
        let mut results = Vec::new();
        for error in [0.25, 0.1, 0.03, 1e-2, 5e-3, 1e-3, 1e-4, 1e-9] {
            let note = |filter: &mut dyn Filter| {
                add(filter, 0..70_000);
                let mut found = Vec::new();
                in_batches(60_000..130_000, |items| {
                    found.resize(found.len() + items.len(), false);
                    filter.test(items, 0, found.rchunks_mut(items.len()).next().unwrap());
                    true
                });
                found
            };
            let (mut fixed, mut grown) = (bloom(error, 70_000, 0, 1), bloom(error, 100, 2, 1));
            let (mut counters, mut tables) = (counting(error, 70_000), cuckoo(error, 1000, 2, 1));
            let answers =
                [note(&mut fixed), note(&mut grown), note(&mut counters), note(&mut tables)];
            let bits = [contents(&fixed), contents(&grown), contents(&counters), contents(&tables)];
            results.push((answers, bits));
        }
        results
    };
    assert!(run(true) == run(false));
}

#[test]
fn bloom_filters_keep_their_rate_when_full_and_when_grown() {
    for error in [0.25, 0.05, 1e-2, 1e-3, 1e-4] {
        let mut fixed = bloom(error, 300_000, 0, 0);
        let taken = add(&mut fixed, 0..1_000_000);
        assert_eq!(positives(&fixed, 0, 0..taken), taken);
        assert_within(&fixed, error);
        let measured = rate_at(&fixed, 0, (3000.0 / error) as u64);
        assert!((measured / fixed.stats(0).error_now - 1.0).abs() < 0.08, "the estimate is off");

        let mut grown = bloom(error, 300, 2, 0);
        add(&mut grown, 0..300_000);
        assert_within(&grown, error);
    }
}

#[test]
fn tiny_bloom_filters_keep_their_rate_on_average() {
    for error in [0.25, 1e-2, 1e-3] {
        for capacity in [1, 2, 10, 35, 50, 100, 1000] {
            let mean = (0..2000).map(|seed| {
                let mut filter = bloom(error, capacity, 0, seed);
                add(&mut filter, 0..2 * capacity + 10);
                rate_at(&filter, 0, 2000) / 2000.0
            });
            assert!(mean.sum::<f64>() <= error, "{capacity} at {error}");
        }
    }
}

#[test]
fn deletable_filters_keep_their_rate_when_full_and_after_churn() {
    const LIVE: u64 = 200_000;
    for error in [1e-2, 1e-3, 1e-4] {
        let filters: [Box<dyn Filter>; 2] =
            [Box::new(counting(error, LIVE)), Box::new(cuckoo(error, LIVE, 0, 0))];
        for mut filter in filters {
            assert_eq!(add(&mut *filter, 0..LIVE + 1), LIVE);
            assert_within(&*filter, error);
            for start in (0..2 * LIVE).step_by(1000) {
                remove(&mut *filter, start..start + 1000);
                assert_eq!(add(&mut *filter, start + LIVE..start + LIVE + 1000), 1000);
            }
            assert_eq!(positives(&*filter, 0, 2 * LIVE..3 * LIVE), LIVE);
            assert_within(&*filter, error);
        }
        let mut grown = cuckoo(error, 300, 2, 0);
        assert_eq!(add(&mut grown, 0..300_000), 300_000);
        assert_within(&grown, error);
    }
}

#[test]
fn a_fixed_cuckoo_filter_takes_its_whole_capacity_however_small() {
    for capacity in (1..300).chain([1000, 3000, 10_000, 30_000]) {
        for (seed, error) in (0..30).zip([0.25, 1e-4, 1e-12].into_iter().cycle()) {
            assert_eq!(add(&mut cuckoo(error, capacity, 0, seed), 0..capacity), capacity);
        }
    }
}

#[test]
fn churn_does_not_keep_a_cuckoo_filter_growing() {
    for (expansion, live) in [(1, 5000), (2, 7300), (2, 20_000)] {
        let mut filter = cuckoo(0.001, 1000, expansion, 0);
        add(&mut filter, 0..live);
        let size = filter.bytes();
        for start in (0..100 * live).step_by(100) {
            remove(&mut filter, start..start + 100);
            add(&mut filter, start + live..start + live + 100);
        }
        assert_eq!(filter.bytes(), size);
    }
}

#[test]
fn a_refused_add_changes_nothing() {
    fn check<T: Filter + Storage>(mut filter: T) {
        let mut refusals = 0;
        // Repeats crowd buckets, so that cuckoo filters fail by running out of moves.
        for number in (0..3000).map(|number| number / 4) {
            let before = (contents(&filter), filter.stats(0));
            if add(&mut filter, [number]) == 0 {
                assert!((contents(&filter), filter.stats(0)) == before);
                refusals += 1;
            }
        }
        assert!(refusals > 0);
    }
    check(bloom(0.01, 500, 0, 0));
    check(counting(0.01, 500));
    check(cuckoo(0.01, 2900, 0, 0));
    check(allocated(ClassicBloom::skeleton(0.01, 500, 0, false).unwrap()));
    check(allocated(ClassicCuckoo::skeleton(2048, 2, 20, 0)));
}

#[test]
fn a_window_keeps_its_rate_under_any_arrivals() {
    const PER_WINDOW: u64 = 40_000;
    // The adds in each hundredth of a window.
    let poisson =
        |_, random: &mut Rng| (0..40_000).filter(|_| random.u8(..100) == 0).count() as u64;
    let arrivals: [fn(u64, &mut Rng) -> u64; 4] =
        [|_, _| 400, poisson, |tick, _| if tick % 150 < 30 { 4000 } else { 400 }, |_, _| 4000];
    for arrivals in arrivals {
        let mut filter = allocated(Window::skeleton(0.01, PER_WINDOW, 100, 0));
        let (mut next, mut random) = (0, Rng::with_seed(1));
        for tick in 0..400 {
            let (now, count) = (tick * 1000, arrivals(tick, &mut random));
            next += add_at(&mut filter, now, next..next + count);
            // Just before a generation ends, when the most is remembered.
            if tick % 25 == 24 {
                assert!(
                    rate_at(&filter, now, 200_000) <= 0.01 && filter.stats(now).error_now <= 0.01
                );
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    /// The clock moves both ways. The filter's own time is the latest at which it stored anything.
    #[test]
    fn a_window_remembers_for_the_window_and_forgets_a_quarter_later(
        seconds in 1u32..50,
        steps in prop::collection::vec((-300i64..700, 0u64..60, any::<bool>()), 1..300),
    ) {
        let window = u64::from(seconds) * 1000;
        let mut filter = allocated(Window::skeleton(1e-15, 8, seconds, 0));
        let (mut clock, mut latest, mut added_at) = (1_700_000_000_000u64, 0, HashMap::new());
        for (thousandths, item, only_new) in steps {
            clock = clock.saturating_add_signed(thousandths * i64::from(seconds));
            let mut outcome = [Outcome::Present];
            let was_positive = positives(&filter, clock, [item]) == 1;
            let how = Adding { now: clock, only_new, ..Adding::PLAIN };
            filter.add(&[&item.to_le_bytes()], &how, &mut outcome).unwrap();
            prop_assert_eq!(outcome[0] != Outcome::Added, was_positive);
            if !(only_new && was_positive) {
                latest = clock.max(latest);
                added_at.insert(item, latest);
            }
            for (&item, &at) in &added_at {
                let (age, is_positive) = (clock.max(latest) - at, positives(&filter, clock, [item]) == 1);
                prop_assert!(is_positive || age > window);
                prop_assert!(!is_positive || age < window * 5 / 4);
            }
        }
    }

    #[test]
    fn a_batch_does_what_its_items_do_one_by_one(items in prop::collection::vec(0u64..400, 1..500)) {
        fn check<T: Filter + Storage>(make: impl Fn() -> T, items: &[u64]) -> bool {
            let (mut together, mut apart) = (make(), make());
            let taken = add(&mut together, items.iter().copied()) as usize;
            let singly: u64 = items[..taken].iter().map(|&item| add(&mut apart, [item])).sum();
            let found: u64 = (0..600).map(|item| positives(&apart, 0, [item])).sum();
            (singly as usize, found) == (taken, positives(&together, 0, 0..600))
                && contents(&together) == contents(&apart)
        }
        prop_assert!(check(|| bloom(0.1, 7, 1, 0), &items));
        prop_assert!(check(|| cuckoo(0.1, 7, 2, 0), &items));
        prop_assert!(check(|| counting(0.1, 300), &items));
        prop_assert!(check(|| allocated(ClassicBloom::skeleton(0.1, 7, 2, true).unwrap()), &items));
        prop_assert!(check(|| allocated(ClassicCuckoo::skeleton(16, 2, 5, 2)), &items));
    }

    #[test]
    fn a_geometry_meets_its_rate(items in 1u64..100_000_000, exponent in 0.61f64..24.0) {
        let error = 10f64.powf(-exponent);
        let geometry = Geometry::fit(Cells::Bits, sizing::offered(items, error), error).unwrap();
        let most = geometry.most_items(items, error);
        prop_assert!(most >= items && geometry.validate().is_ok());
        prop_assert!(geometry.rate(Cells::Bits, sizing::offered(most, error)) <= error * (1.0 + 1e-9));
    }

    #[test]
    fn a_modulus_gives_the_remainder(value: u64, divisor in 1u64.., shift in 0..64u32) {
        let divisor = (divisor >> shift).max(1);
        for value in [value, u64::MAX, divisor, divisor - 1] {
            prop_assert_eq!(Modulus::from(divisor).remainder(value), value % divisor);
        }
    }

    #[test]
    fn a_buffer_is_its_bytes_however_they_arrive(lines in 1u64..3000, flat: bool, seed: u64) {
        let mut random = Rng::with_seed(seed);
        let extent = if flat { Extent::flat(lines * 64) } else { Extent::lines(lines) };
        let mut model = vec![0; extent.len as usize];
        random.fill(&mut model);
        let (mut filling, mut rest) = (Filling::new(extent), &model[..]);
        while !rest.is_empty() {
            let len = if random.bool() { SEGMENT } else { random.usize(1..2 * SEGMENT) };
            let piece = rest.split_off(..len.min(rest.len())).unwrap();
            if random.bool() { filling.append(piece) } else { filling.adopt(piece.into()) }.unwrap();
            prop_assert!(filling.pieces().flatten().eq(&model[..model.len() - rest.len()]));
        }
        let mut buffer: Buffer = filling.finish();
        for offset in (SEGMENT - 20..SEGMENT + 4).map(|offset| offset % (model.len() - 15)).collect::<Vec<_>>() {
            prop_assert_eq!(&buffer.word(offset).to_le_bytes(), &model[offset..offset + 16]);
            let word = random.u128(..);
            buffer.set_word(offset, word);
            model[offset..offset + 16].copy_from_slice(&word.to_le_bytes());
        }
        prop_assert!(buffer.size() == model.len() && buffer.pieces().flatten().eq(&model));
    }
}
