//! The hashing of the native formats. Stored filters depend on every bit of it, so it can never
//! change.

use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

/// 2^64 divided by the golden ratio, and a second odd constant with no structure.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
const SPREAD: u64 = 0xd1b5_4a32_d192_ed03;

/// Two items with the same 64-bit hash are a false positive that no layer can tell apart. From this
/// rate up that is lost in the margin, even with ten billion items.
pub const MIN_NARROW_RATE: f64 = 1e-6;

/// How a filter hashes its items: XXH3-64 where that is enough, since it takes half the time, and
/// otherwise XXH3-128.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hasher {
    seed: u64,
    wide: bool,
    is_given: bool,
}

impl Hasher {
    #[inline(always)]
    pub fn new(seed: u64, error: f64) -> Self {
        Self { seed, wide: error < MIN_NARROW_RATE, is_given: false }
    }

    /// If `is_given`, returns a hasher for items that are hashes already, which only reads them.
    #[inline(always)]
    pub fn given(self, is_given: bool) -> Self {
        Self { is_given, ..self }
    }

    #[inline(always)]
    pub fn is_given(self) -> bool {
        self.is_given
    }

    pub fn seed(self) -> u64 {
        self.seed
    }

    pub fn width(self) -> u32 {
        if self.wide { 128 } else { 64 }
    }

    #[inline(always)]
    pub fn hash(self, item: &[u8]) -> Hash {
        match (self.wide, self.is_given) {
            (false, _) => self.hash_narrow(item),
            (true, false) => Hash::wide(item, self.seed),
            (true, true) => Hash::read_wide(item),
        }
    }

    /// Does what [`Self::hash`] does, for a caller that knows that the hasher is narrow.
    #[inline(always)]
    pub fn hash_narrow(self, item: &[u8]) -> Hash {
        if self.is_given { Hash::read_narrow(item) } else { Hash::narrow(item, self.seed) }
    }
}

/// One hash of an item, which serves every layer or table of a filter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hash {
    pub low: u64,
    pub high: u64,
}

impl Hash {
    #[inline(always)]
    pub fn narrow(item: &[u8], seed: u64) -> Self {
        Self::from_narrow(xxh3_64(item, seed))
    }

    #[inline(always)]
    pub fn from_narrow(low: u64) -> Self {
        Self { low, high: low.wrapping_mul(SPREAD) }
    }

    /// Reads the narrow hash with which `bytes` start.
    #[inline(always)]
    pub fn read_narrow(bytes: &[u8]) -> Self {
        Self::from_narrow(u64::from_le_bytes(*bytes.first_chunk().expect("a whole hash")))
    }

    /// Reads the two words with which `bytes` end.
    #[inline(always)]
    pub fn read_wide(bytes: &[u8]) -> Self {
        let hash = u128::from_le_bytes(*bytes.last_chunk().expect("a whole hash"));
        Self { low: hash as u64, high: (hash >> 64) as u64 }
    }

    #[inline(never)]
    pub fn wide(item: &[u8], seed: u64) -> Self {
        let hash = xxh3_128_with_seed(item, seed);
        Self { low: hash as u64, high: (hash >> 64) as u64 }
    }

    /// Returns further hash bits, which are unrelated for each `round`. They are mixed from both
    /// halves, since `a + i·b` makes small filters miss their rate by orders of magnitude.
    #[inline(always)]
    pub fn remix(self, round: u64) -> u64 {
        fold(self.low ^ GOLDEN.wrapping_mul(round), self.high ^ SPREAD.wrapping_mul(round))
    }

    /// Returns the bits that choose the item's line in a part of a layer, and those that choose its
    /// cells.
    #[inline(always)]
    pub fn for_part(self, part: u8) -> (u64, u64) {
        if part == 0 {
            return (self.low, self.high);
        }
        let cells = self.remix(part.into());
        (cells.wrapping_mul(GOLDEN), cells)
    }
}

/// Returns XXH3-64. The first two arms call the same function, and the compiler keeps only what
/// their lengths need. That makes numbers one straight path.
#[inline(always)]
pub fn xxh3_64(item: &[u8], seed: u64) -> u64 {
    #[inline(never)]
    fn of_any_length(item: &[u8], seed: u64) -> u64 {
        xxh3_64_with_seed(item, seed)
    }
    match item.len() {
        9..=16 => xxh3_64_with_seed(item, seed),
        4..=128 => xxh3_64_with_seed(item, seed),
        _ => of_any_length(item, seed),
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
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}
