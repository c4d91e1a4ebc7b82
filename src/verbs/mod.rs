//! The commands that families share, each written once. Nothing here names a family: one describes
//! itself with a [`Dialect`].

pub(crate) mod add;
pub(crate) mod bulk;
pub(crate) mod data;
pub(crate) mod defaults;
mod delete;
pub mod dialect;
pub(crate) mod dump;
pub(crate) mod lax;
pub mod options;
pub(crate) mod read;
pub(crate) mod readiness;
pub(crate) mod refusal;
pub(crate) mod sketch;
pub(crate) mod table;
pub(crate) mod target;

pub use dialect::Dialect;
