use std::collections::HashMap;

use fastrand::Rng;
use murmur2::murmur2;

use super::*;
use crate::base::budget::Unlimited;
use crate::codec::error::DecodeError;
use crate::codec::value::Stored;
use crate::sketch::testing::*;

fn topk(k: u32, width: u32, depth: u32, decay: f64) -> TopK {
    TopK::new(Shape { k, width, depth, decay }, &Unlimited).unwrap()
}

fn increment(topk: &mut TopK, items: Items, amounts: &[u32]) -> Vec<Option<Vec<u8>>> {
    let mut expelled = Vec::new();
    let keep = |name: Option<&[u8]>| expelled.push(name.map(<[u8]>::to_vec));
    topk.increment(items, |at| amounts[at], keep).unwrap();
    expelled
}

fn counts(topk: &TopK, items: Items) -> Vec<u32> {
    let mut counts = Vec::new();
    topk.count(items, |it| counts.push(it));
    counts
}

fn list(topk: &TopK) -> Vec<(&[u8], u32)> {
    topk.list().unwrap().collect()
}

/// Runs the trials one by one, and searches the heap from end to end.
struct Model {
    shape: Shape,
    cells: HashMap<(u32, u32), (u32, u32)>,
    heap: Vec<(Option<Vec<u8>>, u32)>,
    random: Rng,
}

impl Model {
    fn new(shape: Shape, seed: u64) -> Self {
        let heap = vec![(None, 0); shape.k as usize];
        Self { shape, cells: HashMap::new(), heap, random: Rng::with_seed(seed) }
    }

    fn add(&mut self, item: &[u8], amount: u32) -> Option<Vec<u8>> {
        let (fingerprint, mut largest) = (murmur2(item, 1919), 0);
        for row in 0..self.shape.depth {
            let cell = self.cells.entry((row, murmur2(item, row) % self.shape.width)).or_default();
            if cell.1 == 0 || cell.0 == fingerprint {
                *cell = (fingerprint, cell.1 + amount);
            } else {
                for trial in 0..amount {
                    cell.1 -= u32::from(self.random.f64() < self.shape.decay.powi(cell.1 as i32));
                    if cell.1 == 0 {
                        *cell = (fingerprint, amount - trial);
                        break;
                    }
                }
            }
            largest = largest.max(if cell.0 == fingerprint { cell.1 } else { 0 });
        }
        if largest < self.heap[0].1 {
            return None;
        }
        let found = self.heap.iter().position(|entry| entry.0.as_deref() == Some(item));
        let start = found.unwrap_or(0);
        let old = std::mem::replace(&mut self.heap[start], (Some(item.to_vec()), largest));
        let mut at = start;
        while let Some(child) =
            (2 * at + 1..self.heap.len()).take(2).min_by_key(|&child| self.heap[child].1)
            && (self.heap[child].1 < largest || (at == start && self.heap[child].1 == largest))
        {
            self.heap.swap(at, child);
            at = child;
        }
        old.0.filter(|_| found.is_none() && old.1 > 0)
    }

    fn list(&self) -> Vec<(&[u8], u32)> {
        let listed = self.heap.iter().filter(|entry| entry.1 > 0);
        let mut list: Vec<_> = listed.map(|it| (it.0.as_deref().unwrap(), it.1)).collect();
        list.sort_by_key(|entry| std::cmp::Reverse(entry.1));
        list
    }
}

#[test]
fn without_chance_batches_agree_with_a_plain_model() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let decay = random.choice([1.0, 1e-300]).unwrap();
        let mut topk = topk(random.u32(1..30), random.u32(1..50), random.u32(1..20), decay);
        let mut model = Model::new(topk.shape(), seed);
        for _ in 0..10 {
            let (len, amounts) = (random.usize(1..70), random.choice([1..2, 0..40]).unwrap());
            let items = skewed(&mut random, 200, len);
            let items = borrowed(&items);
            let amounts: Vec<_> = (0..len).map(|_| random.u32(amounts.clone())).collect();
            let expected = items.iter().zip(&amounts).map(|(item, &it)| model.add(item, it));
            assert!(expected.eq(increment(&mut topk, &items, &amounts)), "seed {seed}");
            assert_eq!(list(&topk), model.list());
            for (item, count) in items.iter().zip(counts(&topk, &items)) {
                let listed = model.list().iter().any(|entry| entry.0 == *item);
                assert_eq!(topk.is_listed(item), listed);
                assert!(count > 0 || !listed);
            }
        }
        assert_eq!(topk.keeper.gambles, 0);
        assert_eq!(reloaded(&topk).bytes(), topk.bytes());
    }
}

#[test]
fn copies_draw_alike_however_the_stream_is_cut() {
    let mut random = Rng::with_seed(1);
    let mut original = topk(10, 8, 7, 0.9);
    for _ in 0..20 {
        let stream = skewed(&mut random, 1000, 300);
        let stream = borrowed(&stream);
        let amounts: Vec<_> = (0..300).map(|_| random.choice([1, 1, 5, 900]).unwrap()).collect();
        let copies = [reloaded(&original), original.duplicate().unwrap()];
        increment(&mut original, &stream, &amounts);
        for (mut copy, len) in copies.into_iter().zip([1, 37]) {
            for (items, amounts) in stream.chunks(len).zip(amounts.chunks(len)) {
                increment(&mut copy, items, amounts);
            }
            assert_eq!(saved(&copy), saved(&original));
        }
    }
}

#[test]
fn any_history_is_saved_and_loaded_with_the_same_answers() {
    let names: Items = &[b"", b"\0", b"a", b"a\0b", b"\xff", &[7; 300], b"b", b"c"];
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let decay = random.choice([f64::MIN_POSITIVE, 0.9, 1.0 - 1e-9, 1.0]).unwrap();
        let mut topk = topk(random.u32(1..9), random.u32(1..9), random.u32(1..20), decay);
        for _ in 0..20 {
            let amount = random.choice([0, 1, 1, 100_000, u32::MAX - 1, u32::MAX]).unwrap();
            increment(&mut topk, &[random.choice(names).unwrap()], &[amount]);
            let loaded = reloaded(&topk);
            assert_eq!(saved(&loaded), saved(&topk), "seed {seed}");
            assert_eq!(
                (list(&loaded), counts(&loaded, names)),
                (list(&topk), counts(&topk, names))
            );
        }
    }
}

/// Replicas and AOFs repeat the draws, so no release may change them.
#[test]
fn the_draws_are_frozen() {
    let mut topk = topk(3, 2, 2, 0.99);
    for step in 0..500u32 {
        let item = [(step * step % 11) as u8];
        increment(&mut topk, &[&item], &[[1, 7, 1, 300][step as usize % 4]]);
    }
    let bytes = Vec::from(saved(&topk).0).concat();
    assert_eq!(
        (topk.keeper.gambles, xxhash_rust::xxh3::xxh3_64(&bytes)),
        (92, 14_049_516_735_180_254_052)
    );
}

#[test]
fn an_item_that_keeps_coming_takes_over_a_cell() {
    for name in 0..100u8 {
        let mut topk = topk(1, 1, 1, 0.9);
        increment(&mut topk, &[b"old"], &[20]);
        for _ in 0..300 {
            topk.add(&[&[name]], &Unlimited).unwrap();
        }
        assert_eq!(list(&topk)[0].0, [name]);
    }
}

#[test]
fn skipped_trials_come_out_as_those_run_one_by_one() {
    const ROUNDS: u32 = 400;
    for (decay, held, amount) in
        [(0.9, 3, 1), (0.9, 5, 10), (0.9, 40, 300), (0.9, 40, 1500), (0.999, 1000, 900)]
    {
        // What the newcomer holds in the end, or minus what the old item does.
        let outcome = |(fingerprint, count): (u32, u32)| {
            f64::from(count) * if fingerprint == murmur2(b"old", 1919) { -1.0 } else { 1.0 }
        };
        let (ours, plain): (Vec<_>, Vec<_>) = (0..ROUNDS)
            .map(|round| {
                let (mut topk, item) = (topk(1, 1, 1, decay), round.to_le_bytes());
                let mut model = Model::new(topk.shape(), round.into());
                increment(&mut topk, &[b"old", &item], &[held, amount]);
                model.add(b"old", held);
                model.add(&item, amount);
                let cell = Cell::from_bytes(topk.table.as_chunks().0[0]);
                (outcome((cell.fingerprint, cell.count)), outcome(model.cells[&(0, 0)]))
            })
            .unzip();
        let [(mean, spread), (plain_mean, plain_spread)] = [ours, plain].map(|outcomes| {
            let mean = outcomes.iter().sum::<f64>() / f64::from(ROUNDS);
            let squares = outcomes.iter().map(|it| (it - mean).powi(2)).sum::<f64>();
            (mean, (squares / f64::from(ROUNDS)).sqrt())
        });
        let case = format!("{held}, {amount}: {mean} ± {spread}, {plain_mean} ± {plain_spread}");
        assert!((mean - plain_mean).abs() < plain_spread / 4.0, "{case}");
        assert!((0.7..1.4).contains(&(spread / plain_spread)), "{case}");
    }
}

#[test]
fn the_largest_increments_end_and_counts_saturate() {
    for decay in [1.0, 1.0 - f64::EPSILON, 1.0 - 1e-9, 0.9, f64::MIN_POSITIVE] {
        let mut topk = topk(2, 1, 3, decay);
        increment(&mut topk, &[b"a", b"a", b"a"], &[u32::MAX, 5, 1]);
        assert_eq!(list(&topk), [(&b"a"[..], u32::MAX)]);
        increment(&mut topk, &[&b"b"[..]; 1000], &[u32::MAX; 1000]);
        assert_eq!(topk.is_listed(b"b"), decay > 0.9, "{decay}");
    }
}

#[test]
fn auto_finds_the_top_hundred() {
    let stream = skewed(&mut Rng::with_seed(1), 100_000, 300_000);
    let mut truth = HashMap::new();
    stream.iter().for_each(|item| *truth.entry(&item[..]).or_insert(0) += 1);
    let mut counts: Vec<u32> = truth.values().copied().collect();
    counts.sort_unstable();
    let mut topk = TopK::new(Shape::auto(100), &Unlimited).unwrap();
    topk.add(&borrowed(&stream), &Unlimited).unwrap();
    let is_top = |entry: &(&[u8], u32)| truth[entry.0] >= counts[counts.len() - 100];
    assert!(topk.list().unwrap().filter(is_top).count() >= 98);
}

#[test]
fn names_keep_their_nuls_and_may_be_empty() {
    let names: Items = &[b"a\0b", b"", b"\0"];
    let mut topk = topk(3, 1000, 2, 0.9);
    increment(&mut topk, names, &[3, 1, 2]);
    let mut topk = reloaded(&topk);
    assert_eq!(list(&topk), [(names[0], 3), (names[2], 2), (names[1], 1)]);
    assert!(names.iter().all(|name| topk.is_listed(name)));
    assert_eq!(increment(&mut topk, &[b"new"], &[9]), [Some(Vec::new())]);
}

#[test]
fn limits_cover_the_table_the_heap_and_the_names() {
    for (k, width) in [(u32::MAX, 1), (1, u32::MAX)] {
        let refusal = TopK::new(Shape { k, width, depth: 1, decay: 0.9 }, &Limit(1 << 20)).err();
        assert!(matches!(refusal, Some(Refusal::OverFilterLimit { .. })));
    }
    let mut topk = topk(3, 8, 7, 0.9);
    let (before, limit) = (saved(&topk), Limit(topk.bytes() + 100));
    assert_eq!(topk.add(&[b"a", &[0; 101]], &limit).unwrap_err().at, 0);
    assert_eq!(saved(&topk), before);
    topk.add(&[&[0; 100]], &limit).unwrap();
    assert_eq!(topk.bytes(), limit.0);
}

#[test]
fn damaged_fields_are_refused() {
    let topk = topk(2, 3, 4, 0.9);
    assert_every_truncation_is_refused(&topk);
    let numbers = [0, 5, u32::MAX.into(), 1 << 32, f64::NAN.to_bits(), 1.5f64.to_bits()];
    for (field, number) in (0..4).flat_map(|field| numbers.map(|it| (field, it))) {
        // As doubles, the small numbers are valid decays.
        if field < 3 || !Shape::is_valid_decay(f64::from_bits(number)) {
            assert!(matches!(
                damaged(&topk, field, &number.to_le_bytes()),
                DecodeError::Invalid(_)
            ));
        }
    }
    for field in 4..8 {
        assert!(matches!(damaged(&topk, field, &[]), DecodeError::Invalid(_)));
    }
    assert_eq!(TopK::load(1, &mut saved(&topk)).err(), Some(DecodeError::UnknownVersion(1)));
}
