//! The large arrays of a sketch.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use crate::base::blocks::Blocks;
use crate::base::budget::{self, Refusal};
use crate::base::buffer::{Buffer, Extent};

/// A slice that lies in a [`Buffer`], so that its pages can be mapped before a batch touches them.
/// It is one block, because RedisBloom's formats save a table as one string.
pub struct Array<T> {
    buffer: Buffer,
    elements: PhantomData<T>,
}

impl<T: Pod> Array<T> {
    /// Returns `len` zeros, and leaves their pages untouched.
    pub fn zeroed(len: u64) -> Result<Self, Refusal> {
        let extent = Extent::flat(len.saturating_mul(size_of::<T>() as u64));
        Ok(Self { buffer: Buffer::zeroed(extent)?, elements: PhantomData })
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    pub fn visit_blocks(&mut self, blocks: &mut Blocks) {
        self.buffer.visit_blocks(blocks);
    }
}

impl Array<u8> {
    pub fn try_clone(&self) -> Result<Self, Refusal> {
        Ok(budget::collected(self.iter().copied())?.into())
    }
}

impl From<Box<[u8]>> for Array<u8> {
    fn from(bytes: Box<[u8]>) -> Self {
        Self { buffer: Buffer::Flat(bytes), elements: PhantomData }
    }
}

impl<T: Pod> Deref for Array<T> {
    type Target = [T];

    /// The cast holds because every allocator aligns a block for the integers that fit in it.
    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(self.buffer.tail(0))
    }
}

impl<T: Pod> DerefMut for Array<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.buffer.tail_mut(0))
    }
}

impl<T: Pod + PartialEq> PartialEq for Array<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Pod + std::fmt::Debug> std::fmt::Debug for Array<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        (**self).fmt(formatter)
    }
}
