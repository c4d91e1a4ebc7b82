//! The rolling prefetch that every batch runs on.

use super::cpu::accelerated;
use super::{Items, Refusal, Refused};

/// Items between their prefetch and their use: enough to cover a miss to main memory.
const AHEAD: usize = 16;

/// Calls `prepare` (hash and prefetch) on each item well before `finish` (probe) turns the result
/// into the item's answer. Stops at the first refusal.
///
/// What `prepare` returns must not depend on anything that `finish` changes. Both closures must be
/// `#[inline(always)]`, to be compiled for each processor.
#[inline(always)]
pub fn try_rolling<S, P: Copy + Default, A>(
    mut state: S,
    items: Items,
    answers: &mut [A],
    prepare: impl Fn(&S, &[u8]) -> P,
    finish: impl Fn(&mut S, P) -> Result<A, Refusal>,
) -> Result<(), Refused> {
    accelerated(
        #[inline(always)]
        move || {
            let mut ring = [P::default(); AHEAD];
            for (slot, item) in ring.iter_mut().zip(items) {
                *slot = prepare(&state, item);
            }
            for (index, answer) in answers[..items.len()].iter_mut().enumerate() {
                let prepared = ring[index % AHEAD];
                if let Some(item) = items.get(index + AHEAD) {
                    ring[index % AHEAD] = prepare(&state, item);
                }
                *answer = finish(&mut state, prepared).map_err(|why| why.at(index))?;
            }
            Ok(())
        },
    )
}

/// [`try_rolling`] for work that is never refused.
#[inline(always)]
pub fn rolling<S, P: Copy + Default, A>(
    state: S,
    items: Items,
    answers: &mut [A],
    prepare: impl Fn(&S, &[u8]) -> P,
    finish: impl Fn(&mut S, P) -> A,
) {
    let _never_refused = try_rolling(
        state,
        items,
        answers,
        prepare,
        #[inline(always)]
        move |state, prepared| Ok(finish(state, prepared)),
    );
}
