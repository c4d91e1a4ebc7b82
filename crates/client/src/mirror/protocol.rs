//! The commands of mirrors, and their replies (docs/protocols.md).

use std::time::Duration;

use bloomline_core::base::hashing::Hashing;

use crate::connection::{Operation, Reply, ReplyMap, parse};
use crate::error::{Error, ErrorKind, Result};

/// A place in the journal of one filter's adds.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub epoch: u64,
    pub position: u64,
}

/// The reply to `BF.SCHEDULE`.
pub struct Turn {
    /// How long to wait before the snapshot, so that many mirrors do not hold the server up together.
    pub delay: Duration,
    /// The size of the filter.
    pub bytes: u64,
}

/// The reply to `BF.FOLLOW`.
pub struct Followed {
    pub session: u64,
    pub cursor: Cursor,
    pub hashing: Hashing,
}

/// The reply to `BF.POLL`.
pub struct Polled {
    /// `None` means that more news is waiting.
    pub lease: Option<Duration>,
    /// Sorted by epoch, and in the order of the journal within each.
    entries: Vec<Entry>,
}

/// The news of one filter.
pub struct Entry {
    /// The place after the hashes.
    pub cursor: Cursor,
    /// `None` means that the copy cannot be kept current.
    pub hashes: Option<Vec<u8>>,
}

pub fn unexpected() -> Error {
    Error::new(ErrorKind::InvalidData, "the server's reply is unexpected")
}

pub fn schedule(key: &[u8]) -> Operation {
    Operation::read_key("BF.SCHEDULE", key)
}

pub fn follow(key: &[u8], cursor: Option<Cursor>) -> Operation {
    Operation::read("BF.FOLLOW", key, cursor.map(|cursor| (cursor.epoch, cursor.position)))
}

pub fn poll(timeout: Duration) -> Operation {
    Operation::keyless("BF.POLL", timeout.as_micros().div_ceil(1000) as u64)
}

pub fn unfollow(session: u64) -> Operation {
    Operation::keyless("BF.UNFOLLOW", session)
}

impl Turn {
    pub fn parse(reply: Reply) -> Result<Self> {
        let fields: ReplyMap = parse(reply)?;
        let delay = Duration::from_millis(fields.get("delay").ok_or_else(unexpected)?);
        Ok(Self { delay, bytes: fields.get("bytes").ok_or_else(unexpected)? })
    }
}

impl Followed {
    pub fn parse(reply: Reply) -> Result<Self> {
        let fields: ReplyMap = parse(reply)?;
        let read = || {
            let cursor = Cursor { epoch: fields.get("epoch")?, position: fields.get("position")? };
            let hashing = Hashing::parse(&fields.get::<Vec<u8>>("hashing")?)?;
            Some(Self { session: fields.get("session")?, cursor, hashing })
        };
        read().ok_or_else(unexpected)
    }
}

impl Polled {
    pub fn parse(reply: Reply) -> Result<Self> {
        let (lease, entries): (u64, Vec<redis::Value>) = parse(reply)?;
        let entry = |entry| {
            let (epoch, position, hashes) = parse(Ok(entry))?;
            Ok(Entry { cursor: Cursor { epoch, position }, hashes })
        };
        let mut entries = entries.into_iter().map(entry).collect::<Result<Vec<_>>>()?;
        entries.sort_by_key(|entry| entry.cursor.epoch);
        Ok(Self { lease: (lease > 0).then(|| Duration::from_millis(lease)), entries })
    }

    /// Returns the entries about one filter.
    pub fn news_of(&self, epoch: u64) -> &[Entry] {
        let rest = &self.entries[self.entries.partition_point(|it| it.cursor.epoch < epoch)..];
        &rest[..rest.partition_point(|it| it.cursor.epoch == epoch)]
    }
}
