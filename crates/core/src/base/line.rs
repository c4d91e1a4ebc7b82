//! One cache line of a native Bloom or counting filter, as a value for vector registers.
//!
//! A line is sixteen little-endian 32-bit words. An item's cells in it come from consecutive fields
//! of a 64-bit hash: a field `f` names word `f % 16`, and in it bit `f / 16` (Bloom: 9-bit fields) or
//! nibble `f / 16` (counting: 7-bit fields).
//!
//! A line with just one cell set need not be computed. It is a 64-byte window on a constant table in
//! which every sixteenth word is set. So a mask takes two vector loads a cell, on any processor.

#![allow(unsafe_code, reason = "vector instructions are unsafe to call")]

use std::array::from_fn;

use super::buffer::LINE;
use super::cpu::Cpu;

const WORDS: usize = LINE / 8;
const LOW_BIT_OF_NIBBLES: u64 = 0x1111_1111_1111_1111;

static BIT_TABLE: [u8; 4 * 512 + LINE] = sliding_table(1);
static COUNTER_TABLE: [u8; 4 * 128 + LINE] = sliding_table(4);

/// Builds the table of windows. The window for the highest field starts at 0, and that for each
/// lower field starts one word later.
const fn sliding_table<const N: usize>(cell_bits: usize) -> [u8; N] {
    let mut table = [0; N];
    let mut bit = 0;
    while bit < 32 {
        table[N - LINE - 4 - bit / cell_bits * LINE + bit / 8] = 1 << (bit % 8);
        bit += cell_bits;
    }
    table
}

/// Returns whether the `probes` bits that `hash` chooses are all set in `line`.
#[inline(always)]
pub fn has_bits(line: &[u8; LINE], hash: u64, probes: u8, cpu: Cpu) -> bool {
    #[cfg(target_arch = "x86_64")]
    if cpu.has_avx2() {
        // SAFETY: `cpu` shows that the processor has AVX2.
        return unsafe { avx2::has_bits(line, hash, probes) };
    }
    let _ = cpu;
    #[cfg(target_arch = "aarch64")]
    // SAFETY: NEON is part of every aarch64 target that has the standard library.
    return unsafe { neon::has_bits(line, hash, probes) };
    #[cfg(not(target_arch = "aarch64"))]
    Line::load(line).covers(Line::bits(hash, probes))
}

#[cfg(target_arch = "aarch64")]
mod neon {
    use std::arch::aarch64::*;

    use bytemuck::cast;

    use super::LINE;

    /// Gives each probe a lane, and fetches all their bytes with one lookup in the whole line.
    #[inline]
    #[target_feature(enable = "neon")]
    pub fn has_bits(line: &[u8; LINE], hash: u64, probes: u8) -> bool {
        let [a, b, c, d] = cast(*line);
        let in_use = vcreate_u8(0x0101_0101_0101_0101 & !(u64::MAX << (8 * (probes % 8))));
        // Field i starts at bit i of byte i. Bits above it stay, and are ignored below.
        let byte_pairs = vzip1q_u8(cast([hash, 0]), cast([hash >> 8, 0]));
        let fields = vshlq_u16(cast(byte_pairs), cast([0i16, -1, -2, -3, -4, -5, -6, -7]));
        let words = vand_u8(vmovn_u16(fields), vdup_n_u8(15));
        // The word times four, plus the field's top two bits.
        let offsets = vsli_n_u8::<2>(vshrn_n_u16::<7>(fields), words);
        let bytes = vqtbl4_u8(uint8x16x4_t(a, b, c, d), offsets);
        let shifts = vand_u8(vshrn_n_u16::<4>(fields), vdup_n_u8(7));
        cast::<_, u64>(vbic_u8(vshl_u8(in_use, cast(shifts)), bytes)) == 0
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::LINE;

    /// The eight lanes from index `8 - n` have a 1 in their first `n` lanes.
    static ONES: [u32; 16] = [1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0];

    /// Gives each probe a lane and fetches its word there. That is a third of the work of a mask.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn has_bits(line: &[u8; LINE], hash: u64, probes: u8) -> bool {
        let [low, high]: [__m256i; 2] = bytemuck::cast(*line);
        let in_use = bytemuck::pod_read_unaligned(bytemuck::cast_slice(
            &ONES[8 - usize::from(probes % 8)..][..8],
        ));
        // Field i starts at bit i of byte i. Bits above it stay, and are ignored below.
        let byte_pairs = _mm256_setr_epi32(0x100, 0x201, 0x302, 0x403, 0x504, 0x605, 0x706, 0);
        let fields = _mm256_shuffle_epi8(_mm256_set1_epi64x(hash as i64), byte_pairs);
        let fields = _mm256_srlv_epi32(fields, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        let words = _mm256_blendv_ps(
            _mm256_castsi256_ps(_mm256_permutevar8x32_epi32(low, fields)),
            _mm256_castsi256_ps(_mm256_permutevar8x32_epi32(high, fields)),
            _mm256_castsi256_ps(_mm256_slli_epi32::<28>(fields)),
        );
        let shifts = _mm256_and_si256(_mm256_srli_epi32::<4>(fields), _mm256_set1_epi32(31));
        _mm256_testc_si256(_mm256_castps_si256(words), _mm256_sllv_epi32(in_use, shifts)) == 1
    }
}

/// The contents of a cache line, or a mask of cells in one.
#[derive(Clone, Copy)]
pub struct Line([u64; WORDS]);

impl Line {
    #[inline(always)]
    pub fn load(bytes: &[u8; LINE]) -> Self {
        Self(bytemuck::cast::<_, [u64; WORDS]>(*bytes))
    }

    #[inline(always)]
    pub fn store(self, bytes: &mut [u8; LINE]) {
        *bytes = self.to_bytes();
    }

    #[inline(always)]
    pub fn to_bytes(self) -> [u8; LINE] {
        bytemuck::cast(self.0)
    }

    /// Returns a mask of the `probes` bits that `hash` chooses.
    #[inline(always)]
    pub fn bits(hash: u64, probes: u8) -> Self {
        Self::chosen(&BIT_TABLE, hash, probes)
    }

    /// Returns a mask with a 1 in each counter that `hash` chooses, even if it is chosen twice.
    #[inline(always)]
    pub fn counters(hash: u64, probes: u8) -> Self {
        Self::chosen(&COUNTER_TABLE, hash, probes)
    }

    #[inline(always)]
    fn chosen<const N: usize>(table: &[u8; N], hash: u64, probes: u8) -> Self {
        let cells = (N - LINE) / 4;
        let (mut line, mut complement) = (Self([0; WORDS]), !hash);
        for _ in 0..probes {
            let start = complement as usize % cells * 4;
            line = line.union(Self::load(table[start..start + LINE].try_into().expect("a line")));
            complement >>= cells.ilog2();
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
    pub fn covers_quickly(self, mask: Self, cpu: Cpu) -> bool {
        #[cfg(target_arch = "x86_64")]
        if cpu.has_avx2() {
            use std::arch::x86_64::{__m256i, _mm256_or_si256, _mm256_testz_si256};
            let [low, high]: [__m256i; 2] = bytemuck::cast(mask.without(self).0);
            // SAFETY: `cpu` shows that the processor has AVX2.
            return unsafe {
                let missing = _mm256_or_si256(low, high);
                _mm256_testz_si256(missing, missing) == 1
            };
        }
        let _ = cpu;
        self.covers(mask)
    }

    /// Returns whether every counter in `mask` is above zero.
    #[inline(always)]
    pub fn counts_all(self, mask: Self) -> bool {
        Self(self.0.map(|word| word | word >> 1 | word >> 2 | word >> 3)).covers(mask)
    }

    /// Returns those counters of `mask` that have reached 15.
    #[inline(always)]
    pub fn saturated(self, mask: Self) -> Self {
        self.zip(mask, |word, mask| saturated(word) & mask)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        Self([0; WORDS]).covers(self)
    }

    #[inline(always)]
    pub fn without(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }

    /// Returns the indexes of the counters that this mask selects.
    pub fn chosen_counters(self) -> impl Iterator<Item = usize> {
        self.0.into_iter().enumerate().flat_map(|(index, word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| 16 * index + rest.trailing_zeros() as usize / 4)
        })
    }

    /// Adds 1 to each counter in `mask`. Counters at 15 stay there.
    #[inline(always)]
    pub fn incremented(self, mask: Self) -> Self {
        self.zip(mask, |word, mask| word + (mask & !saturated(word)))
    }

    /// Subtracts 1 from each counter in `mask`, which must be above zero. Counters at 15 stay there.
    #[inline(always)]
    pub fn decremented(self, mask: Self) -> Self {
        self.zip(mask, |word, mask| word - (mask & !saturated(word)))
    }

    pub fn lowest_counter(self, mask: Self) -> u64 {
        mask.chosen_counters().map(|at| self.0[at / 16] >> (at % 16 * 4) & 15).min().unwrap_or(0)
    }
}

/// Returns a word with a 1 in each counter that is at 15.
#[inline(always)]
pub fn saturated(word: u64) -> u64 {
    word & word >> 1 & word >> 2 & word >> 3 & LOW_BIT_OF_NIBBLES
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::cpu::accelerated;

    #[test]
    fn the_probe_needs_exactly_the_bits_of_the_mask() {
        let mut random = fastrand::Rng::with_seed(1);
        for probes in (1..=7).cycle().take(700) {
            let (hash, mut mask) = (random.u64(..), [0; LINE]);
            Line::bits(hash, probes).store(&mut mask);
            let holds = |line: &[u8; LINE]| accelerated(|cpu| has_bits(line, hash, probes, cpu));
            assert!(holds(&mask));
            for (byte, bit) in (0..LINE * 8).map(|at| (at / 8, 1 << (at % 8))) {
                let mut all_but_one = [0xff; LINE];
                all_but_one[byte] ^= bit;
                assert_eq!(holds(&all_but_one), mask[byte] & bit == 0, "{hash:#x}, {probes}");
            }
        }
    }
}
