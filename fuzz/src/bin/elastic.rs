//! The pieces of an elastic table, altered and taken from different moments of its growth.
#![no_main]

use bloomline_core::base::budget::Unlimited;
use bloomline_core::elastic::{END, Elastic, Growth, Loader, Precision};
use bloomline_fuzz::{Edit, alter};

const RATES: [f64; 4] = [0.25, 0.01, 1e-6, 1e-10];
/// The inverse of the multiplier that turns a hash into a key, with which hashes can be aimed at one page.
const AIM: u64 = 0xf1de_83e1_9937_733d;

/// How many items to add, and how many leading bits their keys share.
type Adds = (u16, u8);
/// A step adds items, takes a piece of at most so many bytes, and may alter it.
type Step = (Adds, u16, Option<Edit>);

fn add(table: &mut Elastic, precision: Precision, (count, zeros): Adds) -> Vec<u64> {
    let hash = |number: u64| {
        let random = xxhash_rust::xxh3::xxh3_64(&(number + table.items()).to_le_bytes());
        (random >> (zeros % 16)).wrapping_mul(AIM)
    };
    let hashes: Vec<_> = (0..u64::from(count % 1500)).map(hash).collect();
    let growth = Growth { precision, budget: &Unlimited, other_bytes: 0 };
    table.add_each(&hashes, &mut vec![false; hashes.len()], &growth).unwrap();
    hashes
}

fn stored(table: &Elastic, precision: Precision) -> Vec<Vec<u8>> {
    table.pieces(700, precision).map(|piece| piece.unwrap().bytes).collect()
}

libfuzzer_sys::fuzz_target!(|input: (u8, Adds, Vec<Step>)| {
    let (rate, later, steps) = input;
    let precision = Precision::for_rate(RATES[usize::from(rate) % RATES.len()]);
    let (mut source, mut loader) = (Elastic::default(), Loader::new(precision));
    for (adds, max_bytes, edit) in steps.iter().take(8) {
        add(&mut source, precision, *adds);
        let piece = source.piece(loader.next_position(), usize::from(*max_bytes) + 1, precision);
        let mut bytes = piece.unwrap().bytes;
        edit.iter().for_each(|edit| alter(&mut bytes, edit));
        let _refusals_are_fine = loader.accept(&bytes);

        let mut resumed = Loader::new(precision);
        loader.pieces(900).for_each(|piece| resumed.accept(&piece.unwrap().bytes).unwrap());
        assert_eq!(resumed.next_position(), loader.next_position());
    }
    if loader.next_position() != END {
        return;
    }
    // Whatever was accepted must take adds, keep them, and load again to the same bytes.
    let mut table = loader.finish();
    let added = add(&mut table, precision, later);
    assert!(added.iter().all(|&hash| table.contains(hash)));
    let (pieces, mut loader) = (stored(&table, precision), Loader::new(precision));
    pieces.iter().for_each(|piece| loader.accept(piece).unwrap());
    assert!(stored(&loader.finish(), precision) == pieces);
});
