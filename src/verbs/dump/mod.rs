//! `SCANDUMP` and `LOADCHUNK`, for every family.

mod counts;
mod header;
mod load;
mod open_dumps;
mod scan;

pub use load::loadchunk;
pub use scan::scandump;
