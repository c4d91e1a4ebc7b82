//! Keeping up with what the Sentinels say.
//!
//! After a failover the old primary goes on answering for several seconds, and nothing in its replies
//! shows that it has been replaced. So a long-lived client has a thread for each Sentinel, which asks
//! it a few times a second. One Sentinel that hangs then does not delay the others.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::address::Address;
use super::connector::Connector;
use super::per_process::lock;
use super::sentinel::{self, View};
use super::socket::Connection;
use super::url::Sentinels;

const MAX_INTERVAL: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(1);

/// What the Sentinels say of one server.
pub enum Standing {
    /// The client's URL names no Sentinels.
    NoSentinels,
    /// It was the primary at this time, and no failover had begun.
    PrimaryAt(Instant),
    /// Another server is the primary, or is being promoted.
    Replaced,
    /// No Sentinel answers, or one has yet to be asked.
    Unknown,
}

#[derive(Clone)]
enum Answer {
    Awaited,
    Failed,
    /// The view, and when it was asked for.
    Given(View, Instant),
}

struct State {
    /// The latest answer of each Sentinel.
    answers: Vec<Answer>,
    interval: Duration,
    is_stopped: bool,
}

struct Shared {
    state: Mutex<State>,
    stopped: Condvar,
    changes: AtomicU64,
}

/// The threads that ask the Sentinels. Dropping it ends them.
pub(super) struct SentinelWatch {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl SentinelWatch {
    pub fn start(connector: &Connector, sentinels: &Sentinels) -> Self {
        let answers = vec![Answer::Awaited; sentinels.addresses.len()];
        let state = Mutex::new(State { answers, interval: MAX_INTERVAL, is_stopped: false });
        let shared = Arc::new(Shared { state, stopped: Condvar::new(), changes: 0.into() });
        // A Sentinel whose thread cannot start stays awaited, so no server is vouched for.
        let start = |index| {
            let (shared, connector, sentinels) =
                (Arc::clone(&shared), connector.clone(), sentinels.clone());
            let builder = thread::Builder::new().name("bloomline-sentinel".to_owned());
            builder.spawn(move || shared.keep_asking(&connector, &sentinels, index)).ok()
        };
        Self { threads: (0..sentinels.addresses.len()).filter_map(start).collect(), shared }
    }

    /// Returns a number that rises whenever a Sentinel changes its view.
    pub fn changes(&self) -> u64 {
        self.shared.changes.load(Relaxed)
    }

    /// Returns the standing of a server, and from now on asks several times in each `lease`.
    pub fn standing_of(&self, server: &Address, lease: Duration) -> Standing {
        let mut state = lock(&self.shared.state);
        state.interval = state.interval.min(lease / 4);
        let given = state.answers.iter().filter_map(|answer| match answer {
            Answer::Given(view, asked_at) => Some((view, *asked_at)),
            Answer::Awaited | Answer::Failed => None,
        });
        let latest = given.clone().map(|(view, _)| view).max_by_key(|view| view.rank());
        // Only the Sentinel that leads a failover knows of it at first, so the oldest answer counts.
        match latest.zip(given.map(|(_, asked_at)| asked_at).min()) {
            Some((view, _)) if view.is_promoting || view.primary != *server => Standing::Replaced,
            _ if state.answers.iter().any(|it| matches!(it, Answer::Awaited)) => Standing::Unknown,
            Some((_, asked_at)) => Standing::PrimaryAt(asked_at),
            None => Standing::Unknown,
        }
    }
}

impl Shared {
    fn keep_asking(&self, connector: &Connector, sentinels: &Sentinels, index: usize) {
        let (mut connection, mut last_view) = (None::<Connection>, None);
        loop {
            let asked_at = Instant::now();
            let address = &sentinels.addresses[index];
            let open = connection.take().filter(Connection::is_still_open);
            let open = open.or_else(|| sentinel::open(connector, sentinels, address, TIMEOUT).ok());
            let view = open.and_then(|open| sentinel::ask(connection.insert(open), sentinels).ok());
            connection.take_if(|_| view.is_none());
            if view.is_some() && view != last_view {
                last_view.clone_from(&view);
                self.changes.fetch_add(1, Relaxed);
            }
            let mut state = lock(&self.state);
            state.answers[index] = view.map_or(Answer::Failed, |it| Answer::Given(it, asked_at));
            let pause = state.interval.saturating_sub(asked_at.elapsed());
            match self.stopped.wait_timeout_while(state, pause, |state| !state.is_stopped) {
                Ok((state, _)) if !state.is_stopped => {}
                _ => return,
            }
        }
    }
}

impl Drop for SentinelWatch {
    fn drop(&mut self) {
        lock(&self.shared.state).is_stopped = true;
        self.shared.stopped.notify_all();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
