//! The bulk commands that carry a piece to a set.
//!
//! Native filters get hashes in place of items, which leaves the server little to do but probe. A
//! key refuses hashes while it also needs another hashing, and from then on it gets the items.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bloomline_core::base::hashing::Hashing;

use super::Set;
use super::pieces::Piece;
use super::shards::{Dealt, Shards};
use super::watch::{Sighting, Watch};
use crate::connection::{Operation, Reply};
use crate::error::ErrorKind;

/// The commands that carry one piece, one for each shard.
pub struct Parcel {
    operations: Vec<Operation>,
    /// Each item's shard, if there are several.
    pub(crate) order: Option<Vec<u32>>,
    /// The number of items, if packing them has shown it.
    pub(crate) items: Option<u64>,
}

/// The signature of [`Operation::read`] and [`Operation::write`], for the arguments of a piece.
type Constructor = fn(&str, &[u8], (&[&str], &[&str], &[u8])) -> Operation;

/// Turns pieces into one kind of bulk command. Its clones can work on any thread.
#[derive(Clone)]
pub(crate) struct Packer {
    command: String,
    options: &'static [&'static str],
    operation: Constructor,
    shards: Shards,
    hashing: Option<Hashing>,
    were_hashes_refused: Arc<AtomicBool>,
}

impl Packer {
    /// Asks the keys how they hash their items.
    pub fn new(
        set: &Set,
        verb: &str,
        options: &'static [&'static str],
        operation: Constructor,
    ) -> Self {
        let (command, shards) = (set.family.command(verb), set.shards.clone());
        let (hashing, were_hashes_refused) = (set.hashing(), Arc::default());
        Self { command, options, operation, shards, hashing, were_hashes_refused }
    }

    pub fn pack(&self, piece: &impl Piece) -> Parcel {
        let Some(hashing) = self.hashing.filter(|_| !self.were_hashes_refused.load(Relaxed)) else {
            return self.pack_items(piece);
        };
        let dealt = self.shards.hash_piece(hashing, piece);
        let items = dealt.packed.iter().map(Vec::len).sum::<usize>() / hashing.width();
        Parcel {
            items: Some(items as u64),
            ..self.parcel(&["HASHED", &hashing.to_string()], dealt)
        }
    }

    fn pack_items(&self, piece: &impl Piece) -> Parcel {
        if let Some(dealt) = self.shards.deal(piece) {
            return self.parcel(&["PACKED"], dealt);
        }
        let (form, data) = piece.bulk_arguments();
        let only = self.operation_for(&self.shards.keys()[0], form.as_slice(), data);
        Parcel { operations: vec![only], order: None, items: None }
    }

    fn parcel(&self, form: &[&str], dealt: Dealt) -> Parcel {
        let shares = self.shards.keys().iter().zip(&dealt.packed);
        let operations = shares.map(|(key, data)| self.operation_for(key, form, data)).collect();
        Parcel { operations, order: (dealt.packed.len() > 1).then_some(dealt.order), items: None }
    }

    fn operation_for(&self, key: &[u8], form: &[&str], data: &[u8]) -> Operation {
        (self.operation)(&self.command, key, (self.options, form, data))
    }

    /// Sends a piece's parcel as [`Watch::send`] does. A shard that refuses the hashes has done
    /// nothing with them, so it alone is sent its items.
    pub fn send(
        &self,
        watch: &Watch,
        piece: &impl Piece,
        parcel: &mut Parcel,
    ) -> (Vec<Reply>, Vec<Sighting>) {
        let (mut replies, sightings) = watch.send(std::mem::take(&mut parcel.operations));
        let is_refusal =
            |reply: &Reply| reply.as_ref().is_err_and(|why| why.kind() == ErrorKind::WrongHash);
        if !replies.iter().any(is_refusal) {
            return (replies, sightings);
        }
        self.were_hashes_refused.store(true, Relaxed);
        let with_items = self.pack_items(piece).operations.into_iter().zip(&mut replies);
        let (batch, refused): (Vec<_>, Vec<_>) = with_items.filter(|it| is_refusal(it.1)).unzip();
        let (second_replies, sightings) = watch.send(batch);
        refused.into_iter().zip(second_replies).for_each(|(refused, reply)| *refused = reply);
        (replies, sightings)
    }
}
