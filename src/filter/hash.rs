//! Format V1's hashing. Frozen: a better scheme is a V2 beside it.

use xxhash_rust::xxh3::xxh3_128_with_seed;

/// 2^64 divided by the golden ratio, and a second odd constant with no structure.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
const SPREAD: u64 = 0xd1b5_4a32_d192_ed03;

/// One XXH3-128 of an item, which serves every layer or table of a filter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hash {
    pub low: u64,
    pub high: u64,
}

impl Hash {
    #[inline(always)]
    pub fn of(item: &[u8], seed: u64) -> Self {
        let hash = xxh3_128_with_seed(item, seed);
        Self { low: hash as u64, high: (hash >> 64) as u64 }
    }

    /// Further hash bits, unrelated for each `round`. They are mixed from both halves, since
    /// `a + i·b` makes small filters miss their rate by orders of magnitude.
    #[inline(always)]
    pub fn remix(self, round: u64) -> u64 {
        fold(self.low ^ GOLDEN.wrapping_mul(round), self.high ^ SPREAD.wrapping_mul(round))
    }

    /// The bits that choose the item's line in a part of a layer, and those that choose its cells.
    #[inline(always)]
    pub fn for_part(self, part: u8) -> (u64, u64) {
        if part == 0 {
            return (self.low, self.high);
        }
        let cells = self.remix(part.into());
        (cells.wrapping_mul(GOLDEN), cells)
    }
}

/// Spreads a small number over 64 bits.
#[inline(always)]
pub fn scatter(value: u64) -> u64 {
    fold(value.wrapping_mul(GOLDEN), SPREAD)
}

/// Maps a hash evenly onto `0..range`.
#[inline(always)]
pub fn reduce(hash: u64, range: u64) -> u64 {
    ((u128::from(hash) * u128::from(range)) >> 64) as u64
}

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    a.wrapping_mul(b) ^ reduce(a, b)
}
