//! Testing items against a table, a batch at a time.

use wide::i16x8;

use super::ribbon::{LANES, WIDEST, WINDOW_BLOCKS};
use super::table::Table;
use crate::base::buffer::LINE;
use crate::base::cpu::{Cache, Cpu, prefetch};
use crate::base::hash::Hasher;
use crate::base::pipeline::{Items, Lookup, rolling};
use crate::base::sizing::MAX_RATE;

/// The bytes of a window for each bit of the fingerprint.
const BYTES_A_BIT: usize = WINDOW_BLOCKS * size_of::<u16>();

impl Table {
    /// Sets `found[i]` to whether `items[i]` tests positive.
    pub fn test(&self, items: Items, is_hashed: bool, found: &mut [bool]) {
        let hasher = Hasher::new(self.seed(), MAX_RATE).given(is_hashed);
        match usize::from(self.widest()).div_ceil(LANES) {
            0 => found.fill(false),
            1 => Reader::<1>(self, hasher).test(items, found),
            2 => Reader::<2>(self, hasher).test(items, found),
            3 => Reader::<3>(self, hasher).test(items, found),
            _ => Reader::<4>(self, hasher).test(items, found),
        }
    }
}

/// Reads a table whose fingerprints fill at most `VECTORS` vectors, and so its windows as many lines.
#[derive(Clone, Copy)]
struct Reader<'a, const VECTORS: usize>(&'a Table, Hasher);

#[derive(Clone, Copy, Default)]
struct Located<'a> {
    /// The bytes from the start of the window to the end of its segment.
    bytes: &'a [u8],
    coefficients: u64,
    fingerprint: u32,
    width: u8,
    /// Tests an item whose window goes on in the next segment.
    offset: usize,
}

impl<'a, const VECTORS: usize> Lookup for Reader<'a, VECTORS> {
    type Hashed = Located<'a>;
    const RING: usize = if VECTORS == 1 { 64 } else { 32 };

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Located<'a> {
        let hash = self.1.hash_narrow(item).low;
        let window = self.0.window(hash);
        Located {
            bytes: self.0.slots.tail(window.offset),
            coefficients: window.coefficients,
            fingerprint: hash as u32,
            width: window.width,
            offset: window.offset,
        }
    }

    #[inline(always)]
    fn prefetch(&self, item: Located) {
        Self::fetch(item, Cache::Second);
    }

    #[inline(always)]
    fn promote(&self, item: Located, _: Cpu) {
        Self::fetch(item, Cache::First);
    }
}

impl<const VECTORS: usize> Reader<'_, VECTORS> {
    /// A window and what follows it, as far as whole vectors reach.
    const SPAN: usize = VECTORS * LANES * BYTES_A_BIT;

    fn test(self, items: Items, found: &mut [bool]) {
        rolling(
            self,
            items,
            found,
            #[inline(always)]
            |reader, item, _| match item.bytes.get(..Self::SPAN) {
                Some(span) => Self::holds(span, item),
                None => reader.holds_at_an_edge(item),
            },
        );
    }

    #[inline(always)]
    fn fetch(item: Located, cache: Cache) {
        // The last block is read in whole vectors, which can reach a line that the window does not.
        let last = ((WINDOW_BLOCKS - 1) * usize::from(item.width) + VECTORS * LANES) * 2 - 1;
        for offset in (0..VECTORS).map(|line| line * LINE).chain([last]) {
            prefetch(item.bytes.as_ptr().wrapping_add(offset), cache);
        }
    }

    /// Returns whether the item's slots xor to its fingerprint. Each lane works out one bit.
    #[inline(always)]
    fn holds(span: &[u8], item: Located) -> bool {
        // The bound changes nothing, but shows the compiler that every read is within the span.
        let width = usize::from(item.width).min(VECTORS * LANES);
        let mut sum = 0;
        for first_bit in (0..VECTORS).map(|vector| vector * LANES) {
            let mut chosen = i16x8::ZERO;
            for block in 0..WINDOW_BLOCKS {
                let start = (block * width + first_bit) * size_of::<u16>();
                let bits: i16x8 =
                    bytemuck::pod_read_unaligned(&span[start..][..size_of::<i16x8>()]);
                chosen ^= bits & i16x8::splat((item.coefficients >> (16 * block)) as i16);
            }
            // Folds the parity of each lane into its sign.
            for shift in [8, 4, 2, 1] {
                chosen ^= chosen << shift;
            }
            sum |= chosen.to_bitmask() << first_bit;
        }
        (sum ^ item.fingerprint).trailing_zeros() as usize >= width
    }

    #[cold]
    fn holds_at_an_edge(self, item: Located) -> bool {
        let mut span = [0; WIDEST as usize * BYTES_A_BIT];
        let window = &mut span[..usize::from(item.width) * BYTES_A_BIT];
        let (here, beyond) = window.split_at_mut(item.bytes.len().min(window.len()));
        here.copy_from_slice(&item.bytes[..here.len()]);
        if !beyond.is_empty() {
            beyond.copy_from_slice(&self.0.slots.tail(item.offset + here.len())[..beyond.len()]);
        }
        Self::holds(&span, item)
    }
}
