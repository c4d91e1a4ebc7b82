//! Many items in one buffer, so that a batch crosses into native code in one step.
//!
//! Each item is its length, as four bytes in little-endian order, followed by its bytes.

use crate::error::{Error, Result};

/// Appends an item to a buffer.
#[inline]
pub fn push(packed: &mut Vec<u8>, item: &[u8]) -> Result<()> {
    let length = u32::try_from(item.len())
        .map_err(|_| Error::invalid_argument("an item must be shorter than 4 GiB"))?;
    packed.extend_from_slice(&length.to_le_bytes());
    packed.extend_from_slice(item);
    Ok(())
}

/// Returns the items in a buffer.
pub fn unpack(mut packed: &[u8]) -> Vec<&[u8]> {
    // Items are seldom shorter than eight bytes, so this mostly saves growing the list.
    let mut items = Vec::with_capacity((packed.len() / 12).min(1 << 20));
    while let Some((length, rest)) = packed.split_first_chunk() {
        let item;
        (item, packed) = rest.split_at(u32::from_le_bytes(*length) as usize);
        items.push(item);
    }
    items
}
