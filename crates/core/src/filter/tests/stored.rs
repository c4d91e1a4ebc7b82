//! Stored forms against plain models.

use std::collections::HashMap;

use proptest::prelude::*;

use super::*;
use crate::base::tests::seeded;
use crate::codec::error::DecodeError;
use crate::codec::fields::{Fields, Writer};
use crate::codec::regions::Regions;
use crate::codec::value::Stored;
use crate::filter::bloom::ClassicBloom;
use crate::filter::catalog;
use crate::filter::cuckoo::ClassicCuckoo;
use crate::filter::window::Window;

fn saved(filter: &dyn FilterValue) -> Fields {
    let mut fields = Fields::default();
    filter.save(&mut fields).unwrap();
    fields
}

/// Loads fields as the type of `like`.
fn loaded(like: &dyn FilterValue, mut fields: Fields) -> Result<Box<dyn FilterValue>, DecodeError> {
    let kind = catalog::kind_holding(like)?;
    (kind.load)(kind.encoding, &mut fields)
}

fn reloaded(filter: &mut dyn FilterValue, by_chunks: bool) -> Box<dyn FilterValue> {
    if by_chunks { dumped(filter, |_| {}).unwrap() } else { loaded(filter, saved(filter)).unwrap() }
}

/// Small and loose, so that growth, shared fingerprints and saturated counters are all common.
fn any_filter() -> impl Strategy<Value = (usize, f64, u64, u16)> {
    (0..6usize, prop::sample::select(vec![0.25, 0.01, 1e-12, 1e-24]), 4..40u64, 1..4u16)
}

fn make((kind, error, capacity, expansion): (usize, f64, u64, u16)) -> Box<dyn FilterValue> {
    match kind {
        0 => Box::new(bloom(error, capacity, expansion, 0)),
        1 => Box::new(cuckoo(error, capacity, expansion, 0)),
        2 => Box::new(counting(error, capacity * 30)),
        3 => Box::new(allocated(Window::skeleton(error, capacity, 60, 0))),
        4 => Box::new(allocated(ClassicBloom::skeleton(error, capacity, expansion, true).unwrap())),
        _ => Box::new(allocated(ClassicCuckoo::skeleton(capacity * 8, 4, 20, 1).unwrap())),
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_live_member_goes_missing(settings in any_filter(), seed: u64) {
        let (mut filter, mut random) = (make(settings), fastrand::Rng::with_seed(seed));
        let mut live: Vec<u64> = Vec::new();
        for step in 0..3000 {
            let can_delete = filter.removal().is_some() && !live.is_empty();
            match random.u16(..1000) {
                0..3 => {
                    let copy = reloaded(&mut *filter, random.bool());
                    prop_assert_eq!(saved(&*copy), saved(&*filter));
                    filter = copy;
                }
                // Waves of growth and of deletion.
                roll if can_delete && roll < [250, 700][step / 1000 % 2] => {
                    remove(&mut *filter, [live.swap_remove(random.usize(..live.len()))]);
                }
                roll => {
                    let item = if roll % 8 == 0 { random.u64(..2) } else { random.u64(..2000) };
                    live.extend((add(&mut *filter, [item]) == 1).then_some(item));
                }
            }
            if step % 50 == 0 {
                prop_assert_eq!(positives(&*filter, 0, live.iter().copied()), live.len() as u64);
            }
        }
        let mut copies = HashMap::new();
        live.iter().for_each(|&item| *copies.entry(item).or_insert(0) += 1);
        if let Some(multiset) = filter.removal() {
            for (item, copies) in copies {
                prop_assert!(multiset.count(&item.to_le_bytes()) >= copies.min(15));
            }
        }
    }

    #[test]
    fn a_stream_that_ends_early_is_refused(settings in any_filter()) {
        let mut filter = make(settings);
        add(&mut *filter, 0..200);
        let mut fields = saved(&*filter);
        while fields.0.pop_back().is_some() {
            prop_assert!(loaded(&*filter, fields.clone()).is_err());
        }
    }
}

#[test]
fn a_count_that_is_right_survives_a_dump_at_any_size_and_fill() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..3000 {
        // A few have several chunks, of which the last may be very short.
        let most = if round % 500 < 6 { 4e6_f64 } else { 2e4 };
        let capacity =
            (most * (4.0 / most).powf(random.f64() * if most > 1e6 { 0.1 } else { 1.0 })) as u64;
        let error = random.choice([0.25, 0.1, 0.01, 1e-5]).unwrap();
        let mut filter =
            make((round % 6, error, capacity / if round % 6 == 2 { 4 } else { 1 } + 1, 2));
        let first = random.u64(..1 << 60);
        add(&mut *filter, first..first + (capacity as f64 * random.f64().powi(2)) as u64);
        assert!(!filter.recount(), "{:?}", filter.stats(0));
    }
}

#[test]
fn a_huge_header_without_its_data_is_refused() {
    let settings = Settings { error: 0.01, capacity: 1 << 37, expansion: 2, seed: 0 };
    let header = Bloom::skeleton(settings).unwrap().header().unwrap();
    let mut fields = Fields([header, vec![0; 1 << 16]].into());
    assert_eq!(Bloom::load(1, &mut fields).err(), Some(DecodeError::Truncated));
}

/// The fields of RedisBloom's older encodings, as its specification lists them.
#[test]
fn old_bloom_encodings_load_and_are_saved_as_todays() {
    for version in 0..=3u32 {
        let mut fields = Fields::default();
        [0, 1].into_iter().chain((version >= 2).then_some(4)).for_each(|it| fields.unsigned(it));
        fields.unsigned(100);
        fields.double(0.01);
        fields.unsigned(7);
        fields.double(9.585);
        if version > 0 {
            [0, 10].into_iter().for_each(|it| fields.unsigned(it));
        }
        fields.string(&vec![0; if version > 0 { 128 } else { 120 }]);
        fields.unsigned(0);

        let mut filter = ClassicBloom::load(version, &mut fields).unwrap();
        add(&mut filter, 0..1000);
        for by_chunks in [false, true] {
            assert_eq!(positives(&*reloaded(&mut filter, by_chunks), 0, 0..1000), 1000);
        }
    }
    let refusal = ClassicCuckoo::load(3, &mut Fields::default()).err().unwrap();
    assert!(refusal.to_string().contains("cuckoo encoding version 3"));
}
