//! A reader-writer lock whose readers pay almost nothing.
//!
//! A lookup takes about as long as two atomic instructions, and such instructions also keep the
//! cache misses of successive lookups from overlapping. So a reader only raises a flag on a cache
//! line of its own, with a plain store, and then checks that this *fast path* is open. A writer closes
//! it, and then waits until no reader's flag is raised.
//!
//! Each side's store must be visible before its load. The writer ensures that for both sides with
//! the system call `membarrier`. Where that is missing, each reader pays for a fence.
//!
//! While the fast path is closed, readers take an ordinary lock. Closing it costs microseconds, so it
//! stays closed until there have been enough reads to repay that. This is the idea of BRAVO (Dice and
//! Kogan). Readers also count their lookups here, since a shared counter would cost more than a lookup.

#![allow(unsafe_code, reason = "no library has a lock that readers take without a fence")]

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, compiler_fence, fence};
use std::sync::{PoisonError, RwLock};
use std::thread;
use std::time::Duration;

use crossbeam_utils::{Backoff, CachePadded};
use once_cell::race::OnceBox;

use super::thread_number;

/// Readers' slots are allocated in blocks of this many, as threads with higher numbers arrive.
const BLOCK: usize = 32;

/// The fast path opens again after this many reads without a write.
const READS_TO_REOPEN: u64 = 64;

type Block = [CachePadded<Slot>; BLOCK];

/// Only the thread with the slot's number writes to it.
#[derive(Default)]
struct Slot {
    is_reading: AtomicBool,
    count: AtomicU64,
}

/// A value that many threads read all the time, and that is changed now and then.
pub struct ReadMostly<T> {
    value: UnsafeCell<T>,
    is_fast: AtomicBool,
    has_membarrier: bool,
    blocks: [OnceBox<Block>; thread_number::LIMIT / BLOCK],
    slow: CachePadded<SlowPath>,
}

#[derive(Default)]
struct SlowPath {
    /// Writers hold this, and so do readers while the fast path is closed.
    lock: RwLock<()>,
    reads_since_write: AtomicU64,
    count: AtomicU64,
}

// SAFETY: as for `RwLock`. Readers share `&T`, and a writer on any thread has the only reference.
unsafe impl<T: Send + Sync> Sync for ReadMostly<T> {}

/// Lowers a flag when it is dropped, so that a panic does not leave it raised.
struct Raised<'a>(&'a AtomicBool);

impl<'a> Raised<'a> {
    #[inline(always)]
    fn new(flag: &'a AtomicBool) -> Self {
        flag.store(true, Relaxed);
        Self(flag)
    }
}

impl Drop for Raised<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(false, Release);
    }
}

impl<T> ReadMostly<T> {
    pub fn new(value: T) -> Self {
        let blocks: [_; _] = std::array::from_fn(|_| OnceBox::new());
        blocks[0].get_or_init(Box::default);
        Self {
            value: UnsafeCell::new(value),
            is_fast: AtomicBool::new(true),
            has_membarrier: membarrier(Command::Register),
            blocks,
            slow: CachePadded::default(),
        }
    }

    /// Reads the value, and adds `count` to [`Self::count`]. `read` must not use this lock.
    #[inline(always)]
    pub fn read<R>(&self, count: u64, read: impl FnOnce(&T) -> R) -> R {
        let number = thread_number::get();
        if let Some(block) = self.blocks.get(number / BLOCK).and_then(OnceBox::get) {
            let slot = &block[number % BLOCK];
            debug_assert!(!slot.is_reading.load(Relaxed), "a read inside a read");
            let _reading = Raised::new(&slot.is_reading);
            if self.has_membarrier {
                compiler_fence(SeqCst)
            } else {
                fence(SeqCst)
            }
            if self.is_fast.load(Acquire) {
                slot.count.store(slot.count.load(Relaxed) + count, Relaxed);
                // SAFETY: the writer that closes the fast path will see this reader's flag, and
                // will wait until it is lowered.
                return read(unsafe { &*self.value.get() });
            }
        }
        self.read_slowly(count, read)
    }

    #[cold]
    #[inline(never)]
    fn read_slowly<R>(&self, count: u64, read: impl FnOnce(&T) -> R) -> R {
        let _shared = self.slow.lock.read().unwrap_or_else(PoisonError::into_inner);
        // No writer is looking at the blocks now, so none can miss a new one.
        thread_number::assign();
        if let Some(block) = self.blocks.get(thread_number::get() / BLOCK) {
            block.get_or_init(Box::default);
        }
        self.slow.count.fetch_add(count, Relaxed);
        if self.slow.reads_since_write.fetch_add(1, Relaxed) == READS_TO_REOPEN {
            self.is_fast.store(true, Release);
        }
        // SAFETY: a writer would hold the ordinary lock.
        read(unsafe { &*self.value.get() })
    }

    /// Changes the value. Readers wait meanwhile, so `write` should be short.
    pub fn write<R>(&self, write: impl FnOnce(&mut T) -> R) -> R {
        let _exclusive = self.slow.lock.write().unwrap_or_else(PoisonError::into_inner);
        if self.is_fast.load(Relaxed) {
            self.close_fast_path();
        }
        self.slow.reads_since_write.store(0, Relaxed);
        // SAFETY: the fast path has no readers, and only a holder of the lock can open it.
        write(unsafe { &mut *self.value.get() })
    }

    fn close_fast_path(&self) {
        self.is_fast.store(false, Relaxed);
        fence(SeqCst);
        if self.has_membarrier && !membarrier(Command::Fence) {
            self.is_fast.store(true, Release);
            panic!("the process has lost the right to call membarrier");
        }
        for slot in self.slots() {
            let backoff = Backoff::new();
            while slot.is_reading.load(Acquire) {
                // A reader that takes this long has lost its processor, perhaps to this thread.
                match backoff.is_completed() {
                    true => thread::sleep(Duration::from_micros(20)),
                    false => backoff.snooze(),
                }
            }
        }
    }

    /// Returns the sum of the counts that readers have given.
    pub fn count(&self) -> u64 {
        self.slots().map(|slot| slot.count.load(Relaxed)).sum::<u64>()
            + self.slow.count.load(Relaxed)
    }

    fn slots(&self) -> impl Iterator<Item = &CachePadded<Slot>> {
        self.blocks.iter().filter_map(OnceBox::get).flatten()
    }
}

/// The values are `MEMBARRIER_CMD_PRIVATE_EXPEDITED` and its registration, from Linux 4.14.
#[derive(Clone, Copy)]
enum Command {
    /// Makes every running thread of this process execute a fence.
    Fence = 1 << 3,
    Register = 1 << 4,
}

/// Returns whether the kernel has carried the command out.
#[cfg(target_os = "linux")]
fn membarrier(command: Command) -> bool {
    // SAFETY: the call takes no pointer and changes no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command as libc::c_int, 0, 0) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn membarrier(_: Command) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_never_see_half_of_a_write_and_are_all_counted() {
        for has_membarrier in [false, membarrier(Command::Register)] {
            let lock = ReadMostly { has_membarrier, ..ReadMostly::new(vec![0_u32; 64]) };
            let read_until_the_end = || {
                let is_last = |numbers: &Vec<u32>| {
                    assert!(numbers.iter().all(|number| *number == numbers[0]));
                    numbers[0] == 30
                };
                (1..).find(|_| lock.read(1, is_last)).expect("the last write")
            };
            let reads: u64 = thread::scope(|scope| {
                let readers: Vec<_> = (0..3).map(|_| scope.spawn(read_until_the_end)).collect();
                for _ in 0..30 {
                    let before = lock.count();
                    lock.write(|numbers| numbers.iter_mut().for_each(|number| *number += 1));
                    // Enough reads pass for the fast path to open again.
                    while lock.count() < before + 2 * READS_TO_REOPEN
                        && !readers.iter().all(|it| it.is_finished())
                    {
                        thread::sleep(Duration::from_micros(50));
                    }
                }
                readers.into_iter().map(|reader| reader.join().unwrap()).sum()
            });
            assert_eq!(lock.count(), reads);
        }
    }
}
