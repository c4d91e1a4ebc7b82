//! Cutting a caller's items into pieces that do not hold a server up.

use crate::connection::{Reply, parse};
use crate::error::{Result, fail};
use crate::interrupt;

/// A piece for a bulk command has at most this many items, which take a few milliseconds to add.
pub const BULK_ITEMS: usize = 32_768;
/// A piece for a command that takes each item as an argument has at most this many.
pub const LISTED_ITEMS: usize = 2048;
/// A single call with an item up to this long shares a batch with other calls.
pub const MAX_SHARED_BYTES: usize = 1024;

const PIECE_BYTES: usize = 1 << 20;
/// Redis takes no longer argument by default.
const MAX_ITEM_BYTES: usize = 512 << 20;

/// Calls `send` for each piece in order, with the answers so far, to which it appends.
///
/// With `writes`, an error after the first piece says that the call was partly applied.
pub fn in_pieces<T>(
    items: &[impl AsRef<[u8]>],
    (max_items, writes): (usize, bool),
    mut send: impl FnMut(&[&[u8]], &mut Vec<T>) -> Result<()>,
) -> Result<Vec<T>> {
    let (mut answers, mut piece) = (Vec::with_capacity(items.len()), Vec::new());
    let (mut rest, mut is_first) = (items.iter().map(AsRef::as_ref), true);
    while rest.len() > 0 {
        piece.clear();
        piece.reserve(rest.len().min(max_items));
        let mut bytes = 0;
        while piece.len() < max_items
            && bytes < PIECE_BYTES
            && let Some(item) = rest.next()
        {
            bytes += item.len();
            piece.push(item);
        }
        let sent = check(&piece).and_then(|()| send(&piece, &mut answers));
        sent.map_err(|why| if writes && !is_first { why.after_writes() } else { why })?;
        is_first = false;
    }
    Ok(answers)
}

fn check(piece: &[&[u8]]) -> Result<()> {
    // A long item is always the last of its piece.
    if let Some(item) = piece.last().filter(|item| item.len() >= MAX_ITEM_BYTES) {
        fail!(InvalidArgument, "an item has {} bytes, and must be under 512 MiB", item.len());
    }
    interrupt::check()
}

/// Converts the reply to a bulk command with `REPLY FLAGS` and `count` items.
pub fn parse_flags(reply: Reply, count: usize) -> Result<Vec<u8>> {
    let flags: Vec<u8> = parse(reply)?;
    if flags.len() != count {
        fail!(InvalidData, "the server gave {} answers for {count} items", flags.len());
    }
    Ok(flags)
}
