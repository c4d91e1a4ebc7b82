use std::cell::Cell;
use std::collections::HashSet;

use super::super::{Form, MIN_RATE, bits, recode};
use super::*;
use crate::base::budget::{Budget, Refusal};
use crate::base::cpu::{FORCE_PORTABLE, accelerated};

/// A plain set of key prefixes, each as long as the format says for the moment of its add.
#[derive(Default)]
struct Model {
    prefixes: HashSet<(u32, u64)>,
    lengths: HashSet<u32>,
}

impl Model {
    fn contains(&self, key: u64) -> bool {
        self.lengths.iter().any(|&bits| self.prefixes.contains(&(bits, key >> (64 - bits))))
    }

    /// `table` has just taken the key.
    fn add(&mut self, key: u64, table: &Elastic, precision: Precision) {
        let bits = match &table.0 {
            Form::Large(large) => {
                let place = large.place(key);
                let pages = large.directory.len();
                super::super::directory::depth_at(place.index, pages) + 8 + place.width as u32 - 1
            }
            _ => precision.small_entry_bits(),
        };
        self.lengths.insert(bits.min(64));
        self.prefixes.insert((bits.min(64), key >> (64 - bits.min(64))));
    }
}

#[test]
fn every_answer_is_that_of_a_plain_set_of_prefixes() {
    let usual = [0.01, 1e-4, 1e-6, MIN_RATE].map(|rate| (Precision::for_rate(rate), 5000));
    // Here many entries run out of bits, and slots get wider.
    let stressed = [
        (Precision::for_rate(0.25), 90_000),
        (Precision::for_rate(0.01).widening_after(1), 20_000),
    ];
    for (seed, (precision, count)) in usual.into_iter().chain(stressed).enumerate() {
        let (mut table, mut model) = (Elastic::default(), Model::default());
        let (hashes, mut random) = (random_hashes(seed as u64, count), fastrand::Rng::with_seed(1));
        for (index, &hash) in hashes.iter().enumerate() {
            let is_new = table.add(hash, &unlimited(precision)).unwrap();
            assert_eq!(is_new, !model.contains(key_of(hash)), "{precision:?}, item {index}");
            if is_new {
                model.add(key_of(hash), &table, precision);
            }
            let other = if random.bool() { hashes[random.usize(..=index)] } else { random.u64(..) };
            assert_eq!(table.contains(other), model.contains(key_of(other)));
            assert!(table.capacity() >= table.items());
        }
        assert_eq!(table.items(), model.prefixes.len() as u64);
        assert!(holds_all(&table, &hashes));

        // Batches of any length and the portable code make the same table.
        for is_portable in [false, true] {
            FORCE_PORTABLE.set(is_portable);
            let (mut batched, mut rest) = (Elastic::default(), &hashes[..]);
            while let Some(batch) = rest.split_off(..random.usize(1..700).min(rest.len().max(1))) {
                let again = add_all(&mut batched, &[batch, batch].concat(), precision);
                assert!(!again[batch.len()..].contains(&true));
            }
            assert!(stored(&batched, precision) == stored(&table, precision));
            let others = random_hashes(99, 3000);
            let expected: Vec<_> =
                others.iter().map(|&hash| model.contains(key_of(hash))).collect();
            assert_eq!(answers(&batched, &others), expected);
        }
        FORCE_PORTABLE.set(false);
    }
}

#[test]
fn select_finds_each_set_bit_on_every_processor() {
    for is_portable in [true, false] {
        FORCE_PORTABLE.set(is_portable);
        for word in random_hashes(3, 500).into_iter().chain([1, 1 << 63, u64::MAX]) {
            for (rank, bit) in (0..64).filter(|bit| word >> bit & 1 == 1).enumerate() {
                assert_eq!(accelerated(|cpu| bits::select(word, rank, cpu)), bit);
            }
        }
    }
}

#[test]
fn the_measured_rate_is_near_the_estimate_and_below_the_target() {
    let absent = random_hashes(1, 600_000);
    for rate in [0.25, 0.16, 0.01] {
        let (precision, mut table) = (Precision::for_rate(rate), Elastic::default());
        for (seed, more) in [100, 900, 9_000, 290_000].into_iter().enumerate() {
            add_all(&mut table, &random_hashes(10 + seed as u64, more), precision);
            let positives = answers(&table, &absent).into_iter().filter(|&found| found).count();
            let measured = positives as f64 / absent.len() as f64;
            let ratio = table.error_now(precision) / measured;
            assert!(
                measured < rate && (0.85..1.15).contains(&ratio),
                "{rate}: {measured}, {ratio}"
            );
        }
    }
}

#[test]
fn no_size_that_is_allowed_exceeds_the_rate() {
    let most_items = |precision: Precision| {
        265u64 << (1..).take_while(|&depth| precision.allows_depth(depth)).last().unwrap()
    };
    for rate in (0..=112).map(|step| 0.25 * 0.79f64.powi(step)).filter(|&rate| rate > MIN_RATE) {
        let precision = Precision::for_rate(rate);
        assert!(precision.error_at(most_items(precision)) <= rate);
    }
    let limits = [MIN_RATE, 1e-10, 1e-6].map(|rate| most_items(Precision::for_rate(rate)));
    assert_eq!(limits, [265 << 12, 265 << 19, 265 << 29]);
}

#[test]
fn memory_follows_the_items_at_every_size() {
    assert_eq!(size_of::<Elastic>(), 3 * size_of::<usize>());
    for (rate, most_bits) in [(0.01, 17.0), (0.0001, 24.5)] {
        let (precision, mut table) = (Precision::for_rate(rate), Elastic::default());
        for hashes in random_hashes(4, 150_000).chunks(500) {
            add_all(&mut table, hashes, precision);
            let bits = 8.0 * table.bytes() as f64 / table.items() as f64;
            let expected = Elastic::expected_bytes(table.items(), precision).unwrap();
            assert!(table.items() < 10_000 || expected.abs_diff(table.bytes()) < expected / 30);
            assert!(table.items() < 10_000 || bits < most_bits, "{bits} at {}", table.items());
        }
    }
    let bytes = |count| table_of(&random_hashes(5, count), Precision::for_rate(0.01)).bytes();
    assert_eq!([0, 5, 10, 100].map(bytes), [0, 0, 48, 192]);
}

#[test]
fn items_aimed_at_one_page_are_all_kept_at_a_bounded_cost() {
    for (rate, zeros) in [(0.01, 6), (1e-6, 12), (1e-10, 20), (0.25, 3)] {
        let precision = Precision::for_rate(rate);
        let (aimed, ordinary) = (aimed_hashes(6, 20_000, zeros), random_hashes(7, 20_000));
        let mut table = table_of(&aimed, precision);
        assert!(holds_all(&table, &aimed));
        add_all(&mut table, &ordinary, precision);
        assert!(holds_all(&table, &aimed) && holds_all(&table, &ordinary));
        assert!(!add_all(&mut table, &aimed, precision).contains(&true));

        let Form::Large(large) = &table.0 else { panic!("the table is small") };
        let counts = (0..large.directory.len()).map(|index| large.directory.page(index).count());
        assert!(counts.max().unwrap() <= recode::MAX_ENTRIES && large.overflow.len() > 0);
        assert!(table.bytes() < 20 * table.items());
        let found = answers(&table, &random_hashes(8, 50_000));
        assert!(found.iter().filter(|&&found| found).count() as f64 <= 50_000.0 * rate);
        assert!(holds_all(&load(&pieces_of(&table, 900, precision), precision), &aimed));
    }
}

/// Refuses its n-th request, and remembers the largest size that it has allowed.
struct RefusingOnce {
    left: Cell<i32>,
    largest: Cell<u64>,
}

impl Budget for RefusingOnce {
    fn allow(&self, total: u64, _extra: u64) -> Result<(), Refusal> {
        if self.left.replace(self.left.get() - 1) == 0 {
            return Err(Refusal::OutOfMemory);
        }
        self.largest.set(self.largest.get().max(total));
        Ok(())
    }
}

#[test]
fn all_growth_asks_the_budget_and_a_refusal_changes_nothing() {
    let precision = Precision::for_rate(0.001);
    let hashes = [random_hashes(9, 1200), aimed_hashes(9, 1200, 6)].concat();
    let (mut table, mut refusals) = (Elastic::default(), 0);
    let budget = RefusingOnce { left: 0.into(), largest: 1000.into() };
    let growth = Growth { precision, budget: &budget, other_bytes: 1000 };
    for &hash in &hashes {
        let before = (stored(&table, precision), table.bytes());
        for nth in 0.. {
            budget.left.set(nth);
            if table.add(hash, &growth).is_ok() {
                break;
            }
            refusals += 1;
            assert!((stored(&table, precision), table.bytes()) == before);
        }
        assert!(1000 + table.bytes() <= budget.largest.get());
    }
    assert!(refusals > 100);
    assert!(stored(&table, precision) == stored(&table_of(&hashes, precision), precision));
}
