//! The options of all commands, and the rules by which they are judged.

mod request;

pub use request::Request;

use crate::server::{Error, Param, ValueType, settings};
use bloomline_core::filter::sizing::MOST_CAPACITY;

/// In the order in which `RESERVE` judges them.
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
    Format,
    NoCreate,
    Nx,
    At,
    Encoding,
    Width,
    Reply,
    /// `BF.PLAN`'s number of items, not the list that ends an `INSERT`.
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
            Self::Format => ("FORMAT", "format", ValueType::OneOf(&["V1", "REDISBLOOM"])),
            Self::NoCreate => ("NOCREATE", "nocreate", ValueType::None),
            Self::Nx => ("NX", "nx", ValueType::None),
            Self::At => ("AT", "unix-ms", ValueType::Integer),
            Self::Encoding => ("ENCODING", "label", ValueType::String),
            Self::Width => ("WIDTH", "bytes", ValueType::Integer),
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

    pub(super) fn positional_param(self) -> Param {
        let (_, name, value) = self.spelling();
        Param::new(name, value)
    }

    pub(super) fn param(self) -> Param {
        self.positional_param().after(self.keyword()).optional()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplyForm {
    #[default]
    Count,
    Flags,
    Present,
    Absent,
}

impl ReplyForm {
    const ALL: [Self; 4] = [Self::Count, Self::Flags, Self::Present, Self::Absent];
    const NAMES: [&str; 4] = ["COUNT", "FLAGS", "PRESENT", "ABSENT"];
}

/// Whose error texts a command keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wording {
    /// `BF.RESERVE`'s, which also serve every new command.
    Plain,
    BloomInsert,
    CuckooReserve,
    CuckooInsert,
}

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub wording: Wording,
    /// The command comes from a primary or an AOF, so this server's limits do not apply.
    pub upstream: bool,
}

impl Rules {
    pub fn most_capacity(self) -> u64 {
        if self.upstream { MOST_CAPACITY } else { settings::MAX_CAPACITY.get() }
    }

    pub fn capacity_out_of_range(self) -> Error {
        let most = self.most_capacity();
        Error::from(match self.wording {
            Wording::Plain => format!("ERR capacity must be in the range [1, {most}]"),
            Wording::BloomInsert => "Bad capacity".to_owned(),
            Wording::CuckooReserve => {
                format!("Capacity must be in the range [2 * BUCKETSIZE, {most}]")
            }
            Wording::CuckooInsert => {
                format!("Capacity must be in the range [cf-bucket-size * 2, {most}]")
            }
        })
    }
}

#[derive(Clone, Copy)]
pub struct Syntax {
    pub positional: &'static [Opt],
    pub options: &'static [Opt],
    pub wording: Wording,
}
