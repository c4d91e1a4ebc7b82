//! What the server is told about a command.

use super::call::Call;
use super::error::Result;

/// A command: its description for the server, and the function that runs it.
pub struct Command {
    /// The full name in lower case, such as `bf.add`.
    pub name: String,
    pub summary: &'static str,
    /// The release that introduced the command.
    pub since: &'static str,
    pub params: Vec<Param>,
    /// The number of words including the name. If it is negative, that many or more are allowed.
    pub arity: i32,
    pub access: Access,
    pub keys: Keys,
    /// Whether the command is in the ACL category `@fast`.
    pub fast: bool,
    /// Whether the command has the flag `fast`, which is independent of the ACL category.
    pub fast_flag: bool,
    /// Whether clients may cache its reply.
    pub cacheable: bool,
    pub run: Box<dyn Fn(&Call) -> Result + Send + Sync>,
}

/// What a command does to its first key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// The command takes memory, so the server refuses it past `maxmemory`.
    Insert,
    Delete,
    /// The command may free memory, so it must run past `maxmemory`.
    Update,
}

/// Which of a command's arguments are keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    None,
    First,
    /// Every argument is a key. The first is written, and the others are read.
    All,
    /// The first key is written. It is followed by a number, and by that many keys that are read.
    Counted,
    /// The first key is written. So is the key that follows `keyword`, if the command has that.
    ///
    /// The servers take the first match from argument `search_from` on. The command must accept the
    /// keyword only at that index, or else an earlier argument could hide the key from ACLs.
    FirstAndAfter {
        keyword: &'static str,
        search_from: usize,
    },
}

impl Keys {
    /// Returns whether the positions of the keys depend on the values of other arguments.
    #[inline(always)]
    pub(super) fn are_movable(self) -> bool {
        matches!(self, Self::Counted | Self::FirstAndAfter { .. })
    }
}

/// One element of a command's syntax.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Param {
    pub name: &'static str,
    /// The keyword before the value.
    pub token: Option<&'static str>,
    pub value: ValueType,
    pub optional: bool,
    pub multiple: bool,
}

/// The type of a parameter's value, as `COMMAND DOCS` shows it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    /// The keyword stands alone.
    None,
    /// A key, with the index of its key specification.
    Key(u8),
    String,
    Integer,
    Double,
    /// One of these keywords.
    OneOf(&'static [&'static str]),
    /// All of these parameters, in order.
    Block(&'static [Param]),
    /// One of these parameters.
    Either(&'static [Param]),
}

impl Param {
    pub const KEY: Self = Self::new("key", ValueType::Key(0));
    pub const ITEM: Self = Self::new("item", ValueType::String);
    pub const DATA: Self = Self::new("data", ValueType::String);

    pub const fn new(name: &'static str, value: ValueType) -> Self {
        Self { name, token: None, value, optional: false, multiple: false }
    }

    /// Returns the fewest words that the parameter takes when it is given.
    pub fn words(&self) -> i32 {
        i32::from(self.token.is_some())
            + match self.value {
                ValueType::Block(parts) => parts.iter().map(Self::words).sum(),
                _ => 1,
            }
    }

    pub const fn after(self, token: &'static str) -> Self {
        Self { token: Some(token), ..self }
    }

    pub const fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    pub const fn multiple(self) -> Self {
        Self { multiple: true, ..self }
    }
}
