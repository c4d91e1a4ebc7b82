//! Stored forms and bulk data against plain models.

use std::collections::HashMap;

use proptest::prelude::*;

use super::bulk::Data;
use super::rdb::{self, Writer};
use super::*;
use crate::codec::fields::Fields;
use crate::filter::bloom::ClassicBloom;
use crate::filter::cuckoo::ClassicCuckoo;
use crate::filter::tests::{add, allocated, bloom, counting, cuckoo, positives, remove, seeded};
use crate::filter::window::Window;

fn saved(filter: &dyn Stored) -> Fields {
    let mut fields = Fields::default();
    rdb::save(Value::Whole(filter), &mut fields);
    fields
}

fn loaded(kind: Kind, version: u32, mut fields: Fields) -> Result<Box<dyn Stored>, Damage> {
    match rdb::load(Some(kind), version, &mut fields)? {
        Owned::Whole(filter) => Ok(filter),
        Owned::Partial(_) => unreachable!("a kind was given"),
    }
}

fn reloaded(filter: &dyn Stored, by_chunks: bool) -> Box<dyn Stored> {
    let kind = filter.kind();
    if !by_chunks {
        return loaded(kind, rdb::version(Some(kind)), saved(filter)).unwrap();
    }
    let mut chunks = Value::Whole(filter).chunks();
    let mut partial = Partial::begin(kind.family(), &chunks.next().unwrap().bytes).unwrap();
    chunks.for_each(|chunk| partial.accept(chunk.iterator, &chunk.bytes).unwrap());
    partial.finish()
}

/// Small and loose, so that growth, shared fingerprints and saturated counters are all common.
fn any_filter() -> impl Strategy<Value = (usize, f64, u64, u16)> {
    (0..6usize, prop::sample::select(vec![0.25, 0.01, 1e-12, 1e-24]), 4..40u64, 1..4u16)
}

fn make((kind, error, capacity, expansion): (usize, f64, u64, u16)) -> Box<dyn Stored> {
    match Kind::ALL[kind] {
        Kind::Bloom => Box::new(bloom(error, capacity, expansion, 0)),
        Kind::Cuckoo => Box::new(cuckoo(error, capacity, expansion, 0)),
        Kind::Counting => Box::new(counting(error, capacity * 30)),
        Kind::Window => Box::new(allocated(Window::skeleton(error, capacity, 60, 0))),
        Kind::ClassicBloom => {
            Box::new(allocated(ClassicBloom::skeleton(error, capacity, expansion, true).unwrap()))
        }
        Kind::ClassicCuckoo => Box::new(allocated(ClassicCuckoo::skeleton(capacity * 8, 4, 20, 1))),
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_live_member_goes_missing(settings in any_filter(), seed: u64) {
        let (mut filter, mut random) = (make(settings), fastrand::Rng::with_seed(seed));
        let mut live: Vec<u64> = Vec::new();
        for step in 0..3000 {
            let can_delete = filter.as_multiset().is_some() && !live.is_empty();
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
        if let Some(multiset) = filter.as_multiset() {
            for (item, copies) in copies {
                prop_assert!(multiset.count(&item.to_le_bytes()) >= copies.min(15));
            }
        }
    }

    #[test]
    fn a_stream_that_ends_early_is_refused(settings in any_filter()) {
        let mut filter = make(settings);
        add(&mut *filter, 0..200);
        let (kind, mut fields) = (filter.kind(), saved(&*filter));
        while fields.0.pop_back().is_some() {
            prop_assert!(loaded(kind, rdb::version(Some(kind)), fields.clone()).is_err());
        }
    }

    #[test]
    fn text_splits_as_a_plain_reading_of_the_rules_does(
        parts in prop::collection::vec(
            prop::sample::select(vec!["\n", "\n", "\r", "\r\n", " ", "\t", "\u{feff}", "a", "13800138000", "号", "，", "\x0b"]),
            0..3000,
        ),
    ) {
        let text = parts.concat();
        let unified = text.strip_prefix('\u{feff}').unwrap_or(&text).replace("\r\n", "\n").replace('\r', "\n");
        let tidy = |line| str::trim_start_matches(line, [' ', '\t', '\u{feff}']).trim_end_matches([' ', '\t']);
        let expected: Vec<_> = unified.split_terminator('\n').map(|line| tidy(line).as_bytes()).collect();

        let (data, mut lines) = (Data::text(text.as_bytes(), encoding_rs::UTF_8).unwrap(), Vec::new());
        data.for_each_batch(|batch| {
            let mut with_blanks = batch.items.to_vec();
            batch.blanks.iter().rev().for_each(|&before| with_blanks.insert(before.into(), b""));
            lines.extend(with_blanks);
        });
        prop_assert_eq!(lines, expected);
    }
}

#[test]
fn a_huge_header_without_its_data_allocates_nothing() {
    let settings =
        crate::filter::bloom::Settings { error: 0.01, capacity: 1 << 37, expansion: 2, seed: 0 };
    let header = crate::filter::bloom::Bloom::skeleton(settings).unwrap().header();
    let fields = Fields([header, vec![0; 1 << 16]].into());
    assert_eq!(loaded(Kind::Bloom, 1, fields).err(), Some(Damage::Truncated));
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

        let mut filter = loaded(Kind::ClassicBloom, version, fields).unwrap();
        add(&mut *filter, 0..1000);
        for by_chunks in [false, true] {
            assert_eq!(positives(&*reloaded(&*filter, by_chunks), 0, 0..1000), 1000);
        }
    }
    let refusal = loaded(Kind::ClassicCuckoo, 3, Fields::default()).err().unwrap();
    assert!(refusal.to_string().contains("cuckoo encoding version 3"));
}
