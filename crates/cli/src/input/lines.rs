//! A plain list, with one item a line.
//!
//! Nearly every block of such a list can go to a bulk command as it is, which is much faster than
//! copying its items out. So the block is first searched, with vector instructions, for the few
//! byte patterns that cleaning could change or refuse.

use anyhow::Result;
use bloomline_core::base::cpu::accelerated;
use memchr::memchr;

use super::blocks::Block;
use super::cleaning::Cleaning;
use super::rows::Rows;
use super::text::{
    first_line, first_verbatim_line, line_start, may_begin_invisible, trimmed, uncommented,
};

/// How many bytes are searched at once.
const CHUNK: usize = 128;

/// Reads the items of a block. Returns `None` if a bulk command would find the same in its text.
pub fn rows(block: &Block, comment: Option<&str>, cleaning: Cleaning) -> Result<Option<Rows>> {
    let is_verbatim = cleaning == Cleaning::Verbatim;
    if !is_verbatim {
        let is_ascii = block.check_encoding()?;
        if comment.is_none() && !needs_cleaning(&block.text, is_ascii, cleaning) {
            return Ok(None);
        }
    }
    let rows = Rows::of(block, cleaning, |text, rows| {
        let (line, len) = if is_verbatim { first_verbatim_line(text) } else { first_line(text) };
        rows.offer(uncommented(line, comment)).map(|_| len)
    });
    rows.map(Some)
}

/// Returns whether cleaning would refuse a line, or remove more than spaces and tabs from it.
fn needs_cleaning(text: &[u8], is_ascii: bool, cleaning: Cleaning) -> bool {
    let is_changed = |line: &[u8]| {
        let is_padding = |byte: &&u8| matches!(byte, b' ' | b'\t');
        let kept = line.len() - line.iter().take_while(is_padding).count();
        let kept = kept.saturating_sub(line.iter().rev().take_while(is_padding).count());
        !cleaning.apply(line).is_ok_and(|item| item.len() == kept)
    };
    if !is_ascii
        && any_line(text, |first, second, _| may_begin_invisible(first, second), is_changed)
    {
        return true;
    }
    let is_formula = |first, second| (first == b'=') & (second == b'"');
    if !cleaning.checks_numbers() {
        return memchr(b'"', text).is_some()
            && any_line(text, |first, second, _| is_formula(first, second), is_changed);
    }
    let is_digit = |byte: u8| byte.wrapping_sub(b'0') < 10;
    let is_suspect = |first: u8, second: u8, third: u8| {
        is_formula(first, second)
            | is_point(first) & (second == b'0') & ((third <= b' ') | (third == b'0'))
            | (first == b',') & is_digit(second) & is_digit(third)
            | (second | 0x20 == b'e') & (third == b'+')
            | is_digit(first) & (second == b'E') & is_digit(third)
    };
    has_punctuation(text) && any_line(text, is_suspect, is_changed)
}

/// Returns whether a byte is the decimal point in any locale.
#[inline(always)]
fn is_point(byte: u8) -> bool {
    (byte == b'.') | (byte == b',')
}

/// Returns whether `text` has a quote, a point or a plus, as every formula and rewritten number
/// does. Lists of plain numbers and hashes have none, and so need no closer search.
fn has_punctuation(text: &[u8]) -> bool {
    accelerated(
        #[inline(always)]
        |_| {
            let (mut found, mut index) = (false, 0);
            while index < text.len() {
                found |= (text[index] == b'"') | is_point(text[index]) | (text[index] == b'+');
                index += 1;
            }
            found
        },
    )
}

/// Returns whether `is_changed` holds for any line. To save time, it is asked only about lines near
/// a run of three bytes for which `is_suspect` holds, and about the last few lines.
fn any_line(
    text: &[u8],
    is_suspect: impl Fn(u8, u8, u8) -> bool,
    is_changed: impl Fn(&[u8]) -> bool,
) -> bool {
    // Checks the lines that overlap a range, and returns where the next line starts.
    let check = |from: usize, to: usize| {
        let mut at = line_start(text, from);
        while at < to {
            let (line, len) = first_line(&text[at..]);
            if is_changed(line) {
                return None;
            }
            at += len;
        }
        Some(at)
    };
    accelerated(
        #[inline(always)]
        |_| {
            let mut at = 0;
            while let Some(bytes) = text[at..].first_chunk::<{ CHUNK + 2 }>() {
                let (mut found, mut index) = (false, 0);
                while index < CHUNK {
                    found |= is_suspect(bytes[index], bytes[index + 1], bytes[index + 2]);
                    index += 1;
                }
                at = match found.then(|| check(at, at + CHUNK)) {
                    None => at + CHUNK,
                    Some(Some(next)) => next,
                    Some(None) => return true,
                };
            }
            check(at, text.len()).is_none()
        },
    )
}

/// Yields up to about a thousand lines from all over `text`, since a list may be sorted.
pub fn sample<'a>(text: &'a [u8], comment: Option<&'a str>) -> impl Iterator<Item = &'a [u8]> {
    let (mut rest, stride) = (text, text.len() / 1024);
    let lines = std::iter::from_fn(move || {
        let line = (!rest.is_empty()).then(|| first_line(rest).0)?;
        let further = rest.get(stride..).unwrap_or_default();
        rest = &further[first_line(further).1..];
        Some(trimmed(uncommented(line, comment)))
    });
    lines.filter(|line| !line.is_empty())
}
