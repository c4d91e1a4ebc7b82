//! Mapping the pages of a large buffer before a batch touches them.
//!
//! A fresh buffer has addresses but no pages, and an add faults each one twice: to read its line, then
//! to write it. Mapping them all at once takes a quarter of that time, and since it changes no contents
//! any thread may do it. A buffer is known here by its address alone.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use super::pages::{Advice, HUGE_PAGE, advise, runs};

/// Each slice holds up every other thread's `mmap` and `fork`.
const SLICE: usize = 512 << 10;

/// Whether buffers ask for huge pages when they are mapped.
pub static HUGE_PAGES: AtomicBool = AtomicBool::new(false);
static HAS_USED_HUGE_PAGES: AtomicBool = AtomicBool::new(false);

type Unmapped = HashMap<usize, Option<Arc<Mapping>>, BuildHasherDefault<DefaultHasher>>;

/// No save uses this, so a forked child never waits for the lock.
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

/// The work of mapping one buffer, which several threads can share.
pub struct Mapping {
    buffer: usize,
    slices: Vec<Range<usize>>,
    next: AtomicUsize,
    is_huge: bool,
    is_started: AtomicBool,
    /// Held during each slice, so that none is mapped after the buffer has been freed.
    is_alive: RwLock<bool>,
}

impl Mapping {
    fn new(buffer: usize, blocks: impl Iterator<Item = Range<usize>>) -> Self {
        let (is_huge, mut slices) = (HUGE_PAGES.load(Relaxed), Vec::new());
        let step = if is_huge { HUGE_PAGE } else { SLICE };
        for run in runs(blocks) {
            if is_huge && run.len() >= HUGE_PAGE {
                HAS_USED_HUGE_PAGES.store(true, Relaxed);
                advise(run.clone(), Advice::AllowHuge);
            }
            let starts = (run.start / step * step..run.end).step_by(step);
            slices.extend(starts.map(|start| start.max(run.start)..run.end.min(start + step)));
        }
        Self {
            buffer,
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

    /// Maps slices until none is left, or the buffer has been freed.
    pub fn run(&self) {
        while let Some(slice) = self.slices.get(self.next.fetch_add(1, Relaxed)) {
            let is_alive = self.is_alive.read().unwrap_or_else(PoisonError::into_inner);
            if !*is_alive {
                return;
            }
            advise(slice.clone(), Advice::Map);
            if self.is_huge && slice.len() == HUGE_PAGE {
                advise(slice.clone(), Advice::MakeHuge);
            }
        }
        with_unmapped(|unmapped| {
            let entry = unmapped.get(&self.buffer).and_then(Option::as_deref);
            if entry.is_some_and(|entry| std::ptr::eq(entry, self)) {
                unmapped.remove(&self.buffer);
            }
        });
    }

    /// Runs in the background, unless it does already or there is no thread to be had.
    pub fn start(self: &Arc<Self>) {
        if !self.is_started.swap(true, Relaxed) {
            let mapping = Arc::clone(self);
            let _detached = std::thread::Builder::new().spawn(move || mapping.run());
        }
    }

    /// Runs here, with help from the background.
    pub fn finish(self: &Arc<Self>) {
        self.start();
        self.run();
    }
}

/// False on a server whose large filters are all in use, which then pays nothing more.
#[inline]
pub fn any_unmapped() -> bool {
    ANY_UNMAPPED.load(Relaxed)
}

pub(super) fn note_unmapped(buffer: usize) {
    with_unmapped(|unmapped| {
        if unmapped.try_reserve(1).is_ok() {
            unmapped.insert(buffer, None);
        }
    });
}

pub(super) fn of(
    buffer: usize,
    blocks: impl Iterator<Item = Range<usize>>,
) -> Option<Arc<Mapping>> {
    with_unmapped(|unmapped| {
        let entry = unmapped.get_mut(&buffer)?;
        Some(Arc::clone(entry.get_or_insert_with(|| Arc::new(Mapping::new(buffer, blocks)))))
    })
}

/// Comes before the buffer's blocks are freed. They may hold anything next, which must not get huge pages.
pub(super) fn forget(buffer: usize, blocks: impl Iterator<Item = Range<usize>>) {
    if let Some(mapping) = with_unmapped(|unmapped| unmapped.remove(&buffer)).flatten() {
        *mapping.is_alive.write().unwrap_or_else(PoisonError::into_inner) = false;
    }
    if HAS_USED_HUGE_PAGES.load(Relaxed) {
        runs(blocks)
            .filter(|run| run.len() >= HUGE_PAGE)
            .for_each(|run| advise(run, Advice::ForbidHuge));
    }
}
