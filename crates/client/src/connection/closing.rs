//! Closing a client, and what was opened through it.

use std::sync::Weak;
use std::sync::atomic::Ordering::SeqCst;

use super::client::Client;
use super::state::Close;
use crate::error::Result;

impl Client {
    /// Closes the client's mirrors and connections, and ends its threads. This affects all clones.
    ///
    /// Other threads may be using the client. A command that is under way gets its reply, and later
    /// calls give the error [`Closed`](crate::ErrorKind::Closed). Dropping the client and everything
    /// that was opened through it has the same effect.
    pub fn close(&self) {
        self.shared.is_closed.store(true, SeqCst);
        let state = std::mem::take(&mut *self.state());
        state.dependents.iter().filter_map(Weak::upgrade).for_each(|it| it.close());
    }

    /// Has `dependent` closed when the client is. Fails if that has happened.
    pub(crate) fn close_with(&self, dependent: Weak<dyn Close>) -> Result<()> {
        let mut state = self.state();
        state.dependents.retain(|it| it.strong_count() > 0);
        self.require_open().map(|()| state.dependents.push(dependent))
    }
}
