//! One error type for the client, the core and panics.

use std::fmt::{self, Debug, Display};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bloomline_client::{ErrorKind, Outcome};

/// The result of a call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
///
/// It formats as its kind, its outcome and its message, with a space between them. Each language makes
/// its own exception from that text.
#[derive(Debug)]
pub struct Error(Box<str>);

impl Error {
    #[cold]
    fn new(kind: impl Debug, outcome: Outcome, message: impl Display) -> Self {
        Self(format!("{kind:?} {outcome:?} {message}").into())
    }

    /// Makes the error for a value that the call cannot use.
    pub fn invalid_argument(message: impl Display) -> Self {
        Self::new(ErrorKind::InvalidArgument, Outcome::NotApplied, message)
    }

    /// Makes the error for a value that is not text, an integer or bytes.
    pub fn invalid_type(message: impl Display) -> Self {
        Self::new(OwnKind::InvalidType, Outcome::NotApplied, message)
    }

    /// Makes the error for a failure that is not the caller's.
    pub fn internal(message: impl Display) -> Self {
        Self::new(OwnKind::Internal, Outcome::Unknown, message)
    }

    pub(crate) fn closed(message: &str) -> Self {
        Self::new(ErrorKind::Closed, Outcome::NotApplied, message)
    }

    /// Adds the name of the file that the error is about.
    pub(crate) fn for_file(self, path: &std::path::Path) -> Self {
        Self(format!("{}: {path:?}", self.0).into())
    }
}

/// The kinds that neither the client nor the core has.
#[derive(Debug)]
enum OwnKind {
    InvalidType,
    FileNotFound,
    Internal,
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl From<bloomline_client::Error> for Error {
    fn from(error: bloomline_client::Error) -> Self {
        Self::new(error.kind(), error.outcome(), error)
    }
}

impl From<bloomline_core::Error> for Error {
    fn from(error: bloomline_core::Error) -> Self {
        match error.as_io().map(io::Error::kind) {
            Some(io::ErrorKind::NotFound) => {
                Self::new(OwnKind::FileNotFound, Outcome::NotApplied, error)
            }
            _ => Self::new(error.kind(), Outcome::NotApplied, error),
        }
    }
}

/// Runs `call`, and turns a panic into an error, since unwinding into the host would end its process.
#[inline(always)]
pub fn catch_panic<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Error::internal(format!("a bug in Bloomline: {text}")))
    })
}
