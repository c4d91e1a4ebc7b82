//! Items in pieces that are small enough not to hold a server up.

use bloomline_core::codec::lines::Data;

use crate::error::Result;

/// Appends an item to `PACKED` data.
#[inline]
pub fn pack(item: &[u8], packed: &mut Vec<u8>) {
    packed.extend((item.len() as u32).to_le_bytes());
    packed.extend_from_slice(item);
}

/// Some items of an input. About a megabyte is a good size.
pub trait Piece: 'static {
    /// Returns the items.
    fn data(&self) -> Data<'_>;
}

/// The input of a load.
pub trait Pieces {
    type Piece: Piece;

    /// Returns whether the input arrives as it is produced, so that [`Self::count`] has to wait for
    /// its end. Such an input can be read only once, unless it has been counted first.
    fn is_stream(&self) -> bool;

    /// Checks the whole input and counts its items, leaving it to be read again.
    fn count(&mut self) -> Result<u64>;

    /// Gives `consume` each piece in order, with what `prepare` has made of it on any thread.
    fn read<T: Send + 'static>(
        &mut self,
        prepare: impl Fn(&Self::Piece) -> T + Send + Sync + 'static,
        consume: impl FnMut(&Self::Piece, T) -> Result<()>,
    ) -> Result<()>;
}
