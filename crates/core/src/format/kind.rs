//! The four families of commands, and the six kinds of filter behind them.

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Bloom = 0,
    Cuckoo = 1,
    Counting = 2,
    Window = 3,
}

impl Family {
    pub const ALL: [Self; 4] = [Self::Bloom, Self::Cuckoo, Self::Counting, Self::Window];

    pub fn prefix(self) -> &'static str {
        ["BF", "CF", "CBF", "WBF"][self as usize]
    }

    /// As in keyspace events and `INFO`.
    pub fn name(self) -> &'static str {
        ["bloom", "cuckoo", "counting", "window"][self as usize]
    }

    pub fn native(self) -> Kind {
        [Kind::Bloom, Kind::Cuckoo, Kind::Counting, Kind::Window][self as usize]
    }

    pub fn classic(self) -> Option<Kind> {
        [Some(Kind::ClassicBloom), Some(Kind::ClassicCuckoo), None, None][self as usize]
    }
}

/// "Classic" is RedisBloom's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bloom,
    Cuckoo,
    Counting,
    Window,
    ClassicBloom,
    ClassicCuckoo,
}

impl Kind {
    pub const ALL: [Self; 6] = [
        Self::Bloom,
        Self::Cuckoo,
        Self::Counting,
        Self::Window,
        Self::ClassicBloom,
        Self::ClassicCuckoo,
    ];

    pub fn family(self) -> Family {
        match self {
            Self::Bloom | Self::ClassicBloom => Family::Bloom,
            Self::Cuckoo | Self::ClassicCuckoo => Family::Cuckoo,
            Self::Counting => Family::Counting,
            Self::Window => Family::Window,
        }
    }

    pub fn is_native(self) -> bool {
        self == self.family().native()
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Self::Bloom => "BLbloom--",
            Self::Cuckoo => "BLcuckoo-",
            Self::Counting => "BLcount--",
            Self::Window => "BLwindow-",
            Self::ClassicBloom => "MBbloom--",
            Self::ClassicCuckoo => "MBbloomCF",
        }
    }
}
