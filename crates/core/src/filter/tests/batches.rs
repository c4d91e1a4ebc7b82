//! What a batch does, whichever way it is sent or compiled.

use std::collections::HashMap;

use proptest::prelude::*;

use super::*;
use crate::base::cpu::{FORCE_PORTABLE, accelerated};
use crate::base::tests::seeded;
use crate::filter::Insert;
use crate::filter::bloom::ClassicBloom;
use crate::filter::cuckoo::ClassicCuckoo;
use crate::filter::window::Window;

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs an x86-64 processor with AVX2")]
fn the_portable_probe_gives_identical_bits_and_answers() {
    let is_accelerated = || accelerated(|cpu| cpu.has_avx2());
    assert!(is_accelerated(), "this processor has no AVX2, so there is nothing to compare");
    let run = |portable| {
        FORCE_PORTABLE.set(portable);
        assert_eq!(is_accelerated(), !portable);
        let mut results = Vec::new();
        for error in [0.25, 0.1, 0.03, 1e-2, 5e-3, 1e-3, 1e-4, 1e-9] {
            let note = |filter: &mut dyn FilterValue| {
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
fn a_refused_add_changes_nothing() {
    fn check<T: FilterValue>(mut filter: T) {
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
    check(cuckoo(0.01, 500, 0, 0));
    check(allocated(ClassicBloom::skeleton(0.01, 500, 0, false).unwrap()));
    check(allocated(ClassicCuckoo::skeleton(2048, 2, 20, 0).unwrap()));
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
            let how = AddOptions { now: clock, only_new, ..AddOptions::PLAIN };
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
        fn check<T: FilterValue>(make: impl Fn() -> T, items: &[u64]) -> bool {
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
        prop_assert!(check(|| allocated(ClassicCuckoo::skeleton(16, 2, 5, 2).unwrap()), &items));
    }
}
