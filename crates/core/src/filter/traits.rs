//! What the verbs that all families share ask of a filter. They pass a batch at a time, so that cache
//! misses overlap and a dynamic call costs nothing.

use std::any::Any;

use super::guard::Guard;
use super::layered::{Layered, Mergeable};
use crate::base::budget::{Budget, Refusal, Refused, Unlimited};
use crate::base::buffer::Extent;
use crate::base::hashing::Hashing;
use crate::base::pipeline::Items;
use crate::codec::regions::Regions;

pub trait Query {
    /// Sets `found[i]` to whether `items[i]` tests positive at `now` (Unix milliseconds).
    fn test(&self, items: Items, now: u64, found: &mut [bool]);

    /// Returns what [`Self::test`] says of one item.
    fn test_one(&self, item: &[u8], now: u64) -> bool {
        test_as_batch(self, item, now)
    }

    /// Returns how the filter hashes the items that are added, or `None` if it takes no hashes.
    fn hashing(&self) -> Option<Hashing> {
        None
    }

    /// Tells whether a hash is also enough to test an item. It is not during a rebuild whose old
    /// contents were hashed in another way.
    fn can_test_hashed(&self) -> bool {
        self.hashing().is_some()
    }

    /// Does what [`Self::test`] does, for hashes made by [`Self::hashing`].
    /// [`Self::can_test_hashed`] must hold.
    fn test_hashed(&self, _hashes: Items, _now: u64, _found: &mut [bool]) {
        unreachable!("the filter takes no hashes");
    }

    /// Returns the filter's state as a guard, if it is one.
    fn guard(&self) -> Option<Guard> {
        None
    }

    /// Returns the filter's figures, in time that does not grow with its size.
    fn stats(&self, now: u64) -> Stats;

    /// Returns false while "absent" means nothing: during the filter's first load, or while a guard
    /// is in doubt.
    fn is_ready(&self) -> bool {
        true
    }

    /// Returns what only filters of the `BF` family can tell.
    fn layered(&self) -> Option<&dyn Layered> {
        None
    }
}

/// Tests one item as a batch of one.
#[inline(never)]
pub(super) fn test_as_batch(filter: &(impl Query + ?Sized), item: &[u8], now: u64) -> bool {
    let mut found = [false];
    filter.test(&[item], now, &mut found);
    found[0]
}

pub trait Insert {
    /// Adds the items in order and sets their outcomes, up to the first that is refused. That one
    /// changes nothing.
    fn add(
        &mut self,
        items: Items,
        how: &AddOptions,
        outcomes: &mut [Outcome],
    ) -> Result<(), Refused>;

    /// Returns the region that the filter would allocate on the way to holding `new_items` more,
    /// where that can be told.
    fn next_region(&self, _new_items: u64, _now: u64) -> Option<Extent> {
        None
    }

    /// Makes the counts agree with the contents. A dump's header lacks the adds that came between it
    /// and the chunks. Tells whether any count changed.
    fn recount(&mut self) -> bool;

    /// Empties the filter and returns it to its first size.
    fn reset(&mut self);

    /// Returns whether [`Self::reset`] clears the first region, as opposed to dropping it.
    fn keeps_a_region_at_reset(&self) -> bool {
        true
    }

    /// Makes the filter a guard in this state. The error is [`Refusal::CannotGrow`] if its format has
    /// no place for that.
    fn set_guard(&mut self, _guard: Guard) -> Result<(), Refusal> {
        Err(Refusal::CannotGrow)
    }

    /// Returns `Some` for a filter that can take part in a union.
    fn mergeable(&mut self) -> Option<&mut dyn Mergeable> {
        None
    }

    /// Returns `Some` for a filter whose adds can be undone.
    fn removal(&mut self) -> Option<&mut dyn Remove> {
        None
    }
}

/// A filter in which every add stores a copy that can be counted and removed.
pub trait Remove {
    /// Removes one copy of each item, and sets `removed[i]` to whether there was one.
    fn remove(&mut self, items: Items, removed: &mut [bool]);

    /// Returns an estimate of the item's copies. It is never too low, unless a counter is at its
    /// ceiling.
    fn count(&self, item: &[u8]) -> u64;
}

/// A value that has all that the shared verbs need.
pub trait FilterValue: Regions + Query + Insert {}

impl<T: Regions + Query + Insert> FilterValue for T {}

impl dyn FilterValue {
    pub fn is<F: FilterValue>(&self) -> bool {
        (self as &dyn Any).is::<F>()
    }

    pub fn downcast<F: FilterValue>(&self) -> Option<&F> {
        (self as &dyn Any).downcast_ref()
    }

    pub fn downcast_mut<F: FilterValue>(&mut self) -> Option<&mut F> {
        (self as &mut dyn Any).downcast_mut()
    }
}

/// The circumstances of an add.
#[derive(Clone, Copy)]
pub struct AddOptions<'a> {
    /// The time in Unix milliseconds. Only window filters read it.
    pub now: u64,
    /// If true, an item that tests positive is not stored again and not refreshed.
    pub only_new: bool,
    /// If true, the items are hashes made by [`Query::hashing`].
    pub is_hashed: bool,
    /// If false, a filter may save a lookup by reporting a repeat as [`Outcome::Added`].
    pub tell_repeats: bool,
    /// A cuckoo filter in RedisBloom's format refuses every add once it has this many tables.
    pub max_tables: usize,
    pub budget: &'a dyn Budget,
}

impl AddOptions<'_> {
    /// A plain add with no limits.
    pub const PLAIN: AddOptions<'static> = AddOptions {
        now: 0,
        only_new: false,
        is_hashed: false,
        tell_repeats: true,
        max_tables: usize::MAX,
        budget: &Unlimited,
    };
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
    pub(super) fn added_if(new: bool) -> Self {
        if new { Self::Added } else { Self::Present }
    }

    pub(super) fn stored(was_positive: bool) -> Self {
        if was_positive { Self::Repeated } else { Self::Added }
    }

    #[inline]
    pub fn count_added(outcomes: &[Self]) -> u64 {
        // Sums of bytes are the ones that the compiler makes vectors of.
        let count = |some: &[Self]| some.iter().map(|&it| u8::from(it == Self::Added)).sum::<u8>();
        outcomes.chunks(128).map(count).map(u64::from).sum()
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
