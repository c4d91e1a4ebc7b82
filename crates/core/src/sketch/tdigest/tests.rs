use std::f64::consts::PI;

use fastrand::Rng;

use super::number::decimal;
use super::*;
use crate::base::budget::Unlimited;
use crate::codec::error::DecodeError;
use crate::codec::value::{Stored, Value};
use crate::sketch::testing::*;

fn digest(compression: u64, values: &[f64]) -> TDigest {
    let mut digest = TDigest::new(Compression::new(compression).unwrap());
    digest.add(values, &Unlimited).unwrap();
    digest
}

fn whole_numbers(count: u32) -> Vec<f64> {
    (0..count).map(f64::from).collect()
}

fn doubled(digest: &mut TDigest) -> Result<TDigest, NotAdded> {
    let mut sum = TDigest::new(digest.compression);
    sum.merge(digest, &Unlimited)?;
    sum.merge(digest, &Unlimited)?;
    Ok(sum)
}

/// Appends one node at a time, and sorts the whole list to fold it.
#[derive(Default)]
struct Model {
    compression: usize,
    nodes: Vec<Node>,
    merged: usize,
    folds: u64,
}

impl Model {
    fn append(&mut self, node: Node) {
        if self.nodes.len() >= 6 * self.compression + 9 {
            self.fold();
        }
        self.nodes.push(node);
    }

    fn fold(&mut self) {
        if self.merged == self.nodes.len() {
            return;
        }
        let mut sorted = std::mem::take(&mut self.nodes);
        sorted.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        let n: f64 = sorted.iter().map(|node| node.weight).sum();
        let k = self.compression as f64 / (2.0 * PI * n * n.ln());
        let (mut open, mut s) = (sorted[0], 0.0);
        for &next in &sorted[1..] {
            let u = open.weight + next.weight;
            let (a, b) = (s / n, (s + u) / n);
            if u * k <= a * (1.0 - a) && u * k <= b * (1.0 - b) {
                open =
                    Node { mean: open.mean + (next.mean - open.mean) * next.weight / u, weight: u };
            } else {
                s += open.weight;
                self.nodes.push(std::mem::replace(&mut open, next));
            }
        }
        self.nodes.push(open);
        (self.merged, self.folds) = (self.nodes.len(), self.folds + 1);
    }
}

#[test]
fn adds_folds_and_merges_agree_with_a_plain_model() {
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let compression = random.choice([1, 2, 10, 100]).unwrap();
        let mut ours = digest(compression, &[]);
        let mut model = Model { compression: compression as usize, ..Model::default() };
        // Merged nodes with equal means have no set order, so ties come only without merges.
        let ties = seed % 2 == 0;
        for _ in 0..30 {
            let len = random.choice([1, 5, 700]).unwrap();
            let mut value = || if ties { random.i8(..).into() } else { random.f64() * 9.0 - 3.0 };
            let values: Vec<f64> = (0..len).map(|_| value()).collect();
            if !ties && random.u8(..4) == 0 {
                let mut input = digest(200, &values);
                ours.merge(&mut input, &Unlimited).unwrap();
                model.fold();
                input.nodes.iter().for_each(|&node| model.append(node));
            } else {
                ours.add(&values, &Unlimited).unwrap();
                values.iter().for_each(|&mean| model.append(Node { mean, weight: 1.0 }));
            }
            if random.u8(..4) == 0 {
                ours.fold().unwrap();
                model.fold();
            }
            assert_eq!((&ours.nodes, ours.folds), (&model.nodes, model.folds), "seed {seed}");
            let weight = |nodes: &[Node]| nodes.iter().map(|node| node.weight as u64).sum();
            assert_eq!(ours.merged().weight, weight(&model.nodes[..model.merged]));
            assert_eq!(ours.unmerged().weight, weight(&model.nodes[model.merged..]));
        }
        assert_eq!(ours.duplicate().unwrap(), ours);
        let loaded = reloaded(&ours);
        ours.fold().unwrap();
        assert_eq!(loaded, ours);
    }
}

#[test]
fn a_few_values_have_exact_ranks() {
    for count in 1..=35 {
        let mut digest = digest(100, &whole_numbers(count));
        let mut estimator = digest.estimator().unwrap();
        for rank in 0..count {
            let (value, reverse) = (f64::from(rank), count - 1 - rank);
            assert_eq!(estimator.by_rank(rank.into()), value);
            assert_eq!(estimator.by_reverse_rank(reverse.into()), value);
            assert_eq!(estimator.rank(value), Some(rank.into()));
            assert_eq!(estimator.reverse_rank(value), Some(reverse.into()));
        }
    }
}

#[test]
fn estimates_are_close_and_do_not_depend_on_the_order_of_asking() {
    let mut random = Rng::with_seed(1);
    let mut values = whole_numbers(100_000);
    random.shuffle(&mut values);
    let mut digest = digest(100, &values);
    let mut alone = digest.try_clone().unwrap();
    let mut estimator = digest.estimator().unwrap();
    for _ in 0..1000 {
        let fraction = random.f64();
        let (value, cdf) = (estimator.quantile(fraction), estimator.cdf(fraction * 1e5));
        assert!((value / 1e5 - fraction).abs() < 0.02 && (cdf - fraction).abs() < 0.02);
        assert_eq!(alone.estimator().unwrap().quantile(fraction), value);
        assert_eq!(alone.estimator().unwrap().cdf(fraction * 1e5), cdf);
    }
    assert!((estimator.trimmed_mean(0.2, 0.8) / 5e4 - 1.0).abs() < 0.02);
}

#[track_caller]
fn assert_estimates_rise_within_the_range(digest: &mut TDigest) {
    let (min, max) = (digest.min(), digest.max());
    let mut estimator = digest.estimator().unwrap();
    let (mut last_value, mut last_cdf) = (min, 0.0);
    for fraction in (0..=200).map(|step| f64::from(step) / 200.0) {
        let value = estimator.quantile(fraction);
        let cdf = estimator.cdf(value);
        assert!((last_value..=max).contains(&value) && (last_cdf..=1.0).contains(&cdf));
        assert!(estimator.rank(value) >= Some(0) && estimator.reverse_rank(value) >= Some(0));
        assert!(estimator.trimmed_mean(fraction.min(0.999), fraction.next_up()).is_finite());
        (last_value, last_cdf) = (value, cdf);
    }
}

#[test]
fn values_near_the_largest_double_do_not_overflow() {
    let mut random = Rng::with_seed(1);
    let extreme =
        |_| f64::MAX * (1.0 - random.f64() / 2.0) * if random.bool() { 1.0 } else { -1.0 };
    let mut digest = digest(10, &(0..5000).map(extreme).collect::<Vec<_>>());
    assert_estimates_rise_within_the_range(&mut digest);
    assert_eq!(reloaded(&digest), digest);
    assert_eq!(doubled(&mut digest).unwrap().observations(), 10_000);

    let mut overflowed = saved(&digest);
    overflowed.0[12] = f64::INFINITY.to_le_bytes().to_vec();
    assert_estimates_rise_within_the_range(&mut TDigest::load(0, &mut overflowed).unwrap());
}

#[test]
fn the_count_stays_exact_up_to_its_limit() {
    for compression in [1, 100] {
        let (mut digest, mut count) = (digest(compression, &[1.5]), 1u64);
        for step in 1..63 {
            digest = doubled(&mut digest).unwrap();
            digest.add(&[f64::from(step * 37 % 61)], &Unlimited).unwrap();
            count = 2 * count + 1;
            assert_eq!(digest.observations(), count);
            assert_eq!(reloaded(&digest).observations(), count);
            assert_estimates_rise_within_the_range(&mut reloaded(&digest));
        }
        let before = digest.try_clone().unwrap();
        assert_eq!(digest.add(&[1.0], &Unlimited), Err(NotAdded::TooManyObservations));
        assert_eq!(digest, before);
        assert_eq!(doubled(&mut digest), Err(NotAdded::TooManyObservations));
    }
}

#[test]
fn values_above_a_huge_weight_still_join() {
    let mut digest = digest(1, &[-1.0]);
    (0..62).for_each(|_| digest = doubled(&mut digest).unwrap());
    digest.add(&whole_numbers(2000), &Unlimited).unwrap();
    assert!(reloaded(&digest).nodes.len() < 40, "{}", digest.nodes.len());
}

#[test]
fn a_stored_digest_with_more_nodes_than_its_capacity_loads_whole() {
    let heavy = Node { mean: -1.0, weight: 2f64.powi(62) };
    let light = whole_numbers(100).into_iter().map(|mean| Node { mean, weight: 1.0 });
    let nodes = [heavy].into_iter().chain(light).collect();
    let (merged_nodes, merged_weight) = (101, 1 << 62);
    let long = TDigest { nodes, merged_nodes, merged_weight, ..digest(1, &[]) };
    let long = TDigest { min: -1.0, max: 99.0, ..long };
    let mut loaded = reloaded(&long);
    assert_eq!(loaded, long);
    loaded.add(&[5.0], &Unlimited).unwrap();
    assert_estimates_rise_within_the_range(&mut loaded);
}

#[test]
fn any_history_is_saved_and_loaded_with_the_same_answers() {
    let answers = |digest: &mut TDigest| {
        let exact = (digest.observations(), digest.min().to_bits(), digest.max().to_bits());
        let mut estimator = digest.estimator().unwrap();
        let quantiles = [0.0, 0.01, 0.5, 0.99, 1.0].map(|it| estimator.quantile(it).to_bits());
        (exact, quantiles, [-1.0, 0.5, 1e300].map(|it| estimator.rank(it)))
    };
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let mut ours = digest(random.choice([1, 1, 2, 10, 100]).unwrap(), &[]);
        for _ in 0..40 {
            let scale = random.choice([0.0, 5e-324, 1.0, 1e9, f64::MAX]).unwrap();
            let len = random.choice([0, 1, 3, 120]).unwrap();
            let values: Vec<_> = (0..len).map(|_| (random.f64() * 2.0 - 1.0) * scale).collect();
            let _may_overflow = match random.u8(..4) {
                0 => ours.merge(&mut digest(random.u64(1..200), &values), &Unlimited),
                1 => (0..random.u8(1..12))
                    .try_for_each(|_| ours.merge(&mut ours.try_clone().unwrap(), &Unlimited)),
                _ => ours.add(&values, &Unlimited),
            };
            let mut loaded = reloaded(&ours);
            assert_eq!(saved(&loaded), saved(&ours), "seed {seed}");
            assert_eq!(
                answers(&mut loaded),
                answers(&mut ours.duplicate().unwrap()),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_huge_digest_is_not_folded_for_each_small_input() {
    let mut huge = digest(1_000_000, &whole_numbers(20_000));
    (0..100).for_each(|_| huge.merge(&mut digest(1, &[0.5]), &Unlimited).unwrap());
    assert_eq!((huge.folds(), huge.observations()), (1, 20_100));
}

#[test]
fn memory_follows_the_values_and_keeps_to_the_limit() {
    let mut digest = digest(Compression::MAX, &[]);
    for value in whole_numbers(10) {
        digest.add(&[value], &Limit(250)).unwrap();
    }
    let before = digest.try_clone().unwrap();
    assert!(digest.bytes() <= 250);
    assert!(matches!(digest.add(&[-1.0; 5], &Limit(250)), Err(NotAdded::Refused(_))));
    assert_eq!(digest, before);
}

#[test]
fn numbers_are_read_as_the_server_reads_them() {
    for word in ["+1", ".5", "7.", "1e3", "2.5E-1", "010", "-0", "0e999", "5e-324", "inf", "-Inf"] {
        assert_eq!(decimal(word.as_bytes()).map(f64::to_bits), word.parse().ok().map(f64::to_bits));
    }
    for word in ["", " 1", "1 ", "nan", "1e309", "1e-400", "1e", ".", "-", "1,5", "1\0", "infx"] {
        assert_eq!(decimal(word.as_bytes()), None, "{word:?}");
    }
}

#[test]
fn damaged_fields_are_refused() {
    let digest = digest(100, &[1.0, 2.0, 3.0]);
    assert_every_truncation_is_refused(&digest);
    let doubles = [0, 1, 2, 7, 8, 9, 10, 12, 14].into_iter().flat_map(|field| {
        [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].map(|it| (field, it.to_bits()))
    });
    let plausible = [(0, 0.0), (0, 100.5), (1, 1.5), (2, 2.5), (7, 4.0), (10, 0.5), (12, 0.0f64)];
    let integers = [(3, 0), (3, 1 << 40), (4, u64::MAX), (5, 1)];
    for (field, bits) in doubles.chain(plausible.map(|it| (it.0, it.1.to_bits()))).chain(integers) {
        assert!(matches!(damaged(&digest, field, &bits.to_le_bytes()), DecodeError::Invalid(_)));
    }
    assert_eq!(TDigest::load(1, &mut saved(&digest)), Err(DecodeError::UnknownVersion(1)));
}
