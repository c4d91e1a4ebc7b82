//! Buckets of four fingerprints, packed with no padding.
//!
//! Slot `s` of bucket `b` is the `bits` bits from bit `(4b + s)·bits`, little-endian; 0 is free.

use crate::base::buffer::{Buffer, Extent, LINE};
use crate::base::cpu::{Cache, Cpu};

pub const SLOTS: usize = 4;
/// A slot of up to this many bits lies within eight bytes.
const MAX_NARROW_BITS: u8 = 57;

pub struct Slots {
    pub bits: u8,
    pub buffer: Buffer,
}

/// A set of a bucket's slots, with one bit for each.
#[derive(Clone, Copy)]
pub struct Matches(u32);

impl Matches {
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    #[inline(always)]
    pub fn first(self) -> Option<usize> {
        (self.0 != 0).then(|| self.0.trailing_zeros() as usize)
    }
}

impl Slots {
    /// Returns the size of the slots of `buckets` buckets, with room to read a whole word at the last slot.
    pub fn extent(&self, buckets: u64) -> Extent {
        let bytes = buckets * u64::from(self.bits) / 2 + size_of::<u128>() as u64;
        Extent::lines(bytes.div_ceil(LINE as u64))
    }

    /// Returns the byte in which a slot starts, and the bit within that byte.
    #[inline(always)]
    fn position(&self, bucket: u64, slot: usize) -> (usize, usize) {
        let position = (bucket as usize * SLOTS + slot) * usize::from(self.bits);
        (position / 8, position % 8)
    }

    #[inline(always)]
    fn mask(&self) -> u128 {
        (1 << self.bits) - 1
    }

    #[inline(always)]
    pub fn prefetch(&self, bucket: u64, cache: Cache) {
        self.buffer.prefetch_word(self.position(bucket, 0).0, cache);
    }

    #[inline(always)]
    pub fn get(&self, bucket: u64, slot: usize) -> u128 {
        let (offset, shift) = self.position(bucket, slot);
        let word = self.buffer.word(offset);
        match self.bits {
            // Shifts of 128 bits are slow, and nearly all fingerprints do without.
            ..=MAX_NARROW_BITS => (word as u64 >> shift & ((1 << self.bits) - 1)).into(),
            _ => word >> shift & self.mask(),
        }
    }

    /// Stores the low bits of `value`.
    #[inline(always)]
    pub fn set(&mut self, bucket: u64, slot: usize, value: u128) {
        let (offset, shift) = self.position(bucket, slot);
        let word = self.buffer.word(offset);
        let changes: u128 = match self.bits {
            ..=MAX_NARROW_BITS => {
                (((word as u64 >> shift ^ value as u64) & ((1 << self.bits) - 1)) << shift).into()
            }
            _ => ((word >> shift ^ value) & self.mask()) << shift,
        };
        self.buffer.set_word(offset, word ^ changes);
    }

    /// Returns the slots of the bucket that hold the low bits of `value`.
    #[inline(always)]
    #[allow(unsafe_code, reason = "a call of AVX2 code after the check for AVX2")]
    pub fn find(&self, bucket: u64, value: u128, cpu: Cpu) -> Matches {
        #[cfg(target_arch = "x86_64")]
        if cpu.has_avx2() && self.bits <= avx2::MAX_BITS {
            let (offset, shift) = self.position(bucket, 0);
            if let Some(word) = self.buffer.unsplit_word(offset) {
                // SAFETY: `cpu` vouches for AVX2.
                return Matches(unsafe { avx2::find(*word, shift, self.bits, value as u64) });
            }
        }
        let _ = cpu;
        self.find_portably(bucket, value)
    }

    #[inline(never)]
    fn find_portably(&self, bucket: u64, value: u128) -> Matches {
        let holds = |slot| u32::from(self.get(bucket, slot) == value & self.mask()) << slot;
        Matches((0..SLOTS).map(holds).sum())
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::SLOTS;

    /// The widest fingerprints whose bucket fits in a word, even from the middle of a byte.
    pub const MAX_BITS: u8 = 31;

    /// For each width, and for buckets that start at bit 0 and at bit 4 of a byte: which bytes go to
    /// each slot's lane, and how far to shift them down.
    static UNPACK: [[[[u64; SLOTS]; 2]; 2]; MAX_BITS as usize + 1] = {
        let mut table = [[[[0; SLOTS]; 2]; 2]; MAX_BITS as usize + 1];
        let mut index = 0;
        while index < table.len() * 2 * SLOTS {
            let (bits, half, slot) = (index / (2 * SLOTS), index / SLOTS % 2, index % SLOTS);
            let position = (4 * half + slot * bits) as u64;
            table[bits][half][0][slot] =
                0x0706_0504_0302_0100 + position / 8 * 0x0101_0101_0101_0101;
            table[bits][half][1][slot] = position % 8;
            index += 1;
        }
        table
    };

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn find(word: [u8; 16], shift: usize, bits: u8, value: u64) -> u32 {
        let [bytes, shifts] = bytemuck::cast(UNPACK[usize::from(bits)][shift / 4]);
        let bucket = _mm256_broadcastsi128_si256(bytemuck::cast(word));
        let slots = _mm256_srlv_epi64(_mm256_shuffle_epi8(bucket, bytes), shifts);
        let differences = _mm256_xor_si256(slots, _mm256_set1_epi64x(value as i64));
        let within_slot = _mm256_sll_epi64(differences, _mm_cvtsi32_si128(64 - i32::from(bits)));
        let equal = _mm256_cmpeq_epi64(within_slot, _mm256_setzero_si256());
        _mm256_movemask_pd(_mm256_castsi256_pd(equal)) as u32
    }
}
