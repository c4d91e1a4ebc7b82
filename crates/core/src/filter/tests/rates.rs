//! Measured error rates and sizes. The benchmark measures the lowest rates, which take too long here.

use fastrand::Rng;

use super::*;
use crate::codec::value::Value;
use crate::filter::Query;
use crate::filter::window::Window;

/// Makes enough lookups to expect 3,000 false positives, so that noise is below the filters' margin.
#[track_caller]
fn assert_within(filter: &dyn FilterValue, error: f64) {
    let (measured, stats) = (rate_at(filter, 0, (3000.0 / error).max(3e6) as u64), filter.stats(0));
    assert!(measured <= error && stats.error_now <= error, "{measured} with {stats:?}");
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
fn bloom_filters_keep_their_rate_when_full_and_when_grown() {
    for error in [0.25, 0.05, 1e-2, 1e-3] {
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
    for error in [1e-2, 1e-3] {
        let filters: [Box<dyn FilterValue>; 2] =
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
