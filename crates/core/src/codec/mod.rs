//! Bytes at rest and in transit (docs/format.md). Nothing here names a kind.

pub mod chunks;
pub mod error;
pub mod fields;
pub mod file;
pub mod format;
pub mod header;
pub mod lines;
pub mod payload;
pub mod regions;
pub mod stamp;
pub mod value;
