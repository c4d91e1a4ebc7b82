//! The table of a count-min sketch or a top-k: an item has one cell in each row.
//!
//! Its column in row `r` is MurmurHash2 with the seed `r`, modulo the width. Most of that hash does
//! not depend on the seed, so eight rows are hashed at once, in the lanes of one vector.

use murmur2::murmur2;

use crate::base::cpu::{Cache, prefetch};
use crate::base::pipeline::{Items, Lookup, rolling};

/// The number of rows that are hashed at once.
pub const LANES: usize = 8;
/// Rows past these are hashed one by one and not prefetched. No useful table has them.
const FAST_ROWS: usize = 2 * LANES;
const FINGERPRINT_SEED: u32 = 1919;
/// A smaller table stays in the caches, so it is not prefetched.
const PREFETCH_FROM_BYTES: usize = 256 << 10;

/// The dimensions of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    width: usize,
    depth: usize,
    /// 2^32 over the width, for remainders without a division. It is 0 if no hash reaches the width.
    reciprocal: u32,
}

impl Grid {
    /// Returns `None` if there are no cells, or more than can be addressed.
    pub fn new(width: u64, depth: u64) -> Option<Self> {
        let cells = isize::try_from(width.checked_mul(depth)?).ok()?;
        (cells > 0).then(|| Self {
            width: width as usize,
            depth: depth as usize,
            reciprocal: (u64::from(u32::MAX) / width) as u32,
        })
    }

    pub fn width(self) -> u64 {
        self.width as u64
    }

    pub fn depth(self) -> u64 {
        self.depth as u64
    }

    pub fn bytes(self, cell_bytes: usize) -> u64 {
        (self.width() * self.depth()).saturating_mul(cell_bytes as u64)
    }

    /// Calls `visit` with the index and place of each item in turn, having prefetched its cells.
    /// `table` is never read, so `visit` may borrow it. `visit` must be `#[inline(always)]`.
    #[inline(always)]
    pub fn walk(self, table: *const [u8], items: Items, visit: impl FnMut(usize, Place)) {
        let cell_bytes = match table.len() {
            ..PREFETCH_FROM_BYTES => 0,
            bytes => bytes / (self.width * self.depth),
        };
        rolling(
            Walk { grid: self, table: table.cast(), cell_bytes, next: 0, visit },
            items,
            &mut vec![(); items.len()],
            #[inline(always)]
            |walk, hashed, _| {
                let index = walk.next;
                walk.next += 1;
                (walk.visit)(index, Place { grid: walk.grid, hashed: &hashed, item: items[index] });
            },
        );
    }

    /// Returns the hashes modulo the width, by Barrett's method. Its estimate of the quotient is at
    /// most one too low.
    #[inline(always)]
    fn columns(self, hashes: [u32; LANES]) -> [u32; LANES] {
        let width = u32::try_from(self.width).unwrap_or(0);
        let mut columns = hashes;
        for column in &mut columns {
            let quotient = ((u64::from(*column) * u64::from(self.reciprocal)) >> 32) as u32;
            let rest = column.wrapping_sub(quotient.wrapping_mul(width));
            *column = rest.min(rest.wrapping_sub(width));
        }
        columns
    }
}

/// Returns the hash that tells an item from the others in its cells.
pub fn fingerprint(item: &[u8]) -> u32 {
    murmur2(item, FINGERPRINT_SEED)
}

#[derive(Clone, Copy, Default)]
struct Hashed {
    columns: [[u32; LANES]; FAST_ROWS / LANES],
    fingerprint: u32,
}

/// Where an item lies in a table.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    grid: Grid,
    hashed: &'a Hashed,
    pub item: &'a [u8],
}

impl Place<'_> {
    #[inline(always)]
    pub fn fingerprint(self) -> u32 {
        self.hashed.fingerprint
    }

    /// Calls `visit` with the index of the item's cell in each row.
    #[inline(always)]
    pub fn for_each_cell(self, mut visit: impl FnMut(usize)) {
        let Grid { width, depth, .. } = self.grid;
        let columns = self.hashed.columns.as_flattened();
        let mut row_start = 0;
        for row in 0..depth {
            let column = columns.get(row).map_or_else(|| self.deep_column(row), |&it| it as usize);
            visit(row_start + column);
            row_start += width;
        }
    }

    /// Returns the indexes of the item's cells and their number, if they fill at least half of one
    /// vector. The unused lanes repeat the first cell.
    #[inline(always)]
    pub fn side_by_side(self) -> Option<([usize; LANES], usize)> {
        let (Grid { width, depth, .. }, columns) = (self.grid, self.hashed.columns[0]);
        if !(LANES / 2..=LANES).contains(&depth) {
            return None;
        }
        let mut indexes = [columns[0] as usize; LANES];
        for (row, index) in indexes.iter_mut().enumerate() {
            if row < depth {
                *index = row * width + columns[row] as usize;
            }
        }
        Some((indexes, depth))
    }

    #[cold]
    fn deep_column(self, row: usize) -> usize {
        murmur2(self.item, row as u32) as usize % self.grid.width
    }
}

/// The state of [`Grid::walk`].
struct Walk<F> {
    grid: Grid,
    table: *const u8,
    /// The size of a cell, or 0 if prefetching would not pay.
    cell_bytes: usize,
    next: usize,
    visit: F,
}

impl<F> Lookup for Walk<F> {
    type Hashed = Hashed;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hashed {
        let (first, fingerprint) = hash_rows(item, 0);
        let mut columns = [self.grid.columns(first), [0; LANES]];
        if self.grid.depth > LANES {
            columns[1] = self.grid.columns(hash_rows(item, LANES as u32).0);
        }
        Hashed { columns, fingerprint }
    }

    #[inline(always)]
    fn prefetch(&self, hashed: Hashed) {
        if self.cell_bytes == 0 {
            return;
        }
        let mut row = self.table;
        for &column in hashed.columns.as_flattened().iter().take(self.grid.depth) {
            prefetch(row.wrapping_add(column as usize * self.cell_bytes), Cache::Second);
            row = row.wrapping_add(self.grid.width * self.cell_bytes);
        }
    }
}

/// Returns MurmurHash2 of `item` under the seeds from `first_row` on, and under the fingerprint's seed.
#[inline(always)]
fn hash_rows(item: &[u8], first_row: u32) -> ([u32; LANES], u32) {
    const M: u32 = 0x5bd1_e995;
    let len = item.len() as u32;
    let mut rows: [u32; LANES] = std::array::from_fn(|lane| (first_row + lane as u32) ^ len);
    let mut fingerprint = FINGERPRINT_SEED ^ len;
    macro_rules! update {
        (|$hash:ident| $step:expr) => {
            for hash in &mut rows {
                let $hash = *hash;
                *hash = $step;
            }
            let $hash = fingerprint;
            fingerprint = $step;
        };
    }
    let (words, tail) = item.as_chunks();
    for &word in words {
        let word = u32::from_le_bytes(word).wrapping_mul(M);
        let word = (word ^ word >> 24).wrapping_mul(M);
        update!(|hash| hash.wrapping_mul(M) ^ word);
    }
    // This has no branch on the tail's length, which mixed items would mispredict.
    let factor = if tail.is_empty() { 1 } else { M };
    let tail = match item.last_chunk() {
        Some(&last) => (u64::from(u32::from_le_bytes(last)) >> (32 - 8 * tail.len())) as u32,
        None => tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)),
    };
    update!(|hash| (hash ^ tail).wrapping_mul(factor));
    update!(|hash| (hash ^ hash >> 13).wrapping_mul(M));
    update!(|hash| hash ^ hash >> 15);
    (rows, fingerprint)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::cpu::FORCE_PORTABLE;

    #[test]
    fn hashes_are_the_published_ones() {
        for (item, expected) in [
            (&b"hello"[..], [0xe561_29cb, 0xa631_918e, 0x234d_ad03]),
            (b"", [0, 0x5bd1_5e36, 0x4a85_66e0]),
            (b"\xff\x00\x80", [0x8c74_5435, 0xe2b0_c6a9, 0x146e_fb92]),
        ] {
            let (rows, fingerprint) = hash_rows(item, 0);
            assert_eq!([rows[0], rows[1], fingerprint], expected);
        }
    }

    #[test]
    fn cells_are_the_plain_hash_modulo_the_width() {
        let mut random = fastrand::Rng::with_seed(1);
        let items: Vec<Vec<u8>> =
            (0..200).map(|len| (0..len % 41).map(|_| random.u8(..)).collect()).collect();
        let items: Vec<&[u8]> = items.iter().map(Vec::as_slice).collect();
        for width in [1, 2, 3, 2000, 1 << 31, (1 << 31) + 1, (1 << 32) - 1, 1 << 32, 1 << 40] {
            for (depth, portable) in [(1, false), (8, true), (9, false), (19, true), (19, false)] {
                FORCE_PORTABLE.set(portable);
                let mut seen = 0;
                Grid::new(width, depth).unwrap().walk(&[][..], &items, |index, place| {
                    let column = |row| u64::from(murmur2(items[index], row as u32)) % width;
                    let mut cells = Vec::new();
                    place.for_each_cell(|cell| cells.push(cell as u64));
                    assert!(cells.into_iter().eq((0..depth).map(|row| row * width + column(row))));
                    assert_eq!(place.fingerprint(), fingerprint(items[index]));
                    seen += 1;
                });
                assert_eq!(seen, items.len());
            }
        }
    }
}
