//! Turns the text of a line or a field into an item.
//!
//! Spreadsheets and data frames read `13800138000` as a number, and write it back as `1.38E+10` or
//! `13800138000.0`. Nobody ever looks that up, so such input is refused. The same text can also be
//! a real password or measurement, so a sample of the file decides how strict to be.

use super::text::trimmed;
use crate::report::names;

/// With fewer digits, a number such as `2.0` is as likely to be a version as an identifier.
const MIN_IDENTIFIER_DIGITS: usize = 5;

/// What is done to each item.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cleaning {
    /// Nothing.
    #[default]
    Verbatim,
    /// It is trimmed, and `="0441"` is read as `0441`.
    Trim,
    /// It is also refused if it has an exponent, or is a long whole number that ends in `.0`.
    Identifiers,
    /// It is also refused if it is any whole number that ends in `.0`.
    WholeNumbers,
}

/// How an item is written, as far as numbers go.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// `138`
    Whole,
    /// `138.0` or `13800,00`, with the number of digits before the point.
    PointZero(usize),
    /// `1.38E+10`, `1,38E+10`, `1e+05`, or Java's `1.38E10`.
    Exponent,
    /// `13,800,138,000`
    Grouped,
    /// `0.25`
    Fraction,
    Other,
}

/// Splits off the digits at the start of `text`.
#[inline]
fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

#[inline]
fn shape(item: &[u8]) -> Shape {
    let (whole, rest) = split_digits(item.strip_prefix(b"-").unwrap_or(item));
    let (point, (fraction, rest)) = match rest {
        _ if whole.is_empty() => return Shape::Other,
        [] => return Shape::Whole,
        [point @ (b'.' | b','), rest @ ..] => (Some(*point), split_digits(rest)),
        _ => (None, (&[][..], rest)),
    };
    let is_group =
        |group: &[u8]| matches!(group, [b',', digits @ ..] if split_digits(digits).0.len() == 3);
    let exponent = match rest {
        // With ten digits or more, it is no list of short numbers.
        [b',', _, _, _, b',', ..]
            if whole.len() <= 3
                && item[item.len() - rest.len() - fraction.len() - 1..].chunks(4).all(is_group) =>
        {
            return Shape::Grouped;
        }
        [] if fraction.is_empty() => return Shape::Other,
        // After a few digits, a comma is as likely to group thousands or to part two values.
        [] if point == Some(b',') && whole.len() < MIN_IDENTIFIER_DIGITS => return Shape::Other,
        [] if fraction.iter().all(|&digit| digit == b'0') => return Shape::PointZero(whole.len()),
        [] => return Shape::Fraction,
        [b'E' | b'e', b'+', exponent @ ..] => exponent,
        // Without the point, this would be a hexadecimal identifier such as `1E10`.
        [b'E', exponent @ ..] if point == Some(b'.') => exponent,
        _ => return Shape::Other,
    };
    match split_digits(exponent) {
        ([_, ..], []) if whole.len() == 1 => Shape::Exponent,
        _ => Shape::Other,
    }
}

impl Cleaning {
    /// Chooses how to clean a file's items from a sample of them.
    ///
    /// A plain list may be free text, such as passwords, in which a few entries happen to look like
    /// rewritten numbers. A column or a JSON field comes from an export, and gets no such doubt.
    pub fn for_sample<'a>(sample: impl Iterator<Item = &'a [u8]>, is_plain_list: bool) -> Self {
        let (mut all, mut whole, mut rewritten, mut fractions, mut words) = (0, 0, 0, 0, 0);
        for item in sample {
            all += 1;
            match shape(item) {
                Shape::Whole => whole += 1,
                Shape::Exponent | Shape::Grouped => rewritten += 1,
                // In a list of pairs such as `10001,0`, the comma is no decimal point.
                _ if is_plain_list && item.contains(&b',') => fractions += 1,
                Shape::PointZero(_) => rewritten += 1,
                Shape::Fraction => fractions += 1,
                Shape::Other => words += usize::from(!item.iter().any(u8::is_ascii_digit)),
            }
        }
        let is_free_text = is_plain_list && words * 20 >= all && rewritten * 100 < all;
        let are_measurements = fractions * 2 > all;
        if is_free_text || are_measurements {
            Self::Trim
        } else if fractions == 0 && (whole + rewritten) * 2 >= all {
            Self::WholeNumbers
        } else {
            Self::Identifiers
        }
    }

    /// Returns whether any number is refused.
    pub fn checks_numbers(self) -> bool {
        matches!(self, Self::Identifiers | Self::WholeNumbers)
    }

    /// Returns the item that `field` holds, or why it is refused.
    #[inline]
    pub fn apply(self, field: &[u8]) -> Result<&[u8], String> {
        if self == Self::Verbatim {
            return Ok(field);
        }
        let item = match trimmed(field) {
            // An export writes this formula to make a spreadsheet keep leading zeros.
            [b'=', b'"', text @ .., b'"'] if !text.contains(&b'"') => trimmed(text),
            item => item,
        };
        // Most identifiers are ruled out by a few of their bytes.
        let may_be_rewritten = matches!(
            item,
            [.., b'.' | b',' | b'0', b'0']
                | [.., b',', _, _, _]
                | [b'-', ..]
                | [_, b'.' | b',' | b'E' | b'e', ..]
        );
        if !may_be_rewritten || !self.checks_numbers() {
            return Ok(item);
        }
        match shape(item) {
            Shape::PointZero(..MIN_IDENTIFIER_DIGITS) if self == Self::Identifiers => Ok(item),
            Shape::PointZero(_) | Shape::Exponent | Shape::Grouped => Err(rewritten(item)),
            _ => Ok(item),
        }
    }
}

#[cold]
fn rewritten(item: &[u8]) -> String {
    format!(
        "{} looks like a number that an export has rewritten; export the identifiers as text, or \
         give --verbatim if it is right",
        names(&[item])
    )
}
