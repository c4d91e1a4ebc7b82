//! Bytes at rest and in transit (docs/format.md). Nothing here names a kind.

pub mod damage;
pub mod fields;
pub mod value;
