//! A map from keys to what is kept about them.

use std::collections::BTreeMap;

/// It is searched by name first, because the server does not always tell the database.
pub struct ByKey<T>(BTreeMap<Box<[u8]>, Vec<(i32, T)>>);

impl<T> ByKey<T> {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, database: i32, name: &[u8], value: T) {
        self.0.entry(name.into()).or_default().push((database, value));
    }

    /// Returns the entries with this name, each with its database.
    pub fn named(&mut self, name: &[u8]) -> impl Iterator<Item = (i32, &mut T)> + use<'_, T> {
        self.0.get_mut(name).into_iter().flatten().map(|(database, value)| (*database, value))
    }

    pub fn of(&mut self, database: i32, name: &[u8]) -> impl Iterator<Item = &mut T> + use<'_, T> {
        self.named(name).filter(move |entry| entry.0 == database).map(|entry| entry.1)
    }

    pub fn all(&mut self) -> impl Iterator<Item = (i32, &[u8], &mut T)> {
        self.0.iter_mut().flat_map(|(name, entries)| {
            entries.iter_mut().map(|(database, value)| (*database, &**name, value))
        })
    }

    /// Removes the entries of one key that `is_chosen` picks.
    pub fn remove(&mut self, database: i32, name: &[u8], is_chosen: impl Fn(&T) -> bool) {
        if let Some(entries) = self.0.get_mut(name) {
            entries.retain(|entry| entry.0 != database || !is_chosen(&entry.1));
            if entries.is_empty() {
                self.0.remove(name);
            }
        }
    }
}
