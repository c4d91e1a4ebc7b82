//! The threads of a mirror: one for each node that has some of its keys.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::shard::Shard;
use super::shared::Shared;
use crate::connection::{Address, Close, Interrupter, lock};
use crate::error::{Error, ErrorKind};

/// The node that a thread follows. The first thread has none, and only finds each shard's node.
pub type Node = Option<Address>;

/// A mirror in one process.
pub struct Threads {
    pub shared: Shared,
    /// What each thread runs.
    body: fn(&Arc<Self>, Node),
    state: Mutex<State>,
    changed: Condvar,
    /// Held while closing, so that a second call returns only when the first has finished.
    closing: Mutex<()>,
}

#[derive(Default)]
struct State {
    inboxes: HashMap<Node, Inbox>,
    handles: Vec<JoinHandle<()>>,
    is_closed: bool,
}

/// How other threads reach a running thread.
#[derive(Default)]
struct Inbox {
    shards: Vec<Shard>,
    interrupter: Option<Interrupter>,
}

impl Threads {
    pub fn new(shared: Shared, body: fn(&Arc<Self>, Node)) -> Self {
        let (state, changed, closing) = Default::default();
        Self { shared, body, state, changed, closing }
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.state).is_closed
    }

    /// Gives shards to the thread of a node, which is started if there is none. If that fails, the
    /// shards come back with the cause.
    pub fn give(
        self: &Arc<Self>,
        node: Node,
        shards: Vec<Shard>,
    ) -> Result<(), (Vec<Shard>, Error)> {
        let mut state = lock(&self.state);
        if state.is_closed {
            return Ok(());
        }
        if !state.inboxes.contains_key(&node) {
            let (threads, own_node) = (Arc::clone(self), node.clone());
            let builder = thread::Builder::new().name("bloomline-mirror".to_owned());
            match builder.spawn(move || (threads.body)(&threads, own_node)) {
                Ok(handle) => {
                    state.handles.retain(|handle| !handle.is_finished());
                    state.handles.push(handle);
                }
                Err(why) => {
                    let message = format!("cannot start a thread for the mirror: {why}");
                    return Err((shards, Error::new(ErrorKind::OutOfMemory, message)));
                }
            }
        }
        state.inboxes.entry(node).or_default().shards.extend(shards);
        self.changed.notify_all();
        Ok(())
    }

    /// Moves the shards in a thread's inbox to `own`. Returns false if the thread is to end, because
    /// it has no shard or the mirror is closed.
    pub fn collect(&self, node: &Node, own: &mut Vec<Shard>) -> bool {
        let mut state = lock(&self.state);
        state.inboxes.get_mut(node).into_iter().for_each(|inbox| own.append(&mut inbox.shards));
        let goes_on = !own.is_empty() && !state.is_closed;
        if !goes_on {
            state.inboxes.remove(node);
        }
        goes_on
    }

    /// Waits for this long, or until there is something to [`Self::collect`].
    pub fn sleep(&self, node: &Node, time: Duration) {
        let is_idle = |state: &mut State| {
            !state.is_closed && state.inboxes.get(node).is_none_or(|it| it.shards.is_empty())
        };
        drop(self.changed.wait_timeout_while(lock(&self.state), time, is_idle));
    }

    /// Records the means to end a thread's poll. An interrupter keeps its socket open, so it must be
    /// removed with its connection.
    pub fn set_interrupter(&self, node: &Node, interrupter: Option<Interrupter>) {
        let mut state = lock(&self.state);
        interrupter.iter().filter(|_| state.is_closed).for_each(Interrupter::interrupt);
        state.inboxes.get_mut(node).map(|inbox| inbox.interrupter = interrupter).unwrap_or(());
    }
}

impl Close for Threads {
    fn close(&self) {
        let _closing = lock(&self.closing);
        let mut state = lock(&self.state);
        state.is_closed = true;
        state.inboxes.values().flat_map(|it| &it.interrupter).for_each(Interrupter::interrupt);
        let handles = std::mem::take(&mut state.handles);
        drop(state);
        self.changed.notify_all();
        handles.into_iter().for_each(|handle| _ = handle.join());
        self.shared.copies.clear();
        self.shared.note_progress();
    }
}
