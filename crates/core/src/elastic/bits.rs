//! Reading, searching and shifting a string of bits. Bit 0 is the lowest of the first byte.
//!
//! Bytes are moved as arrays and not by `copy_from_slice`, which some builds leave as a call.

use bytemuck::{cast, cast_slice, cast_slice_mut};

use crate::base::cpu::Cpu;

/// Eight bytes, little-endian on every machine.
pub type Word = [u8; 8];

/// How many of the bits that [`read`] returns are sure to be from the string.
pub const READ_BITS: usize = 57;

/// Returns a number whose lowest `count` bits are set. `count` must be below 64.
#[inline(always)]
pub const fn low_mask(count: usize) -> u64 {
    (1 << count) - 1
}

/// Returns the bits from position `at` on. Those past the end of `words` have any value.
#[inline(always)]
pub fn read(words: &[Word], at: usize) -> u64 {
    match bytes_at(words, at) {
        Some(bytes) => u64::from_le_bytes(*bytes) >> (at % 8),
        None => {
            std::hint::cold_path();
            let last = u64::from_le_bytes(*words.last().expect("a page has words"));
            last >> (at % 64)
        }
    }
}

/// Returns the bytes from the one that has position `at` on, if `words` has so many.
#[inline(always)]
pub fn bytes_at<const N: usize>(words: &[Word], at: usize) -> Option<&[u8; N]> {
    cast_slice::<_, u8>(words).get(at / 8..at / 8 + N)?.first_chunk()
}

/// Returns the position of the set bit that has `rank` set bits below it. There must be one.
#[inline(always)]
pub fn select(word: u64, rank: usize, cpu: Cpu) -> usize {
    #[cfg(target_arch = "x86_64")]
    if cpu.has_avx2() {
        #[allow(
            unsafe_code,
            reason = "one instruction, after the check that the processor has it"
        )]
        // SAFETY: `cpu` reports AVX2 only where the processor has BMI2 as well.
        return unsafe { std::arch::x86_64::_pdep_u64(1 << rank, word) }.trailing_zeros() as usize;
    }
    let _ = cpu;
    const ONES: u64 = u64::MAX / 0xff;
    const HIGHS: u64 = ONES << 7;
    // Given a running total in each byte, this counts the bytes whose total is at most `rank`.
    let count_up_to = |totals: u64, rank: u64| {
        let flags = (((rank * ONES) | HIGHS) - totals) & HIGHS;
        (flags >> 7).wrapping_mul(ONES) >> 56
    };
    let pairs = word - ((word >> 1) & (ONES * 0x55));
    let nibbles = (pairs & (ONES * 0x33)) + ((pairs >> 2) & (ONES * 0x33));
    let byte_totals = ((nibbles + (nibbles >> 4)) & (ONES * 0x0f)).wrapping_mul(ONES);
    let skipped = 8 * count_up_to(byte_totals, rank as u64);
    let rank = rank as u64 - (((byte_totals << 8) >> skipped) & 0xff);
    let spread = (((word >> skipped) & 0xff) * ONES) & 0x8040_2010_0804_0201;
    let bit_totals = (((spread + ONES * 0x7f) & HIGHS) >> 7).wrapping_mul(ONES);
    (skipped + count_up_to(bit_totals, rank)) as usize
}

/// The bytes that are shifted at once. The compiler makes one vector of them.
const STEP: usize = 32;
/// The longest bitmap that is shifted without a loop.
pub const SHORT_BITMAP: usize = 8 + 3 * STEP;

#[inline(always)]
pub fn word_at(bytes: &[u8], start: usize) -> u64 {
    u64::from_le_bytes(*bytes[start..].first_chunk().expect("eight bytes"))
}

#[inline(always)]
fn put<const N: usize>(bytes: &mut [u8], start: usize, value: [u8; N]) {
    *bytes[start..].first_chunk_mut().expect("room for the value") = value;
}

/// Returns the eight bytes around position `at` as they are after `value` is inserted there, and the
/// index of the first.
#[inline(always)]
fn spliced(bytes: &[u8], at: usize, width: usize, value: u64) -> (usize, Word) {
    let start = (at / 8).min(bytes.len() - 8);
    let (old, offset) = (word_at(bytes, start), at - 8 * start);
    let kept = old & low_mask(offset);
    (start, (kept | value << offset | (old ^ kept) << width).to_le_bytes())
}

/// Inserts the `width` bits of `value` at position `at`, and moves the later bits up. The last
/// `width` bits of `words` must be unused.
#[inline(always)]
pub fn insert(words: &mut [Word], at: usize, width: usize, value: u64) {
    let bytes: &mut [u8] = cast_slice_mut(words);
    let (start, new) = spliced(bytes, at, width, value);
    let shifted = |bytes: &[u8], start: usize| {
        (word_at(bytes, start + 8) << width | word_at(bytes, start) >> (64 - width)).to_le_bytes()
    };
    if let Some(from) = start.checked_sub(STEP) {
        // Whole steps go from the top down. The last may pass the start, so what lies below is put
        // back.
        let window = &mut bytes[from..];
        let below: [u8; STEP] = *window.first_chunk().expect("a step");
        let mut rest = &mut *window;
        while rest.len() > STEP + 8 {
            let top: &mut [u8; STEP + 8] = rest.last_chunk_mut().expect("a step and a word");
            let step = [shifted(top, 0), shifted(top, 8), shifted(top, 16), shifted(top, 24)];
            put::<STEP>(top, 8, cast(step));
            let lower = rest.len() - STEP;
            rest = &mut rest[..lower];
        }
        put(window, 0, below);
    } else {
        for index in (start / 8 + 1..bytes.len() / 8).rev() {
            let word = shifted(bytes, 8 * index - 8);
            put(bytes, 8 * index, word);
        }
    }
    put(bytes, start, new);
}

/// Inserts a 1 at position `at` of the bitmap that takes the first `len` words.
///
/// The end of a loop would be mispredicted for most adds. So this shifts a fixed number of bytes,
/// and uses masks to keep those that should stay.
#[inline(always)]
pub fn insert_one(words: &mut [Word], len: usize, at: usize) {
    static EDGE: [u8; 2 * SHORT_BITMAP] = {
        let mut edge = [0; _];
        *edge.last_chunk_mut().unwrap() = [0xff; SHORT_BITMAP];
        edge
    };
    let block = cast_slice_mut::<_, u8>(words).first_chunk_mut::<SHORT_BITMAP>();
    let Some(bytes) = block.filter(|_| at / 8 < 8 * len && 8 * len <= SHORT_BITMAP) else {
        return insert_slowly(&mut words[..len], at);
    };
    let mask_from = |byte: usize| &EDGE[SHORT_BITMAP - byte..][..SHORT_BITMAP];
    let (from_start, from_end) = (mask_from(at / 8), mask_from(8 * len));
    let (old, bit) = (bytes[at / 8], 1 << (at % 8));
    let masks = [from_start, from_end];
    for start in [8 + 2 * STEP, 8 + STEP, 8] {
        let mut step = [Word::default(); STEP / 8];
        for (index, word) in step.iter_mut().enumerate() {
            let start = start + 8 * index;
            *word = shifted_within(bytes, start, word_at(bytes, start - 8), masks);
        }
        put::<STEP>(bytes, start, cast(step));
    }
    let first = shifted_within(bytes, 0, 0, masks);
    put(bytes, 0, first);
    bytes[at / 8] = old & (bit - 1) | bit | (old & !(bit - 1)) << 1;
}

/// Returns the word at `start`, with those bytes moved up by a bit that only the first mask covers.
#[inline(always)]
fn shifted_within(bytes: &[u8], start: usize, lower: u64, masks: [&[u8]; 2]) -> Word {
    let (word, moves) =
        (word_at(bytes, start), word_at(masks[0], start) & !word_at(masks[1], start));
    ((word << 1 | lower >> 63) & moves | word & !moves).to_le_bytes()
}

#[inline(never)]
fn insert_slowly(bitmap: &mut [Word], at: usize) {
    insert(bitmap, at, 1, 1);
}
