//! The options, and how they are spelled.

use bloomline_core::codec::format::Format;

use crate::server::{Param, ValueType};

const FORMATS: [&str; Format::ALL.len()] =
    [Format::V2.keyword(), Format::V1.keyword(), Format::RedisBloom.keyword()];

/// The options of all commands, in the order in which `RESERVE` checks them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Opt {
    Error,
    Capacity,
    Window,
    MaxIterations,
    BucketSize,
    NonScaling,
    Expansion,
    Ttl,
    Seed,
    Guard,
    Format,
    NoCreate,
    Nx,
    Limit,
    At,
    Encoding,
    Width,
    Packed,
    Hashed,
    Reply,
    MinItems,
    Token,
    /// `BF.PLAN`'s number of items. The list that ends an `INSERT` has the same keyword.
    Items,
}

impl Opt {
    fn spelling(self) -> (&'static str, &'static str, ValueType) {
        match self {
            Self::Error => ("ERROR", "error", ValueType::Double),
            Self::Capacity => ("CAPACITY", "capacity", ValueType::Integer),
            Self::Window => ("WINDOW", "window-seconds", ValueType::Integer),
            Self::MaxIterations => ("MAXITERATIONS", "iterations", ValueType::Integer),
            Self::BucketSize => ("BUCKETSIZE", "slots", ValueType::Integer),
            Self::NonScaling => ("NONSCALING", "nonscaling", ValueType::None),
            Self::Expansion => ("EXPANSION", "expansion", ValueType::Integer),
            Self::Ttl => ("TTL", "seconds", ValueType::Integer),
            Self::Seed => ("SEED", "seed", ValueType::Integer),
            Self::Format => ("FORMAT", "format", ValueType::OneOf(&FORMATS)),
            Self::NoCreate => ("NOCREATE", "nocreate", ValueType::None),
            Self::Nx => ("NX", "nx", ValueType::None),
            Self::Limit => ("LIMIT", "count", ValueType::Integer),
            Self::Guard => ("GUARD", "guard", ValueType::None),
            Self::At => ("AT", "unix-ms", ValueType::Integer),
            Self::Encoding => ("ENCODING", "label", ValueType::String),
            Self::Width => ("WIDTH", "bytes", ValueType::Integer),
            Self::Packed => ("PACKED", "packed", ValueType::None),
            Self::Hashed => ("HASHED", "hashing", ValueType::String),
            Self::Token => ("TOKEN", "token", ValueType::Integer),
            Self::MinItems => ("MINITEMS", "least", ValueType::Integer),
            Self::Reply => ("REPLY", "form", ValueType::OneOf(&ReplyForm::NAMES)),
            Self::Items => ("ITEMS", "count", ValueType::Integer),
        }
    }

    pub fn keyword(self) -> &'static str {
        self.spelling().0
    }

    pub fn is_spelled(self, word: &[u8]) -> bool {
        word.eq_ignore_ascii_case(self.keyword().as_bytes())
    }

    pub fn takes_value(self) -> bool {
        self.spelling().2 != ValueType::None
    }

    pub(crate) fn positional_param(self) -> Param {
        let (_, name, value) = self.spelling();
        Param::new(name, value)
    }

    pub(crate) fn param(self) -> Param {
        self.positional_param().after(self.keyword()).optional()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyForm {
    Count,
    Flags,
    Present,
    Absent,
}

impl ReplyForm {
    const ALL: [Self; 4] = [Self::Count, Self::Flags, Self::Present, Self::Absent];
    const NAMES: [&str; 4] = ["COUNT", "FLAGS", "PRESENT", "ABSENT"];

    pub fn parse(word: &[u8]) -> Option<Self> {
        let is_named = |name: &&str| word.eq_ignore_ascii_case(name.as_bytes());
        Self::NAMES.iter().position(is_named).map(|index| Self::ALL[index])
    }
}

/// What a command's options say about the format of the filter that it creates.
#[derive(Clone, Copy, Debug)]
pub enum FormatChoice {
    /// The options name this format, or can only mean it.
    Exactly(Format),
    /// The options need a native format, and any will do.
    Native,
    /// The options leave the format to the server's settings.
    Open,
}
