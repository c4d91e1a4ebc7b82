//! A filter that is being built, for a client that reads and hashes its input on other threads.

use std::num::NonZeroUsize;

use super::error::Error;
use super::filter::Filter;
use crate::base::hash::{Hash, Hasher};
use crate::base::pipeline::Items;
use crate::base::sizing::MAX_RATE;
use crate::codec::lines::BATCH;
use crate::filter::bloom::{Bloom, frozen};
use crate::filter::{AddOptions, FilterValue, Guard, Insert, Outcome};

#[doc(hidden)]
pub struct Draft {
    form: Form,
    hasher: Hasher,
    is_guard: bool,
    threads: NonZeroUsize,
}

enum Form {
    Bloom(Bloom),
    Frozen(frozen::Builder),
}

fn add_to(bloom: &mut Bloom, items: Items, is_hashed: bool) -> Result<(), Error> {
    let how = AddOptions { is_hashed, ..AddOptions::PLAIN };
    let added = bloom.add(items, &how, &mut [Outcome::Present; BATCH][..items.len()]);
    added.map_err(|refused| Error::of_add(refused.why))
}

impl Draft {
    fn new(form: Form, hasher: Hasher, is_guard: bool) -> Self {
        let threads = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self { form, hasher, is_guard, threads }
    }

    pub(super) fn bloom(bloom: Bloom, is_guard: bool) -> Self {
        let hasher = bloom.hasher();
        Self::new(Form::Bloom(bloom), hasher, is_guard)
    }

    pub(super) fn frozen(builder: frozen::Builder, seed: u64, is_guard: bool) -> Self {
        Self::new(Form::Frozen(builder), Hasher::new(seed, MAX_RATE), is_guard)
    }

    pub fn hasher(&self) -> Hasher {
        self.hasher
    }

    /// Adds at most [`BATCH`] items.
    pub fn add(&mut self, items: Items) -> Result<(), Error> {
        match &mut self.form {
            Form::Frozen(builder) => builder.add(items).map_err(Error::of),
            Form::Bloom(bloom) => add_to(bloom, items, false),
        }
    }

    /// Adds items that [`Self::hasher`] has hashed elsewhere.
    pub fn add_hashes(&mut self, hashes: &[Hash]) -> Result<(), Error> {
        match &mut self.form {
            Form::Bloom(bloom) => {
                // Several threads can fill a layer, but only one can make the filter grow.
                if !bloom.add_hashes(hashes, self.threads) {
                    for batch in hashes.chunks(BATCH) {
                        let words = batch.iter().map(|it| [it.low, it.high].map(u64::to_le_bytes));
                        let words: Vec<_> = words.collect();
                        let items: Vec<_> = words.iter().map(|it| it.as_flattened()).collect();
                        add_to(bloom, &items, true)?;
                    }
                }
                Ok(())
            }
            Form::Frozen(builder) => {
                let narrow: Vec<_> = hashes.iter().map(|hash| hash.low).collect();
                builder.add_hashes(&narrow).map_err(Error::of)
            }
        }
    }

    pub fn finish(self) -> Result<Filter, Error> {
        let mut stored: Box<dyn FilterValue> = match self.form {
            Form::Bloom(bloom) => Box::new(bloom),
            Form::Frozen(builder) => Box::new(builder.finish(self.threads).map_err(Error::of)?),
        };
        if self.is_guard {
            stored.set_guard(Guard::default()).map_err(Error::of)?;
        }
        Filter::from_stored(stored)
    }
}
