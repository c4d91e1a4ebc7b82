//! The membership filters: a folder for each kind, with its codec. Time is an argument.

pub mod bloom;
pub mod catalog;
mod copies;
pub mod counting;
pub mod cuckoo;
mod guard;
mod layered;
mod layers;
mod occupancy;
mod partial;
mod stack;
mod tail;
mod traits;
pub mod window;

#[cfg(test)]
pub(crate) mod tests;

pub use guard::{Guard, Trust};
pub use partial::Partial;
pub use traits::{AddOptions, FilterValue, Insert, Outcome, Query, Remove, Stats};
