use fastrand::Rng;

use super::*;
use crate::base::budget::Unlimited;
use crate::codec::error::DecodeError;
use crate::codec::value::{Stored, Value};
use crate::sketch::testing::*;

fn digest(compression: u64, seconds: u32) -> WindowedTDigest {
    WindowedTDigest::new(Compression::new(compression).unwrap(), seconds)
}

#[test]
fn it_counts_all_of_the_window_and_nothing_a_slice_older() {
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let mut digest = digest(random.choice([1, 10, 100]).unwrap(), 60);
        // Each value is the time of its add, so the least one shows how far back the digest reaches.
        let (mut now, mut added) = (START, Vec::new());
        for _ in 0..200 {
            now += time_step(&mut random, 60_000);
            let values = vec![now as f64; random.choice([0, 1, 50]).unwrap()];
            if !values.is_empty() {
                digest.add(now, &values, &Unlimited).unwrap();
                added.extend(values);
            }
            let since = |age: u64| &added[added.partition_point(|&it| it < (now - age) as f64)..];
            let snapshot = digest.snapshot(now).unwrap();
            let seen = &added[added.len() - snapshot.observations() as usize..];
            assert!((since(60_000).len()..=since(62_999).len()).contains(&seen.len()), "{seed}");
            let ends = [seen.first(), seen.last()].map(|it| it.unwrap_or(&f64::NAN).to_bits());
            assert_eq!([snapshot.min(), snapshot.max()].map(f64::to_bits), ends);
        }
    }
}

#[test]
fn the_p99_of_five_minutes_is_close_in_rank_and_takes_little_memory() {
    for (seed, drift) in [(1, 0.0), (2, 0.0), (3, 0.01), (4, -0.01)] {
        let (mut random, mut digest) = (Rng::with_seed(seed), digest(100, 300));
        let (mut added, mut largest) = (Vec::new(), 0);
        for second in 0..600u32 {
            let scale = (drift * f64::from(second)).exp();
            let values: Vec<_> = (0..400).map(|_| scale / (1.0 - random.f64()).sqrt()).collect();
            digest.add(START + u64::from(second) * 1000, &values, &Unlimited).unwrap();
            added.extend(values);
            largest = largest.max(digest.bytes());
        }
        let mut snapshot = digest.snapshot(START + 599_000).unwrap();
        let seen = &added[added.len() - snapshot.observations() as usize..];
        let mut estimator = snapshot.estimator().unwrap();
        for (quantile, tolerance) in [(0.5, 0.02), (0.9, 0.01), (0.99, 0.001), (0.999, 0.0002)] {
            let estimate = estimator.quantile(quantile);
            let rank = seen.iter().filter(|&&it| it < estimate).count() as f64 / seen.len() as f64;
            assert!((rank - quantile).abs() < tolerance, "seed {seed}: {rank} for {quantile}");
        }
        assert!(largest < 150_000, "{largest}");
    }
}

#[test]
fn after_any_history_a_loaded_or_copied_digest_goes_on_as_the_original_does() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let (mut digest, mut now) = (digest(random.choice([1, 5, 400]).unwrap(), 10), START);
        for _ in 0..40 {
            let mut copies = [reloaded(&digest), digest.duplicate().unwrap()];
            now += time_step(&mut random, 10_000);
            let scale = random.choice([0.0, 5e-324, 1.0, f64::MAX]).unwrap();
            let len = random.choice([0, 1, 150]).unwrap();
            let values: Vec<_> = (0..len).map(|_| (random.f64() * 2.0 - 1.0) * scale).collect();
            // The clock may step back.
            let time = now - random.choice([0, 0, 5000]).unwrap();
            digest.add(time, &values, &Unlimited).unwrap();
            for copy in &mut copies {
                copy.add(time, &values, &Unlimited).unwrap();
                assert_eq!(*copy, digest, "seed {seed}");
            }
            let mut snapshot = digest.snapshot(now).unwrap();
            let median = snapshot.estimator().unwrap().quantile(0.5);
            assert_eq!(median.is_finite(), reloaded(&snapshot).observations() > 0);
        }
    }
}

#[test]
fn the_limit_covers_every_slice_and_a_refusal_changes_nothing() {
    let mut digest = digest(1000, 10);
    let limit = Limit(digest.bytes() + 25 * 16);
    (0..2).for_each(|second| digest.add(START + second * 1000, &[1.0; 10], &limit).unwrap());
    let before = saved(&digest);
    for time in [START + 1000, START + 2000] {
        assert!(matches!(digest.add(time, &[1.0; 6], &limit), Err(NotAdded::Refused(_))));
        assert_eq!(saved(&digest), before);
    }
    digest.add(START + 20_000, &[1.0; 25], &limit).unwrap();
    assert_eq!(digest.bytes(), limit.0);
}

#[test]
fn damaged_fields_are_refused() {
    let mut digest = digest(100, 10);
    digest.add(START, &[1.0, 2.0], &Unlimited).unwrap();
    assert_every_truncation_is_refused(&digest);
    let last = saved(&digest).0.len() - 1;
    for (field, bits) in [(0, 0), (1, u64::MAX), (2, 0), (2, 50), (last, 3f64.to_bits())] {
        assert!(matches!(damaged(&digest, field, &bits.to_le_bytes()), DecodeError::Invalid(_)));
    }
    assert_eq!(WindowedTDigest::load(2, &mut saved(&digest)), Err(DecodeError::UnknownVersion(2)));
}
