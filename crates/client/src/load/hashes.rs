//! Items as their hashes, divided between the shards of a set.

use bloomline_core::base::hashing::Hashing;

use crate::set::{Items, Shards};

/// The hashes of each shard's items.
pub(super) type Hashes = Vec<Vec<u8>>;

/// Hashes items and finds their shards. Its clones can work on any thread.
#[derive(Clone)]
pub(super) struct SetHasher {
    pub shards: Shards,
    pub hashing: Hashing,
}

impl SetHasher {
    pub fn hash(&self, items: &(impl Items + ?Sized)) -> Hashes {
        let mut hashes = Hashes::new();
        self.append(items, &mut hashes);
        hashes
    }

    pub fn append(&self, items: &(impl Items + ?Sized), hashes: &mut Hashes) {
        hashes.resize_with(self.shards.keys().len(), Vec::new);
        let mut of_batch = Vec::new();
        items.for_each_batch(|items| match &mut hashes[..] {
            [only] => self.hashing.write(items, only),
            shards => {
                of_batch.clear();
                self.hashing.write(items, &mut of_batch);
                for (item, hash) in items.iter().zip(of_batch.chunks(self.hashing.width().get())) {
                    shards[self.shards.shard_of(item)].extend_from_slice(hash);
                }
            }
        });
    }
}
