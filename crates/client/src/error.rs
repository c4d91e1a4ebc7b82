//! The one error type of this crate.

use std::fmt::{self, Display};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Its text is for people; a program matches its [`kind`](Self::kind).
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    outcome: Outcome,
    message: String,
}

/// The classes of [`Error`] that a program can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The URL, an option or an argument cannot be used.
    InvalidArgument,
    /// The server could not be reached, or the connection was lost.
    Connection,
    /// The server did not answer in time.
    Timeout,
    /// The TLS handshake failed, or a certificate cannot be used.
    Tls,
    /// The server needs a password, or refused the one that was given.
    Authentication,
    /// The user may not run the command, or may not use the key.
    Permission,
    /// The server cannot serve the key for now: it is loading its data, failing over or migrating.
    Unavailable,
    /// A write was sent to a replica.
    ReadOnly,
    /// The server does not know the command. Usually Bloomline is not loaded there.
    UnknownCommand,
    /// The key does not exist.
    NotFound,
    /// The key exists, but its first load has not finished, or it is a guard that may have lost adds.
    NotReady,
    /// The key holds something else than the call needs.
    WrongType,
    /// The key exists with other settings, or the call was not to overwrite it.
    AlreadyExists,
    /// Another rebuild or replacement of the key is under way.
    InProgress,
    /// The key was reset, replaced or failed over during a job that takes several commands.
    Changed,
    /// A new list has fewer items than it must have.
    TooFew,
    /// A sharded set has more shards than the number that was given.
    ShardCount,
    /// Some shards of a set exist, and others do not.
    MissingShards,
    /// Memory ran out, on the server or in this process.
    OutOfMemory,
    /// The server refused the command for a reason that has no kind of its own.
    Refused,
    /// A reply, or a filter in one, could not be understood.
    InvalidData,
    /// The caller's source of items failed.
    Input,
    /// A mirror's copy is not current, and the server could not be asked in its place.
    Stale,
    /// The client or the mirror has been closed.
    Closed,
    /// The call was ended through [`interruptible`](crate::interruptible).
    Interrupted,
    /// The key refused hashes. The library then sends the items, so no call ends with this.
    #[doc(hidden)]
    WrongHash,
}

/// What a failed call did to the data on the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Nothing was written, so the call can be made again. A failed read always has this outcome.
    NotApplied,
    /// Some of the writes were applied, and the others were not.
    PartlyApplied,
    /// A write was sent, and it is not known whether the server has it.
    Unknown,
}

impl Error {
    /// Returns the class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns what the failed call did to the data on the server.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Wraps a failure of the caller's source of items.
    #[doc(hidden)]
    pub fn input(cause: impl Display) -> Self {
        Self::new(ErrorKind::Input, cause)
    }

    /// Makes an error whose outcome is [`Outcome::NotApplied`].
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, outcome: Outcome::NotApplied, message: message.to_string() }
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn with_outcome(self, outcome: Outcome) -> Self {
        Self { outcome, ..self }
    }

    /// Records that earlier writes of the same job were applied.
    pub(crate) fn after_writes(self) -> Self {
        match self.outcome {
            Outcome::NotApplied => self.with_outcome(Outcome::PartlyApplied),
            Outcome::PartlyApplied | Outcome::Unknown => self,
        }
    }

    /// Records that a write was applied, but that the wait for its mirrors then failed with this error.
    pub(crate) fn after_unconfirmed_write(self) -> Self {
        let note = "The write was applied, but a mirror may not have it yet";
        self.followed_by(note).with_outcome(Outcome::Unknown)
    }

    /// Starts the message with the name of the key that it is about.
    pub(crate) fn for_key(self, key: &[u8]) -> Self {
        Self { message: format!("{}: {}", crate::text::quoted(key), self.message), ..self }
    }

    /// Ends the message with one more sentence.
    pub(crate) fn followed_by(self, sentence: impl Display) -> Self {
        Self { message: format!("{}. {sentence}", self.message), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns early with an error of the given kind and a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+)))
    };
}
pub(crate) use fail;
