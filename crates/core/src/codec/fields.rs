//! The fields of an RDB file or a `DUMP` payload, as the module API frames them.

use std::collections::VecDeque;

use super::error::DecodeError;

pub trait Writer {
    fn unsigned(&mut self, value: u64);
    fn double(&mut self, value: f64);
    fn string(&mut self, bytes: &[u8]);

    /// The server frames both kinds of integer alike.
    fn signed(&mut self, value: i64) {
        self.unsigned(value as u64);
    }
}

pub trait Reader {
    fn read_unsigned(&mut self) -> Result<u64, DecodeError>;
    fn read_double(&mut self) -> Result<f64, DecodeError>;
    fn read_string(&mut self) -> Result<Box<[u8]>, DecodeError>;

    fn read_signed(&mut self) -> Result<i64, DecodeError> {
        self.read_unsigned().map(|value| value as i64)
    }
}

/// Converts a field to a smaller type, or refuses it if it does not fit.
pub fn narrow<T: TryFrom<u64>>(field: u64) -> Result<T, DecodeError> {
    T::try_from(field).map_err(|_| "a field is out of range".into())
}

/// Fields that are held in memory, each as its bytes. Tests and fuzzers use them.
#[derive(Clone, Default, PartialEq, Debug)]
pub struct Fields(pub VecDeque<Vec<u8>>);

impl Writer for Fields {
    fn unsigned(&mut self, value: u64) {
        self.string(&value.to_le_bytes());
    }

    fn double(&mut self, value: f64) {
        self.unsigned(value.to_bits());
    }

    fn string(&mut self, bytes: &[u8]) {
        self.0.push_back(bytes.to_vec());
    }
}

impl Reader for Fields {
    fn read_unsigned(&mut self) -> Result<u64, DecodeError> {
        Ok(u64::from_le_bytes(*self.read_string()?.first_chunk().ok_or(DecodeError::Truncated)?))
    }

    fn read_double(&mut self) -> Result<f64, DecodeError> {
        self.read_unsigned().map(f64::from_bits)
    }

    fn read_string(&mut self) -> Result<Box<[u8]>, DecodeError> {
        self.0.pop_front().map(Vec::into_boxed_slice).ok_or(DecodeError::Truncated)
    }
}
