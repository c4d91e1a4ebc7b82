//! A Bloom filter in RedisBloom's format: the same hashing, sizing and growth, bit for bit.
//!
//! A layer is one bit array, and an item's positions in it are `(a + i·b) mod bits` for two
//! MurmurHash values. Each layer has half the error of the one before.

use arrayvec::ArrayVec;
use bitvec::prelude::{BitSlice, Lsb0};
use murmur2::{murmur2, murmur64a};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{LayerReport, Layered, Settings};
use crate::filter::buffer::{Buffer, Extent, SEGMENT};
use crate::filter::modulus::Modulus;
use crate::filter::pipeline::{Lookup, try_rolling};
use crate::filter::storage::require;
use crate::filter::{Adding, Budget, Filter, Items, Outcome, Refusal, Refused, Stamp, Stats};
use crate::filter::{Storage, Vacancy, either, keep_first, push_exact, total};

const EXACT_SIZING: u32 = 1;
const WIDE_HASH: u32 = 4;
const NON_SCALING: u32 = 8;

/// The format's own roundings of ln 2 and its square; exact ones would size layers differently.
#[allow(clippy::approx_constant)]
const LN_2: f64 = 0.693147180559945;
const LN_2_SQUARED: f64 = 0.480453013918201;

/// Halving takes any rate to zero within 1,075 layers, and needs at most as many hashes.
const MOST_LAYERS: usize = 2048;
const MOST_HASHES: u32 = 2048;
const MOST_BYTES: u64 = 1 << 56;

#[derive(Default, Serialize, Deserialize)]
pub struct ClassicBloom {
    pub flags: u32,
    pub expansion: u32,
    pub layers: Box<[ClassicLayer]>,
    #[serde(skip)]
    stamp: Stamp,
}

/// The fields are in the order of RedisBloom's dump header.
#[derive(Serialize, Deserialize)]
pub struct ClassicLayer {
    pub bytes: u64,
    pub bits: u64,
    pub count: u64,
    pub error: f64,
    pub bits_per_item: f64,
    pub hashes: u32,
    pub capacity: u64,
    /// If not 0, positions are taken modulo 2 to this power and not modulo `bits`.
    pub log2_bits: u8,
    #[serde(skip)]
    pub array: Buffer,
}

#[derive(Clone, Copy, Default)]
struct Hashes(u64, u64);

impl Hashes {
    #[inline(always)]
    fn of(item: &[u8], wide: bool) -> Self {
        if wide {
            let a = murmur64a(item, 0xc6a4_a793_5bd1_e995);
            Self(a, murmur64a(item, a))
        } else {
            let a = murmur2(item, 0x9747_b28c);
            Self(a.into(), murmur2(item, a).into())
        }
    }

    #[inline(always)]
    fn position(self, round: u32, positions: Modulus) -> usize {
        positions.remainder(self.0.wrapping_add(self.1.wrapping_mul(round.into()))) as usize
    }
}

impl ClassicLayer {
    fn sized(mut capacity: u64, error: f64, flags: u32) -> Result<Self, Refusal> {
        // The system's `ln`, as RedisBloom uses: the result is stored, down to its last bit.
        let bits_per_item = -error.ln() / LN_2_SQUARED;
        let ideal = capacity as f64 * bits_per_item;
        if capacity == 0 || ideal >= MOST_BYTES as f64 {
            return Err(Refusal::CannotGrow);
        }
        let (mut wanted, mut log2_bits) = ((ideal as u64).max(1), 0);
        if flags & EXACT_SIZING == 0 {
            log2_bits = wanted.ilog2() as u8 + 1;
            wanted = 1 << log2_bits;
            let spare = (wanted as f64 - ideal).trunc() / bits_per_item;
            capacity = capacity.saturating_add(spare as u64);
        }
        let bits = wanted.next_multiple_of(64);
        let hashes = Self::hashes_for(bits_per_item);
        let (bytes, array) = (bits / 8, Buffer::default());
        Ok(Self { bytes, bits, count: 0, error, bits_per_item, hashes, capacity, log2_bits, array })
    }

    fn hashes_for(bits_per_item: f64) -> u32 {
        (LN_2 * bits_per_item).ceil() as u32
    }

    pub(super) fn positions(&self) -> u64 {
        if self.log2_bits > 0 { 1 << self.log2_bits } else { self.bits }
    }

    fn view(&self) -> View<'_> {
        let bits = BitSlice::from_slice(self.array.tail(0));
        View { array: &self.array, bits, positions: self.positions().into(), hashes: self.hashes }
    }

    fn error_now(&self) -> f64 {
        let throws = f64::from(self.hashes) * self.count as f64;
        (-(-throws / self.positions() as f64).exp_m1()).powi(self.hashes as i32)
    }

    fn validate(&self, flags: u32) -> Result<(), &'static str> {
        require(self.error > 0.0 && self.error < 1.0, "a layer's error rate is out of range")?;
        require(self.capacity > 0, "a layer has no capacity")?;
        require((1..=MOST_BYTES).contains(&self.bytes), "a layer's size is out of range")?;
        // Only the very first encoding, with its narrow hash, did not use all of its last word.
        let slack = if flags & WIDE_HASH == 0 { 63 } else { 0 };
        let allowed = (self.bytes * 8).saturating_sub(slack).max(1)..=self.bytes * 8;
        require(allowed.contains(&self.bits), "a layer's bits and bytes disagree")?;
        let positions_fit = self.log2_bits < 64 && self.positions() <= self.bits;
        require(positions_fit, "a layer has more positions than bits")?;
        let agrees = self.hashes == Self::hashes_for(self.bits_per_item);
        require(agrees && (1..=MOST_HASHES).contains(&self.hashes), "a layer's hash count is wrong")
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
                self.array.prefetch(*position / 8);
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

impl ClassicBloom {
    /// `expansion` is stored even where the filter does not scale.
    pub fn skeleton(
        error: f64,
        capacity: u64,
        expansion: u16,
        scales: bool,
    ) -> Result<Self, Refusal> {
        let flags = EXACT_SIZING | WIDE_HASH | if scales { 0 } else { NON_SCALING };
        let first = ClassicLayer::sized(capacity, if scales { error / 2.0 } else { error }, flags)?;
        Ok(Self::from_parts(flags, expansion.into(), vec![first]))
    }

    pub fn from_parts(flags: u32, expansion: u32, layers: Vec<ClassicLayer>) -> Self {
        Self { flags, expansion, layers: layers.into(), stamp: Stamp::default() }
    }

    pub(super) fn has_wide_hash(&self) -> bool {
        self.flags & WIDE_HASH != 0
    }

    fn scales(&self) -> bool {
        self.flags & NON_SCALING == 0
    }

    fn grow(&mut self, budget: &dyn Budget) -> Result<(), Refusal> {
        if !self.scales() {
            return Err(Refusal::Full);
        } else if self.layers.len() == MOST_LAYERS {
            return Err(Refusal::CannotGrow);
        }
        let newest = self.layers.last().expect("a layer");
        let capacity = newest.capacity.saturating_mul(self.expansion.into());
        let mut next = ClassicLayer::sized(capacity, newest.error / 2.0, self.flags)?;
        next.validate(self.flags).map_err(|_| Refusal::CannotGrow)?;
        next.array = self.allocate_more(Extent::flat(next.bytes), budget)?;
        push_exact(&mut self.layers, next);
        Ok(())
    }

    /// Adds to the newest layer until it is full and an item needs room.
    fn fill(&mut self, items: Items, outcomes: &mut [Outcome]) -> Result<(), Refused> {
        let wide = self.has_wide_hash();
        let (newest, older) = self.layers.split_last_mut().expect("a layer");
        let older: SmallVec<[View; 16]> = older.iter().map(ClassicLayer::view).collect();
        try_rolling(
            Filling { wide, older: &older, positions: newest.positions().into(), newest },
            items,
            outcomes,
            #[inline(always)]
            |filling, item, _| filling.add(item),
        )
    }
}

/// The layers, made ready for a batch of adds.
struct Filling<'a> {
    wide: bool,
    older: &'a [View<'a>],
    newest: &'a mut ClassicLayer,
    positions: Modulus,
}

impl Lookup for Filling<'_> {
    type Hashed = Hashes;

    #[inline(always)]
    fn hash(&self, item: &[u8]) -> Hashes {
        Hashes::of(item, self.wide)
    }

    #[inline(always)]
    fn prefetch(&self, hashes: Hashes) {
        for round in 0..self.newest.hashes {
            self.newest.array.prefetch(hashes.position(round, self.positions) / 8);
        }
        // A new item fails a full layer on one of its first two positions, mostly.
        for layer in self.older.iter().rev().take_while(|it| it.bits.len() > SEGMENT * 8) {
            layer.array.prefetch(hashes.position(0, layer.positions) / 8);
            layer.array.prefetch(hashes.position(1, layer.positions) / 8);
        }
    }
}

impl Filling<'_> {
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

impl Filter for ClassicBloom {
    fn test(&self, items: Items, _now: u64, found: &mut [bool]) {
        let wide = self.has_wide_hash();
        if let [item] = items {
            let item = Hashes::of(item, wide);
            found[0] = self.layers.iter().rev().any(|layer| layer.view().holds(item));
            return;
        }
        for (items, found) in items.chunks(ABREAST).zip(found.chunks_mut(ABREAST)) {
            let items: ArrayVec<_, ABREAST> = items.iter().map(|it| Hashes::of(it, wide)).collect();
            find(&self.layers, &items, &mut found[..items.len()]);
        }
    }

    fn add(&mut self, items: Items, how: &Adding, outcomes: &mut [Outcome]) -> Result<(), Refused> {
        let mut done = 0;
        while let Err(full) = self.fill(&items[done..], &mut outcomes[done..]) {
            done += full.at;
            self.grow(how.budget).map_err(|why| why.at(done))?;
        }
        Ok(())
    }

    fn stats(&self, _now: u64) -> Stats {
        let settings = self.settings();
        Stats {
            capacity: total(self.layers.iter().map(|layer| layer.capacity)),
            items: self.cardinality(),
            layers: self.layers.len(),
            error_target: settings.error,
            error_now: either(self.layers.iter().map(ClassicLayer::error_now)),
            details: vec![
                ("expansion", settings.expansion.into()),
                ("rebuilding", 0),
                ("ready", 1),
            ],
        }
    }

    fn reset(&mut self) {
        let bytes = self.bytes();
        keep_first(&mut self.layers, bytes);
        let first = &mut self.layers[0];
        first.array.clear(std::mem::take(&mut first.count));
        self.stamp.renew();
    }
}

impl Layered for ClassicBloom {
    fn settings(&self) -> Settings {
        let ClassicLayer { error, capacity, .. } = self.layers[0];
        // Filters from before exact sizing gave their first layer the whole rate.
        let halved = self.scales() && self.flags & EXACT_SIZING != 0;
        let error = if halved { (error * 2.0).min(1.0) } else { error };
        let expansion = if self.scales() { self.expansion.min(u16::MAX.into()) as u16 } else { 0 };
        Settings { error, capacity, expansion, seed: 0 }
    }

    fn layer_reports(&self) -> Vec<LayerReport> {
        let hash_width = if self.has_wide_hash() { 64 } else { 32 };
        let report = |&ClassicLayer { bytes, hashes, capacity, count, error, .. }| LayerReport {
            bytes,
            hashes,
            hash_width,
            capacity,
            count,
            error,
        };
        self.layers.iter().map(report).collect()
    }

    fn cardinality(&self) -> u64 {
        total(self.layers.iter().map(|layer| layer.count))
    }
}

impl Storage for ClassicBloom {
    fn regions(&self) -> Vec<&Buffer> {
        self.layers.iter().map(|layer| &layer.array).collect()
    }

    fn vacancies(&mut self) -> Vec<Vacancy<'_>> {
        let layers = self.layers.iter_mut();
        layers.map(|it| Vacancy { extent: Extent::flat(it.bytes), buffer: &mut it.array }).collect()
    }

    /// As RedisBloom's `BF.INFO` counts it.
    fn bytes(&self) -> u64 {
        total(self.layers.iter().map(|layer| layer.bytes + 64)).saturating_add(32)
    }

    fn validate(&self) -> Result<(), &'static str> {
        require(self.flags < 2 * NON_SCALING, "unknown flags")?;
        let layers = self.layers.len();
        require((1..=MOST_LAYERS).contains(&layers), "the number of layers is out of range")?;
        self.layers.iter().try_for_each(|layer| layer.validate(self.flags))
    }

    fn stamp(&self) -> &Stamp {
        &self.stamp
    }

    fn bookkeeping(&self) -> Vec<*const u8> {
        vec![self.layers.as_ptr().cast()]
    }
}
