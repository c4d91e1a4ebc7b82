//! Testing and adding batches on a stack of layers: those of native Bloom and window filters.

use std::ops::Deref;

use super::layer::{self, Layer};
use super::single::Unrolled;
use crate::base::budget::{Refusal, Refused};
use crate::base::buffer::{Buffer, SEGMENT};
use crate::base::cpu::{Cache, Cpu, accelerated};
use crate::base::hash::{Hash, Hasher};
use crate::base::line::{self, Line};
use crate::base::pipeline::{Items, Lookup, rolling, try_rolling};
use crate::base::sizing::Geometry;
use crate::filter::traits::Outcome;

const SIFTED_FROM_ITEMS: usize = 128;
const SIFTED_FROM_BYTES: u64 = 8 << 20;

#[inline(always)]
fn part_holds(bits: &Buffer, geometry: Geometry, hash: Hash, part: u8, cpu: Cpu) -> bool {
    let (offset, cells) = geometry.locate(hash, part);
    line::has_bits(bits.line(offset), cells, geometry.probes, cpu)
}

/// Tests every part: its line is already on its way, and a branch would be mispredicted.
#[inline(always)]
fn holds(bits: &Buffer, geometry: Geometry, hash: Hash, cpu: Cpu) -> bool {
    let mut all = true;
    for part in 0..geometry.parts {
        all &= part_holds(bits, geometry, hash, part, cpu);
    }
    all
}

/// Sets the item's bits, and tells whether any was clear.
#[inline(always)]
fn insert(bits: &mut Buffer, geometry: Geometry, hash: Hash) -> bool {
    let mut new = false;
    for part in 0..geometry.parts {
        let (offset, cells) = geometry.locate(hash, part);
        let (bytes, mask) = (bits.line_mut(offset), Line::bits(cells, geometry.probes));
        let line = Line::load(bytes);
        new |= !line.covers(mask);
        line.union(mask).store(bytes);
    }
    new
}

/// Layers of any shape. `L` is a shared or an exclusive slice of them.
struct Stack<L> {
    hasher: Hasher,
    layers: L,
    /// In this many of the oldest layers, an item's further lines are fetched only if its first one
    /// holds.
    sifted: usize,
}

impl<L: Deref<Target = [Layer]>> Stack<L> {
    /// Sifting tests each first line twice, which pays only in a long batch that misses the caches.
    #[inline(always)]
    fn new(hasher: Hasher, layers: L, items: Items, only_read: usize) -> Self {
        let pays = items.len() >= SIFTED_FROM_ITEMS && layer::bytes(&layers) >= SIFTED_FROM_BYTES;
        Self { hasher, layers, sifted: if pays { only_read } else { 0 } }
    }
}

/// Returns the layers that are worth prefetching. Smaller ones stay in the cache.
#[inline(always)]
fn large(layers: &[Layer]) -> impl Iterator<Item = &Layer> {
    layers.iter().filter(|layer| layer.geometry.extent().len > SEGMENT as u64)
}

impl<L: Deref<Target = [Layer]>> Lookup for Stack<L> {
    type Hashed = Hash;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hash {
        self.hasher.hash(item)
    }

    #[inline(always)]
    fn prefetch(&self, hash: Hash) {
        if let [only] = &*self.layers {
            return only.geometry.prefetch(&only.bits, hash, Cache::Second);
        }
        let (sifted, whole) = self.layers.split_at(self.sifted);
        for layer in large(sifted) {
            layer.bits.prefetch(layer.geometry.locate(hash, 0).0, Cache::Second);
        }
        for layer in large(whole) {
            layer.geometry.prefetch(&layer.bits, hash, Cache::First);
        }
    }

    #[inline(always)]
    fn promote(&self, hash: Hash, cpu: Cpu) {
        if let [only] = &*self.layers {
            return only.geometry.prefetch(&only.bits, hash, Cache::First);
        }
        for Layer { bits, geometry, .. } in large(&self.layers[..self.sifted]) {
            if part_holds(bits, *geometry, hash, 0, cpu) {
                geometry.prefetch(bits, hash, Cache::First);
            }
        }
    }
}

/// Tests the newest layer first, because it holds the most. Nearly every other layer fails on its
/// first line.
#[inline(always)]
fn stack_holds(layers: &[Layer], hash: Hash, cpu: Cpu) -> bool {
    if let [only] = layers {
        return holds(&only.bits, only.geometry, hash, cpu);
    }
    'layers: for layer in layers.iter().rev() {
        if part_holds(&layer.bits, layer.geometry, hash, 0, cpu) {
            for part in 1..layer.geometry.parts {
                if !part_holds(&layer.bits, layer.geometry, hash, part, cpu) {
                    continue 'layers;
                }
            }
            return true;
        }
    }
    false
}

/// Sets `found[i]` to whether any layer holds `items[i]`.
#[inline]
pub fn test(layers: &[Layer], hasher: Hasher, items: Items, found: &mut [bool]) {
    // One item in one layer has nothing to overlap, so it skips all that sets up a batch.
    let ([only], [item]) = (layers, items) else { return test_batch(layers, hasher, items, found) };
    found[0] = test_one(only, hasher, item);
}

/// Returns whether the layer holds the item.
#[inline(always)]
pub fn test_one(layer: &Layer, hasher: Hasher, item: &[u8]) -> bool {
    let hash = hasher.hash(item);
    accelerated(
        #[inline(always)]
        move |cpu| holds(&layer.bits, layer.geometry, hash, cpu),
    )
}

#[inline(never)]
fn test_batch(layers: &[Layer], hasher: Hasher, items: Items, found: &mut [bool]) {
    if let [only] = layers
        && let Some(unrolled) = Unrolled::for_shape(only.geometry, hasher)
    {
        return (unrolled.test)(only, hasher, items, found);
    }
    rolling(
        Stack::new(hasher, layers, items, layers.len()),
        items,
        found,
        #[inline(always)]
        |stack, hash, cpu| stack_holds(stack.layers, hash, cpu),
    );
}

/// Puts each item that no layer holds into the last, calling `grow` whenever that one is full.
pub fn add<T>(
    owner: &mut T,
    hasher: Hasher,
    items: Items,
    outcomes: &mut [Outcome],
    layers: impl Fn(&mut T) -> &mut [Layer],
    grow: impl Fn(&mut T) -> Result<(), Refusal>,
) -> Result<(), Refused> {
    let mut done = 0;
    while let Err(full) = fill(layers(owner), hasher, &items[done..], &mut outcomes[done..]) {
        done += full.at;
        grow(owner).map_err(|why| why.at(done))?;
    }
    Ok(())
}

/// Puts each item that no layer holds into the last, up to the first for which that one is too full.
pub fn fill(
    layers: &mut [Layer],
    hasher: Hasher,
    items: Items,
    outcomes: &mut [Outcome],
) -> Result<(), Refused> {
    let mut done = 0;
    if let [only] = layers
        && let Some(unrolled) = Unrolled::for_shape(only.geometry, hasher)
    {
        done = (unrolled.fill)(only, hasher, items, outcomes);
        if done == items.len() {
            return Ok(());
        }
    }
    let older = layers.len() - 1;
    try_rolling(
        Stack::new(hasher, layers, items, older),
        &items[done..],
        &mut outcomes[done..],
        #[inline(always)]
        |stack, hash, cpu| {
            let (newest, older) = stack.layers.split_last_mut().expect("a layer to add to");
            match stack_holds(older, hash, cpu) {
                true => Ok(Outcome::Present),
                false => add_hash(newest, hash, cpu),
            }
        },
    )
    .map_err(|refused| refused.why.at(done + refused.at))
}

#[inline(always)]
fn add_hash(layer: &mut Layer, hash: Hash, cpu: Cpu) -> Result<Outcome, Refusal> {
    let geometry = layer.geometry;
    if layer.count < layer.capacity {
        let new = insert(&mut layer.bits, geometry, hash);
        layer.count += u64::from(new);
        Ok(Outcome::added_if(new))
    } else if holds(&layer.bits, geometry, hash, cpu) {
        Ok(Outcome::Present)
    } else {
        Err(Refusal::Full)
    }
}

/// Tests older data as well, and shows `combine` each answer so far whose item is found there.
pub fn with_older<A>(
    items: Items,
    answers: &mut [A],
    test_older: impl Fn(Items, &mut [bool]),
    combine: impl Fn(&mut A),
) {
    const BATCH: usize = 256;
    let mut found = [false; BATCH];
    for (items, answers) in items.chunks(BATCH).zip(answers.chunks_mut(BATCH)) {
        test_older(items, &mut found[..items.len()]);
        let answers = answers[..items.len()].iter_mut().zip(found);
        answers.filter(|(_, found)| *found).for_each(|(answer, _)| combine(answer));
    }
}

/// Corrects the outcomes of adds that went to new layers while older data already had the item.
pub fn note_repeats(
    items: Items,
    outcomes: &mut [Outcome],
    test_older: impl Fn(Items, &mut [bool]),
) {
    with_older(items, outcomes, test_older, |outcome| {
        if *outcome == Outcome::Added {
            *outcome = Outcome::Repeated;
        }
    });
}
