//! A module's value as `DUMP` gives it and `RESTORE` takes it.
//!
//! ```text
//! payload: u8 7 | length: the type's id, whose low ten bits are the encoding | fields | length: 0
//!          | u16 RDB version | u64 CRC-64 of all before
//! field:   length: 1 or 2 | length         length: 4 | f64         length: 5 | string
//! ```
//!
//! Equal values can have unequal payloads, because the server compresses strings as it sees fit.

use super::fields::{Fields, Writer};
use super::value::Stored;
use crate::base::budget::Refusal;

const MODULE_VALUE: u64 = 7;
const END: u64 = 0;
const SIGNED: u64 = 1;
const UNSIGNED: u64 = 2;
const DOUBLE: u64 = 4;
const STRING: u64 = 5;
/// Announces a big-endian u64 where a length is expected.
const WIDE_LENGTH: u64 = 0x81;
const ENCODING_BITS: u32 = 10;
/// The version of Redis 6.2, which every later server reads.
const RDB_VERSION: u16 = 9;

/// The contents of a payload.
pub struct Payload {
    pub encoding: u32,
    pub fields: Fields,
}

impl Payload {
    /// Reads a reply to `DUMP`. Returns `None` if it does not hold a module's value.
    pub fn parse(dump: &[u8]) -> Option<Self> {
        let mut input = Input(dump.strip_prefix(&[MODULE_VALUE as u8])?);
        let encoding = input.length()? as u32 % (1 << ENCODING_BITS);
        let mut fields = Fields::default();
        loop {
            match input.length()? {
                END => return Some(Self { encoding, fields }),
                SIGNED | UNSIGNED => fields.unsigned(input.length()?),
                DOUBLE => fields.double(f64::from_le_bytes(input.array()?)),
                STRING => fields.0.push_back(input.string()?),
                _ => return None,
            }
        }
    }
}

/// Returns the payload that restores `value`. `checksum` must compute the server's CRC-64.
pub fn write<V: Stored>(value: &V, checksum: impl Fn(&[u8]) -> u64) -> Result<Vec<u8>, Refusal> {
    const ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let digits = V::TYPE_NAME.chars().map(|letter| ALPHABET.find(letter).expect("a type's name"));
    let name = digits.fold(0, |name, digit| name << 6 | digit as u64);
    let mut out = Output(Vec::new());
    out.number(MODULE_VALUE, name << ENCODING_BITS | u64::from(V::ENCODING));
    value.save(&mut out)?;
    let mut bytes = out.0;
    bytes.push(END as u8);
    bytes.extend(RDB_VERSION.to_le_bytes());
    bytes.extend(checksum(&bytes).to_le_bytes());
    Ok(bytes)
}

struct Output(Vec<u8>);

impl Output {
    fn number(&mut self, opcode: u64, value: u64) {
        self.0.extend([opcode as u8, WIDE_LENGTH as u8]);
        self.0.extend(value.to_be_bytes());
    }
}

impl Writer for Output {
    fn unsigned(&mut self, value: u64) {
        self.number(UNSIGNED, value);
    }

    fn double(&mut self, value: f64) {
        self.0.push(DOUBLE as u8);
        self.0.extend(value.to_le_bytes());
    }

    fn string(&mut self, bytes: &[u8]) {
        self.number(STRING, bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, len: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(len).ok()?)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N as u64)?.try_into().ok()
    }

    fn byte(&mut self) -> Option<u64> {
        self.array().map(|[byte]| byte.into())
    }

    fn length(&mut self) -> Option<u64> {
        match self.byte()? {
            short @ ..0x40 => Some(short),
            high @ ..0x80 => Some((high & 0x3f) << 8 | self.byte()?),
            0x80 => Some(u32::from_be_bytes(self.array()?).into()),
            WIDE_LENGTH => Some(u64::from_be_bytes(self.array()?)),
            _ => None,
        }
    }

    /// Reads a string, which the server may have stored as a number or compressed.
    fn string(&mut self) -> Option<Vec<u8>> {
        if *self.0.first()? < 0xc0 {
            return self.length().and_then(|len| self.take(len)).map(<[u8]>::to_vec);
        }
        let number = match self.byte()? {
            0xc0 => i8::from_le_bytes(self.array()?).into(),
            0xc1 => i16::from_le_bytes(self.array()?).into(),
            0xc2 => i32::from_le_bytes(self.array()?),
            0xc3 => {
                let (packed, unpacked) = (self.length()?, self.length()?);
                return Input(self.take(packed)?).lzf().filter(|it| it.len() as u64 == unpacked);
            }
            _ => return None,
        };
        Some(number.to_string().into_bytes())
    }

    /// Expands LZF, which consists of runs of literal bytes and references to earlier output.
    fn lzf(mut self) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        while let Some(control) = self.byte() {
            let len = match control >> 5 {
                0 => {
                    out.extend(self.take(control + 1)?);
                    continue;
                }
                7 => 9 + self.byte()?,
                len => len + 2,
            };
            let start = out.len().checked_sub(((control & 31) << 8 | self.byte()?) as usize + 1)?;
            // A reference can overlap what it writes, so it is copied byte by byte.
            (start..start + len as usize).for_each(|at| out.push(out[at]));
        }
        Some(out)
    }
}
