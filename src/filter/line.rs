//! One cache line of a native Bloom or counting filter, as a value for vector registers.
//!
//! An item's cells in a line come from consecutive fields of a 64-bit hash. A field `f` names byte
//! `63 - f % 64`, and in it bit `f / 64` (Bloom: 9-bit fields) or nibble `f / 64` (counting: 7-bit
//! fields). That odd order lets the line with just that cell set be *loaded*: it is the 64 bytes at
//! offset `f` of a table in which every 64th byte is set.

use std::array::from_fn;

use super::buffer::LINE;

const WORDS: usize = LINE / 8;
const LOW_BIT_OF_NIBBLES: u64 = 0x1111_1111_1111_1111;

static BIT_TABLE: [u8; 512 + LINE] = sliding_table(1);
static COUNTER_TABLE: [u8; 128 + LINE] = sliding_table(4);

const fn sliding_table<const N: usize>(cell_bits: usize) -> [u8; N] {
    let mut table = [0; N];
    let mut cell = 0;
    while cell * cell_bits < 8 {
        table[cell * LINE + LINE - 1] = 1 << (cell * cell_bits);
        cell += 1;
    }
    table
}

#[derive(Clone, Copy)]
pub struct Line([u64; WORDS]);

impl Line {
    #[inline(always)]
    pub fn load(bytes: &[u8; LINE]) -> Self {
        Self(bytemuck::cast::<_, [u64; WORDS]>(*bytes))
    }

    #[inline(always)]
    pub fn store(self, bytes: &mut [u8; LINE]) {
        *bytes = bytemuck::cast(self.0);
    }

    /// The `probes` bits that `hash` chooses.
    #[inline(always)]
    pub fn bits(hash: u64, probes: u8) -> Self {
        Self::chosen(&BIT_TABLE, hash, probes)
    }

    /// A 1 in each of the `probes` counters that `hash` chooses, even in one that it chooses twice.
    #[inline(always)]
    pub fn counters(hash: u64, probes: u8) -> Self {
        Self::chosen(&COUNTER_TABLE, hash, probes)
    }

    #[inline(always)]
    fn chosen<const N: usize>(table: &[u8; N], mut hash: u64, probes: u8) -> Self {
        let cells = N - LINE;
        let mut line = Self([0; WORDS]);
        for _ in 0..probes {
            let field = hash as usize % cells;
            line = line.union(Self::load(table[field..field + LINE].try_into().expect("a line")));
            hash >>= cells.ilog2();
        }
        line
    }

    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(from_fn(|i| combine(self.0[i], other.0[i])))
    }

    #[inline(always)]
    pub fn union(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }

    #[inline(always)]
    pub fn covers(self, mask: Self) -> bool {
        self.zip(mask, |have, want| want & !have).0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline(always)]
    pub fn count_ones(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// Whether every counter in `mask` is above zero.
    #[inline(always)]
    pub fn counts_all(self, mask: Self) -> bool {
        Self(self.0.map(|word| word | word >> 1 | word >> 2 | word >> 3)).covers(mask)
    }

    /// Those counters of `mask` that have reached 15, where they stay.
    #[inline(always)]
    pub fn saturated(self, mask: Self) -> Self {
        self.zip(mask, |word, mask| saturated(word) & mask)
    }

    #[inline(always)]
    pub fn incremented(self, mask: Self) -> Self {
        self.zip(mask, |word, mask| word + (mask & !saturated(word)))
    }

    /// Every counter in `mask` must be above zero.
    #[inline(always)]
    pub fn decremented(self, mask: Self) -> Self {
        self.zip(mask, |word, mask| word - (mask & !saturated(word)))
    }

    pub fn lowest_counter(self, mask: Self) -> u64 {
        let shifts = |word: usize| (0..64).step_by(4).map(move |shift| (word, shift));
        let chosen = (0..WORDS).flat_map(shifts).filter(|&(i, shift)| mask.0[i] >> shift & 1 == 1);
        chosen.map(|(i, shift)| self.0[i] >> shift & 15).min().unwrap_or(0)
    }
}

#[inline(always)]
fn saturated(word: u64) -> u64 {
    word & word >> 1 & word >> 2 & word >> 3 & LOW_BIT_OF_NIBBLES
}
