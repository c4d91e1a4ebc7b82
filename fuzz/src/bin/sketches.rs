//! Loads every type of sketch from RDB fields that were altered, dropped or given another encoding,
//! and parses decimal text.
#![no_main]

use bloomline_core::base::budget::{Budget, Refusal, Unlimited};
use bloomline_core::codec::value::Stored;
use bloomline_core::sketch::cms::{self, CellSize, CountMin, Source};
use bloomline_core::sketch::tdigest::number::decimal;
use bloomline_core::sketch::tdigest::{Compression, TDigest, WindowedTDigest};
use bloomline_core::sketch::topk::{self, TopK, WindowedTopK};
use bloomline_fuzz::{FieldEdit, alter_fields, saved};

const ITEMS: [&[u8]; 6] = [b"a", b"", b"a\0b", b"a", b"a longer name", b"c"];

/// A budget that allows a sketch one megabyte.
struct Megabyte;

impl Budget for Megabyte {
    fn allow(&self, total: u64, _extra: u64) -> Result<(), Refusal> {
        if total <= 1 << 20 { Ok(()) } else { Err(Refusal::OutOfMemory) }
    }
}

/// Whatever loads must take any use, and save as something that loads to the same bytes.
fn check<S: Stored>(mut sketch: S, encoding: u8, edits: &[FieldEdit], exercise: impl Fn(&mut S)) {
    exercise(&mut sketch);
    let mut fields = saved(&sketch);
    alter_fields(&mut fields, edits);
    let Ok(mut loaded) = S::load(u32::from(encoding % 3), &mut fields) else { return };
    exercise(&mut loaded);
    let fields = saved(&loaded);
    assert!(saved(&S::load(S::ENCODING, &mut fields.clone()).unwrap()) == fields);
    assert!(saved(&loaded.duplicate().unwrap()) == fields);
}

libfuzzer_sys::fuzz_target!(|input: (u8, u8, i64, Vec<FieldEdit>, Vec<&[u8]>)| {
    let (choice, encoding, amount, edits, words) = input;
    let values = words.iter().filter_map(|word| decimal(word)).filter(|it| it.is_finite());
    let values: Vec<_> = values.chain((0..40).map(f64::from)).collect();
    let times = [0, 1000, 4000, 2000, amount as u64 >> (choice / 4)];
    match usize::from(choice % 8) {
        4 => {
            let sketch = TopK::new(topk::Shape::with_defaults(3), &Unlimited).unwrap();
            check(sketch, encoding, &edits, |sketch| {
                sketch.add(&words, &Unlimited).unwrap();
                sketch.increment(&ITEMS, |_| amount as u32, |_| ()).unwrap();
                sketch.count(&ITEMS, |_| ());
                assert!(sketch.list().unwrap().len() <= sketch.shape().k as usize);
            });
        }
        5 => {
            check(TDigest::new(Compression::new(3).unwrap()), encoding, &edits, |digest| {
                let _may_overflow = digest.add(&values, &Unlimited);
                let _may_overflow = digest.merge(&mut digest.duplicate().unwrap(), &Unlimited);
                let mut estimator = digest.estimator().unwrap();
                for value in values.iter().take(8) {
                    estimator.quantile(value.abs().fract());
                    estimator.rank(*value);
                    estimator.cdf(*value);
                }
                estimator.by_reverse_rank(amount.unsigned_abs());
                estimator.trimmed_mean(0.1, 0.9);
            });
        }
        6 => {
            let sketch = WindowedTopK::new(topk::Shape::with_defaults(2), 10, &Unlimited).unwrap();
            check(sketch, encoding, &edits, |sketch| {
                for time in times {
                    let k = sketch.shape().k as usize;
                    let list = sketch.list_at(time).unwrap();
                    assert!(list.ranked().unwrap().len() <= k);
                    list.query(&ITEMS, |_| ());
                    // A sketch without slices may claim a table of any size.
                    if sketch.add(time, &words, &Megabyte).is_ok() {
                        sketch.increment(&ITEMS, |_| amount as u32, |_| ()).unwrap();
                    }
                }
            });
        }
        7 => {
            let digest = WindowedTDigest::new(Compression::new(1).unwrap(), 10);
            check(digest, encoding, &edits, |digest| {
                for time in times {
                    let _may_overflow = digest.add(time, &values, &Unlimited);
                    let mut snapshot = digest.snapshot(time.saturating_add(5000)).unwrap();
                    let mut estimator = snapshot.estimator().unwrap();
                    estimator.quantile(0.99);
                    estimator.rank(values[0]);
                    TDigest::load(TDigest::ENCODING, &mut saved(&snapshot)).unwrap();
                }
            });
        }
        size => {
            let shape = cms::Shape::new(3, 2, CellSize::ALL[size]).unwrap();
            check(CountMin::new(shape, &Unlimited).unwrap(), encoding, &edits, |sketch| {
                sketch.increment(&ITEMS, |_| amount.max(-i64::MAX), |_| ());
                let _may_overflow = sketch.add(&words);
                let _may_overflow = sketch.merge(&[Source { sketch: None, weight: amount % 5 }]);
                sketch.query(&ITEMS, |_| ());
            });
        }
    }
});
