//! What a key of this module holds, and what the server may ask of any such value.

use super::chunk::{self, Chunk};
use super::{Damage, Family, Kind, Partial, Stored};

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Whole(&'a dyn Stored),
    Partial(&'a Partial),
}

pub enum Owned {
    Whole(Box<dyn Stored>),
    Partial(Box<Partial>),
}

impl Owned {
    pub fn view(&self) -> Value<'_> {
        match self {
            Self::Whole(filter) => Value::Whole(&**filter),
            Self::Partial(partial) => Value::Partial(partial),
        }
    }
}

impl<'a> Value<'a> {
    /// `None` while the filter is unfinished.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Whole(filter) => Some(filter.kind()),
            Self::Partial(_) => None,
        }
    }

    pub fn family(self) -> Family {
        match self {
            Self::Whole(filter) => filter.kind().family(),
            Self::Partial(partial) => partial.kind().family(),
        }
    }

    pub fn bytes(self) -> u64 {
        match self {
            Self::Whole(filter) => filter.bytes(),
            Self::Partial(partial) => partial.received(),
        }
    }

    /// The `LOADCHUNK` arguments that recreate the value.
    pub fn chunks(self) -> Box<dyn Iterator<Item = Chunk<'a>> + 'a> {
        match self {
            Self::Whole(filter) => {
                let next = move |last: &Chunk| chunk::scan(filter, last.iterator);
                Box::new(std::iter::successors(chunk::scan(filter, 0), next))
            }
            Self::Partial(partial) => Box::new(partial.chunks()),
        }
    }

    pub fn duplicate(self) -> Result<Owned, Damage> {
        match self {
            Self::Whole(filter) => duplicate(filter).map(Owned::Whole),
            Self::Partial(partial) => {
                let mut copy = Partial::begin(self.family(), partial.first_chunk())?;
                partial.pieces().try_for_each(|piece| copy.append(piece))?;
                Ok(Owned::Partial(Box::new(copy)))
            }
        }
    }

    /// The start of every heap block that the value owns, besides its own.
    pub fn allocations(self) -> Vec<*const u8> {
        match self {
            Self::Whole(filter) => {
                let mut blocks = filter.bookkeeping();
                blocks.extend(filter.regions().iter().flat_map(|region| region.allocations()));
                blocks
            }
            Self::Partial(partial) => partial.allocations(),
        }
    }
}

pub fn duplicate(filter: &dyn Stored) -> Result<Box<dyn Stored>, Damage> {
    let mut copy = Partial::of(super::skeleton(filter.kind(), &filter.header())?);
    let regions = filter.regions();
    regions.iter().flat_map(|region| region.pieces()).try_for_each(|piece| copy.append(piece))?;
    Ok(copy.finish())
}
