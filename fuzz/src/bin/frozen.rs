//! Frozen filters: with any parts and slots, and then altered and with their checksums forged.
#![no_main]

use bloomline_core::codec::regions::{FilterType, Regions, extents};
use bloomline_core::filter::bloom::Frozen;
use bloomline_core::filter::{AddOptions, Insert, Outcome, Query};
use bloomline_fuzz::{Edit, Fields, alter, exercise, forge_checksum};

/// Several segments, so that windows lie across their edges.
const MAX_BYTES: u64 = 3 << 16;
const RATES: [f64; 4] = [0.25, 0.01, 1e-5, 1e-9];

/// Blocks, width and attempt.
type Shape = (u16, u8, u8);

fn header(error: f64, seed: u64, shapes: &[Shape]) -> Vec<u8> {
    let (items, room, parts) = (shapes.len() as u64, 3, shapes.len() as u64);
    let mut header = b"BLOOMLNE\x01\x10".to_vec();
    header.extend([error.to_bits(), seed, items, room, parts].map(u64::to_le_bytes).as_flattened());
    for &(blocks, width, attempt) in shapes {
        header.extend(blocks.to_le_bytes().into_iter().chain([width, attempt]));
    }
    header.extend([0; 9]);
    header
}

/// Loads the header as an RDB file would have it, with every byte of its regions the same.
fn load(mut header: Vec<u8>, filler: u8) -> Option<Frozen> {
    forge_checksum(&mut header, 0);
    let mut skeleton = Frozen::from_header(&header).ok()?;
    let mut fields = Fields([header].into());
    let mut total = 0;
    for len in extents(&mut skeleton).map(|extent| extent.len).filter(|&len| len > 0) {
        total = len.checked_add(total).filter(|&total| total <= MAX_BYTES)?;
        fields.0.push_back(vec![filler; len as usize]);
    }
    Some(Frozen::read(1, &mut fields).expect("the regions fit the header"))
}

/// A batch and single lookups take different paths, and must agree.
fn look_up(filter: &Frozen) {
    let numbers: Vec<_> = (0..500_u16).map(u16::to_le_bytes).collect();
    let items: Vec<_> = numbers.iter().map(|item| &item[..]).collect();
    let mut found = vec![false; items.len()];
    filter.test(&items, 0, &mut found);
    for (item, found) in items.iter().zip(found).step_by(8) {
        let mut alone = [false];
        filter.test(&[item], 0, &mut alone);
        assert_eq!(alone[0], found);
    }
}

libfuzzer_sys::fuzz_target!(|input: (u8, u64, u8, u8, Vec<Shape>, Vec<Edit>)| {
    let (rate, seed, filler, adds, shapes, edits) = input;
    let error = RATES[usize::from(rate) % RATES.len()];
    let Some(mut filter) = load(header(error, seed, &shapes), filler) else { return };
    for number in 0..adds % 16 {
        filter.add(&[&[number]], &AddOptions::PLAIN, &mut [Outcome::Present]).unwrap();
    }
    let mut header = filter.header().unwrap();
    edits.iter().for_each(|edit| alter(&mut header, edit));
    if let Some(filter) = load(header, filler) {
        look_up(&filter);
        exercise(Box::new(filter), 0);
    }
});
