//! The sources of a `MERGE`, which may repeat and may name its target. Each is opened once.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::marker::PhantomData;

use super::{Sketch, existing};
use crate::server::{Call, Key, Result};

pub struct Sources<'a, S> {
    call: &'a Call<'a>,
    keys: Vec<Key<'a>>,
    slots: BTreeMap<&'a [u8], usize>,
    sketch: PhantomData<S>,
}

impl<'a, S: Sketch> Sources<'a, S> {
    pub fn of(call: &'a Call<'a>) -> Self {
        Self { call, keys: Vec::new(), slots: BTreeMap::new(), sketch: PhantomData }
    }

    /// Gives the slot of the source that argument `index` names, or `None` if that is the target.
    pub fn open(&mut self, index: usize) -> Result<Option<usize>> {
        let name = self.call.arg(index);
        if name == self.call.arg(1) {
            return Ok(None);
        }
        Ok(Some(match self.slots.entry(name) {
            Entry::Occupied(slot) => *slot.get(),
            Entry::Vacant(slot) => {
                let mut key = self.call.read_key(index, S::FAMILY)?;
                existing::<S>(&mut key)?;
                self.keys.push(key);
                *slot.insert(self.keys.len() - 1)
            }
        }))
    }

    pub fn get(&mut self, slot: usize) -> &mut S {
        self.keys[slot].value().expect("checked when it was opened")
    }

    /// By slot.
    pub fn all(&mut self) -> Vec<&S> {
        self.keys.iter_mut().filter_map(|key| key.value().map(|sketch| &*sketch)).collect()
    }
}
