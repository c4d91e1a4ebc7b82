//! Errors on their way to a client.

use std::borrow::Cow;

use bloomline_core::base::budget::Refusal;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The server's own error for a wrong number of arguments, which names the command.
    WrongArity,
    /// The whole text of an error. Many of RedisBloom's do not start with `ERR`.
    Text(Cow<'static, str>),
    /// This is not an error: the client has been blocked, and the command will run again.
    Deferred,
    /// A refusal and its text. The refusal decides what happens if the command came from a primary.
    Refused(Refusal, Cow<'static, str>),
}

impl Error {
    pub const NOT_FOUND: Self = Self::Text(Cow::Borrowed("ERR not found"));
    pub const WRONG_TYPE: Self = Self::Text(Cow::Borrowed(
        "WRONGTYPE Operation against a key holding the wrong kind of value",
    ));

    /// Makes the error for a refusal. If a limit caused it, `text` is followed by the limit and the
    /// remedy.
    pub fn refused(why: Refusal, text: &'static str) -> Self {
        let text = match why {
            Refusal::OverFilterLimit { needed, limit } => Cow::Owned(format!(
                "{text}: the filter would take {needed} bytes and bf-max-filter-bytes is {limit}; \
                 raise that, or split the set over several keys"
            )),
            Refusal::OverMaxmemory { needed, limit } => Cow::Owned(format!(
                "{text}: that would take {needed} bytes of memory and maxmemory is {limit}; raise \
                 that, or free memory"
            )),
            _ => Cow::Borrowed(text),
        };
        Self::Refused(why, text)
    }

    pub fn of_working_memory(why: Refusal) -> Self {
        Self::refused(why, "ERR Insufficient memory for so large a command or reply")
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) | Self::Refused(_, text) => text,
            Self::WrongArity => "ERR wrong number of arguments",
            Self::Deferred => "",
        }
    }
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

/// Returns a user's bytes in a form that is short, and safe to show in an error or a log line.
pub fn quoted(bytes: &[u8]) -> String {
    const MOST: usize = 40;
    let ellipsis = if bytes.len() > MOST { "..." } else { "" };
    format!("'{}{ellipsis}'", bytes[..bytes.len().min(MOST)].escape_ascii())
}
