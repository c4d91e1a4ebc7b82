//! Stored forms against plain models.

use std::collections::HashMap;

use proptest::prelude::*;

use super::*;
use crate::base::tests::seeded;
use crate::codec::chunks;
use crate::codec::damage::Damage;
use crate::codec::fields::{Fields, Writer};
use crate::codec::regions::Regions;
use crate::codec::value::Stored;
use crate::filter::bloom::ClassicBloom;
use crate::filter::cuckoo::ClassicCuckoo;
use crate::filter::window::Window;
use crate::filter::{Partial, catalog};

fn saved(filter: &dyn Filter) -> Fields {
    let mut fields = Fields::default();
    filter.save(&mut fields).unwrap();
    fields
}

/// Loads fields as the type of `like`.
fn loaded(like: &dyn Filter, mut fields: Fields) -> Result<Box<dyn Filter>, Damage> {
    let kind = catalog::kind_holding(like)?;
    (kind.load)(kind.encoding, &mut fields)
}

fn reloaded(filter: &dyn Filter, by_chunks: bool) -> Box<dyn Filter> {
    if !by_chunks {
        return loaded(filter, saved(filter)).unwrap();
    }
    let mut chunks = chunks::dump(filter).map(Result::unwrap);
    let mut partial = Partial::begin(filter.family(), &chunks.next().unwrap().bytes).unwrap();
    chunks.for_each(|chunk| partial.accept(chunk.iterator, &chunk.bytes, &Unlimited).unwrap());
    partial.finish()
}

/// Small and loose, so that growth, shared fingerprints and saturated counters are all common.
fn any_filter() -> impl Strategy<Value = (usize, f64, u64, u16)> {
    (0..6usize, prop::sample::select(vec![0.25, 0.01, 1e-12, 1e-24]), 4..40u64, 1..4u16)
}

fn make((kind, error, capacity, expansion): (usize, f64, u64, u16)) -> Box<dyn Filter> {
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
                    let copy = reloaded(&*filter, random.bool());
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
fn a_huge_header_without_its_data_is_refused() {
    let settings = Settings { error: 0.01, capacity: 1 << 37, expansion: 2, seed: 0 };
    let header = Bloom::skeleton(settings).unwrap().header().unwrap();
    let mut fields = Fields([header, vec![0; 1 << 16]].into());
    assert_eq!(Bloom::load(1, &mut fields).err(), Some(Damage::Truncated));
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
            assert_eq!(positives(&*reloaded(&filter, by_chunks), 0, 0..1000), 1000);
        }
    }
    let refusal = ClassicCuckoo::load(3, &mut Fields::default()).err().unwrap();
    assert!(refusal.to_string().contains("cuckoo encoding version 3"));
}
