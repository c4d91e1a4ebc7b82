//! Lines, white space and comments. As in a bulk command, LF, CRLF and CR each end a line.

use bloomline_core::base::cpu::accelerated;
use memchr::{memchr, memchr_iter, memchr2, memmem};

/// Returns the length of the line end at the start of `text`, or 0 if there is none.
#[inline]
pub fn line_end(text: &[u8]) -> usize {
    match text {
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => 0,
    }
}

/// Returns the first line without its end, and its length with its end.
pub fn first_line(text: &[u8]) -> (&[u8], usize) {
    let (line, rest) = text.split_at(memchr2(b'\r', b'\n', text).unwrap_or(text.len()));
    (line, line.len() + line_end(rest))
}

/// Is like [`first_line`], but only a line feed ends the line.
pub fn first_verbatim_line(text: &[u8]) -> (&[u8], usize) {
    memchr(b'\n', text).map_or((text, text.len()), |end| (&text[..end], end + 1))
}

/// Returns the offset at which the line that contains offset `at` starts.
#[inline]
pub fn line_start(text: &[u8], at: usize) -> usize {
    text[..at].iter().rposition(|byte| matches!(byte, b'\r' | b'\n')).map_or(0, |end| end + 1)
}

/// Yields, for each line, the text from that line to the end.
pub fn line_starts(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(text), |rest| Some(&rest[first_line(rest).1..]))
        .take_while(|rest| !rest.is_empty())
}

/// Yields the lines that are not blank, trimmed and without their comments.
pub fn content_lines<'a>(
    text: &'a [u8],
    comment: Option<&'a str>,
) -> impl Iterator<Item = &'a [u8]> {
    let lines = line_starts(text).map(move |rest| uncommented(first_line(rest).0, comment));
    lines.map(trimmed).filter(|line| !line.is_empty())
}

/// Yields the parts of a line between runs of spaces and tabs.
pub fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    line.split(|byte| matches!(byte, b' ' | b'\t')).filter(|word| !word.is_empty())
}

/// Returns where `part`, which must be a slice of `text`, starts in it.
#[inline]
pub fn offset_in(text: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// Counts the line ends in `text`. CRLF counts once.
pub fn count_line_ends(text: &[u8]) -> u64 {
    let feeds = memchr_iter(b'\n', text).count() as u64;
    if memchr(b'\r', text).is_none() {
        return feeds;
    }
    // The sums are kept in bytes, because the compiler then uses vector instructions.
    let lone_returns = text.chunks(128).zip(text[1..].chunks(128)).map(|(bytes, next)| {
        let is_lone = |(&byte, &next)| u8::from((byte == b'\r') & (next != b'\n'));
        u64::from(bytes.iter().zip(next).map(is_lone).sum::<u8>())
    });
    feeds + lone_returns.sum::<u64>() + u64::from(text.ends_with(b"\r"))
}

/// Returns whether `text` is ASCII with no NUL, as most text is, in a single pass.
pub fn is_plain_ascii(text: &[u8]) -> bool {
    accelerated(
        #[inline(always)]
        |_| {
            let (mut bits, mut index) = (0, 0);
            while index < text.len() {
                // A byte outside ASCII has its top bit set, and so does a NUL less one.
                bits |= text[index] | text[index].wrapping_sub(1);
                index += 1;
            }
            bits < 0x80
        },
    )
}

/// Returns whether two bytes can begin one of the characters, outside ASCII, that are trimmed.
/// It has no branch, so that a loop over it uses vector instructions.
#[inline(always)]
pub fn may_begin_invisible(first: u8, second: u8) -> bool {
    (first == 0xc2) & ((second == 0x85) | (second == 0xa0))
        | (first == 0xe1) & ((second == 0x9a) | (second == 0xa0))
        | ((first == 0xe2) | (first == 0xe3)) & (second | 1 == 0x81)
        | (first == 0xef) & (second == 0xbb)
}

/// Returns whether `bytes` is exactly one Unicode space or zero-width character.
fn is_invisible(bytes: Option<&[u8]>) -> bool {
    let mut characters = bytes.and_then(|it| str::from_utf8(it).ok()).unwrap_or_default().chars();
    let (Some(character), None) = (characters.next(), characters.next()) else { return false };
    // The marks of text direction are included: phone numbers copied from contacts have them.
    character.is_whitespace()
        || matches!(character, '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(character, '\u{2060}'..='\u{2064}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Removes the spaces, tabs, line ends, Unicode spaces and zero-width characters around `field`.
#[inline]
pub fn trimmed(mut field: &[u8]) -> &[u8] {
    loop {
        field = match field {
            [b'!'..=b'~', .., b'!'..=b'~'] => return field,
            [b' ' | b'\t' | b'\r' | b'\n', rest @ ..] => rest,
            [rest @ .., b' ' | b'\t' | b'\r' | b'\n'] => rest,
            [0xc2, _, rest @ ..] if is_invisible(field.get(..2)) => rest,
            [0xe1..=0xe3 | 0xef, _, _, rest @ ..] if is_invisible(field.get(..3)) => rest,
            [rest @ .., 0xc2, _] if is_invisible(field.get(rest.len()..)) => rest,
            [rest @ .., 0xe1..=0xe3 | 0xef, _, _] if is_invisible(field.get(rest.len()..)) => rest,
            _ => return field,
        };
    }
}

/// Returns the offsets at which a comment could start: those of each `prefix` that starts the
/// line or follows white space. Elsewhere it is part of an item, as in `pa#ss`.
pub fn comment_starts<'a>(line: &'a [u8], prefix: &'a str) -> impl Iterator<Item = usize> + 'a {
    memmem::find_iter(line, prefix.as_bytes()).filter(move |&at| {
        let before = &line[..at];
        let ends_with_invisible = |len| is_invisible(at.checked_sub(len).map(|it| &before[it..]));
        matches!(before, [] | [.., b' ' | b'\t'])
            || prefix.starts_with([' ', '\t'])
            || ends_with_invisible(2)
            || ends_with_invisible(3)
    })
}

/// Returns the line without its comment, and without the white space before that.
#[inline]
pub fn uncommented<'a>(line: &'a [u8], prefix: Option<&str>) -> &'a [u8] {
    match prefix.and_then(|prefix| comment_starts(line, prefix).next()) {
        Some(at) => line[..at].trim_ascii_end(),
        None => line,
    }
}
