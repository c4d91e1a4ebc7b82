//! The rolling prefetch that every batch runs on.
//!
//! Items wait in a ring between their prefetch and their probe, so that the processor always has work
//! while many cache misses are under way. The ring turns by a *burst* of items at a time. A prefetch
//! that misses the TLB holds up what follows until its page walk ends, so only
//! prefetches that are issued back to back overlap.

use std::ops::Deref;

use arrayvec::ArrayVec;

use super::budget::{Refusal, Refused};
use super::cpu::{Cpu, accelerated};

/// A batch of items. Any bytes are an item.
pub type Items<'a> = &'a [&'a [u8]];

const MAX_RING: usize = 64;
const BURST: usize = 16;

/// The steps before an item is probed. They and the probe must be `#[inline(always)]`, to be
/// compiled for each processor.
pub trait Lookup {
    /// What is kept of an item until its probe. It must not depend on anything that a probe changes.
    type Hashed: Copy;

    /// How many items are under way, which is a power of two. More would overrun the miss buffers
    /// where an item needs several lines.
    const RING: usize = 32;

    fn hash(&self, item: &[u8]) -> Self::Hashed;

    fn prefetch(&self, item: Self::Hashed);

    /// Brings an item's lines to the first cache a burst before the probe, for a lookup that
    /// prefetched only as far as the second cache. That pays where an item's lines are few and
    /// cheap to find again.
    #[inline(always)]
    fn promote(&self, _item: Self::Hashed, _: Cpu) {}
}

/// A shared or exclusive reference to a lookup is a lookup too.
impl<T: Lookup, R: Deref<Target = T>> Lookup for R {
    type Hashed = T::Hashed;
    const RING: usize = T::RING;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Self::Hashed {
        (**self).hash(item)
    }

    #[inline(always)]
    fn prefetch(&self, item: Self::Hashed) {
        (**self).prefetch(item);
    }

    #[inline(always)]
    fn promote(&self, item: Self::Hashed, cpu: Cpu) {
        (**self).promote(item, cpu);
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
            const { assert!(L::RING.is_multiple_of(BURST) && L::RING <= MAX_RING) };
            let (first, later) = items.split_at(L::RING.min(items.len()));
            let mut ring = ArrayVec::<_, MAX_RING>::new();
            for item in first {
                ring.push(lookup.hash(item));
            }
            for &hashed in &ring {
                lookup.prefetch(hashed);
            }
            let (answers, mut done) = (&mut answers[..items.len()], 0);
            let bursts = later.chunks_exact(BURST);
            let rest = bursts.remainder();
            for (burst, answers) in bursts.zip(answers.chunks_exact_mut(BURST)) {
                let (ring, start) = (&mut ring[..L::RING], done % L::RING);
                for (answer, &hashed) in answers.iter_mut().zip(&ring[start..start + BURST]) {
                    *answer = probe(&mut lookup, hashed, cpu).map_err(|why| why.at(done))?;
                    done += 1;
                }
                for &hashed in &ring[done % L::RING..][..BURST] {
                    lookup.promote(hashed, cpu);
                }
                let slots = &mut ring[start..start + BURST];
                for (hashed, item) in slots.iter_mut().zip(burst) {
                    *hashed = lookup.hash(item);
                }
                for &hashed in &*slots {
                    lookup.prefetch(hashed);
                }
            }
            let mut rest = rest.iter();
            for (answer, index) in answers[done..].iter_mut().zip(done..) {
                let hashed = &mut ring[index % L::RING];
                *answer = probe(&mut lookup, *hashed, cpu).map_err(|why| why.at(index))?;
                if let Some(item) = rest.next() {
                    *hashed = lookup.hash(item);
                    lookup.prefetch(*hashed);
                }
            }
            Ok(())
        },
    )
}

/// Does what [`try_rolling`] does, for work that is never refused.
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
