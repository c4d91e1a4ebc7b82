//! Making one client wait while memory is prepared for its command, so that other clients need not.
//!
//! A command is deferred before it has changed anything. It later runs again from its start, on the
//! main thread, once the server's checks have been repeated (docs/server.md).

pub(super) mod checks;
mod jobs;
mod preparation;

pub use jobs::any_waiting;
pub use preparation::Preparation;
