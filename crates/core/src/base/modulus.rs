//! The remainder by a fixed number, without a division.

use super::hash::reduce;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Modulus {
    divisor: u64,
    reciprocal: u64,
}

impl Modulus {
    #[inline(always)]
    pub fn get(self) -> u64 {
        self.divisor
    }

    /// `value % divisor`, by Barrett's method: the estimated quotient is at most one too low.
    #[inline(always)]
    pub fn remainder(self, value: u64) -> u64 {
        let rest = value - reduce(value, self.reciprocal) * self.divisor;
        rest.min(rest.wrapping_sub(self.divisor))
    }
}

impl From<u64> for Modulus {
    fn from(divisor: u64) -> Self {
        // A stored header may say 0; its validation refuses that before any use.
        Self { divisor, reciprocal: u64::MAX / divisor.max(1) }
    }
}
