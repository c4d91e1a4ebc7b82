//! The module's families of commands, and the types of their keys.

use std::fmt;

use bloomline_core::codec::value::Family;
use bloomline_core::filter::catalog::kind_named;

use crate::error::{Result, fail};
use crate::text::quoted;

/// The type of a key that `LOADCHUNK` has begun and not finished.
const LOADING: &str = "BLloading";
const WINDOWED_TOPK: &str = "BLwtopk--";
const WINDOWED_TDIGEST: &str = "BLwdigest";

/// The family of commands that a key answers to, whether it is a filter or a sketch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyFamily {
    Bf,
    Cf,
    Cbf,
    Wbf,
    Cms,
    Topk,
    Tdigest,
}

/// Returns whether this is one of the module's types that RedisBloom lacks.
pub fn is_native_type(type_name: &str) -> bool {
    matches!(type_name, LOADING | WINDOWED_TOPK | WINDOWED_TDIGEST)
        || kind_named(type_name.as_bytes()).is_some_and(|kind| kind.tag.is_some())
}

/// Returns whether this is one of the module's types.
pub fn is_module_type(type_name: &str) -> bool {
    type_name == LOADING || KeyFamily::of_type(type_name).is_some()
}

impl KeyFamily {
    pub const ALL: [Self; 7] =
        [Self::Bf, Self::Cf, Self::Cbf, Self::Wbf, Self::Cms, Self::Topk, Self::Tdigest];

    /// Returns the family with this name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|family| family.name().eq_ignore_ascii_case(name))
    }

    /// Returns the family of a type, named as `TYPE` names it.
    pub fn of_type(type_name: &str) -> Option<Self> {
        match type_name {
            "CMSk-TYPE" => Some(Self::Cms),
            "TopK-TYPE" | WINDOWED_TOPK => Some(Self::Topk),
            "TDIS-TYPE" | WINDOWED_TDIGEST => Some(Self::Tdigest),
            _ => kind_named(type_name.as_bytes()).map(|kind| Self::of_filter(kind.family)),
        }
    }

    /// Converts one of the core's families of filters.
    pub fn of_filter(family: Family) -> Self {
        Self::named(family.prefix).expect("a family of filters")
    }

    /// Returns the family of a key that has this type, or `None` if the key is missing.
    ///
    /// It fails if the key holds neither a whole filter nor a sketch.
    pub fn of_key(key: &[u8], type_name: &str) -> Result<Option<Self>> {
        match (Self::of_type(type_name), type_name) {
            (None, LOADING) => {
                fail!(NotReady, "{} is not ready: LOADCHUNK has not finished it", quoted(key))
            }
            (Some(_), _) | (_, "none") => Ok(Self::of_type(type_name)),
            _ => fail!(WrongType, "{} holds a {type_name}, not a filter or a sketch", quoted(key)),
        }
    }

    /// Returns the name in lower case, such as `bf`.
    pub fn name(self) -> &'static str {
        ["bf", "cf", "cbf", "wbf", "cms", "topk", "tdigest"][self as usize]
    }

    /// Returns the full name of one of the family's commands, such as `BF.ADD`.
    pub fn command(self, verb: &str) -> String {
        format!("{self}.{verb}")
    }

    pub fn is_filter(self) -> bool {
        matches!(self, Self::Bf | Self::Cf | Self::Cbf | Self::Wbf)
    }

    /// Returns whether adding an item a second time changes what the key says.
    pub fn counts_repeats(self) -> bool {
        !matches!(self, Self::Bf | Self::Wbf)
    }
}

/// Formats as the command prefix, such as `BF`.
impl fmt::Display for KeyFamily {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name().to_ascii_uppercase())
    }
}
