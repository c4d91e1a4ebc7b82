//! Errors on their way to a client.

use std::borrow::Cow;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The server's own text, which names the command.
    WrongArity,
    /// The whole text, with its `ERR` if it has one: many of RedisBloom's do not.
    Text(Cow<'static, str>),
}

impl Error {
    pub const NOT_FOUND: Self = Self::Text(Cow::Borrowed("ERR not found"));
    pub const WRONG_TYPE: Self = Self::Text(Cow::Borrowed(
        "WRONGTYPE Operation against a key holding the wrong kind of value",
    ));
}

impl From<&'static str> for Error {
    fn from(text: &'static str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Error {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

/// A user's bytes, made short and safe to show in an error or a log line.
pub fn quoted(bytes: &[u8]) -> String {
    const MOST: usize = 40;
    let ellipsis = if bytes.len() > MOST { "..." } else { "" };
    format!("'{}{ellipsis}'", bytes[..bytes.len().min(MOST)].escape_ascii())
}
