//! What the server is told about a command.

use super::call::Call;
use super::error::Result;

pub struct Command {
    /// In lower case.
    pub name: String,
    pub summary: &'static str,
    /// The release that brought it.
    pub since: &'static str,
    pub params: Vec<Param>,
    /// As the server counts it: the number of words, or minus the least number.
    pub arity: i32,
    pub access: Access,
    pub keys: Keys,
    /// Whether it is in `@fast`.
    pub fast: bool,
    /// Whether it has the flag `fast`, which is another matter than the ACL category.
    pub fast_flag: bool,
    /// Whether clients may cache its reply.
    pub cacheable: bool,
    pub run: Box<dyn Fn(&Call) -> Result + Send + Sync>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Takes memory, so the server refuses it past `maxmemory`.
    Insert,
    Delete,
    /// May free memory, so it must run past `maxmemory`.
    Update,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    None,
    First,
    /// The first is written; all others are read.
    All,
    /// The first is written; then come a number, and so many that are read.
    Counted,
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    /// The keyword stands alone.
    None,
    /// With the index of its key specification.
    Key(u8),
    String,
    Integer,
    Double,
    OneOf(&'static [&'static str]),
    /// All of these, in order.
    Block(&'static [Param]),
    Either(&'static [Param]),
}

impl Param {
    pub const KEY: Self = Self::new("key", ValueType::Key(0));
    pub const ITEM: Self = Self::new("item", ValueType::String);
    pub const DATA: Self = Self::new("data", ValueType::String);

    pub const fn new(name: &'static str, value: ValueType) -> Self {
        Self { name, token: None, value, optional: false, multiple: false }
    }

    /// The least that it takes if it is given.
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
