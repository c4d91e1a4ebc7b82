//! Parsing decimal text as a digest's value. The server's parser is not used: this one is faster, and
//! a replica reads a number as its primary did whichever server each runs on.

/// Parses a number such as `+1`, `.5`, `1e3` or `inf`. Returns `None` for NaN, for spaces, and for a
/// number that is too large or too small for a double to tell from infinity or zero.
#[inline]
pub fn decimal(word: &[u8]) -> Option<f64> {
    let value: f64 = fast_float2::parse(word).ok()?;
    (value.is_normal() || is_as_written(value, word)).then_some(value)
}

/// Tells whether a result that is not a normal double is what `word` says, and no overflow or underflow.
fn is_as_written(value: f64, word: &[u8]) -> bool {
    let mantissa = word.iter().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    let has_digits = { mantissa }.any(|byte| matches!(byte, b'1'..=b'9'));
    value.is_subnormal() || !(value.is_nan() || has_digits)
}
