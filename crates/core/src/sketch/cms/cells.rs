//! The counters of a count-min sketch, which lie little-endian in a table of bytes.

/// The number of bytes in each counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CellSize {
    One = 1,
    Two = 2,
    /// The only size that RedisBloom's encoding 0 has, and the only one that saturates.
    #[default]
    Four = 4,
    Eight = 8,
}

impl CellSize {
    pub const ALL: [Self; 4] = [Self::One, Self::Two, Self::Four, Self::Eight];

    pub fn of_bytes(bytes: u64) -> Option<Self> {
        Self::ALL.into_iter().find(|&size| size as u64 == bytes)
    }

    /// Returns the largest value of a cell. A reply has no room for more than 63 bits.
    #[inline(always)]
    pub fn top(self) -> u64 {
        (u64::MAX >> (64 - 8 * self as u32)).min(i64::MAX as u64)
    }

    #[inline(always)]
    pub(super) fn read(self, table: &[u8], cell: usize) -> u64 {
        match self {
            Self::One => widen::<1>(table.as_chunks().0[cell]),
            Self::Two => widen::<2>(table.as_chunks().0[cell]),
            Self::Four => widen::<4>(table.as_chunks().0[cell]),
            Self::Eight => widen::<8>(table.as_chunks().0[cell]),
        }
    }

    #[inline(always)]
    pub(super) fn write(self, table: &mut [u8], cell: usize, value: u64) {
        match self {
            Self::One => table.as_chunks_mut().0[cell] = truncate::<1>(value),
            Self::Two => table.as_chunks_mut().0[cell] = truncate::<2>(value),
            Self::Four => table.as_chunks_mut().0[cell] = truncate::<4>(value),
            Self::Eight => table.as_chunks_mut().0[cell] = truncate::<8>(value),
        }
    }
}

#[inline(always)]
pub fn widen<const SIZE: usize>(cell: [u8; SIZE]) -> u64 {
    let mut bytes = [0; 8];
    bytes[..SIZE].copy_from_slice(&cell);
    u64::from_le_bytes(bytes)
}

#[inline(always)]
pub fn truncate<const SIZE: usize>(value: u64) -> [u8; SIZE] {
    *value.to_le_bytes().first_chunk().expect("at most eight bytes")
}
