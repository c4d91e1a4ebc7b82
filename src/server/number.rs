//! Numbers as Redis reads them and as C prints them.

use std::ffi::{CStr, CString};

/// Reads an integer as Redis does: with no plus sign, no spaces and no leading zeros.
pub fn integer(word: &[u8]) -> Option<i64> {
    match word {
        [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] => {
            str::from_utf8(word).ok()?.parse().ok()
        }
        _ => None,
    }
}

/// Reads any number that `strtod` reads whole, except NaN and one with a leading space.
pub fn double(word: &[u8]) -> Option<f64> {
    word.first().filter(|first| first.is_ascii_graphic())?;
    // Rust reads decimal text to the same value, and needs no copy of it.
    if let Ok(Ok(value)) = str::from_utf8(word).map(str::parse::<f64>) {
        return (!value.is_nan()).then_some(value);
    }
    let text = CString::new(word).ok()?;
    let mut end = std::ptr::null_mut();
    // SAFETY: `text` ends in a NUL, and `end` is only compared.
    let value = unsafe { libc::strtod(text.as_ptr(), &raw mut end) };
    (end.addr() - text.as_ptr().addr() == word.len() && !value.is_nan()).then_some(value)
}

/// Formats a number as C's `%g` does.
pub fn general_format(value: f64) -> String {
    let mut text = [0u8; 32];
    // SAFETY: the format takes one double, and `snprintf` keeps within the given size.
    unsafe { libc::snprintf(text.as_mut_ptr().cast(), text.len(), c"%g".as_ptr(), value) };
    CStr::from_bytes_until_nul(&text).expect("terminated").to_string_lossy().into_owned()
}

/// Returns the shortest text that reads back as the same rate.
pub fn rate_word(rate: f64) -> String {
    format!("{rate:?}")
}
