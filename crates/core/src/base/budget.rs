//! Limits on memory, and allocations that can fail without aborting the process.

use std::alloc::Layout;

/// Why an operation was not carried out. A refused operation has changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The filter was made not to grow.
    Full,
    TooManyTables,
    /// The format cannot describe a larger filter.
    CannotGrow,
    OutOfMemory,
    OverFilterLimit {
        needed: u64,
        limit: u64,
    },
    OverMaxmemory {
        needed: u64,
        limit: u64,
    },
}

/// Where a batch stopped, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refused {
    pub at: usize,
    pub why: Refusal,
}

impl Refusal {
    pub fn at(self, at: usize) -> Refused {
        Refused { at, why: self }
    }
}

impl From<std::collections::TryReserveError> for Refusal {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

/// Decides whether a value may take more memory. It is asked just before each allocation.
pub trait Budget {
    /// Allows or refuses `extra` more bytes for a value whose size will then be `total`. Working
    /// memory and replies have a `total` of 0.
    fn allow(&self, total: u64, extra: u64) -> Result<(), Refusal>;

    /// Is called when a filter has outgrown its capacity and taken a further layer or table.
    fn note_growth(&self) {}
}

/// A budget that allows everything.
pub struct Unlimited;

impl Budget for Unlimited {
    fn allow(&self, _total: u64, _extra: u64) -> Result<(), Refusal> {
        Ok(())
    }
}

/// Allocates `len` zeroed elements. Fresh pages are left untouched, so they cost nothing until used.
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Box<[T]>, Refusal> {
    bytemuck::try_zeroed_slice_box(len).map_err(|()| Refusal::OutOfMemory)
}

/// Returns an empty list with room for exactly `capacity` elements.
pub fn list<T>(capacity: usize) -> Result<Vec<T>, Refusal> {
    let mut list = Vec::new();
    list.try_reserve_exact(capacity)?;
    Ok(list)
}

/// Collects the elements with no spare capacity, which would make small keys noticeably larger.
pub fn collected<T>(elements: impl ExactSizeIterator<Item = T>) -> Result<Box<[T]>, Refusal> {
    let mut list = list(elements.len())?;
    list.extend(elements);
    Ok(list.into_boxed_slice())
}

/// Appends `element`, and removes and returns the first `dropped` elements. The list keeps no spare
/// capacity, and is unchanged by a failure.
pub fn shift<T>(owner: &mut Box<[T]>, dropped: usize, element: T) -> Result<Vec<T>, Refusal> {
    let mut kept = list(owner.len() - dropped + 1)?;
    let mut old = std::mem::take(owner).into_vec();
    kept.extend(old.drain(dropped..).chain([element]));
    *owner = kept.into_boxed_slice();
    Ok(old)
}

/// Moves `value` to the heap.
#[allow(unsafe_code, reason = "`Box::try_new` is not stable")]
pub fn boxed<T>(value: T) -> Result<Box<T>, Refusal> {
    const { assert!(size_of::<T>() > 0) };
    // SAFETY: the layout is not empty, and a box owns a block of that layout with a value in it.
    unsafe {
        let block = std::alloc::alloc(Layout::new::<T>()).cast::<T>();
        if block.is_null() {
            return Err(Refusal::OutOfMemory);
        }
        block.write(value);
        Ok(Box::from_raw(block))
    }
}

/// Returns the sum, saturating, because sizes and counts from stored headers may be any number.
pub fn total(numbers: impl IntoIterator<Item = u64>) -> u64 {
    numbers.into_iter().fold(0, u64::saturating_add)
}
