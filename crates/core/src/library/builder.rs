//! Building a filter from a list.

use std::num::NonZeroUsize;

use super::error::{Cause, Error};
use super::filter::Filter;
use crate::base::budget::Unlimited;
use crate::base::hash::{Hash, Hasher};
use crate::base::pipeline::Items;
use crate::base::sizing::MAX_RATE;
use crate::codec::lines::BATCH;
use crate::codec::regions::Regions;
use crate::filter::bloom::frozen;
use crate::filter::bloom::{Bloom, Settings};
use crate::filter::{AddOptions, Insert, Outcome};

/// As on a server, by default.
const EXPANSION: u16 = 2;

/// The settings of a filter that is to be built. `error` is its rate of false positives.
///
/// ```
/// use bloomline_core::Builder;
///
/// let members = || (0..10_000).map(|id| format!("member {id}"));
/// let filter = Builder::bloom(0.01, 10_000).build(members())?;
///
/// assert!(members().all(|member| filter.contains(member)));
/// let mistakes = (0..10_000).filter(|id| filter.contains(format!("stranger {id}"))).count();
/// assert!(mistakes <= 100);
/// # Ok::<(), bloomline_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    error: f64,
    /// None for a frozen filter.
    capacity: Option<u64>,
    seed: u64,
}

impl Builder {
    /// The Bloom filter that `BF.RESERVE key error capacity` makes. Past its capacity it grows, and
    /// keeps its rate.
    pub fn bloom(error: f64, capacity: u64) -> Self {
        Self { error, capacity: Some(capacity), seed: 0 }
    }

    /// A frozen filter, which takes a quarter less memory and needs no capacity. The rate can be from
    /// 1e-9 to 0.25. Building takes all cores, and up to 12 bytes for each distinct item.
    ///
    /// ```
    /// use bloomline_core::Builder;
    ///
    /// let (mut forwards, mut backwards) = (Vec::new(), Vec::new());
    /// Builder::frozen(0.001).build(["a", "b", "c"])?.write(&mut forwards)?;
    /// Builder::frozen(0.001).build(["c", "b", "b", "a"])?.write(&mut backwards)?;
    /// assert_eq!(forwards, backwards);
    /// # Ok::<(), bloomline_core::Error>(())
    /// ```
    pub fn frozen(error: f64) -> Self {
        Self { error, capacity: None, seed: 0 }
    }

    /// Varies the hashing, and so which items are false positives. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The filter of these items, whose bytes are taken exactly. Repeats do no harm.
    ///
    /// # Errors
    ///
    /// If the rate is out of range, the seed is 2^63 or more, or memory runs out.
    pub fn build(&self, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Filter, Error> {
        let (mut draft, mut items) = (self.draft()?, items.into_iter());
        loop {
            let batch: Vec<_> = items.by_ref().take(BATCH).collect();
            draft.add(&batch.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            if batch.len() < BATCH {
                return draft.finish();
            }
        }
    }

    #[doc(hidden)]
    pub fn draft(&self) -> Result<Draft, Error> {
        let Self { error, capacity, seed } = *self;
        if !(0.0 < error && error < 1.0) {
            return Err(Error::of(Cause::Rate));
        } else if i64::try_from(seed).is_err() {
            return Err(Error::of(Cause::Seed));
        }
        let threads = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let Some(capacity) = capacity else {
            let form = Form::Frozen(frozen::Builder::new(error, seed).map_err(Error::of)?);
            return Ok(Draft { form, hasher: Hasher::new(seed, MAX_RATE), threads });
        };
        let settings = Settings { error, capacity: capacity.max(1), expansion: EXPANSION, seed };
        let mut bloom = Bloom::skeleton(settings).map_err(Error::of)?;
        bloom.allocate(&Unlimited).map_err(Error::of)?;
        Ok(Draft { hasher: bloom.hasher(), form: Form::Bloom(bloom), threads })
    }
}

/// A filter that is being built.
#[doc(hidden)]
pub struct Draft {
    form: Form,
    hasher: Hasher,
    threads: NonZeroUsize,
}

enum Form {
    Bloom(Bloom),
    Frozen(frozen::Builder),
}

impl Draft {
    pub fn hasher(&self) -> Hasher {
        self.hasher
    }

    /// At most [`BATCH`] items.
    pub fn add(&mut self, items: Items) -> Result<(), Error> {
        match &mut self.form {
            Form::Frozen(builder) => builder.add(items).map_err(Error::of),
            Form::Bloom(bloom) => {
                let outcomes = &mut [Outcome::Present; BATCH][..items.len()];
                bloom
                    .add(items, &AddOptions::PLAIN, outcomes)
                    .map_err(|refused| Error::of(refused.why))
            }
        }
    }

    /// Adds items that were hashed elsewhere. False, with nothing done, if the filter might have to
    /// grow, for which it needs [`Self::add`].
    pub fn add_hashes(&mut self, hashes: &[Hash]) -> Result<bool, Error> {
        match &mut self.form {
            Form::Bloom(bloom) => Ok(bloom.add_hashes(hashes, self.threads)),
            Form::Frozen(builder) => {
                let narrow: Vec<_> = hashes.iter().map(|hash| hash.low).collect();
                builder.add_hashes(&narrow).map(|()| true).map_err(Error::of)
            }
        }
    }

    pub fn finish(self) -> Result<Filter, Error> {
        Filter::from_stored(match self.form {
            Form::Bloom(bloom) => Box::new(bloom),
            Form::Frozen(builder) => Box::new(builder.finish(self.threads).map_err(Error::of)?),
        })
    }
}
