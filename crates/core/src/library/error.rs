use std::io;

use crate::base::budget::Refusal;
use crate::codec::file::FileError;
use crate::filter::bloom::frozen::BuildError;

/// Why a filter was not built, read or written. Its text names the cause.
///
/// ```
/// let error = bloomline_core::Filter::read(&b"13800138000\n"[..]).unwrap_err();
/// assert!(error.to_string().contains("not a filter file"));
/// ```
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Cause);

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
    #[error("memory ran out")]
    OutOfMemory,
    #[error("the filter is not ready: its first load has not been committed")]
    NotReady,
}

impl Error {
    /// The system's error, if that is the cause: for one, that the file does not exist.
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

    /// Not `From`, which would make the hidden types public.
    pub(super) fn of(cause: impl Into<Cause>) -> Self {
        Self(cause.into())
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::File(error.into())
    }
}

/// No limit is set here, and every filter can grow.
impl From<Refusal> for Cause {
    fn from(refusal: Refusal) -> Self {
        if refusal == Refusal::OutOfMemory { Self::OutOfMemory } else { Self::Capacity }
    }
}
