//! The one place where the module starts a thread.

use std::thread::{Builder, JoinHandle};

/// Runs `work` on a new thread, or returns `None` if the system refuses one.
///
/// Each task has its own thread, so that a short task never queues behind a long one. A task handles
/// at least a megabyte, which takes far longer than starting the thread.
pub fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<JoinHandle<T>> {
    Builder::new().name("bloomline".to_owned()).spawn(work).ok()
}
