//! State that a forked child does not share with its parent.

use std::process;
use std::sync::OnceLock;

/// A value that is made afresh in each process that uses it.
///
/// After `fork` the child has copies of its parent's sockets, which it must not use, and of locks
/// that may be held by threads that it does not have. It therefore never touches the parent's value,
/// and finds its own without taking a lock.
pub struct PerProcess<T> {
    process: u32,
    value: T,
    child: OnceLock<Box<Self>>,
}

impl<T> PerProcess<T> {
    pub fn new(value: T) -> Self {
        Self { process: process::id(), value, child: OnceLock::new() }
    }

    /// Returns this process's value. In a forked child the first call makes it with `fresh`.
    pub fn get(&self, fresh: impl FnOnce() -> T) -> &T {
        let mut latest = self;
        while let Some(child) = latest.child.get() {
            latest = child;
        }
        if latest.process != process::id() {
            latest = latest.child.get_or_init(|| Box::new(Self::new(fresh())));
        }
        &latest.value
    }
}
