//! Filling a filter on several cores, for a client that builds one.
//!
//! Each thread owns a run of the layer's segments, goes through all the hashes in order, and sets
//! only the bits that fall in its own. So nothing is locked or copied, and every line sees its items
//! in the order that one thread would give: the bits and the count are those of plain adds.

use std::num::NonZeroUsize;

use super::Bloom;
use super::body::Body;
use crate::base::buffer::{LINE, SEGMENT};
use crate::base::cpu::{Cache, accelerated, prefetch};
use crate::base::hash::{Hash, Hasher};
use crate::base::line::Line;
use crate::base::sizing::Geometry;

/// Fewer hashes than this do not pay for starting a thread.
const HASHES_FOR_A_THREAD: usize = 10_000;
/// The items whose lines are fetched together. Each has a bit in a word of outcomes.
const GROUP: usize = u32::BITS as usize;

impl Bloom {
    pub fn hasher(&self) -> Hasher {
        self.chain.hasher()
    }

    /// Adds the items that have these hashes. Returns false, with nothing done, unless the filter
    /// has one layer with room for them all.
    pub fn add_hashes(&mut self, hashes: &[Hash], threads: NonZeroUsize) -> bool {
        let Body::Single { layer, .. } = &mut self.chain.body else { return false };
        if layer.capacity.saturating_sub(layer.count) < hashes.len() as u64 {
            return false;
        }
        let (geometry, mut segments) = (layer.geometry, Vec::from_iter(layer.bits.pieces_mut()));
        let threads = threads.get().min(hashes.len().div_ceil(HASHES_FOR_A_THREAD).max(1));
        let run = segments.len().div_ceil(threads);
        let new = std::thread::scope(|scope| {
            let mut jobs = (segments.chunks_mut(run).enumerate())
                .map(|(index, own)| move || fill(own, index * run * SEGMENT, geometry, hashes));
            let mut first = jobs.next().expect("a layer has lines");
            let others: Vec<_> = jobs.map(|job| scope.spawn(job)).collect();
            let mut new = first();
            for other in others {
                new.iter_mut()
                    .zip(other.join().expect("no panic"))
                    .for_each(|(new, it)| *new |= it);
            }
            new
        });
        layer.count += new.iter().map(|group| u64::from(group.count_ones())).sum::<u64>();
        true
    }
}

/// One item's bits in one line.
#[derive(Clone, Copy, Default)]
struct Touch {
    offset: usize,
    cells: u64,
    item_bit: u32,
}

/// Sets the bits that fall in `segments`, the first of which is at `start` in the layer. Returns a
/// bit for each item that changed any.
fn fill(segments: &mut [&mut [u8]], start: usize, geometry: Geometry, hashes: &[Hash]) -> Vec<u32> {
    let len: usize = segments.iter().map(|segment| segment.len()).sum();
    let room = vec![Touch::default(); GROUP * usize::from(geometry.parts)];
    let (mut fetching, mut ready, mut ready_len) = (room.clone(), room, 0);
    let mut new = Vec::with_capacity(hashes.len() / GROUP + 2);
    accelerated(
        #[inline(always)]
        |_| {
            for group in hashes.chunks(GROUP).chain([&[][..]]) {
                let mut own = 0;
                for part in 0..geometry.parts {
                    for (item, &hash) in group.iter().enumerate() {
                        let (offset, cells) = geometry.locate(hash, part);
                        let offset = offset.wrapping_sub(start);
                        // No branch, since whose line it is cannot be predicted.
                        fetching[own] = Touch { offset, cells, item_bit: 1 << item };
                        own += usize::from(offset < len);
                    }
                }
                for &Touch { offset, .. } in &fetching[..own] {
                    prefetch(
                        segments[offset / SEGMENT][offset % SEGMENT..].as_ptr(),
                        Cache::Second,
                    );
                }
                let mut changed = 0;
                for &Touch { offset, cells, item_bit } in &ready[..ready_len] {
                    let bytes =
                        segments[offset / SEGMENT][offset % SEGMENT..].first_chunk_mut::<LINE>();
                    let (bytes, mask) =
                        (bytes.expect("a line"), Line::bits(cells, geometry.probes));
                    let line = Line::load(bytes);
                    changed |= if line.covers(mask) { 0 } else { item_bit };
                    line.union(mask).store(bytes);
                }
                new.push(changed);
                std::mem::swap(&mut fetching, &mut ready);
                ready_len = own;
            }
        },
    );
    new
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::budget::Unlimited;
    use crate::codec::fields::Fields;
    use crate::codec::regions::Regions;
    use crate::codec::value::Value;
    use crate::filter::bloom::Settings;
    use crate::filter::{AddOptions, Insert, Outcome};

    #[test]
    fn any_number_of_threads_gives_the_bytes_of_plain_adds() {
        let items: Vec<_> = (0..70_001_u32).map(|number| (number % 60_000).to_le_bytes()).collect();
        let items: Vec<&[u8]> = items.iter().map(|item| &item[..]).collect();
        for (error, threads) in [(0.25, 2), (0.01, 1), (0.001, 3), (1e-9, 7)] {
            let settings = Settings { error, capacity: 70_001, expansion: 2, seed: 5 };
            let [mut plain, mut shared] = [(); 2].map(|()| Bloom::skeleton(settings).unwrap());
            plain.allocate(&Unlimited).and(shared.allocate(&Unlimited)).unwrap();
            plain
                .add(&items, &AddOptions::PLAIN, &mut vec![Outcome::Present; items.len()])
                .unwrap();

            let hashes: Vec<_> = items.iter().map(|item| shared.hasher().hash(item)).collect();
            let threads = NonZeroUsize::new(threads).unwrap();
            assert!(shared.add_hashes(&hashes, threads));
            assert!(!shared.add_hashes(&hashes, threads), "these might not fit");
            let [mut expected, mut found] = [Fields::default(), Fields::default()];
            plain.save(&mut expected).and(shared.save(&mut found)).unwrap();
            assert!(found == expected, "at {error} on {threads} threads");
        }
    }
}
