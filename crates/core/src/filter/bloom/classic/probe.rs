//! Testing and adding batches on layers in RedisBloom's format.

use arrayvec::ArrayVec;
use bitvec::prelude::{BitSlice, Lsb0};
use smallvec::SmallVec;

use super::layer::ClassicLayer;
use crate::base::budget::{Refusal, Refused};
use crate::base::buffer::{Buffer, SEGMENT};
use crate::base::cpu::Cache;
use crate::base::hash::Hash;
use crate::base::hashing::murmur_pair;
use crate::base::modulus::Modulus;
use crate::base::pipeline::{Items, Lookup, try_rolling};
use crate::filter::traits::Outcome;

/// How the items of a batch are hashed.
#[derive(Clone, Copy)]
pub struct Murmur {
    pub is_64_bit: bool,
    /// Whether the items are hashes already.
    pub is_given: bool,
}

#[derive(Clone, Copy, Default)]
struct Hashes(u64, u64);

impl Hashes {
    #[inline(always)]
    fn of(item: &[u8], hasher: Murmur) -> Self {
        let Hash { low, high } = if hasher.is_given {
            Hash::read_wide(item)
        } else {
            murmur_pair(item, hasher.is_64_bit)
        };
        Self(low, high)
    }

    #[inline(always)]
    fn position(self, round: u32, positions: Modulus) -> usize {
        positions.remainder(self.0.wrapping_add(self.1.wrapping_mul(round.into()))) as usize
    }
}

impl ClassicLayer {
    fn view(&self) -> View<'_> {
        let bits = BitSlice::from_slice(self.array.tail(0));
        View { array: &self.array, bits, positions: self.positions().into(), hashes: self.hashes }
    }
}

/// A layer made ready for a batch of lookups.
#[derive(Clone, Copy)]
struct View<'a> {
    array: &'a Buffer,
    bits: &'a BitSlice<u8, Lsb0>,
    positions: Modulus,
    hashes: u32,
}

/// Items looked up side by side, so that their cache misses overlap.
const ABREAST: usize = 128;

impl View<'_> {
    #[inline(always)]
    fn holds(&self, item: Hashes) -> bool {
        (0..self.hashes).all(|round| self.bits[item.position(round, self.positions)])
    }

    /// Tests one position of every item at a time, dropping those that fail. Nothing is fetched
    /// for an item that has already failed, and no branch depends on a bit.
    fn find(&self, items: &[Hashes], found: &mut [bool]) {
        let mut candidates: ArrayVec<(usize, usize), ABREAST> =
            (0..items.len()).filter(|&item| !found[item]).map(|item| (item, 0)).collect();
        for round in 0..self.hashes {
            for (item, position) in &mut candidates {
                *position = items[*item].position(round, self.positions);
                self.array.prefetch(*position / 8, Cache::Second);
            }
            let mut kept = 0;
            for index in 0..candidates.len() {
                candidates[kept] = candidates[index];
                kept += usize::from(self.bits[candidates[kept].1]);
            }
            candidates.truncate(kept);
            if kept == 0 {
                return;
            }
        }
        candidates.iter().for_each(|&(item, _)| found[item] = true);
    }
}

fn find(layers: &[ClassicLayer], items: &[Hashes], found: &mut [bool]) {
    found.fill(false);
    for layer in layers.iter().rev() {
        layer.view().find(items, found);
    }
}

pub fn test(layers: &[ClassicLayer], hasher: Murmur, items: Items, found: &mut [bool]) {
    if let [item] = items {
        let item = Hashes::of(item, hasher);
        found[0] = layers.iter().rev().any(|layer| layer.view().holds(item));
        return;
    }
    for (items, found) in items.chunks(ABREAST).zip(found.chunks_mut(ABREAST)) {
        let items: ArrayVec<_, ABREAST> = items.iter().map(|it| Hashes::of(it, hasher)).collect();
        find(layers, &items, &mut found[..items.len()]);
    }
}

/// Adds to the newest layer until it is full and an item needs room.
pub fn fill(
    layers: &mut [ClassicLayer],
    hasher: Murmur,
    items: Items,
    outcomes: &mut [Outcome],
) -> Result<(), Refused> {
    let (newest, older) = layers.split_last_mut().expect("a layer");
    let mut views = SmallVec::<[View; 16]>::new();
    views.try_reserve_exact(older.len()).map_err(|_| Refusal::OutOfMemory.at(0))?;
    views.extend(older.iter().map(ClassicLayer::view));
    try_rolling(
        Adder { hasher, older: &views, positions: newest.positions().into(), newest },
        items,
        outcomes,
        #[inline(always)]
        |adder, item, _| adder.add(item),
    )
}

/// The layers, made ready for a batch of adds.
struct Adder<'a> {
    hasher: Murmur,
    older: &'a [View<'a>],
    newest: &'a mut ClassicLayer,
    positions: Modulus,
}

impl Lookup for Adder<'_> {
    type Hashed = Hashes;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hashes {
        Hashes::of(item, self.hasher)
    }

    #[inline(always)]
    fn prefetch(&self, hashes: Hashes) {
        for round in 0..self.newest.hashes {
            self.newest.array.prefetch(hashes.position(round, self.positions) / 8, Cache::Second);
        }
        // A new item fails a full layer on one of its first two positions, mostly.
        for layer in self.older.iter().rev().take_while(|it| it.bits.len() > SEGMENT * 8) {
            layer.array.prefetch(hashes.position(0, layer.positions) / 8, Cache::Second);
            layer.array.prefetch(hashes.position(1, layer.positions) / 8, Cache::Second);
        }
    }
}

impl Adder<'_> {
    #[inline(always)]
    fn add(&mut self, item: Hashes) -> Result<Outcome, Refusal> {
        let newest = &mut *self.newest;
        if self.older.iter().rev().any(|layer| layer.holds(item)) {
            return Ok(Outcome::Present);
        } else if newest.count >= newest.capacity {
            return newest.view().holds(item).then_some(Outcome::Present).ok_or(Refusal::Full);
        }
        let bits = BitSlice::<u8, Lsb0>::from_slice_mut(newest.array.tail_mut(0));
        let mut all_were_set = true;
        for round in 0..newest.hashes {
            let position = item.position(round, self.positions);
            all_were_set &= bits[position];
            bits.set(position, true);
        }
        newest.count += u64::from(!all_were_set);
        Ok(Outcome::added_if(!all_were_set))
    }
}
