//! Building a filter from a list.

use super::draft::Draft;
use super::error::{Cause, Error};
use super::filter::Filter;
use crate::base::budget::Unlimited;
use crate::codec::lines::BATCH;
use crate::codec::regions::Regions;
use crate::filter::bloom::{
    Bloom, DEFAULT_CAPACITY, DEFAULT_EXPANSION, MIN_V2_RATE, Settings, frozen,
};

impl Filter {
    /// Returns an empty Bloom filter that needs no capacity. It keeps its false-positive rate within
    /// `error` however many items it gets.
    ///
    /// # Errors
    ///
    /// If the rate is not between 0 and 1.
    pub fn new(error: f64) -> Result<Self, Error> {
        Self::from_stored(Box::new(Builder::new(error).empty_bloom(None)?))
    }
}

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
    kind: Kind,
    seed: u64,
    is_guard: bool,
    expansion: Option<u16>,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Bloom { capacity: Option<u64> },
    Frozen,
}

impl Builder {
    /// Describes a Bloom filter that needs no capacity, as `BF.ADD` makes on a server.
    pub fn new(error: f64) -> Self {
        let kind = Kind::Bloom { capacity: None };
        Self { error, kind, seed: 0, is_guard: false, expansion: None }
    }

    /// Describes the Bloom filter that `BF.RESERVE key error capacity` makes. Past its capacity it
    /// grows, and keeps its rate.
    pub fn bloom(error: f64, capacity: u64) -> Self {
        Self { kind: Kind::Bloom { capacity: Some(capacity.max(1)) }, ..Self::new(error) }
    }

    /// Describes a frozen filter, which takes a quarter less memory and needs no capacity. The rate
    /// can be from 1e-9 to 0.25. Building takes all cores, and up to 12 bytes for each distinct
    /// item.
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
        Self { kind: Kind::Frozen, ..Self::new(error) }
    }

    /// Varies the hashing, and so which items are false positives. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Makes the filter a guard once it is on a server, as the option `GUARD` does. The default is
    /// false.
    pub fn guard(self, is_guard: bool) -> Self {
        Self { is_guard, ..self }
    }

    /// Gives a Bloom filter the format V1 with this expansion, as a server's settings may ask.
    #[doc(hidden)]
    pub fn expansion(self, expansion: u16) -> Self {
        Self { expansion: Some(expansion), ..self }
    }

    /// Returns the filter of these items, whose bytes are taken exactly. Repeats do no harm.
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
        match self.kind {
            Kind::Bloom { capacity } => {
                Ok(Draft::bloom(self.empty_bloom(capacity)?, self.is_guard))
            }
            Kind::Frozen => {
                self.check()?;
                let builder = frozen::Builder::new(self.error, self.seed).map_err(Error::of)?;
                Ok(Draft::frozen(builder, self.seed, self.is_guard))
            }
        }
    }

    fn check(&self) -> Result<(), Error> {
        if !(0.0 < self.error && self.error < 1.0) {
            return Err(Error::of(Cause::Rate));
        }
        i64::try_from(self.seed).map(drop).map_err(|_| Error::of(Cause::Seed))
    }

    fn empty_bloom(&self, capacity: Option<u64>) -> Result<Bloom, Error> {
        self.check()?;
        let Self { error, seed, .. } = *self;
        let skeleton = if self.expansion.is_some() || error < MIN_V2_RATE {
            let capacity = capacity.unwrap_or(DEFAULT_CAPACITY);
            let expansion = self.expansion.unwrap_or(DEFAULT_EXPANSION);
            Bloom::skeleton(Settings { error, capacity, expansion, seed })
        } else {
            Bloom::v2_skeleton(error, capacity.unwrap_or(0), seed)
        };
        let mut bloom = skeleton.map_err(Error::of)?;
        bloom.allocate(&Unlimited).map_err(Error::of)?;
        Ok(bloom)
    }
}
