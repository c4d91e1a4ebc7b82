//! Splitting UTF-8 text into items, one a line.
//!
//! A batch's line ends are first listed, with no branch for each, since lines of mixed lengths would
//! mispredict those. The same pass sees whether any line could need trimming. If none does, the items
//! follow from the list alone.

use arrayvec::ArrayVec;

use crate::base::cpu::{Cpu, accelerated, places_not_graphic, places_of};

/// The most items in a batch. That is enough to keep the prefetcher busy, and still fits the
/// first-level cache.
pub const BATCH: usize = 512;
/// Line ends are found this many bytes at a time.
const BLOCK: usize = 64;
/// This many positions are always written for a block, even if it has fewer line ends.
const ENDS_AT_ONCE: usize = 3;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A run of items, and where blank lines stood among them.
pub struct Batch<'a> {
    pub items: &'a [&'a [u8]],
    /// For each blank line, how many of `items` come before it.
    pub blanks: &'a [u16],
}

pub fn split<E>(mut text: &[u8], visit: &mut impl FnMut(&Batch) -> Result<(), E>) -> Result<(), E> {
    let (mut ends, mut items, mut blanks) = ([0; _], [&[][..]; BATCH], ArrayVec::new());
    while !text.is_empty() {
        blanks.clear();
        let (len, last_end) = accelerated(
            #[inline(always)]
            |cpu| {
                let lines = Lines::first_of(text, &mut ends, cpu);
                let len = lines
                    .cut_plainly(&mut items)
                    .unwrap_or_else(|| lines.cut(&mut items, &mut blanks));
                (len, *lines.ends.last().expect("a line"))
            },
        );
        visit(&Batch { items: &items[..len], blanks: &blanks })?;
        text = text.get(last_end + 1..).unwrap_or_default();
    }
    Ok(())
}

/// Returns the number of the line in which `text` ends, less one. CRLF counts once.
pub fn count_line_ends(text: &[u8]) -> usize {
    memchr::memchr2_iter(b'\r', b'\n', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count()
}

/// The first lines of a text: at least one, and at most a batch.
struct Lines<'a, 'b> {
    text: &'a [u8],
    /// The place of each LF, of each CR that no LF follows, and of the text's end if it has neither.
    ends: &'b [usize],
    has_returns: bool,
    /// Whether there is a byte that could be trimmed, were it at the edge of a line.
    has_others: bool,
}

impl<'a, 'b> Lines<'a, 'b> {
    #[inline(always)]
    fn first_of(text: &'a [u8], ends: &'b mut [usize; BATCH + ENDS_AT_ONCE], cpu: Cpu) -> Self {
        let (mut at, mut len, mut returns, mut others) = (0, 0, 0, 0);
        let mut last = [0; BLOCK + 1];
        while len + BLOCK <= BATCH && at <= text.len() {
            // A block comes with the next byte, which tells a CRLF from a CR.
            let bytes = text[at..].first_chunk().unwrap_or_else(|| padded(text, at, &mut last));
            let block = bytes.first_chunk().expect("a block");
            let mut found = places_of(b'\n', block, cpu);
            let unusual = places_not_graphic(block, cpu) ^ found;
            if unusual != 0 {
                let here = places_of(b'\r', block, cpu);
                let before_feeds = found >> 1 | u64::from(bytes[BLOCK] == b'\n') << (BLOCK - 1);
                found |= here & !before_feeds;
                (returns, others) = (returns | here, others | unusual ^ here);
            }
            let mut next = len;
            len += found.count_ones() as usize;
            loop {
                for end in &mut ends[next % BATCH..][..ENDS_AT_ONCE] {
                    *end = at + found.trailing_zeros() as usize;
                    found &= found.wrapping_sub(1);
                }
                next += ENDS_AT_ONCE;
                if found == 0 {
                    break;
                }
            }
            at += BLOCK;
        }
        Self { text, ends: &ends[..len], has_returns: returns != 0, has_others: others != 0 }
    }

    /// Returns the number of items, unless a line is blank or might need trimming.
    #[inline(always)]
    #[allow(unsafe_code, reason = "bounds checks would keep this loop from using vectors")]
    fn cut_plainly(&self, items: &mut [&'a [u8]; BATCH]) -> Option<usize> {
        if self.has_others {
            return None;
        }
        items[0] = &self.text[..self.ends[0]];
        for ((item, &before), &end) in items[1..].iter_mut().zip(self.ends).zip(&self.ends[1..]) {
            // SAFETY: the ends rise, and none is past the text's. Unchecked, this loop runs on
            // vectors.
            *item = unsafe { self.text.get_unchecked(before + 1..end) };
        }
        let items = &mut items[..self.ends.len()];
        if self.has_returns {
            items.iter_mut().for_each(|item| *item = without_return(item));
        }
        let has_blanks = items.iter().fold(false, |any, item| any | item.is_empty());
        (!has_blanks).then_some(items.len())
    }

    fn cut(&self, items: &mut [&'a [u8]; BATCH], blanks: &mut ArrayVec<u16, BATCH>) -> usize {
        let (mut start, mut len) = (0, 0);
        for &end in self.ends {
            match trimmed(without_return(&self.text[start..end])) {
                [] => blanks.push(len as u16),
                item => (items[len], len) = (item, len + 1),
            }
            start = end + 1;
        }
        len
    }
}

/// Returns the end of the text from `at`, with an end for its last line if that has none.
#[cold]
fn padded<'a>(text: &[u8], at: usize, bytes: &'a mut [u8; BLOCK + 1]) -> &'a [u8; BLOCK + 1] {
    let rest = &text[at..];
    bytes.fill(b'.');
    bytes[..rest.len()].copy_from_slice(rest);
    if !matches!(text.last(), Some(b'\r' | b'\n')) {
        bytes[rest.len()] = b'\n';
    }
    bytes
}

#[inline(always)]
fn without_return(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// A byte-order mark can open any line, because lists get joined with `cat`.
#[inline(always)]
fn trimmed(mut line: &[u8]) -> &[u8] {
    loop {
        line = match line {
            [b'!'..=0xee, .., b'!'..=0xff] => return line,
            [b' ' | b'\t', rest @ ..] | [rest @ .., b' ' | b'\t'] => rest,
            _ if line.starts_with(BYTE_ORDER_MARK) => &line[BYTE_ORDER_MARK.len()..],
            _ => return line,
        };
    }
}
