//! The bulk commands that carry a piece to a set.

use super::Set;
use super::pieces::Piece;
use crate::connection::Operation;

/// The commands that carry one piece, one for each shard.
pub struct Parcel {
    pub(crate) operations: Vec<Operation>,
    /// Each item's shard, if there are several.
    pub(crate) order: Option<Vec<u32>>,
}

/// The signature of [`Operation::read`] and [`Operation::write`], for the arguments of a piece.
type Constructor = fn(&str, &[u8], (&[&str], (Option<&str>, &[u8]))) -> Operation;

impl Set {
    /// Returns a function that turns a piece into bulk commands. It can run on any thread.
    pub(crate) fn packer<P: Piece>(
        &self,
        verb: &str,
        options: &'static [&str],
        operation: Constructor,
    ) -> impl Fn(&P) -> Parcel + use<P> {
        let (command, shards) = (self.family.command(verb), self.shards.clone());
        move |piece| match shards.deal(piece) {
            None => {
                let only =
                    operation(&command, &shards.keys()[0], (options, piece.bulk_arguments()));
                Parcel { operations: vec![only], order: None }
            }
            Some(dealt) => {
                let shares = shards.keys().iter().zip(&dealt.packed);
                let operations = shares.map(|(key, packed)| {
                    operation(&command, key, (options, (Some("PACKED"), packed)))
                });
                Parcel { operations: operations.collect(), order: Some(dealt.order) }
            }
        }
    }
}
