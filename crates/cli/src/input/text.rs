//! Lines and blanks. As in a bulk command, LF, CRLF and CR each end a line.

use memchr::{memchr, memchr_iter, memchr2, memmem};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The length of the line end at the start of `text`.
#[inline]
pub fn line_end(text: &[u8]) -> usize {
    match text {
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => 0,
    }
}

/// The first line without its end, and its length with it.
pub fn first_line(text: &[u8]) -> (&[u8], usize) {
    let (line, rest) = text.split_at(memchr2(b'\r', b'\n', text).unwrap_or(text.len()));
    (line, line.len() + line_end(rest))
}

/// The text from each line on.
pub fn line_starts(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(text), |rest| Some(&rest[first_line(rest).1..]))
        .take_while(|rest| !rest.is_empty())
}

pub fn count_line_ends(text: &[u8]) -> u64 {
    let feeds = memchr_iter(b'\n', text).count() as u64;
    if memchr(b'\r', text).is_none() {
        return feeds;
    }
    // Sums of bytes are the ones that the compiler makes vectors of.
    let lone_returns = text.chunks(128).zip(text[1..].chunks(128)).map(|(bytes, next)| {
        let is_lone = |(&byte, &next)| u8::from((byte == b'\r') & (next != b'\n'));
        u64::from(bytes.iter().zip(next).map(is_lone).sum::<u8>())
    });
    feeds + lone_returns.sum::<u64>() + u64::from(text.ends_with(b"\r"))
}

/// Without what a bulk command drops around an item.
#[inline]
pub fn trimmed(mut field: &[u8]) -> &[u8] {
    loop {
        field = match field {
            [b' ' | b'\t' | b'\r' | b'\n', rest @ ..] => rest,
            [rest @ .., b' ' | b'\t' | b'\r' | b'\n'] => rest,
            [0xef, ..] if field.starts_with(BYTE_ORDER_MARK) => &field[BYTE_ORDER_MARK.len()..],
            _ => return field,
        };
    }
}

/// What comes before the first `prefix` at which `counts` holds for the text before it.
pub fn before_comment<'a>(
    line: &'a [u8],
    prefix: Option<&str>,
    mut counts: impl FnMut(&[u8]) -> bool,
) -> &'a [u8] {
    let mut befores = prefix.into_iter().flat_map(|it| memmem::find_iter(line, it.as_bytes()));
    befores.find(|&at| counts(&line[..at])).map_or(line, |at| &line[..at])
}
