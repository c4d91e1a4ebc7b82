//! The items that the benchmark sends. Each is known by a number, and spelled in one of several shapes.

use std::ops::Range;

pub const MILLION: u64 = 1_000_000;
/// Members and strangers have eleven digits, like mobile numbers. No stranger is ever added.
const FIRST_MEMBER: u64 = 13_000_000_000;
const STRANGERS: u64 = 2_000_000_000;

/// Returns the items at these positions among those that are added.
pub fn members(positions: Range<u64>) -> Range<u64> {
    FIRST_MEMBER + positions.start..FIRST_MEMBER + positions.end
}

pub fn strangers(positions: Range<u64>) -> Range<u64> {
    members(STRANGERS + positions.start..STRANGERS + positions.end)
}

pub fn slices(items: Range<u64>, len: u64) -> impl Iterator<Item = Range<u64>> {
    items.clone().step_by(len as usize).map(move |start| start..items.end.min(start + len))
}

/// Formats the items as numbers, one a line.
pub fn lines(items: Range<u64>) -> Vec<u8> {
    Shape::Number.lines(items)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// 11 bytes.
    Number,
    /// The same numbers, in lines that end as on Windows.
    NumberWithCrlf,
    /// 36 bytes.
    Uuid,
    /// 18 to 40 bytes.
    Email,
    /// 50 to 150 bytes, and about 95 on average.
    Url,
}

const NAMES: [&str; 8] = ["li", "ana", "john", "maria", "sergei", "yuki", "muhammad", "chloe"];
const HOSTS: [&str; 4] = ["example.com", "mail.example.org", "example.net", "post.example"];
const WORDS: [&str; 8] =
    ["news", "products", "2026", "category", "en-gb", "winter-boots", "how-to-choose", "reviews"];

impl Shape {
    pub fn lines(self, items: Range<u64>) -> Vec<u8> {
        let mut text = Vec::new();
        for item in items {
            self.write(item, &mut text);
            text.extend_from_slice(if self == Self::NumberWithCrlf { b"\r\n" } else { b"\n" });
        }
        text
    }

    /// Lengths vary at random, as in real lists, so that no branch on them is predicted.
    pub fn write(self, item: u64, out: &mut Vec<u8>) {
        let mut random = fastrand::Rng::with_seed(item);
        let mut any = |words: &[&'static str]| words[random.usize(..words.len())].as_bytes();
        match self {
            Self::Number | Self::NumberWithCrlf => out.extend(digits(item)),
            Self::Uuid => {
                let mut bits = random.u128(..);
                out.extend(b"xxxxxxxx-xxxx-4xxx-xxxx-xxxxxxxxxxxx".map(|place| {
                    bits = bits.rotate_right(if place == b'x' { 4 } else { 0 });
                    if place == b'x' { b"0123456789abcdef"[bits as usize % 16] } else { place }
                }));
            }
            Self::Email => {
                let parts = [any(&NAMES), b".", &digits(item)[1..], b"@", any(&HOSTS)];
                parts.iter().for_each(|part| out.extend_from_slice(part));
            }
            Self::Url => {
                [b"https://www.", any(&HOSTS)].iter().for_each(|part| out.extend_from_slice(part));
                for _ in 0..4 + any(&WORDS).len() % 5 {
                    out.push(b'/');
                    out.extend_from_slice(any(&WORDS));
                }
                out.extend_from_slice(b"?id=");
                out.extend(digits(item));
            }
        }
    }
}

/// Writes the last eleven digits of a number. This is far quicker than formatting.
fn digits(mut number: u64) -> [u8; 11] {
    let mut digits = [0; 11];
    for digit in digits.iter_mut().rev() {
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
    }
    digits
}
