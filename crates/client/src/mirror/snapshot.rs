//! Downloading one key's filter in steps, between which its follower goes on polling.

use std::fmt::Display;

use bloomline_core::Filter;
use bloomline_core::base::budget::Unlimited;
use bloomline_core::codec::chunks::ChunkError;
use bloomline_core::codec::payload::Payload;
use bloomline_core::filter::bloom::FAMILY;
use bloomline_core::filter::{FilterValue, Partial, catalog};

use super::protocol::unexpected;
use crate::connection::{Operation, Reply, parse};
use crate::error::{Error, ErrorKind, Result, fail};

/// A filter up to this size comes in one `DUMP`, so no add can overlap its snapshot.
const SMALL_BYTES: u64 = 128 << 10;
/// What the server sends of a larger filter in one step.
pub const CHUNK_BYTES: u64 = bloomline_core::codec::chunks::NATIVE_CHUNK as u64;

/// A download, named by what it needs next.
pub enum Snapshot {
    /// The whole filter, which has about this many bytes.
    Whole(u64),
    Header,
    /// The chunk at this iterator.
    Chunk(Box<Partial>, i64),
    /// Nothing more.
    Complete(Box<dyn FilterValue>),
}

fn invalid(why: impl Display) -> Error {
    Error::new(ErrorKind::InvalidData, why)
}

impl Snapshot {
    /// Plans the download of a filter of this size.
    pub fn new(bytes: u64, may_dump: bool) -> Self {
        if may_dump && bytes <= SMALL_BYTES { Self::Whole(bytes) } else { Self::Header }
    }

    /// Returns whether anything has been read from the key.
    pub fn has_begun(&self) -> bool {
        matches!(self, Self::Chunk(..) | Self::Complete(_))
    }

    /// Returns what the next step costs the server, in bytes of a chunk.
    pub fn cost(&self) -> u64 {
        match self {
            // The server compresses a `DUMP`, which is several times slower than copying.
            Self::Whole(bytes) => 8 * bytes,
            Self::Chunk(partial, _) => partial.skeleton().bytes().min(CHUNK_BYTES),
            Self::Header | Self::Complete(_) => 0,
        }
    }

    /// Returns the commands of the next step.
    pub fn commands(&self, key: &[u8]) -> Vec<Operation> {
        match self {
            Self::Whole(_) => ["TYPE", "DUMP"].map(|it| Operation::read_key(it, key)).into(),
            Self::Header => vec![Operation::read("BF.SCANDUMP", key, 0)],
            Self::Chunk(_, iterator) => vec![Operation::read("BF.SCANDUMP", key, iterator)],
            Self::Complete(_) => Vec::new(),
        }
    }

    /// Takes the replies to [`Self::commands`].
    pub fn advance(self, mut replies: impl Iterator<Item = Reply>) -> Result<Self> {
        let mut next = || replies.next().unwrap_or_else(|| Err(unexpected()));
        let (mut partial, iterator) = match self {
            Self::Whole(_) => return from_dump(&parse::<String>(next())?, parse(next())?),
            Self::Header => {
                let (iterator, header): (_, Vec<u8>) = parse(next())?;
                (Box::new(Partial::begin(FAMILY, &header).map_err(invalid)?), iterator)
            }
            Self::Chunk(mut partial, _) => {
                let (iterator, bytes): (_, Vec<u8>) = parse(next())?;
                match partial.accept(iterator, &bytes, &Unlimited) {
                    Ok(()) => (partial, iterator),
                    Err(ChunkError::Refused(_)) => fail!(OutOfMemory, "no memory for the copy"),
                    Err(_) => fail!(Changed, "the key changed during its snapshot"),
                }
            }
            Self::Complete(_) => return Ok(self),
        };
        Ok(match partial.is_complete() {
            true => Self::Complete(partial.finish()),
            false => Self::Chunk(partial, iterator),
        })
    }
}

fn from_dump(type_name: &str, dump: Option<Vec<u8>>) -> Result<Snapshot> {
    let kind = catalog::kind_named(type_name.as_bytes()).filter(|kind| kind.family == FAMILY);
    let Some((kind, mut payload)) = kind.zip(dump.as_deref().and_then(Payload::parse)) else {
        fail!(Changed, "the key changed during its snapshot")
    };
    (kind.load)(payload.encoding, &mut payload.fields).map(Snapshot::Complete).map_err(invalid)
}

/// Makes a copy of a complete snapshot, and of the hashes that were added while it was taken.
pub fn finish(mut stored: Box<dyn FilterValue>, backlog: &[u8]) -> Result<Filter> {
    // The chunks have some of those adds, which the counts in the header lack.
    if !backlog.is_empty() {
        stored.recount();
    }
    let filter = Filter::from_stored(stored);
    let mut filter = filter.map_err(|why| Error::new(ErrorKind::NotReady, why))?;
    add(&mut filter, backlog).map(|()| filter)
}

/// Adds the hashes of a journal to a copy.
pub fn add(filter: &mut Filter, hashes: &[u8]) -> Result<()> {
    let added = filter.add_hashes(hashes);
    added.map_err(|why| Error::new(ErrorKind::Changed, why))
}
