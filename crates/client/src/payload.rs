//! The fields of a module's value in the reply to `DUMP`, which is the only way to read a sketch
//! whole, or a filter at one instant. Equal values can have unequal replies, since the server
//! compresses strings as it sees fit.
//!
//! ```text
//! u8 7 | length: the type's id, whose low ten bits are the encoding | fields | length: 0 | trailer
//! field:  length: 1 or 2 | length         length: 4 | f64         length: 5 | string
//! ```

use bloomline_core::codec::fields::{Fields, Writer};

const MODULE_VALUE: u8 = 7;

pub struct Payload {
    pub encoding: u32,
    pub fields: Fields,
}

impl Payload {
    pub fn parse(dump: &[u8]) -> Option<Self> {
        let mut input = Input(dump.strip_prefix(&[MODULE_VALUE])?);
        let (encoding, mut fields) = (input.length()? as u32 & 1023, Fields::default());
        loop {
            match input.length()? {
                0 => return Some(Self { encoding, fields }),
                1 | 2 => fields.unsigned(input.length()?),
                4 => fields.double(f64::from_le_bytes(input.array()?)),
                5 => fields.0.push_back(input.string()?),
                _ => return None,
            }
        }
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
            0x81 => Some(u64::from_be_bytes(self.array()?)),
            _ => None,
        }
    }

    /// Plain, or a number that stands for its digits, or compressed.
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

    /// LZF is runs of literal bytes, and references to up to 8 KiB back.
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
            // One at a time, since a reference can overlap what it writes.
            (start..start + len as usize).for_each(|at| out.push(out[at]));
        }
        Some(out)
    }
}
