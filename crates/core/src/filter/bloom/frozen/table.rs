//! The unchanging half of a frozen filter: independent parts, back to back in one buffer.
//!
//! An item belongs to part `reduce(hash, parts)`. Parts are small so that each is solved within the
//! processor's cache and a failure costs little. They may differ in the width of their
//! fingerprints, which gives a table any rate and not only powers of two.

use super::ribbon::Shape;
use crate::base::budget::list;
use crate::base::buffer::{Buffer, Extent, LINE};
use crate::base::hash::{Hasher, reduce};
use crate::base::sizing::{MAX_RATE, require};
use crate::codec::error::DecodeError;

/// With the most items, equal 64-bit hashes alone err at a quarter of the lowest rate.
pub const MIN_RATE: f64 = 1e-9;
pub const MAX_ITEMS: u64 = 4_000_000_000;
pub const MAX_PARTS: usize = 1 << 20;
/// How much of a filter's rate its table may take. The rest is for later adds, and costs the table
/// a third of a bit an item.
pub const RATE_SHARE: f64 = 0.8;

const WORD: usize = size_of::<u64>();

/// The distinct items of a list, which can be tested but not changed.
pub struct Table {
    error: f64,
    seed: u64,
    items: u64,
    rate: f64,
    widest: u8,
    extent: Extent,
    pub(super) parts: Box<[Part]>,
    pub(super) slots: Buffer,
}

#[derive(Clone, Copy)]
pub struct Part {
    pub shape: Shape,
    /// The part's offset in words. It is worked out and never stored, so that it cannot be wrong.
    first_word: u32,
}

/// Where an item's equation lies.
#[derive(Clone, Copy)]
pub struct Window {
    pub offset: usize,
    pub width: u8,
    pub coefficients: u64,
}

/// Returns an item's hash. A table keeps only 64 bits of an item while it is built, whatever its
/// rate.
#[inline(always)]
pub fn hash(item: &[u8], seed: u64) -> u64 {
    Hasher::new(seed, MAX_RATE).hash(item).low
}

/// Returns the chance that a stranger matches the fingerprint in its part, or has a member's very
/// hash.
pub fn rate(items: u64, widths: impl ExactSizeIterator<Item = u8>) -> f64 {
    let chance = |bits: u8| libm::ldexp(1.0, -i32::from(bits));
    let parts = widths.len().max(1) as f64;
    widths.map(chance).sum::<f64>() / parts + items as f64 * chance(64)
}

impl Table {
    /// Returns a table whose slots are still to come. Once they have its [`Self::extent`], every
    /// window lies within them, whatever was passed here.
    pub(super) fn skeleton(
        error: f64,
        seed: u64,
        items: u64,
        shapes: &[Shape],
    ) -> Result<Self, DecodeError> {
        require((MIN_RATE..=MAX_RATE).contains(&error), "the error rate is out of range")?;
        let rate = rate(items, shapes.iter().map(|shape| shape.width));
        require(rate <= error * RATE_SHARE, "the fingerprints are too narrow for the error rate")?;
        let (mut parts, mut words) = (list(shapes.len())?, 0_u32);
        for &shape in shapes {
            require(shape.is_valid(), "a part's size or width is out of range")?;
            parts.push(Part { shape, first_word: words });
            words = words.checked_add(shape.words() as u32).ok_or("the parts are too large")?;
        }
        let slots = shapes.iter().map(|shape| shape.slots() as u64).sum::<u64>();
        let least = u64::from(!shapes.is_empty());
        require(
            (least..=slots.min(MAX_ITEMS)).contains(&items),
            "the count does not fit the parts",
        )?;
        Ok(Self {
            error,
            seed,
            items,
            rate,
            widest: shapes.iter().map(|shape| shape.width).max().unwrap_or(0),
            extent: Extent::lines(u64::from(words).div_ceil((LINE / WORD) as u64)),
            parts: parts.into_boxed_slice(),
            slots: Buffer::default(),
        })
    }

    /// Returns a table of no items with the same settings.
    pub(super) fn emptied(&self) -> Self {
        Self::skeleton(self.error, self.seed, 0, &[]).expect("valid, and no memory is needed")
    }

    /// Returns the rate that was asked of the whole filter.
    pub fn error(&self) -> f64 {
        self.error
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Returns how many distinct items it was built from.
    pub fn items(&self) -> u64 {
        self.items
    }

    /// Returns its own false-positive rate.
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// Returns the rate for the filter's later adds, which is half of what the table leaves. The
    /// other half keeps a *measured* rate below the promise however many there are.
    pub fn rate_for_adds(&self) -> f64 {
        (self.error - self.rate) / 2.0
    }

    /// Returns the size of its heap blocks. A skeleton gives the size that it will have.
    pub fn bytes(&self) -> u64 {
        size_of_val(&*self.parts) as u64 + self.extent.len
    }

    pub(super) fn extent(&self) -> Extent {
        self.extent
    }

    /// Returns the bits of its widest fingerprints, or 0 if it is empty.
    pub(super) fn widest(&self) -> u8 {
        self.widest
    }

    /// Returns where an item's equation lies. The table must not be empty.
    #[inline(always)]
    pub(super) fn window(&self, hash: u64) -> Window {
        let Part { shape, first_word } = self.parts[reduce(hash, self.parts.len() as u64) as usize];
        let (block, coefficients) = shape.window(hash);
        let offset = first_word as usize * WORD + block * shape.block_bytes();
        Window { offset, width: shape.width, coefficients }
    }
}
