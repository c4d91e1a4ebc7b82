//! The `TDIGEST` family: quantiles of a stream of numbers, or of its latest part.

/// Makes the text of one of RedisBloom's errors.
macro_rules! error {
    ($text:literal) => {
        concat!("ERR T-Digest: ", $text)
    };
}

mod merge;
mod read;
mod write;

use std::ffi::CStr;

use bloomline_core::codec::value::Family;
use bloomline_core::sketch::tdigest::{FAMILY, TDigest, WindowedTDigest};
use bloomline_core::sketch::window::Timeline;

use crate::server::Access::{Insert, Read};
use crate::server::{Declaration, Error, Keys, Param, ValueType};
use crate::verbs::sketch::window::{self, HasWindow};
use crate::verbs::sketch::{self, Sketch};
use crate::verbs::table::ONLY_KEY;

impl Sketch for TDigest {
    const FAMILY: Family = FAMILY;
    const MISSING: &'static str = error!("key does not exist");
    const EXISTS: &'static str = error!("key already exists");
    const TAKEN: Error = Error::WRONG_TYPE;
    const NO_MEMORY: &'static str = error!("allocation failed");
    const RESERVE_EVENT: &'static CStr = c"tdigest.reserve";
    const ADD_EVENT: &'static CStr = c"tdigest.add";
}

impl HasWindow for TDigest {
    type Windowed = WindowedTDigest;

    fn timeline(windowed: &WindowedTDigest) -> Timeline {
        windowed.timeline()
    }
}

const CREATE: &[Param] = &[Param::KEY, write::COMPRESSION_PARAM, window::PARAM];
const VALUES: &[Param] = &[Param::KEY, Param::new("value", ValueType::Double).multiple()];
const QUANTILES: &[Param] = &[Param::KEY, Param::new("quantile", ValueType::Double).multiple()];
const RANKS: &[Param] = &[Param::KEY, Param::new("rank", ValueType::Integer).multiple()];
const CUTS: &[Param] = &[
    Param::KEY,
    Param::new("low-quantile", ValueType::Double),
    Param::new("high-quantile", ValueType::Double),
];

#[rustfmt::skip]
pub(crate) fn declare() -> Declaration {
    sketch::declare::<TDigest>(|d| {
        d.command("create", Insert, CREATE, write::create, "Creates an empty t-digest, of all time or of a window").fast = true;
        d.command("add", Insert, VALUES, write::add, "Adds values");
        d.command("reset", Insert, ONLY_KEY, write::reset, "Empties the digest and keeps its compression and window").fast = true;
        d.command("merge", Insert, merge::PARAMS, merge::merge, "Adds digests to a digest, or replaces it by them").keys = Keys::Counted;
        d.command("min", Read, ONLY_KEY, read::min, "Returns the least value").fast = true;
        d.command("max", Read, ONLY_KEY, read::max, "Returns the greatest value").fast = true;
        d.command("quantile", Read, QUANTILES, read::quantile, "Estimates the values at quantiles").fast = true;
        d.command("cdf", Read, VALUES, read::cdf, "Estimates the fraction of observations below each value, with half of those equal to it").fast = true;
        d.command("rank", Read, VALUES, read::rank, "Estimates the number of observations below each value, with half of those equal to it").fast = true;
        d.command("revrank", Read, VALUES, read::reverse_rank, "Estimates the number of observations above each value, with half of those equal to it").fast = true;
        d.command("byrank", Read, RANKS, read::by_rank, "Estimates the values at ranks, from the least").fast = true;
        d.command("byrevrank", Read, RANKS, read::by_reverse_rank, "Estimates the values at ranks, from the greatest").fast = true;
        d.command("trimmed_mean", Read, CUTS, read::trimmed_mean, "Estimates the mean of the values between two quantiles");
        d.report("info", ONLY_KEY, read::info, "Returns the digest's compression, nodes, weights and size");
        sketch::declare_bulk_add::<TDigest>(d, write::bulk_add, Some(window::timeline_in::<TDigest>), "Adds the number on every line of one argument");
        window::declare::<TDigest>(d);
    })
}
