//! Building a set's Bloom filters in this process, from a list that is read once.

use bloomline_core::base::hash::Hash;
use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::sizing::{DEFAULT_RATE, MAX_RATE};
use bloomline_core::{Builder, Draft, Filter};

use super::distinct::DistinctCounter;
use super::hashes::{Hashes, SetHasher};
use super::min_items::{Length, MinItems, with_false_positives};
use super::recipe::{MIN_CAPACITY, Recipe};
use super::spool::Spool;
use crate::error::{Error, ErrorKind, Result};
use crate::interrupt;
use crate::set::{Piece, Pieces, Shards};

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
    let mut builder = SetBuilder::new(recipe, None, Shards::new(b"", None))?;
    input.read(builder.piece_hasher(), |_, hashes| builder.add_hashes(&hashes))?;
    builder.finish(min_items, 0)
}

/// Takes a list's items or their hashes, and makes a filter for each shard.
pub(super) struct SetBuilder {
    design: Design,
    pub hasher: SetHasher,
    /// Whether a filter that is sized for the list gets room for an eighth more.
    pub leaves_room: bool,
    pending: Hashes,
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
    match why.kind() {
        bloomline_core::ErrorKind::OutOfMemory => Error::new(ErrorKind::OutOfMemory, why),
        _ => Error::new(ErrorKind::InvalidArgument, why),
    }
}

/// All the settings of a shard's filter but its capacity.
#[derive(Clone, Copy)]
struct Design {
    recipe: Recipe,
    /// With an expansion the filter has the format V1.
    expansion: Option<u16>,
}

impl Design {
    fn error(self) -> f64 {
        self.recipe.error.unwrap_or(DEFAULT_RATE)
    }

    fn draft(self, capacity: u64) -> Result<Draft> {
        let builder = match (self.recipe.frozen, self.expansion) {
            (true, _) => Builder::frozen(self.error()),
            (false, None) => Builder::bloom(self.error(), capacity),
            (false, Some(expansion)) => Builder::bloom(self.error(), capacity).expansion(expansion),
        };
        builder.seed(self.recipe.seed.unwrap_or(0)).draft().map_err(not_built)
    }

    /// Returns an empty filter for each shard, with room for `capacity` items in all.
    fn drafts(self, shards: &Shards, capacity: u64) -> Result<Vec<Draft>> {
        shards.keys().iter().map(|_| self.draft(shards.capacity_each(capacity))).collect()
    }
}

fn add_to(draft: &mut Draft, hashes: &[u8], hashing: Hashing) -> Result<()> {
    interrupt::check()?;
    let records = hashes.chunks_exact(hashing.width().get());
    let hashes: Vec<_> = match hashing {
        Hashing::Narrow(_) => records.map(Hash::read_narrow).collect(),
        _ => records.map(Hash::read_wide).collect(),
    };
    draft.add_hashes(&hashes).map_err(not_built)
}

impl SetBuilder {
    /// Fails if the recipe cannot be built. With an `expansion`, the filters have the format V1.
    pub fn new(recipe: Recipe, expansion: Option<u16>, shards: Shards) -> Result<Self> {
        if recipe.frozen && recipe.capacity.is_some() {
            let message = "a frozen filter takes no capacity";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let design = Design { recipe, expansion };
        let hashing = Hashing::from(design.draft(1)?.hasher());
        let store = match recipe.capacity.or(recipe.frozen.then_some(0)) {
            Some(capacity) => Store::Drafts(design.drafts(&shards, capacity)?),
            None => Store::Spool(Spool::new()),
        };
        Ok(Self {
            design,
            hasher: SetHasher { shards, hashing },
            leaves_room: false,
            pending: Hashes::new(),
            pending_items: 0,
            counter: DistinctCounter::new(),
            store,
        })
    }

    /// Returns a function that prepares a piece for [`Self::add_hashes`]. It can run on any thread.
    pub fn piece_hasher<P: Piece>(&self) -> impl Fn(&P) -> Hashes + use<P> {
        let hasher = self.hasher.clone();
        move |piece| hasher.hash(&piece.data())
    }

    pub fn add(&mut self, items: &[&[u8]]) -> Result<()> {
        for items in items.chunks(ITEMS_AT_ONCE) {
            self.hasher.append(items, &mut self.pending);
            self.pending_items += items.len();
            if self.pending_items >= ITEMS_AT_ONCE {
                self.flush()?;
            }
        }
        Ok(())
    }

    pub fn add_hashes(&mut self, hashes: &[Vec<u8>]) -> Result<()> {
        for (shard, hashes) in hashes.iter().enumerate().filter(|it| !it.1.is_empty()) {
            self.counter.add(hashes, self.hasher.hashing);
            match &mut self.store {
                Store::Drafts(drafts) => add_to(&mut drafts[shard], hashes, self.hasher.hashing)?,
                Store::Spool(spool) => spool.push(shard, hashes)?,
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        interrupt::check()?;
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
                let mut drafts = self.design.drafts(&self.hasher.shards, capacity)?;
                spool.replay(|shard, hashes| {
                    add_to(&mut drafts[shard], hashes, self.hasher.hashing)
                })?;
                drafts
            }
        };
        let filters = drafts.into_iter().map(|draft| draft.finish().map_err(not_built));
        let built = Built { filters: filters.collect::<Result<_>>()?, items };
        // For a long list with a low rate, the filters' own count is closer than the estimate.
        let error = if self.design.recipe.frozen { 0.0 } else { self.design.error().min(MAX_RATE) };
        let most = with_false_positives(built.count(), error);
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
