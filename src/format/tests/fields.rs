//! An RDB stream in memory, which the fuzzers use too.

use std::collections::VecDeque;

use super::{Damage, Reader, Writer};

/// Every field as its bytes.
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
    fn read_unsigned(&mut self) -> Result<u64, Damage> {
        Ok(u64::from_le_bytes(*self.read_string()?.first_chunk().ok_or(Damage::Truncated)?))
    }

    fn read_double(&mut self) -> Result<f64, Damage> {
        self.read_unsigned().map(f64::from_bits)
    }

    fn read_string(&mut self) -> Result<Box<[u8]>, Damage> {
        self.0.pop_front().map(Vec::into_boxed_slice).ok_or(Damage::Truncated)
    }
}
