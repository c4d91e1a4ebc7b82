//! Finding out what servers run, how they are set, and which keys they hold.

mod inventory;
mod listing;
mod nodes;
mod verify;

pub use inventory::{Holdings, Inventory};
pub use listing::{Figures, Listing, list};
pub use verify::{Difference, Verdict, verify};
