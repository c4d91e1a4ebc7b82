//! Splitting UTF-8 text into items, one a line.

use arrayvec::ArrayVec;
use wide::u8x16;

/// Large enough to keep the prefetcher busy, small enough to stay in the first-level cache.
pub const BATCH: usize = 512;
/// Line ends are found this many bytes at a time.
const BLOCK: usize = 64;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A run of items, and where blank lines stood among them.
#[derive(Default)]
pub struct Batch<'a> {
    pub items: ArrayVec<&'a [u8], BATCH>,
    /// For each blank line, how many of `items` come before it.
    pub blanks: ArrayVec<u16, BATCH>,
}

pub fn split<E>(text: &[u8], visit: &mut impl FnMut(&Batch) -> Result<(), E>) -> Result<(), E> {
    let (mut lines, mut batch) = (Lines { text, scanned: 0, line_start: 0 }, Batch::default());
    while lines.refill(&mut batch) {
        visit(&batch)?;
    }
    Ok(())
}

/// The number of the line in which `text` ends, less one. CRLF counts once.
pub fn count_line_ends(text: &[u8]) -> usize {
    memchr::memchr2_iter(b'\r', b'\n', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count()
}

struct Lines<'a> {
    text: &'a [u8],
    scanned: usize,
    line_start: usize,
}

impl<'a> Lines<'a> {
    /// False once there is nothing left.
    fn refill(&mut self, batch: &mut Batch<'a>) -> bool {
        batch.items.clear();
        batch.blanks.clear();
        let Self { text, mut scanned, mut line_start } = *self;
        while line_start < text.len() && batch.items.len().max(batch.blanks.len()) + BLOCK <= BATCH
        {
            let mut ends = match text[scanned..].first_chunk() {
                Some(block) => line_ends(block),
                None => last_line_ends(&text[scanned..], text),
            };
            while ends != 0 {
                let end = scanned + ends.trailing_zeros() as usize;
                ends &= ends - 1;
                match &text[line_start..end] {
                    line @ [b'!'..=0xee, .., b'!'..=0xff] => batch.items.push(line),
                    [] if end > 0 && text[end - 1..=end] == *b"\r\n" => {}
                    line => batch.push_untidy(line),
                }
                line_start = end + 1;
            }
            scanned += BLOCK;
        }
        let progressed = line_start > self.line_start;
        (self.scanned, self.line_start) = (scanned, line_start);
        progressed
    }
}

impl<'a> Batch<'a> {
    /// A mark can open any line, since lists get joined with `cat`.
    fn push_untidy(&mut self, mut line: &'a [u8]) {
        loop {
            line = match line {
                [b' ' | b'\t', rest @ ..] | [rest @ .., b' ' | b'\t'] => rest,
                _ if line.starts_with(BYTE_ORDER_MARK) => &line[BYTE_ORDER_MARK.len()..],
                [] => return self.blanks.push(self.items.len() as u16),
                item => return self.items.push(item),
            };
        }
    }
}

/// A bit for each CR or LF.
#[inline(always)]
fn line_ends(block: &[u8; BLOCK]) -> u64 {
    let (cr, lf) = (u8x16::splat(b'\r'), u8x16::splat(b'\n'));
    block.as_chunks().0.iter().enumerate().fold(0, |ends, (index, &bytes)| {
        let bytes = u8x16::from_array(bytes);
        ends | u64::from((bytes.simd_eq(cr) | bytes.simd_eq(lf)).to_bitmask()) << (16 * index)
    })
}

/// As [`line_ends`] for what is left after the whole blocks, ending the last line if nothing does.
#[cold]
fn last_line_ends(rest: &[u8], text: &[u8]) -> u64 {
    let mut block = [0; BLOCK];
    block[..rest.len()].copy_from_slice(rest);
    if !matches!(text.last(), Some(b'\r' | b'\n')) {
        block[rest.len()] = b'\n';
    }
    line_ends(&block)
}
