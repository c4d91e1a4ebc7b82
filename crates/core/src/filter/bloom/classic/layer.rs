//! One layer in RedisBloom's format: its sizing and its invariants.

use crate::base::budget::Refusal;
use crate::base::buffer::Buffer;
use crate::base::sizing::require;
use crate::filter::occupancy::Occupancy;

/// A filter's flags.
pub const EXACT_SIZING: u32 = 1;
pub const WIDE_HASH: u32 = 4;
pub const NON_SCALING: u32 = 8;

/// The format's own roundings of ln 2 and its square; exact ones would size layers differently.
#[allow(clippy::approx_constant)]
const LN_2: f64 = 0.693147180559945;
const LN_2_SQUARED: f64 = 0.480453013918201;

/// The lowest rate that a double can hold needs 1,075 hashes.
const MAX_HASHES: u32 = 2048;
const MAX_BYTES: u64 = 1 << 56;

pub struct ClassicLayer {
    pub bytes: u64,
    pub bits: u64,
    pub count: u64,
    pub error: f64,
    pub bits_per_item: f64,
    pub hashes: u32,
    pub capacity: u64,
    /// If not 0, positions are taken modulo 2 to this power and not modulo `bits`.
    pub log2_bits: u8,
    pub array: Buffer,
}

impl ClassicLayer {
    pub(super) fn sized(mut capacity: u64, error: f64, flags: u32) -> Result<Self, Refusal> {
        // The system's `ln`, as RedisBloom uses: the result is stored, down to its last bit.
        let bits_per_item = -error.ln() / LN_2_SQUARED;
        let ideal = capacity as f64 * bits_per_item;
        if capacity == 0 || ideal >= MAX_BYTES as f64 {
            return Err(Refusal::CannotGrow);
        }
        let (mut wanted, mut log2_bits) = ((ideal as u64).max(1), 0);
        if flags & EXACT_SIZING == 0 {
            log2_bits = wanted.ilog2() as u8 + 1;
            wanted = 1 << log2_bits;
            let spare = (wanted as f64 - ideal).trunc() / bits_per_item;
            capacity = capacity.saturating_add(spare as u64);
        }
        let bits = wanted.next_multiple_of(64);
        let hashes = Self::hashes_for(bits_per_item);
        let (bytes, array) = (bits / 8, Buffer::default());
        Ok(Self { bytes, bits, count: 0, error, bits_per_item, hashes, capacity, log2_bits, array })
    }

    fn hashes_for(bits_per_item: f64) -> u32 {
        (LN_2 * bits_per_item).ceil() as u32
    }

    pub fn positions(&self) -> u64 {
        if self.log2_bits > 0 { 1 << self.log2_bits } else { self.bits }
    }

    pub fn occupancy(&self) -> Occupancy {
        Occupancy::Scattered { positions: self.positions(), hashes: self.hashes }
    }

    pub(super) fn error_now(&self) -> f64 {
        let throws = f64::from(self.hashes) * self.count as f64;
        (-(-throws / self.positions() as f64).exp_m1()).powi(self.hashes as i32)
    }

    pub(super) fn validate(&self, flags: u32) -> Result<(), &'static str> {
        require(self.error > 0.0 && self.error < 1.0, "a layer's error rate is out of range")?;
        require(self.capacity > 0, "a layer has no capacity")?;
        require((1..=MAX_BYTES).contains(&self.bytes), "a layer's size is out of range")?;
        // Only the very first encoding, with its narrow hash, did not use all of its last word.
        let slack = if flags & WIDE_HASH == 0 { 63 } else { 0 };
        let allowed = (self.bytes * 8).saturating_sub(slack).max(1)..=self.bytes * 8;
        require(allowed.contains(&self.bits), "a layer's bits and bytes disagree")?;
        let positions_fit = self.log2_bits < 64 && self.positions() <= self.bits;
        require(positions_fit, "a layer has more positions than bits")?;
        let agrees = self.hashes == Self::hashes_for(self.bits_per_item);
        require(agrees && (1..=MAX_HASHES).contains(&self.hashes), "a layer's hash count is wrong")
    }
}
