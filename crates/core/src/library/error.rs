//! The library's error, and its kinds.

use std::io;

use crate::base::budget::Refusal;
use crate::codec::error::DecodeError;
use crate::codec::file::FileError;
use crate::filter::bloom::frozen::BuildError;

/// Why a filter was not built, changed, read or written. Its text names the cause.
///
/// ```
/// use bloomline_core::{ErrorKind, Filter};
///
/// let error = Filter::read(&b"13800138000\n"[..]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidData);
/// assert!(error.to_string().contains("not a filter file"));
/// ```
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Cause);

/// The kind of an [`Error`], for a program to match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A rate, a capacity or a seed is out of range, or hashes do not suit the filter.
    InvalidArgument,
    /// The input is no filter file, is damaged or cut short, or comes from a newer release.
    InvalidData,
    /// Reading or writing failed. [`Error::as_io`] gives the system's error.
    Io,
    /// The filter cannot take another item.
    Full,
    /// The filter may lack items, so its "absent" would mean nothing.
    NotReady,
    /// Memory ran out.
    OutOfMemory,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Frozen(#[from] BuildError),
    #[error("the error rate must be between 0 and 1")]
    Rate,
    #[error("the seed must be below 2^63")]
    Seed,
    #[error("the capacity is more than one filter can have")]
    Capacity,
    #[error("the filter is full")]
    Full,
    #[error("this kind of filter takes no hashes")]
    TakesNoHashes,
    #[error("the hashes must have {0} bytes each")]
    HashWidth(usize),
    #[error("memory ran out")]
    OutOfMemory,
    #[error(
        "the filter is not ready: its first load has not been committed, or it is a guard that may have lost adds"
    )]
    NotReady,
}

impl Error {
    /// Returns the kind of the error.
    pub fn kind(&self) -> ErrorKind {
        match &self.0 {
            Cause::File(FileError::Io(_)) => ErrorKind::Io,
            Cause::File(FileError::Damaged(_, DecodeError::OutOfMemory))
            | Cause::Frozen(BuildError::OutOfMemory)
            | Cause::OutOfMemory => ErrorKind::OutOfMemory,
            Cause::File(_) => ErrorKind::InvalidData,
            Cause::Frozen(BuildError::TooManyItems) | Cause::Full => ErrorKind::Full,
            Cause::Frozen(BuildError::Rate | BuildError::Unsolvable)
            | Cause::Rate
            | Cause::Seed
            | Cause::Capacity
            | Cause::TakesNoHashes
            | Cause::HashWidth(_) => ErrorKind::InvalidArgument,
            Cause::NotReady => ErrorKind::NotReady,
        }
    }

    /// Returns the system's error if that is the cause, such as that the file does not exist.
    ///
    /// ```
    /// let error = bloomline_core::Filter::open("no/such.filter").unwrap_err();
    /// assert_eq!(error.as_io().unwrap().kind(), std::io::ErrorKind::NotFound);
    /// ```
    pub fn as_io(&self) -> Option<&io::Error> {
        match &self.0 {
            Cause::File(FileError::Io(error)) => Some(error),
            _ => None,
        }
    }

    /// Wraps a cause. An implementation of `From` would make the hidden types public.
    #[cold]
    pub(super) fn of(cause: impl Into<Cause>) -> Self {
        Self(cause.into())
    }

    /// Returns the error for an add that was refused.
    pub(super) fn of_add(refusal: Refusal) -> Self {
        Self::of(if refusal == Refusal::OutOfMemory { Cause::OutOfMemory } else { Cause::Full })
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::File(error.into())
    }
}

/// The library sets no limits, so a new filter is refused only for its capacity or for lack of
/// memory.
impl From<Refusal> for Cause {
    fn from(refusal: Refusal) -> Self {
        if refusal == Refusal::OutOfMemory { Self::OutOfMemory } else { Self::Capacity }
    }
}
