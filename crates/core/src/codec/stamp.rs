//! How a dump in progress can tell that its chunks no longer belong together.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, AtomicU32, Ordering::Relaxed};

const NEVER_DUMPED: u16 = 0;
const CHANGED_SINCE: u16 = 1;

/// Changes whenever data moves or is cleared. It is not saved, and tells values apart.
#[derive(Debug)]
pub struct Stamp {
    /// Unaligned, to fit in the padding of a small key.
    value: [u8; 4],
    /// For formats whose chunks have no room for the value: a hash of the name under which the
    /// latest dump began, or one of the two constants.
    dump: AtomicU16,
}

fn short(name_hash: u64) -> u16 {
    (name_hash as u16).max(CHANGED_SINCE + 1)
}

impl Stamp {
    pub fn value(&self) -> u32 {
        u32::from_ne_bytes(self.value)
    }

    #[inline]
    pub fn renew(&mut self) {
        self.value = self.value().wrapping_add(1).to_ne_bytes();
        let dump = self.dump.get_mut();
        *dump = CHANGED_SINCE.min(*dump);
    }

    pub fn note_dump(&self, name_hash: u64) {
        self.dump.store(short(name_hash), Relaxed);
    }

    /// Whether the latest dump began under this name, with no change since; `None` if none began.
    pub fn dump_is_current(&self, name_hash: u64) -> Option<bool> {
        let dump = self.dump.load(Relaxed);
        (dump != NEVER_DUMPED).then_some(dump == short(name_hash))
    }
}

impl Default for Stamp {
    fn default() -> Self {
        /// Keeps the stamps of values that were made one after the other far apart.
        const STEP: u32 = 0x9e37_79b9;
        static NEXT: LazyLock<AtomicU32> =
            LazyLock::new(|| AtomicU32::new(RandomState::new().hash_one(()) as u32));
        Self { value: NEXT.fetch_add(STEP, Relaxed).to_ne_bytes(), dump: NEVER_DUMPED.into() }
    }
}
