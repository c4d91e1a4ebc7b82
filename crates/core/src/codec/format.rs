//! The stored formats that a filter can have.

/// How a filter hashes, sizes and stores its items (docs/format.md).
///
/// It does not implement `PartialEq`, on purpose. Code has to `match` on a format, so the compiler
/// lists every place that a new format must handle.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    /// RedisBloom's own bytes, which a RedisBloom server can load.
    RedisBloom,
    /// The first native format, in which a filter grows by whole layers or tables.
    V1,
    /// The native format in which a filter grows a page at a time, and so needs no capacity.
    V2,
}

impl Format {
    /// Every format, oldest first.
    pub const ALL: [Self; 3] = [Self::RedisBloom, Self::V1, Self::V2];

    /// Returns the word that follows `FORMAT` in a command, such as `V1`.
    pub const fn keyword(self) -> &'static str {
        match self {
            Self::RedisBloom => "REDISBLOOM",
            Self::V1 => "V1",
            Self::V2 => "V2",
        }
    }

    /// Returns the name that `STATS` and the settings show, such as `v1`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::RedisBloom => "redisbloom",
            Self::V1 => "v1",
            Self::V2 => "v2",
        }
    }

    /// Returns the format that `word` names, in any letter case.
    pub fn parse(word: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|format| word.eq_ignore_ascii_case(format.name().as_bytes()))
    }

    /// Tells whether a RedisBloom server can hold such a filter, as a primary or as a replica.
    pub const fn redisbloom_can_hold(self) -> bool {
        match self {
            Self::RedisBloom => true,
            Self::V1 | Self::V2 => false,
        }
    }
}
