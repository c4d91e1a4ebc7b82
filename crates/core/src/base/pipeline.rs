//! The rolling prefetch that every batch runs on.
//!
//! Items move in groups: while one group's lines are on their way, the group before is probed and
//! the group after is hashed. Each step is a loop of its own. A prefetch that misses the TLB holds
//! up all that follows it until the page walk ends, so only prefetches issued back to back overlap.

use std::ops::Deref;

use super::budget::{Refusal, Refused};
use super::cpu::{Cpu, accelerated};

/// A batch of items, each any bytes.
pub type Items<'a> = &'a [&'a [u8]];

/// Larger bursts overrun the miss buffers where an item needs two lines.
const GROUP: usize = 16;

/// The steps before an item is probed. They and the probe must be `#[inline(always)]`, to be
/// compiled for each processor.
pub trait Lookup {
    /// Must not depend on anything that a probe changes.
    type Hashed: Copy + Default;

    fn hash(&self, item: &[u8]) -> Self::Hashed;

    fn prefetch(&self, item: Self::Hashed);

    /// Comes a group later, for a lookup that prefetched only as far as the second cache. That pays
    /// where an item's lines are few and cheap to find again.
    #[inline(always)]
    fn promote(&self, _item: Self::Hashed) {}
}

/// References of either kind.
impl<T: Lookup, R: Deref<Target = T>> Lookup for R {
    type Hashed = T::Hashed;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Self::Hashed {
        (**self).hash(item)
    }

    #[inline(always)]
    fn prefetch(&self, item: Self::Hashed) {
        (**self).prefetch(item);
    }

    #[inline(always)]
    fn promote(&self, item: Self::Hashed) {
        (**self).promote(item);
    }
}

/// Sets each item's answer to what `probe` makes of it, in order, up to the first refusal.
#[inline(always)]
pub fn try_rolling<L: Lookup, A>(
    mut lookup: L,
    items: Items,
    answers: &mut [A],
    probe: impl Fn(&mut L, L::Hashed, Cpu) -> Result<A, Refusal>,
) -> Result<(), Refused> {
    // Apart, so that a single item does not pay for setting up a batch.
    if let [item] = items {
        return accelerated(
            #[inline(always)]
            move |cpu| {
                let hashed = lookup.hash(item);
                lookup.prefetch(hashed);
                answers[0] = probe(&mut lookup, hashed, cpu).map_err(|why| why.at(0))?;
                Ok(())
            },
        );
    }
    accelerated(
        #[inline(always)]
        move |cpu| {
            let [mut fetching, mut ready] = [[L::Hashed::default(); GROUP]; 2];
            let (mut fetching, mut ready) = (&mut fetching, &mut ready);
            let (mut done, mut ready_len) = (0, 0);
            for group in items.chunks(GROUP).chain([&[][..]]) {
                for &hashed in &ready[..ready_len] {
                    lookup.promote(hashed);
                }
                for (hashed, item) in fetching.iter_mut().zip(group) {
                    *hashed = lookup.hash(item);
                }
                for &hashed in &fetching[..group.len()] {
                    lookup.prefetch(hashed);
                }
                for (answer, &hashed) in answers[done..done + ready_len].iter_mut().zip(&*ready) {
                    *answer = probe(&mut lookup, hashed, cpu).map_err(|why| why.at(done))?;
                    done += 1;
                }
                (fetching, ready, ready_len) = (ready, fetching, group.len());
            }
            Ok(())
        },
    )
}

/// [`try_rolling`] for work that is never refused.
#[inline(always)]
pub fn rolling<L: Lookup, A>(
    lookup: L,
    items: Items,
    answers: &mut [A],
    probe: impl Fn(&mut L, L::Hashed, Cpu) -> A,
) {
    let _never_refused = try_rolling(
        lookup,
        items,
        answers,
        #[inline(always)]
        move |lookup, hashed, cpu| Ok(probe(lookup, hashed, cpu)),
    );
}
