use std::collections::HashMap;

use fastrand::Rng;

use super::*;
use crate::base::budget::Unlimited;
use crate::codec::error::DecodeError;
use crate::codec::value::Stored;
use crate::sketch::testing::*;

fn sketch(width: u64, depth: u64, size: CellSize) -> CountMin {
    CountMin::new(Shape::new(width, depth, size).unwrap(), &Unlimited).unwrap()
}

fn increment(sketch: &mut CountMin, item: &str, amount: i64) -> Result<u64, OutOfRange> {
    let mut outcome = None;
    sketch.increment(&[item.as_bytes()], |_| amount, |it| outcome = Some(it));
    outcome.unwrap()
}

fn estimates(sketch: &CountMin, items: Items) -> Vec<u64> {
    let mut estimates = Vec::new();
    sketch.query(items, |it| estimates.push(it));
    estimates
}

fn cells(sketch: &CountMin) -> Vec<i128> {
    let size = sketch.shape.cell_size;
    let all = 0..sketch.table.len() / size as usize;
    all.map(|cell| size.read(&sketch.table, cell).into()).collect()
}

struct Model {
    shape: Shape,
    cells: Vec<i128>,
    count: i128,
}

impl Model {
    fn cells_of(&self, item: &[u8]) -> Vec<usize> {
        let (width, depth) = (self.shape.width() as usize, self.shape.depth() as usize);
        let column = |row| murmur2::murmur2(item, row as u32) as usize % width;
        (0..depth).map(|row| row * width + column(row)).collect()
    }

    fn estimate(&self, item: &[u8]) -> u64 {
        self.cells_of(item).into_iter().map(|cell| self.cells[cell] as u64).min().unwrap()
    }

    fn increment(&mut self, item: &[u8], amount: i128) -> Result<u64, OutOfRange> {
        let (top, saturates) =
            (i128::from(self.shape.cell_size.top()), self.shape.cell_size == CellSize::Four);
        let mut live = self.cells_of(item);
        live.retain(|&cell| !saturates || self.cells[cell] < top);
        let sums: Vec<_> = live.iter().map(|&cell| self.cells[cell] + amount).collect();
        let max_count = i128::from(i64::MAX);
        let count =
            if saturates && self.count == max_count { max_count } else { self.count + amount };
        if count < 0 || sums.iter().any(|&sum| sum < 0) {
            return Err(OutOfRange::Underflow);
        } else if !saturates && (count > max_count || sums.iter().any(|&sum| sum > top)) {
            return Err(OutOfRange::Overflow);
        }
        self.count = count.min(max_count);
        live.into_iter().zip(sums).for_each(|(cell, sum)| self.cells[cell] = sum.min(top));
        let estimate = self.estimate(item);
        if saturates && estimate == top as u64 { Err(OutOfRange::Saturated) } else { Ok(estimate) }
    }
}

#[test]
fn batches_agree_with_a_plain_model() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let size = random.choice(CellSize::ALL).unwrap();
        let mut sketch = sketch(random.u64(1..60), random.u64(1..20), size);
        let mut model = Model { shape: sketch.shape, cells: cells(&sketch), count: 0 };
        let largest = random.choice([3, 200, size.top() as i64 / 3, i64::MAX]).unwrap();
        for _ in 0..10 {
            let len = random.usize(1..70);
            let items = skewed(&mut random, 100, len);
            let items = borrowed(&items);
            let amounts: Vec<_> = (0..len).map(|_| random.i64(-largest / 2..=largest)).collect();
            let mut expected =
                items.iter().zip(&amounts).map(|(it, &amount)| model.increment(it, amount.into()));
            sketch.increment(&items, |at| amounts[at], |it| assert_eq!(Some(it), expected.next()));
            assert_eq!(expected.next(), None);
            assert!(items.iter().map(|it| model.estimate(it)).eq(estimates(&sketch, &items)));
        }
        assert_eq!((cells(&sketch), sketch.count.into()), (model.cells, model.count));
        assert_eq!(reloaded(&sketch), sketch);
        assert_eq!(sketch.duplicate().unwrap(), sketch);
    }
}

#[test]
fn estimates_are_never_low_and_keep_to_the_error() {
    let shape = Shape::for_error(0.001, 0.01, CellSize::Four).unwrap();
    let mut sketch = CountMin::new(shape, &Unlimited).unwrap();
    let stream = skewed(&mut Rng::with_seed(1), 100_000, 100_000);
    sketch.add(&borrowed(&stream)).unwrap();
    let mut truth = HashMap::new();
    stream.iter().for_each(|item| *truth.entry(item).or_insert(0) += 1);
    for (item, count) in truth {
        assert!((count..=count + 100).contains(&estimates(&sketch, &[item])[0]));
    }
}

#[test]
fn a_saturated_cell_is_never_lowered() {
    let mut sketch = sketch(10, 2, CellSize::Four);
    assert_eq!(increment(&mut sketch, "a", 5_000_000_000), Err(OutOfRange::Saturated));
    assert_eq!(increment(&mut sketch, "a", -4_500_000_000), Err(OutOfRange::Saturated));
    assert_eq!((estimates(&sketch, &[b"a"])[0], sketch.count), (u32::MAX.into(), 500_000_000));
}

#[test]
fn adds_past_a_narrow_cell_are_reported() {
    let mut sketch = sketch(10, 2, CellSize::One);
    assert_eq!(sketch.add(&[&b"a"[..]; 300]), Err(255));
    assert_eq!(sketch.count, 255);
}

#[test]
fn shapes_follow_from_the_error_and_probability() {
    let shape = |error, probability| {
        Shape::for_error(error, probability, CellSize::Four).map(|it| (it.width(), it.depth()))
    };
    assert_eq!(shape(0.001, 0.01), Some((2000, 7)));
    assert_eq!(shape(0.5, 0.499_999_99), Some((4, 1)));
    assert_eq!([shape(0.5, 0.999_999_99), shape(0.5, 1e-46), shape(1e-300, 0.1)], [None; 3]);
}

#[test]
fn merges_agree_with_wide_arithmetic_or_change_nothing() {
    let mut merged = 0;
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let (width, size) = (random.u64(1..300), random.choice(CellSize::ALL).unwrap());
        let [mut target, a, b] = [(); 3].map(|()| {
            let mut sketch = sketch(width, 3, size);
            sketch.add(&borrowed(&skewed(&mut random, 500, 60))).unwrap();
            sketch
        });
        let weights = [1, 1, 1, 2, 3, 0, -1, 1 << 28, 1 << 56, i64::MIN];
        let sources: Vec<_> = (0..random.usize(1..4))
            .map(|_| Source {
                sketch: random.choice([None, Some(&a), Some(&b)]).unwrap(),
                weight: random.choice(weights).unwrap(),
            })
            .collect();
        let before = target.duplicate().unwrap();
        // The count is summed as a last cell.
        let numbers = |it: &CountMin| [cells(it), vec![it.count.into()]].concat();
        let (mut sums, mut fits) = (vec![0; numbers(&before).len()], true);
        for source in &sources {
            for (sum, number) in sums.iter_mut().zip(numbers(source.sketch.unwrap_or(&before))) {
                let product = number * i128::from(source.weight);
                *sum += product;
                fits &= i64::try_from(product).and(i64::try_from(*sum)).is_ok();
            }
        }
        let (count, cells) = sums.split_last().unwrap();
        fits &= *count >= 0 && cells.iter().all(|sum| (0..=size.top().into()).contains(sum));
        assert_eq!(target.merge(&sources).is_ok(), fits, "seed {seed}");
        assert_eq!(numbers(&target), if fits { sums } else { numbers(&before) });
        merged += u32::from(fits);
    }
    assert!((100..250).contains(&merged), "{merged}");
}

#[test]
fn any_history_is_saved_and_loaded_with_a_count_that_fits_a_reply() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let mut sketch = sketch(random.u64(1..9), 2, random.choice(CellSize::ALL).unwrap());
        for _ in 0..30 {
            let amount = random.i64(-i64::MAX..) >> random.choice([0, 0, 1, 31, 57, 62]).unwrap();
            if random.bool() {
                let _may_be_out_of_range =
                    increment(&mut sketch, &random.u8(..).to_string(), amount);
            } else {
                let _may_overflow = sketch.merge(&[Source { sketch: None, weight: amount }; 2]);
            }
            assert!(i64::try_from(sketch.count()).is_ok(), "seed {seed}");
            assert_eq!(reloaded(&sketch), sketch, "seed {seed}");
        }
    }
}

#[test]
fn the_limit_is_checked_before_allocating() {
    let shape = |width| Shape::new(width, 1, CellSize::Four).unwrap();
    let refusal = |width| CountMin::new(shape(width), &Limit(1000)).unwrap_err();
    assert!(matches!(refusal(1 << 50), Refusal::OverFilterLimit { .. }));
    assert_eq!(refusal(i64::MAX as u64), Refusal::OutOfMemory);
}

#[test]
fn encoding_1_loads() {
    for size in CellSize::ALL {
        let mut sketch = sketch(5, 2, size);
        increment(&mut sketch, "a", 7).unwrap();
        let mut fields = saved(&sketch);
        fields.0.truncate(4);
        fields.0.insert(3, (size as u64).to_le_bytes().to_vec());
        assert_eq!(CountMin::load(2, &mut fields.clone()), Err(DecodeError::UnknownVersion(2)));
        assert_eq!(CountMin::load(1, &mut fields), Ok(sketch));
    }
}

#[test]
fn damaged_fields_are_refused() {
    let sketch = sketch(5, 2, CellSize::Eight);
    assert_every_truncation_is_refused(&sketch);
    for (field, number) in [(0, 0), (0, 6), (0, u64::MAX), (1, 0), (1, 1 << 62), (4, 4), (4, 3)] {
        assert!(matches!(damaged(&sketch, field, &number.to_le_bytes()), DecodeError::Invalid(_)));
    }
    assert_eq!(damaged(&sketch, 3, &[0xff; 80]), "a cell is out of range".into());
}
