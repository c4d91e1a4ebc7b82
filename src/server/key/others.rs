//! The keys of a command other than its first, such as the sources of a `MERGE`.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bloomline_core::codec::value::Family;

use super::{Key, READ, WRITE};
use crate::server::call::Call;
use crate::server::error::Result;

static ARE_OPEN: AtomicBool = AtomicBool::new(false);

/// Opens each name once, however often the command repeats it, and never the first key's.
pub struct OtherKeys<'a> {
    call: &'a Call<'a>,
    family: Family,
    mode: u32,
    keys: Vec<Key<'a>>,
    positions: BTreeMap<&'a [u8], usize>,
}

impl<'a> OtherKeys<'a> {
    pub fn to_read(call: &'a Call<'a>, family: Family) -> Self {
        Self::new(call, family, READ)
    }

    pub fn to_write(call: &'a Call<'a>, family: Family) -> Self {
        Self::new(call, family, WRITE)
    }

    fn new(call: &'a Call<'a>, family: Family, mode: u32) -> Self {
        assert!(!ARE_OPEN.swap(true, Relaxed), "a command's other keys were opened twice");
        Self { call, family, mode, keys: Vec::new(), positions: BTreeMap::new() }
    }

    /// Opens the key that argument `index` names, and returns its position in [`Self::keys`].
    /// Returns `None` if the argument names the command's first key.
    pub fn open(&mut self, index: usize) -> Result<Option<usize>> {
        let name = self.call.arg(index);
        if name == self.call.arg(1) {
            return Ok(None);
        }
        Ok(Some(match self.positions.entry(name) {
            Entry::Occupied(position) => *position.get(),
            Entry::Vacant(position) => {
                self.keys.push(Key::open(self.call, index, self.family, self.mode)?);
                *position.insert(self.keys.len() - 1)
            }
        }))
    }

    pub fn keys(&mut self) -> &mut [Key<'a>] {
        &mut self.keys
    }

    /// Closes keys that have been changed. It sends no events, so the first key may still be open.
    pub fn close_changed(mut self) {
        self.keys.drain(..).for_each(|key| key.close_changed(&[]));
    }
}

impl Drop for OtherKeys<'_> {
    fn drop(&mut self) {
        ARE_OPEN.store(false, Relaxed);
    }
}
