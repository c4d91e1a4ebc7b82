//! Why stored bytes cannot be loaded.

use crate::base::budget::Refusal;
use crate::elastic::LoadError;

/// Why stored bytes were refused. Its text never quotes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the data ends early, or a field has the wrong type")]
    Truncated,
    #[error("the header has the wrong length or layout")]
    Malformed,
    #[error("the checksum does not match")]
    Checksum,
    #[error("{0}")]
    Invalid(&'static str),
    #[error("encoding version {0} is unknown to this release; load it with a newer one")]
    UnknownVersion(u32),
    #[error(
        "cuckoo encoding version {0} (RedisBloom 2.0 or earlier) was hashed differently and would \
         lose its members; rebuild the filter from its source"
    )]
    OldCuckoo(u32),
    #[error("memory ran out")]
    OutOfMemory,
}

impl From<&'static str> for DecodeError {
    fn from(what: &'static str) -> Self {
        Self::Invalid(what)
    }
}

/// A load applies no limit, so it is refused for one reason only.
impl From<Refusal> for DecodeError {
    fn from(_: Refusal) -> Self {
        Self::OutOfMemory
    }
}

impl From<LoadError> for DecodeError {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Invalid(what) => Self::Invalid(what),
            LoadError::OutOfMemory => Self::OutOfMemory,
        }
    }
}
