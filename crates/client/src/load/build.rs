//! Building a set's Bloom filters in this process, from a list that is read once.

use bloomline_core::base::hash::Hash;
use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::sizing::MAX_RATE;
use bloomline_core::{Builder, Draft, Filter};

use super::distinct::DistinctCounter;
use super::min_items::{Length, MinItems, with_false_positives};
use super::recipe::{DEFAULT_ERROR, MIN_CAPACITY, Recipe};
use super::spool::Spool;
use crate::error::{Error, ErrorKind, Result};
use crate::set::{Dealt, Piece, Pieces, Shards};

/// Items that come a few at a time are collected until there are this many.
const ITEMS_AT_ONCE: usize = 1 << 16;

/// A set's new filters.
pub struct Built {
    /// One for each shard.
    pub filters: Vec<Filter>,
    /// The items that were read, counting repeats.
    pub items: u64,
}

/// Builds one filter from an input.
pub fn build(recipe: Recipe, min_items: MinItems, input: &mut impl Pieces) -> Result<Built> {
    let mut builder = SetBuilder::new(recipe, Shards::new(b"", None))?;
    input.read(builder.piece_hasher(), |_, hashes| builder.add_hashes(&hashes))?;
    builder.finish(min_items, 0)
}

/// Takes a list's items or their hashes, and makes a filter for each shard.
pub(super) struct SetBuilder {
    recipe: Recipe,
    shards: Shards,
    /// The hashing of the list's items.
    hashing: Hashing,
    /// The hashing of later adds. A frozen filter with a low rate needs more for those.
    pub filter_hashing: Hashing,
    /// Whether a filter that is sized for the list gets room for an eighth more.
    pub leaves_room: bool,
    pending: Dealt,
    pending_items: usize,
    counter: DistinctCounter,
    store: Store,
}

enum Store {
    Drafts(Vec<Draft>),
    /// The capacity is not known until the list has ended.
    Spool(Spool),
}

fn not_built(why: bloomline_core::Error) -> Error {
    Error::new(ErrorKind::InvalidArgument, why)
}

fn builder(recipe: Recipe, capacity: u64) -> Builder {
    let error = recipe.error.unwrap_or(DEFAULT_ERROR);
    let builder =
        if recipe.frozen { Builder::frozen(error) } else { Builder::bloom(error, capacity) };
    builder.seed(recipe.seed.unwrap_or(0))
}

fn drafts(recipe: Recipe, shards: &Shards, capacity: u64) -> Result<Vec<Draft>> {
    let builder = builder(recipe, shards.capacity_each(capacity));
    shards.keys().iter().map(|_| builder.draft().map_err(not_built)).collect()
}

fn add_to(draft: &mut Draft, hashes: &[u8], hashing: Hashing) -> Result<()> {
    let records = hashes.chunks_exact(hashing.width().get());
    let hashes: Vec<_> = match hashing {
        Hashing::Narrow(_) => records.map(Hash::read_narrow).collect(),
        _ => records.map(Hash::read_wide).collect(),
    };
    match draft.add_hashes(&hashes).map_err(not_built)? {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::InvalidArgument, "the list is past its capacity")),
    }
}

impl SetBuilder {
    /// Fails if the recipe cannot be built.
    pub fn new(recipe: Recipe, shards: Shards) -> Result<Self> {
        if recipe.frozen && recipe.capacity.is_some() {
            let message = "a frozen filter takes no capacity";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let sample = builder(recipe, 1).draft().map_err(not_built)?;
        let hashing = Hashing::from(sample.hasher());
        let empty = sample.finish().map_err(not_built)?;
        let filter_hashing = empty.stored().hashing().expect("a Bloom filter takes hashes");
        let store = match recipe.capacity.or(recipe.frozen.then_some(0)) {
            Some(capacity) => Store::Drafts(drafts(recipe, &shards, capacity)?),
            None => Store::Spool(Spool::new()),
        };
        Ok(Self {
            recipe,
            shards,
            hashing,
            filter_hashing,
            leaves_room: false,
            pending: Dealt::default(),
            pending_items: 0,
            counter: DistinctCounter::new(),
            store,
        })
    }

    /// Returns a function that prepares a piece for [`Self::add_hashes`]. It can run on any thread.
    pub fn piece_hasher<P: Piece>(&self) -> impl Fn(&P) -> Dealt + use<P> {
        let (shards, hashing) = (self.shards.clone(), self.hashing);
        move |piece| shards.hash_piece(hashing, piece)
    }

    pub fn add(&mut self, items: &[&[u8]]) -> Result<()> {
        for items in items.chunks(ITEMS_AT_ONCE) {
            self.shards.deal_hashes(self.hashing, items, &mut self.pending);
            self.pending_items += items.len();
            if self.pending_items >= ITEMS_AT_ONCE {
                self.flush()?;
            }
        }
        Ok(())
    }

    pub fn add_hashes(&mut self, dealt: &Dealt) -> Result<()> {
        for (shard, hashes) in dealt.packed.iter().enumerate().filter(|it| !it.1.is_empty()) {
            self.counter.add(hashes, self.hashing);
            match &mut self.store {
                Store::Drafts(drafts) => add_to(&mut drafts[shard], hashes, self.hashing)?,
                Store::Spool(spool) => spool.push(shard, hashes)?,
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.pending_items = 0;
        let pending = std::mem::take(&mut self.pending);
        self.add_hashes(&pending)
    }

    /// Returns the filters, unless the list is too short to take the place of one with `old_items`.
    pub fn finish(mut self, min_items: MinItems, old_items: u64) -> Result<Built> {
        self.flush()?;
        let Length { items, distinct } = self.counter.finish();
        min_items.require(Length { items, distinct }, old_items)?;
        let drafts = match self.store {
            Store::Drafts(drafts) => drafts,
            Store::Spool(spool) => {
                let room = if self.leaves_room { items / 8 } else { 0 };
                let capacity = (items + room).max(MIN_CAPACITY);
                let mut drafts = drafts(self.recipe, &self.shards, capacity)?;
                spool.replay(|shard, hashes| add_to(&mut drafts[shard], hashes, self.hashing))?;
                drafts
            }
        };
        let filters = drafts.into_iter().map(|draft| draft.finish().map_err(not_built));
        let built = Built { filters: filters.collect::<Result<_>>()?, items };
        // For a long list with a low rate, the filters' own count is closer than the estimate.
        let error = self.recipe.error.unwrap_or(DEFAULT_ERROR).min(MAX_RATE);
        let most =
            with_false_positives(built.count(), if self.recipe.frozen { 0.0 } else { error });
        let distinct = if distinct < DistinctCounter::EXACT_BELOW { distinct } else { most };
        min_items.require(Length { items, distinct }, old_items).map(|()| built)
    }
}

impl Built {
    /// Returns the items that the filters count, as `STATS` will show them.
    pub fn count(&self) -> u64 {
        self.filters.iter().map(|filter| filter.stats().items).sum()
    }
}
