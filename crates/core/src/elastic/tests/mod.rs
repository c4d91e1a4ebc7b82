//! The elastic table against a plain set, and its stored form.

mod growth;
mod stored;

use super::{Elastic, Growth, Loader, Precision, key_of};
use crate::base::budget::Unlimited;

fn unlimited(precision: Precision) -> Growth<'static> {
    Growth { precision, budget: &Unlimited, other_bytes: 0 }
}

fn random_hashes(seed: u64, count: usize) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.u64(..)).collect()
}

/// Returns hashes whose keys all start with `zeros` zero bits, as someone who knows the seed can make.
fn aimed_hashes(seed: u64, count: usize, zeros: u32) -> Vec<u64> {
    /// The inverse of the multiplier in `key_of`, modulo 2^64.
    const INVERSE: u64 = 0xf1de_83e1_9937_733d;
    let aim = |hash: u64| (hash >> zeros).wrapping_mul(INVERSE);
    let hashes: Vec<_> = random_hashes(seed, count).into_iter().map(aim).collect();
    assert!(hashes.iter().all(|&hash| key_of(hash).leading_zeros() >= zeros));
    hashes
}

fn add_all(table: &mut Elastic, hashes: &[u64], precision: Precision) -> Vec<bool> {
    let mut are_new = vec![false; hashes.len()];
    table.add_each(hashes, &mut are_new, &unlimited(precision)).unwrap();
    are_new
}

fn table_of(hashes: &[u64], precision: Precision) -> Elastic {
    let mut table = Elastic::default();
    add_all(&mut table, hashes, precision);
    table
}

fn answers(table: &Elastic, hashes: &[u64]) -> Vec<bool> {
    let mut found = vec![false; hashes.len()];
    table.mark_present(hashes, &mut found);
    found
}

fn holds_all(table: &Elastic, hashes: &[u64]) -> bool {
    !answers(table, hashes).contains(&false)
}

fn pieces_of(table: &Elastic, max_bytes: usize, precision: Precision) -> Vec<Vec<u8>> {
    table.pieces(max_bytes, precision).map(|piece| piece.unwrap().bytes).collect()
}

fn stored(table: &Elastic, precision: Precision) -> Vec<Vec<u8>> {
    pieces_of(table, 64 << 10, precision)
}

fn load(pieces: &[Vec<u8>], precision: Precision) -> Elastic {
    let mut loader = Loader::new(precision);
    pieces.iter().for_each(|piece| loader.accept(piece).unwrap());
    loader.finish()
}
