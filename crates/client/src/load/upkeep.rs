//! Keeping a load's claims and temporary keys alive, and removing them when it ends early.
//!
//! The server ends both by itself once the loader falls silent. So a thread renews them, and removing
//! them is only a courtesy, which is tried once and briefly.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;
use std::{process, thread};

use crate::connection::{Client, Operation, lock};
use crate::error::{Error, ErrorKind, Result};
use crate::interrupt;

/// A tenth of a claim's lifetime, so that a renewal can be very late.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(3);
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(2);

/// Something on the server that ends unless it is renewed.
struct Held {
    renew: Operation,
    remove: Operation,
}

struct Shared {
    client: Client,
    /// What is held on the server, by the name of its key.
    held: Mutex<BTreeMap<Vec<u8>, Held>>,
    /// The first renewal that was refused. The flag spares each add the lock.
    failure: Mutex<Option<Error>>,
    has_failed: AtomicBool,
    /// Locked while a load switches its shards to the new list.
    switching: Mutex<()>,
}

/// Renews what a load holds on the server. Dropping it removes all that is still held.
pub(super) struct Upkeep {
    shared: Arc<Shared>,
    process: u32,
    /// Dropping this ends the thread.
    stop: Option<Sender<()>>,
}

/// Lets another thread remove what a load holds on the server, before the process exits.
#[derive(Clone, Default)]
pub struct Canceller(Arc<Mutex<Weak<Shared>>>);

impl Canceller {
    /// Makes the running load fail, and leaves its keys as they were. A load that has begun to
    /// switch its shards is allowed to finish that first.
    pub fn cancel(&self) {
        let Some(shared) = lock(&self.0).upgrade() else { return };
        let _no_switch_is_under_way = lock(&shared.switching);
        shared.remove_all();
    }
}

impl Upkeep {
    pub fn start(client: &Client, canceller: &Canceller) -> Result<Self> {
        let (held, failure, has_failed, switching) = Default::default();
        let shared =
            Arc::new(Shared { client: client.clone(), held, failure, has_failed, switching });
        *lock(&canceller.0) = Arc::downgrade(&shared);
        let ((stop, stopped), renewer) = (mpsc::channel(), Arc::clone(&shared));
        let renew = move || {
            while stopped.recv_timeout(RENEWAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                renewer.renew_all();
            }
        };
        thread::Builder::new().name("bloomline-upkeep".to_owned()).spawn(renew).map_err(|why| {
            Error::new(ErrorKind::OutOfMemory, format_args!("cannot start a thread: {why}"))
        })?;
        Ok(Self { shared, process: process::id(), stop: Some(stop) })
    }

    pub fn client(&self) -> &Client {
        &self.shared.client
    }

    /// From now on sends `renew` every few seconds, and `remove` at the end.
    pub fn hold(&self, key: &[u8], renew: Operation, remove: Operation) {
        lock(&self.shared.held).insert(key.to_vec(), Held { renew: renew.repeatable(), remove });
    }

    /// Stops looking after a key that no longer needs it.
    pub fn forget(&self, key: &[u8]) {
        lock(&self.shared.held).remove(key);
    }

    /// Fails if a renewal has shown that the load cannot succeed. This does no I/O.
    pub fn check(&self) -> Result<()> {
        if self.process != process::id() {
            let message = "the load belongs to the process that this one was forked from";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let failure =
            self.shared.has_failed.load(Relaxed).then(|| lock(&self.shared.failure).clone());
        failure.flatten().map_or(Ok(()), Err)
    }

    /// Keeps a [`Canceller`] waiting for as long as the result lives.
    pub fn begin_switch(&self) -> MutexGuard<'_, ()> {
        lock(&self.shared.switching)
    }
}

impl Drop for Upkeep {
    fn drop(&mut self) {
        if self.process == process::id() {
            interrupt::deferred(|| self.shared.remove_all());
        } else {
            // The load is the parent's, and so is the thread, which may have held the channel's lock.
            std::mem::forget(self.stop.take());
        }
    }
}

impl Shared {
    fn renew_all(&self) {
        let (keys, batch): (Vec<_>, Vec<_>) =
            lock(&self.held).iter().map(|(key, held)| (key.clone(), held.renew.clone())).unzip();
        for (key, reply) in keys.iter().zip(self.client.send(&batch)) {
            // Any other failure may pass before the claim has ended.
            if let Some(why) = reply.err().filter(|why| why.kind() == ErrorKind::Changed) {
                lock(&self.failure).get_or_insert(why.for_key(key));
                self.has_failed.store(true, Relaxed);
            }
        }
    }

    fn remove_all(&self) {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        let held = std::mem::take(&mut *lock(&self.held));
        for (key, held) in held {
            let Ok(node) = self.client.node_of(&key) else { return };
            by_node.entry(node).or_default().push(held.remove);
        }
        for (node, batch) in by_node {
            if let Ok(mut connection) = self.client.dedicated(&node, REMOVAL_TIMEOUT) {
                let _they_end_by_themselves = connection.send(&batch);
            }
        }
    }
}
