//! Batches of items on an elastic *tail*: a table that takes the adds for which a filter's *base*,
//! if it has one, has no room. Each item is hashed once for both.

use arrayvec::ArrayVec;

use super::traits::Outcome;
use crate::base::budget::Refused;
use crate::base::hash::Hasher;
use crate::base::pipeline::Items;
use crate::codec::lines::BATCH;
use crate::elastic::{Elastic, Growth};

/// Sets the answers of a filter's base for items that are given as their 64-bit hashes.
pub type Base<'a> = Option<&'a dyn Fn(Items, &mut [bool])>;

#[inline(always)]
fn hashes_of(items: Items, hasher: Hasher) -> ArrayVec<u64, BATCH> {
    let mut hashes = ArrayVec::new();
    for item in items {
        hashes.push(hasher.hash_narrow(item).low);
    }
    hashes
}

/// Sets `found[i]` to whether the base holds `hashes[i]`.
fn test_base(base: Base, hashes: &[u64], found: &mut [bool]) {
    let Some(base) = base else { return found.fill(false) };
    let bytes: ArrayVec<_, BATCH> = hashes.iter().map(|hash| hash.to_le_bytes()).collect();
    let items: ArrayVec<_, BATCH> = bytes.iter().map(|bytes| &bytes[..]).collect();
    base(&items, found);
}

#[inline(always)]
fn base_holds(base: Base, hash: u64) -> bool {
    let mut found = [false];
    base.inspect(|base| base(&[&hash.to_le_bytes()], &mut found));
    found[0]
}

/// Sets `found[i]` to whether the base or the tail holds `items[i]`.
#[inline]
pub fn test(tail: &Elastic, base: Base, hasher: Hasher, items: Items, found: &mut [bool]) {
    let [item] = items else { return test_batches(tail, base, hasher, items, found) };
    let hash = hasher.hash_narrow(item).low;
    found[0] = tail.contains(hash) | base_holds(base, hash);
}

#[inline(never)]
fn test_batches(tail: &Elastic, base: Base, hasher: Hasher, items: Items, found: &mut [bool]) {
    for (items, found) in items.chunks(BATCH).zip(found[..items.len()].chunks_mut(BATCH)) {
        let hashes = hashes_of(items, hasher);
        test_base(base, &hashes, found);
        tail.mark_present(&hashes, found);
    }
}

/// Adds to the tail the items that neither holds, and sets their outcomes, up to the first that is
/// refused.
#[inline]
pub fn add(
    tail: &mut Elastic,
    base: Base,
    hasher: Hasher,
    items: Items,
    outcomes: &mut [Outcome],
    growth: &Growth,
) -> Result<(), Refused> {
    if let [item] = items {
        let hash = hasher.hash_narrow(item).low;
        let is_new = !base_holds(base, hash) && tail.add(hash, growth).map_err(|why| why.at(0))?;
        outcomes[0] = Outcome::added_if(is_new);
        return Ok(());
    }
    for (batch, (items, outcomes)) in
        items.chunks(BATCH).zip(outcomes.chunks_mut(BATCH)).enumerate()
    {
        let added = add_batch(tail, base, hasher, items, outcomes, growth);
        added.map_err(|refused| refused.why.at(batch * BATCH + refused.at))?;
    }
    Ok(())
}

#[inline(never)]
fn add_batch(
    tail: &mut Elastic,
    base: Base,
    hasher: Hasher,
    items: Items,
    outcomes: &mut [Outcome],
    growth: &Growth,
) -> Result<(), Refused> {
    let (mut hashes, outcomes) = (hashes_of(items, hasher), &mut outcomes[..items.len()]);
    let (in_base, is_new) = (&mut [false; BATCH][..items.len()], &mut [false; BATCH]);
    if base.is_none() {
        let added = tail.add_each(&hashes, is_new, growth);
        outcomes
            .iter_mut()
            .zip(is_new)
            .for_each(|(outcome, new)| *outcome = Outcome::added_if(*new));
        return added;
    }
    test_base(base, &hashes, in_base);
    let mut answers = in_base.iter();
    hashes.retain(|_| answers.next() == Some(&false));
    let added = tail.add_each(&hashes, is_new, growth);
    let places = || (0..items.len()).filter(|&place| !in_base[place]);
    outcomes.fill(Outcome::Present);
    places().zip(is_new).for_each(|(place, is_new)| outcomes[place] = Outcome::added_if(*is_new));
    added.map_err(|refused| refused.why.at(places().nth(refused.at).expect("an item")))
}
