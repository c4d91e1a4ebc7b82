//! Testing and adding batches on a stack of layers: the hot path of native Bloom and window filters.

use super::layer::Layer;
use crate::filter::buffer::{Buffer, SEGMENT};
use crate::filter::hash::Hash;
use crate::filter::line::Line;
use crate::filter::pipeline::{rolling, try_rolling};
use crate::filter::sizing::Geometry;
use crate::filter::{Items, Outcome, Refusal, Refused};

#[inline(always)]
fn part_holds(bits: &Buffer, geometry: Geometry, hash: Hash, part: u8) -> bool {
    let (offset, cells) = geometry.locate(hash, part);
    Line::load(bits.line(offset)).covers(Line::bits(cells, geometry.probes))
}

/// Tests every part: its line is already on its way, and a branch would be mispredicted.
#[inline(always)]
fn holds(bits: &Buffer, geometry: Geometry, hash: Hash) -> bool {
    let mut all = true;
    for part in 0..geometry.parts {
        all &= part_holds(bits, geometry, hash, part);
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

#[inline(always)]
fn prepare(layers: &[Layer], hash: Hash) -> Hash {
    for layer in layers {
        // Smaller layers stay in cache.
        if layer.geometry.extent().len > SEGMENT as u64 {
            layer.geometry.prefetch(&layer.bits, hash);
        }
    }
    hash
}

/// Newest first, since it holds the most. Nearly every layer fails on its first line, whose mask
/// it shares with its neighbours.
#[inline(always)]
fn stack_holds(layers: &[Layer], hash: Hash) -> bool {
    let (mut probes, mut mask) = (0, Line::bits(0, 0));
    'layers: for layer in layers.iter().rev() {
        let (offset, cells) = layer.geometry.locate(hash, 0);
        if layer.geometry.probes != probes {
            probes = layer.geometry.probes;
            mask = Line::bits(cells, probes);
        }
        if Line::load(layer.bits.line(offset)).covers(mask) {
            for part in 1..layer.geometry.parts {
                if !part_holds(&layer.bits, layer.geometry, hash, part) {
                    continue 'layers;
                }
            }
            return true;
        }
    }
    false
}

pub fn test(layers: &[Layer], seed: u64, items: Items, found: &mut [bool]) {
    if let [only] = layers {
        return (Unrolled::for_shape(only.geometry).test)(only, seed, items, found);
    }
    rolling(
        layers,
        items,
        found,
        #[inline(always)]
        move |layers, item| prepare(layers, Hash::of(item, seed)),
        #[inline(always)]
        |layers, hash| stack_holds(layers, hash),
    );
}

/// Puts each item that no layer holds into the last, calling `grow` whenever that one is full.
pub fn add<T>(
    owner: &mut T,
    seed: u64,
    items: Items,
    outcomes: &mut [Outcome],
    layers: impl Fn(&mut T) -> &mut [Layer],
    grow: impl Fn(&mut T) -> Result<(), Refusal>,
) -> Result<(), Refused> {
    let mut done = 0;
    while let Err(full) = fill(layers(owner), seed, &items[done..], &mut outcomes[done..]) {
        done += full.at;
        grow(owner).map_err(|why| why.at(done))?;
    }
    Ok(())
}

fn fill(layers: &mut [Layer], seed: u64, items: Items, outcomes: &mut [Outcome]) -> Filled {
    let (newest, older) = layers.split_last_mut().expect("a layer to add to");
    let geometry = newest.geometry;
    if older.is_empty() {
        return (Unrolled::for_shape(geometry).fill)(newest, seed, items, outcomes);
    }
    let older = &*older;
    try_rolling(
        newest,
        items,
        outcomes,
        #[inline(always)]
        move |newest, item| {
            let hash = prepare(older, Hash::of(item, seed));
            geometry.prefetch(&newest.bits, hash);
            hash
        },
        #[inline(always)]
        move |newest, hash| match stack_holds(older, hash) {
            true => Ok(Outcome::Present),
            false => add_hash(newest, geometry, hash),
        },
    )
}

#[inline(always)]
fn add_hash(layer: &mut Layer, geometry: Geometry, hash: Hash) -> Result<Outcome, Refusal> {
    if layer.count < layer.capacity {
        let new = insert(&mut layer.bits, geometry, hash);
        layer.count += u64::from(new);
        Ok(Outcome::added_if(new))
    } else if holds(&layer.bits, geometry, hash) {
        Ok(Outcome::Present)
    } else {
        Err(Refusal::Full)
    }
}

type Filled = Result<(), Refused>;

/// The batches over a single layer, compiled once for each common shape so that their loops over
/// parts and probes unroll.
struct Unrolled {
    test: fn(&Layer, u64, Items, &mut [bool]),
    fill: fn(&mut Layer, u64, Items, &mut [Outcome]) -> Filled,
}

/// Stands for a shape that is read from the layer.
const ANY: u8 = 0;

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

#[inline(always)]
fn shaped<const PARTS: u8, const PROBES: u8>(geometry: Geometry) -> Geometry {
    if PARTS == ANY { geometry } else { Geometry { parts: PARTS, probes: PROBES, ..geometry } }
}

fn test_one<const PARTS: u8, const PROBES: u8>(
    layer: &Layer,
    seed: u64,
    items: Items,
    found: &mut [bool],
) {
    let geometry = layer.geometry;
    rolling(
        &layer.bits,
        items,
        found,
        #[inline(always)]
        move |bits, item| shaped::<PARTS, PROBES>(geometry).prefetch(bits, Hash::of(item, seed)),
        #[inline(always)]
        move |bits, hash| holds(bits, shaped::<PARTS, PROBES>(geometry), hash),
    );
}

fn fill_one<const PARTS: u8, const PROBES: u8>(
    layer: &mut Layer,
    seed: u64,
    items: Items,
    outcomes: &mut [Outcome],
) -> Filled {
    let geometry = layer.geometry;
    try_rolling(
        layer,
        items,
        outcomes,
        #[inline(always)]
        move |layer, item| {
            shaped::<PARTS, PROBES>(geometry).prefetch(&layer.bits, Hash::of(item, seed))
        },
        #[inline(always)]
        move |layer, hash| add_hash(layer, shaped::<PARTS, PROBES>(geometry), hash),
    )
}

/// Corrects the outcomes of adds that went to new layers while older data, which `test_older`
/// reads, already had the item.
pub fn note_repeats(
    items: Items,
    outcomes: &mut [Outcome],
    test_older: impl Fn(Items, &mut [bool]),
) {
    const BATCH: usize = 256;
    let mut found = [false; BATCH];
    for (items, outcomes) in items.chunks(BATCH).zip(outcomes.chunks_mut(BATCH)) {
        test_older(items, &mut found[..items.len()]);
        for (outcome, &found) in outcomes[..items.len()].iter_mut().zip(&found) {
            if found && *outcome == Outcome::Added {
                *outcome = Outcome::Repeated;
            }
        }
    }
}
