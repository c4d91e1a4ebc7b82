//! Testing the items of many pieces against a set.

use super::Set;
use super::parcel::{Packer, Parcel};
use super::pieces::Piece;
use super::watch::Watch;
use crate::connection::Operation;
use crate::error::Result;

/// A series of lookups that are all answered by the same filters.
pub struct Lookup<'a> {
    set: &'a Set,
    watch: Watch<'a>,
    packer: Packer,
}

impl<'a> Lookup<'a> {
    /// Fails if a key is missing or not ready, so that even an empty input does not hide that.
    pub fn begin(set: &'a Set) -> Result<Self> {
        set.read_each::<()>("BULKEXISTS", "")?;
        let watch = Watch::begin(set)?;
        let packer = Packer::new(set, "BULKEXISTS", &["REPLY", "FLAGS"], |command, key, data| {
            Operation::read(command, key, data)
        });
        Ok(Self { set, watch, packer })
    }

    /// Returns a function that prepares a piece for [`Self::test`]. It can run on any thread.
    pub fn packer<P: Piece>(&self) -> impl Fn(&P) -> Parcel + use<P> {
        let packer = self.packer.clone();
        move |piece| packer.pack(piece)
    }

    /// Returns whether each item of a piece is present.
    pub fn test(&mut self, piece: &impl Piece, mut parcel: Parcel) -> Result<Vec<bool>> {
        let (replies, sightings) = self.packer.send(&self.watch, piece, &mut parcel);
        let flags: Vec<Vec<u8>> = self.set.parse_each(replies)?;
        self.watch.check(sightings)?;
        Ok(match parcel.order {
            // A blank line has a flag, but is not an item.
            None => flags[0].iter().filter(|&&it| it != b'-').map(|&it| it == b'1').collect(),
            Some(order) => {
                let mut flags: Vec<_> = flags.iter().map(|flags| flags.iter()).collect();
                order.iter().map(|&shard| flags[shard as usize].next() == Some(&b'1')).collect()
            }
        })
    }
}
