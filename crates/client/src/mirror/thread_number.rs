//! A small number for each running thread, with which it finds its own place in a table.
//!
//! Numbers are taken and given back without a lock, so a forked child cannot inherit one held.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Every number is below this.
pub const LIMIT: usize = 4096;

/// One bit for each number that a thread has.
static TAKEN: [AtomicU64; LIMIT / 64] = [const { AtomicU64::new(0) }; _];

thread_local! {
    /// This has no destructor, which makes it quicker to read.
    static NUMBER: Cell<usize> = const { Cell::new(usize::MAX) };
    static GIVE_BACK: GiveBack = const { GiveBack };
}

/// Returns the thread's number, or `usize::MAX` if it has none.
#[inline(always)]
pub fn get() -> usize {
    NUMBER.get()
}

/// Gives the thread the lowest free number, unless it has one, is ending, or none is free.
pub fn assign() {
    if get() < LIMIT || GIVE_BACK.try_with(|_| ()).is_err() {
        return;
    }
    for (index, word) in TAKEN.iter().enumerate() {
        let take_lowest = |bits: u64| bits.checked_add(1).map(|next| bits | next);
        if let Ok(bits) = word.fetch_update(Acquire, Relaxed, take_lowest) {
            return NUMBER.set(index * 64 + bits.trailing_ones() as usize);
        }
    }
}

struct GiveBack;

impl Drop for GiveBack {
    fn drop(&mut self) {
        let number = NUMBER.replace(usize::MAX);
        if let Some(word) = TAKEN.get(number / 64) {
            word.fetch_and(!(1 << (number % 64)), Release);
        }
    }
}
