//! The data structures. Nothing here knows Redis, and time is an argument.
//!
//! Two traits join the six kinds of filter to the rest of the module: [`Filter`] drives the verbs
//! that every family shares, and [`Storage`] drives everything that saves, copies or measures one.
//!
//! The `Serialize` fields of a filter are its stored header, in order. Changing them changes the
//! stored format (docs/format.md).

pub mod bloom;
mod copies;
pub mod counting;
pub mod cuckoo;
mod storage;
pub mod window;

#[cfg(test)]
pub(crate) mod tests;

use crate::base::budget::total;
pub use crate::base::budget::{Budget, Refusal, Refused, Unlimited};
pub use crate::base::pipeline::Items;
pub use crate::base::{buffer, hash, sizing};
use crate::base::{cpu, line, modulus, pipeline};
pub use storage::{Stamp, Storage, Vacancy};

/// Adding to and testing a set, a batch at a time so that cache misses overlap.
pub trait Filter {
    /// Sets `found[i]` to whether `items[i]` tests positive at `now` (Unix milliseconds).
    fn test(&self, items: Items, now: u64, found: &mut [bool]);

    /// Adds the items in order and sets their outcomes, up to the first that is refused. That one
    /// changes nothing.
    fn add(&mut self, items: Items, how: &Adding, outcomes: &mut [Outcome]) -> Result<(), Refused>;

    /// Takes time that does not grow with the filter's size.
    fn stats(&self, now: u64) -> Stats;

    /// Empties the filter and returns it to its first size.
    fn reset(&mut self);

    /// False while the filter is being filled for the first time, when "absent" means nothing.
    fn is_ready(&self) -> bool {
        true
    }

    fn as_multiset(&mut self) -> Option<&mut dyn Multiset> {
        None
    }
}

/// A filter in which every add stores a copy that can be counted and removed.
pub trait Multiset {
    /// Removes one copy of each item, and sets `removed[i]` to whether there was one.
    fn remove(&mut self, items: Items, removed: &mut [bool]);

    /// Never below the item's live copies, short of a counter's ceiling.
    fn count(&self, item: &[u8]) -> u64;
}

/// The circumstances of an add.
#[derive(Clone, Copy)]
pub struct Adding<'a> {
    /// Unix milliseconds. Only window filters read it.
    pub now: u64,
    /// Leave an item that tests positive as it is: no further copy, no refresh.
    pub only_new: bool,
    /// If false, a filter may save a lookup by reporting a repeat as [`Outcome::Added`].
    pub tell_repeats: bool,
    pub budget: &'a dyn Budget,
}

impl Adding<'_> {
    /// A plain add with no limits.
    pub const PLAIN: Adding<'static> =
        Adding { now: 0, only_new: false, tell_repeats: true, budget: &Unlimited };
}

/// What adding one item did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It tested positive, and nothing changed.
    Present,
    /// It tested negative, and was stored.
    Added,
    /// It tested positive, and was stored all the same.
    Repeated,
}

impl Outcome {
    fn added_if(new: bool) -> Self {
        if new { Self::Added } else { Self::Present }
    }

    fn stored(was_positive: bool) -> Self {
        if was_positive { Self::Repeated } else { Self::Added }
    }

    pub fn changed_state(self) -> bool {
        self != Self::Present
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stats {
    pub capacity: u64,
    pub items: u64,
    pub layers: usize,
    pub error_target: f64,
    pub error_now: f64,
    /// What only this kind of filter has, by name.
    pub details: Vec<(&'static str, u64)>,
}

/// The chance that at least one of several independent tests gives a false positive.
fn either(rates: impl IntoIterator<Item = f64>) -> f64 {
    rates.into_iter().fold(0.0, |any, rate| any + (1.0 - any) * rate.min(1.0))
}

/// Appends to a list that has no spare capacity, which would weigh on small keys.
fn push_exact<T>(list: &mut Box<[T]>, element: T) {
    *list = std::mem::take(list).into_iter().chain([element]).collect();
}

/// Discards all but the first layer or table of a filter that takes so many bytes.
fn keep_first<T: Send + 'static, L: Default + From<Vec<T>> + Into<Vec<T>>>(
    list: &mut L,
    bytes: u64,
) {
    let mut first: Vec<T> = std::mem::take(list).into();
    let rest = first.split_off(1);
    *list = first.into();
    if !rest.is_empty() {
        buffer::discard(rest, bytes);
    }
}
