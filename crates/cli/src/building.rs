//! Building a set's filters on this machine.

use anyhow::Result;
use bloomline_core::base::hash::{Hash, Hasher};
use bloomline_core::codec::lines::Data;
use bloomline_core::{Builder, Draft, Filter};

use crate::bulk::{DEFAULT_ERROR, MIN_CAPACITY};
use crate::input::{Input, Piece};
use crate::shards::{Dealt, Shards};

/// What to build. What is left out comes from the input, the key or the defaults.
#[derive(clap::Args, Clone, Copy, Default)]
#[command(next_help_heading = "A new filter")]
pub struct Recipe {
    /// The false-positive rate [default: the key's, else 0.01]
    #[arg(long, value_name = "E", value_parser = rate)]
    pub error: Option<f64>,
    /// Items before the filter must grow [default: as many as the files hold]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub capacity: Option<u64>,
    /// Varies the hashing [default: the key's, else 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..1 << 63))]
    pub seed: Option<u64>,
    /// Take a quarter less memory, for a list that is known in advance
    #[arg(long, conflicts_with = "capacity")]
    pub frozen: bool,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate| 0.0 < *rate && *rate < 1.0);
    rate.ok_or("give a rate between 0 and 1, such as 0.001 for 0.1%")
}

impl Recipe {
    /// Reads the input through, unless a capacity was given.
    pub fn capacity_for(&self, input: &mut Input) -> Result<u64> {
        self.capacity.map_or_else(|| Ok(input.count()?.max(MIN_CAPACITY)), Ok)
    }

    /// A filter for each shard, and the number of items that were read.
    pub fn build(&self, input: &mut Input, shards: &Shards) -> Result<(Vec<Filter>, u64)> {
        let error = self.error.unwrap_or(DEFAULT_ERROR);
        let builder = match self.frozen {
            true => Builder::frozen(error),
            false => Builder::bloom(error, shards.share(self.capacity_for(input)?)),
        };
        let builder = builder.seed(self.seed.unwrap_or(0));
        let mut drafts =
            shards.keys.iter().map(|_| builder.draft()).collect::<Result<Vec<_>, _>>()?;
        let (hasher, shards, mut items) = (drafts[0].hasher(), shards.clone(), 0);
        let hash = move |piece: &Piece| {
            let dealt = shards.deal(piece);
            let of_shard = |shard| hashes(&share(piece, dealt.as_ref(), shard), hasher);
            ((0..shards.keys.len()).map(of_shard).collect::<Vec<_>>(), dealt)
        };
        input.read(hash, |piece, (hashes, dealt)| {
            for (shard, (draft, hashes)) in drafts.iter_mut().zip(hashes).enumerate() {
                items += hashes.len() as u64;
                if !draft.add_hashes(&hashes)? {
                    let data = share(piece, dealt.as_ref(), shard);
                    data.try_for_each_batch(|batch| draft.add(batch.items))?;
                }
            }
            Ok(())
        })?;
        Ok((drafts.into_iter().map(Draft::finish).collect::<Result<_, _>>()?, items))
    }
}

/// The items of a piece that belong to a shard.
fn share<'a>(piece: &'a Piece, dealt: Option<&'a Dealt>, shard: usize) -> Data<'a> {
    dealt.map_or_else(|| piece.data(), |it| Data::packed(&it.packed[shard]).expect("whole records"))
}

fn hashes(data: &Data, hasher: Hasher) -> Vec<Hash> {
    let mut hashes = Vec::new();
    data.for_each_batch(|batch| hashes.extend(batch.items.iter().map(|item| hasher.hash(item))));
    hashes
}
