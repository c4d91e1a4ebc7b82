//! Gathering the calls that many threads make at about the same time into one batch.
//!
//! There is no thread for this, and no delay for a caller who is alone. The first caller to join a
//! batch waits until the batch before it has returned, and then sends it for all who have joined.

use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use super::per_process::lock;

/// After this long a batch stops waiting for the one before, which may be stuck.
const MAX_WAIT: Duration = Duration::from_millis(5);

/// A queue of calls of type `C`, each of which has a result of type `R`.
pub(super) struct Lane<C, R> {
    state: Mutex<State<C, R>>,
    returned: Condvar,
}

struct State<C, R> {
    /// The batch that has not been sent yet, and the place for its results.
    calls: Vec<C>,
    results: Arc<OnceLock<Vec<R>>>,
    /// The numbers of the latest batch that was sent, and of the latest that has returned.
    sent: u64,
    returned: u64,
}

/// Wakes those who wait for a batch when it is dropped, so that a panic leaves none waiting.
struct InFlight<'a, C, R> {
    lane: &'a Lane<C, R>,
    number: u64,
    results: &'a OnceLock<Vec<R>>,
    outcome: Vec<R>,
}

impl<C, R> Default for Lane<C, R> {
    fn default() -> Self {
        let state = State { calls: Vec::new(), results: Arc::default(), sent: 0, returned: 0 };
        Self { state: Mutex::new(state), returned: Condvar::new() }
    }
}

impl<C, R: Clone> Lane<C, R> {
    /// Returns the result of `call`. If this thread sends the batch, it does so with `send`, which
    /// must return one result for each call.
    pub fn join(&self, call: C, send: impl FnOnce(Vec<C>) -> Vec<R>) -> R {
        let mut state = lock(&self.state);
        let (place, results) = (state.calls.len(), Arc::clone(&state.results));
        state.calls.push(call);
        if place == 0 {
            let is_busy = |state: &mut State<C, R>| state.returned < state.sent;
            let waited = self.returned.wait_timeout_while(state, MAX_WAIT, is_busy);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            (state.sent, state.results) = (state.sent + 1, Arc::default());
            let (calls, number) = (std::mem::take(&mut state.calls), state.sent);
            drop(state);
            let mut flight =
                InFlight { lane: self, number, results: &results, outcome: Vec::new() };
            flight.outcome = send(calls);
        } else {
            drop(state);
        }
        results.wait().get(place).expect("the thread that sent the batch has panicked").clone()
    }
}

impl<C, R> Drop for InFlight<'_, C, R> {
    fn drop(&mut self) {
        let mut state = lock(&self.lane.state);
        state.returned = state.returned.max(self.number);
        let has_next = !state.calls.is_empty();
        drop(state);
        if has_next {
            self.lane.returned.notify_one();
        }
        self.results.get_or_init(|| std::mem::take(&mut self.outcome));
    }
}
