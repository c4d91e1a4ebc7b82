//! Showing a value's heap blocks to their allocator, to be measured or defragmented.

#![allow(unsafe_code, reason = "defragmentation moves the blocks that boxes and vectors own")]

use std::mem::{ManuallyDrop, take};
use std::ptr::NonNull;

/// The alignment that every allocator gives. A more strictly aligned value may lie within a larger
/// block, whose start only the allocator knows.
pub const PLAIN_ALIGNMENT: usize = 8;

/// An allocator's view of the blocks that a value owns.
///
/// # Safety
/// An address from `relocate` must be a block of the global allocator that replaces the given one,
/// with its size and contents, and aligned to [`PLAIN_ALIGNMENT`].
pub unsafe trait Heap {
    /// Is shown a block that may move, and returns its new address if it did.
    fn relocate(&mut self, block: NonNull<u8>) -> Option<NonNull<u8>>;

    /// Is shown a block that must stay where it is.
    fn note(&mut self, block: NonNull<u8>);
}

/// A visitor to which a value passes each block that it owns. Each method handles that one block, so
/// the value must also pass whatever the block's contents own.
pub struct Blocks<'a>(pub &'a mut dyn Heap);

impl Blocks<'_> {
    fn moved<T>(&mut self, block: *mut T) -> *mut T {
        const { assert!(align_of::<T>() <= PLAIN_ALIGNMENT && size_of::<T>() > 0) };
        let new = NonNull::new(block.cast()).and_then(|block| self.0.relocate(block));
        new.map_or(block, |new| new.as_ptr().cast())
    }

    pub fn boxed<T>(&mut self, owner: &mut Box<T>) {
        // SAFETY: the box is rebuilt from its block, or from the one that replaced it. `relocate` is
        // the allocator's, and does not unwind.
        unsafe {
            let block = self.moved(Box::into_raw(std::ptr::read(owner)));
            std::ptr::write(owner, Box::from_raw(block));
        }
    }

    pub fn slice<T>(&mut self, owner: &mut Box<[T]>) {
        let mut list = take(owner).into_vec();
        self.list(&mut list);
        *owner = list.into_boxed_slice();
    }

    pub fn list<T>(&mut self, owner: &mut Vec<T>) {
        if owner.capacity() > 0 {
            let mut list = ManuallyDrop::new(take(owner));
            let block = self.moved(list.as_mut_ptr());
            // SAFETY: the list is rebuilt from its block, or from the one that replaced it.
            *owner = unsafe { Vec::from_raw_parts(block, list.len(), list.capacity()) };
        }
    }

    /// Shows the block of a box that must stay where it is.
    #[expect(clippy::borrowed_box, reason = "only a box is known to be the start of a block")]
    pub fn pinned_box<T: ?Sized>(&mut self, owner: &Box<T>) {
        assert!(align_of_val(&**owner) <= PLAIN_ALIGNMENT && size_of_val(&**owner) > 0);
        self.0.note(NonNull::from(&**owner).cast());
    }

    /// Shows a block that must stay where it is.
    ///
    /// # Safety
    /// `block` must be the start of a live block of plain alignment.
    pub unsafe fn pinned(&mut self, block: NonNull<u8>) {
        self.0.note(block);
    }
}
