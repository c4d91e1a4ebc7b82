//! Testing the items of many pieces against a set.

use super::Set;
use super::bulk::{Packed, Verb};
use super::pieces::Piece;
use super::sender::Sender;
use crate::error::Result;

/// A series of lookups that are all answered by the same filters.
pub struct Lookup<'a>(Sender<'a>);

impl<'a> Lookup<'a> {
    /// Fails if a key is missing or not ready, so that even an empty input does not hide that.
    pub fn begin(set: &'a Set) -> Result<Self> {
        set.read_each::<()>("BULKEXISTS", "")?;
        Sender::begin(set, Verb::EXISTS).map(Self)
    }

    /// Returns a function that prepares a piece for [`Self::test`]. It can run on any thread.
    pub fn packer<P: Piece>(&self) -> impl Fn(&P) -> Packed + use<P> {
        self.0.packer()
    }

    /// Returns whether each item of a piece is present.
    pub fn test(&mut self, piece: &impl Piece, mut packed: Packed) -> Result<Vec<bool>> {
        let flags: Vec<Vec<u8>> = self.0.send(piece, &mut packed, |_, _, _| {})?;
        let mut answers = Vec::new();
        packed.in_item_order(&flags, &mut answers);
        Ok(answers)
    }
}
