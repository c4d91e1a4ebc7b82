//! The module's families of commands, and the types of their keys.

use std::fmt;

use anyhow::{Result, bail};
use bloomline_core::codec::value;
use bloomline_core::filter::catalog::{Entry, KINDS};
use clap::ValueEnum;

use crate::report::quoted;

/// The type of a key of which `LOADCHUNK` has given only a part.
pub const LOADING: &str = "BLloading";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Family {
    Bf,
    Cf,
    Cbf,
    Wbf,
    Cms,
    Topk,
    Tdigest,
}

/// The core's entry for a type of filter.
pub fn filter_kind(type_name: &str) -> Option<&'static Entry> {
    KINDS.iter().find(|kind| kind.type_name == type_name)
}

/// Whether RedisBloom lacks the type.
pub fn is_native(type_name: &str) -> bool {
    type_name == LOADING || filter_kind(type_name).is_some_and(|kind| kind.tag.is_some())
}

pub fn is_ours(type_name: &str) -> bool {
    type_name == LOADING || Family::of_type(type_name).is_some()
}

impl Family {
    pub fn of_type(type_name: &str) -> Option<Self> {
        match type_name {
            "CMSk-TYPE" => Some(Self::Cms),
            "TopK-TYPE" => Some(Self::Topk),
            "TDIS-TYPE" => Some(Self::Tdigest),
            _ => filter_kind(type_name).map(|kind| Self::of_filter(kind.family)),
        }
    }

    pub fn of_filter(family: value::Family) -> Self {
        Self::from_str(family.prefix, true).expect("a family of filters")
    }

    /// None if the key is missing; an error if it is no filter or sketch.
    pub fn of_key(key: &[u8], type_name: &str) -> Result<Option<Self>> {
        match (Self::of_type(type_name), type_name) {
            (None, LOADING) => bail!("{} is not ready: LOADCHUNK has not finished it", quoted(key)),
            (Some(_), _) | (_, "none") => Ok(Self::of_type(type_name)),
            _ => bail!("{} holds a {type_name}, not a filter or a sketch", quoted(key)),
        }
    }

    /// As `--family` takes it.
    pub fn name(self) -> &'static str {
        ["bf", "cf", "cbf", "wbf", "cms", "topk", "tdigest"][self as usize]
    }

    pub fn command(self, verb: &str) -> String {
        format!("{self}.{verb}")
    }

    pub fn is_filter(self) -> bool {
        matches!(self, Self::Bf | Self::Cf | Self::Cbf | Self::Wbf)
    }

    /// Whether adding an item again changes what the key says.
    pub fn counts_repeats(self) -> bool {
        !matches!(self, Self::Bf | Self::Wbf)
    }
}

/// As commands begin.
impl fmt::Display for Family {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name().to_ascii_uppercase())
    }
}
