//! Building a set's filters in this process.

use bloomline_core::base::hash::{Hash, Hasher};
use bloomline_core::codec::lines::Data;
use bloomline_core::{Builder, Draft, Filter};

use crate::error::{Error, ErrorKind, Result};
use crate::set::{Dealt, Piece, Pieces, Shards};

/// The server's default capacity. A smaller filter saves next to nothing.
pub(super) const MIN_CAPACITY: u64 = 100;
pub(super) const DEFAULT_ERROR: f64 = 0.01;

/// The settings of a new filter. What is left out comes from the input, the key or the defaults.
#[derive(Clone, Copy, Default)]
pub struct Recipe {
    /// The false-positive rate.
    pub error: Option<f64>,
    /// The items that the whole set takes before it must grow.
    pub capacity: Option<u64>,
    pub seed: Option<u64>,
    pub frozen: bool,
}

/// The result of [`Recipe::build`].
pub struct Built {
    /// One for each shard.
    pub filters: Vec<Filter>,
    /// The items that were read, counting repeats.
    pub items: u64,
}

fn not_built(why: bloomline_core::Error) -> Error {
    Error::new(ErrorKind::InvalidArgument, why)
}

impl Recipe {
    /// Builds a filter for each shard. Unless a capacity is given, the input is counted first.
    pub fn build<I: Pieces>(&self, input: &mut I, shards: &Shards) -> Result<Built> {
        let error = self.error.unwrap_or(DEFAULT_ERROR);
        let builder = match (self.frozen, self.capacity) {
            (true, _) => Builder::frozen(error),
            (_, Some(capacity)) => Builder::bloom(error, shards.capacity_each(capacity)),
            (_, None) => {
                Builder::bloom(error, shards.capacity_each(input.count()?.max(MIN_CAPACITY)))
            }
        };
        let builder = builder.seed(self.seed.unwrap_or(0));
        let drafts = shards.keys().iter().map(|_| builder.draft().map_err(not_built));
        let mut drafts = drafts.collect::<Result<Vec<_>>>()?;
        let (hasher, shards, mut items) = (drafts[0].hasher(), shards.clone(), 0);
        let hash = move |piece: &I::Piece| {
            let dealt = shards.deal(piece);
            let of_shard = |shard| hashes(&items_of_shard(piece, dealt.as_ref(), shard), hasher);
            ((0..shards.keys().len()).map(of_shard).collect::<Vec<_>>(), dealt)
        };
        input.read(hash, |piece, (hashes, dealt)| {
            for (shard, (draft, hashes)) in drafts.iter_mut().zip(hashes).enumerate() {
                items += hashes.len() as u64;
                if !draft.add_hashes(&hashes).map_err(not_built)? {
                    let data = items_of_shard(piece, dealt.as_ref(), shard);
                    data.try_for_each_batch(|batch| draft.add(batch.items)).map_err(not_built)?;
                }
            }
            Ok(())
        })?;
        let filters = drafts.into_iter().map(Draft::finish).collect::<Result<_, _>>();
        Ok(Built { filters: filters.map_err(not_built)?, items })
    }
}

fn items_of_shard<'a>(piece: &'a impl Piece, dealt: Option<&'a Dealt>, shard: usize) -> Data<'a> {
    dealt.map_or_else(|| piece.data(), |it| Data::packed(&it.packed[shard]).expect("whole records"))
}

fn hashes(data: &Data, hasher: Hasher) -> Vec<Hash> {
    let mut hashes = Vec::new();
    data.for_each_batch(|batch| hashes.extend(batch.items.iter().map(|item| hasher.hash(item))));
    hashes
}
