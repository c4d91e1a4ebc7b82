//! Testing and adding batches on a stack of layers: the hot path of native Bloom and window filters.

use std::ops::Deref;

use super::layer::Layer;
use crate::base::budget::{Refusal, Refused};
use crate::base::buffer::{Buffer, SEGMENT};
use crate::base::cpu::{Cache, Cpu};
use crate::base::hash::{Hash, Hasher};
use crate::base::line::{self, Line};
use crate::base::pipeline::{Items, Lookup, rolling, try_rolling};
use crate::base::sizing::Geometry;
use crate::filter::traits::Outcome;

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

/// Several layers. `L` is a shared or an exclusive slice of them.
struct Stack<L> {
    hasher: Hasher,
    layers: L,
}

impl<L: Deref<Target = [Layer]>> Lookup for Stack<L> {
    type Hashed = Hash;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hash {
        self.hasher.hash(item)
    }

    #[inline(always)]
    fn prefetch(&self, hash: Hash) {
        for layer in &*self.layers {
            // Smaller layers stay in cache.
            if layer.geometry.extent().len > SEGMENT as u64 {
                layer.geometry.prefetch(&layer.bits, hash, Cache::First);
            }
        }
    }
}

/// One layer, whose shape is a constant unless `PARTS` is [`ANY`].
struct Single<L, const PARTS: u8, const PROBES: u8> {
    hasher: Hasher,
    geometry: Geometry,
    layer: L,
}

/// Stands for a shape that is read from the layer.
const ANY: u8 = 0;

impl<L, const PARTS: u8, const PROBES: u8> Single<L, PARTS, PROBES> {
    #[inline(always)]
    fn geometry(&self) -> Geometry {
        match PARTS {
            ANY => self.geometry,
            _ => Geometry { parts: PARTS, probes: PROBES, ..self.geometry },
        }
    }
}

impl<L: Deref<Target = Layer>, const PARTS: u8, const PROBES: u8> Lookup
    for Single<L, PARTS, PROBES>
{
    type Hashed = Hash;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hash {
        self.hasher.hash(item)
    }

    #[inline(always)]
    fn prefetch(&self, hash: Hash) {
        self.geometry().prefetch(&self.layer.bits, hash, Cache::Second);
    }

    #[inline(always)]
    fn promote(&self, hash: Hash) {
        self.geometry().prefetch(&self.layer.bits, hash, Cache::First);
    }
}

/// Newest first, since it holds the most. Nearly every other layer fails on its first line.
#[inline(always)]
fn stack_holds(layers: &[Layer], hash: Hash, cpu: Cpu) -> bool {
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

pub fn test(layers: &[Layer], hasher: Hasher, items: Items, found: &mut [bool]) {
    if let [only] = layers {
        return (Unrolled::for_shape(only.geometry).test)(only, hasher, items, found);
    }
    rolling(
        Stack { hasher, layers },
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

fn fill(layers: &mut [Layer], hasher: Hasher, items: Items, outcomes: &mut [Outcome]) -> Filled {
    if let [only] = layers {
        return (Unrolled::for_shape(only.geometry).fill)(only, hasher, items, outcomes);
    }
    try_rolling(
        Stack { hasher, layers },
        items,
        outcomes,
        #[inline(always)]
        |stack, hash, cpu| {
            let (newest, older) = stack.layers.split_last_mut().expect("a layer to add to");
            match stack_holds(older, hash, cpu) {
                true => Ok(Outcome::Present),
                false => add_hash(newest, newest.geometry, hash, cpu),
            }
        },
    )
}

#[inline(always)]
fn add_hash(
    layer: &mut Layer,
    geometry: Geometry,
    hash: Hash,
    cpu: Cpu,
) -> Result<Outcome, Refusal> {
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

type Filled = Result<(), Refused>;

/// The batches over a single layer, compiled once for each common shape so that their loops over
/// parts and probes unroll.
struct Unrolled {
    test: fn(&Layer, Hasher, Items, &mut [bool]),
    fill: fn(&mut Layer, Hasher, Items, &mut [Outcome]) -> Filled,
}

impl Unrolled {
    fn for_shape(geometry: Geometry) -> Self {
        match (geometry.parts, geometry.probes) {
            (1, 6) => Self::of::<1, 6>(),
            (1, 7) => Self::of::<1, 7>(),
            (2, 5) => Self::of::<2, 5>(),
            (2, 6) => Self::of::<2, 6>(),
            (2, 7) => Self::of::<2, 7>(),
            _ => Self::of::<ANY, ANY>(),
        }
    }

    fn of<const PARTS: u8, const PROBES: u8>() -> Self {
        Self { test: test_one::<PARTS, PROBES>, fill: fill_one::<PARTS, PROBES> }
    }
}

fn test_one<const PARTS: u8, const PROBES: u8>(
    layer: &Layer,
    hasher: Hasher,
    items: Items,
    found: &mut [bool],
) {
    rolling(
        Single::<_, PARTS, PROBES> { hasher, geometry: layer.geometry, layer },
        items,
        found,
        #[inline(always)]
        |single, hash, cpu| holds(&single.layer.bits, single.geometry(), hash, cpu),
    );
}

fn fill_one<const PARTS: u8, const PROBES: u8>(
    layer: &mut Layer,
    hasher: Hasher,
    items: Items,
    outcomes: &mut [Outcome],
) -> Filled {
    try_rolling(
        Single::<_, PARTS, PROBES> { hasher, geometry: layer.geometry, layer },
        items,
        outcomes,
        #[inline(always)]
        |single, hash, cpu| {
            let geometry = single.geometry();
            add_hash(single.layer, geometry, hash, cpu)
        },
    )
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
