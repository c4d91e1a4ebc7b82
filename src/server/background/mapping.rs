//! Mapping the pages of a large buffer before a batch touches them.
//!
//! A fresh buffer has addresses but no pages, and an add faults each page twice: to read its line,
//! then to write it. Mapping them all at once takes a quarter of that time, and any thread may do it
//! because it changes no contents. A buffer is known here only by the address of its first byte.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use bloomline_core::base::buffer::Buffer;
use bloomline_core::base::buffer::pages::{Advice, HUGE_PAGE, addresses, advise};

use super::pages;
use super::thread::spawn;

/// How much is mapped in one call. Each call holds up every other thread's `mmap` and `fork`.
const SLICE: usize = 512 << 10;

static USES_HUGE_PAGES: AtomicBool = AtomicBool::new(false);
static HAS_USED_HUGE_PAGES: AtomicBool = AtomicBool::new(false);

/// Sets whether buffers ask for huge pages when they are mapped.
pub fn set_huge_pages(on: bool) {
    USES_HUGE_PAGES.store(on, Relaxed);
}

pub(super) fn uses_huge_pages() -> bool {
    USES_HUGE_PAGES.load(Relaxed)
}

/// The buffers that are not fully mapped, each with the work of mapping it once that is wanted.
type Unmapped = HashMap<usize, Option<Arc<Mapping>>, BuildHasherDefault<DefaultHasher>>;

/// Saving a value never uses this, so a forked child never waits for the lock.
static UNMAPPED: Mutex<Unmapped> = Mutex::new(HashMap::with_hasher(BuildHasherDefault::new()));
static ANY_UNMAPPED: AtomicBool = AtomicBool::new(false);

fn with_unmapped<R>(change: impl FnOnce(&mut Unmapped) -> R) -> R {
    let mut unmapped = UNMAPPED.lock().unwrap_or_else(PoisonError::into_inner);
    let result = change(&mut unmapped);
    ANY_UNMAPPED.store(!unmapped.is_empty(), Relaxed);
    if unmapped.is_empty() {
        unmapped.shrink_to_fit();
    }
    result
}

fn address(buffer: &Buffer) -> usize {
    buffer.tail(0).as_ptr().addr()
}

fn runs(buffer: &Buffer) -> impl Iterator<Item = Range<usize>> {
    pages::runs(buffer.pieces().map(addresses))
}

/// The work of mapping one buffer, which several threads can share.
pub struct Mapping {
    buffer: usize,
    slices: Vec<Range<usize>>,
    next: AtomicUsize,
    is_huge: bool,
    is_started: AtomicBool,
    /// This is read-locked during each slice, so that none is mapped after the buffer is freed.
    is_alive: RwLock<bool>,
}

impl Mapping {
    fn new(buffer: &Buffer) -> Self {
        let (is_huge, mut slices) = (uses_huge_pages(), Vec::new());
        let step = if is_huge { HUGE_PAGE } else { SLICE };
        for run in runs(buffer) {
            if is_huge && run.len() >= HUGE_PAGE {
                HAS_USED_HUGE_PAGES.store(true, Relaxed);
                let _ = advise(run.clone(), Advice::AllowHuge);
            }
            let starts = (run.start / step * step..run.end).step_by(step);
            slices.extend(starts.map(|start| start.max(run.start)..run.end.min(start + step)));
        }
        Self {
            buffer: address(buffer),
            slices,
            next: 0.into(),
            is_huge,
            is_started: false.into(),
            is_alive: true.into(),
        }
    }

    pub fn bytes_left(&self) -> u64 {
        self.slices.iter().skip(self.next.load(Relaxed)).map(|slice| slice.len() as u64).sum()
    }

    /// Maps slices on this thread until none is left, or the buffer has been freed.
    pub fn run(&self) {
        while let Some(slice) = self.slices.get(self.next.fetch_add(1, Relaxed)) {
            let is_alive = self.is_alive.read().unwrap_or_else(PoisonError::into_inner);
            if !*is_alive {
                return;
            }
            pages::map(slice.clone());
            if self.is_huge && slice.len() == HUGE_PAGE {
                let _ = advise(slice.clone(), Advice::MakeHuge);
            }
        }
        with_unmapped(|unmapped| {
            let entry = unmapped.get(&self.buffer).and_then(Option::as_deref);
            if entry.is_some_and(|entry| std::ptr::eq(entry, self)) {
                unmapped.remove(&self.buffer);
            }
        });
    }

    /// Starts mapping in the background, unless that has been started already.
    pub fn start(self: &Arc<Self>) {
        if !self.is_started.swap(true, Relaxed) {
            let mapping = Arc::clone(self);
            spawn(move || mapping.run());
        }
    }

    /// Maps the rest of the buffer on this thread, with help from a background thread.
    pub fn finish(self: &Arc<Self>) {
        self.start();
        self.run();
    }
}

/// Returns whether any buffer is not fully mapped. Once all are, commands pay only for this check.
#[inline]
pub fn any_unmapped() -> bool {
    ANY_UNMAPPED.load(Relaxed)
}

pub(super) fn note_unmapped(buffer: &Buffer) {
    if buffer.extent().is_worth_mapping() {
        with_unmapped(|unmapped| {
            if unmapped.try_reserve(1).is_ok() {
                unmapped.insert(address(buffer), None);
            }
        });
    }
}

/// Returns the work of mapping the buffer, unless it is mapped already or too small to be worth it.
pub fn of(buffer: &Buffer) -> Option<Arc<Mapping>> {
    if !buffer.extent().is_worth_mapping() {
        return None;
    }
    with_unmapped(|unmapped| {
        let entry = unmapped.get_mut(&address(buffer))?;
        Some(Arc::clone(entry.get_or_insert_with(|| Arc::new(Mapping::new(buffer)))))
    })
}

/// Stops the mapping of a buffer that is about to be freed. Its addresses may hold any of the
/// server's data next, so they also lose their huge pages.
pub(super) fn forget(buffer: &Buffer) {
    if !buffer.extent().is_worth_mapping() {
        return;
    }
    if let Some(mapping) = with_unmapped(|unmapped| unmapped.remove(&address(buffer))).flatten() {
        *mapping.is_alive.write().unwrap_or_else(PoisonError::into_inner) = false;
    }
    if HAS_USED_HUGE_PAGES.load(Relaxed) {
        for run in runs(buffer).filter(|run| run.len() >= HUGE_PAGE) {
            let _ = advise(run, Advice::ForbidHuge);
        }
    }
}
