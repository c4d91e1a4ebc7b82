//! The client: its routes, and its pool of idle connections for each node.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use super::address::Address;
use super::backoff::Backoff;
use super::connector::{Connector, Greeting};
use super::operation::{Operation, slot};
use super::options::Options;
use super::per_process::{PerProcess, lock};
use super::routes::{Routes, SlotRange, slot_ranges};
use super::sentinel::find_primary;
use super::sentinel_watch::SentinelWatch;
use super::socket::Connection;
use super::state::{Limits, State};
use super::url::Entry;
use crate::error::{ErrorKind, Result, fail};

/// A thread that finds no idle connection opens one. Beyond this number they are closed after use.
const MAX_IDLE_PER_NODE: usize = 16;

/// A connection to a server, to the primary that Sentinels name, or to a cluster.
///
/// Clones share their connections, and any number of threads can use one at once. After `fork` the
/// child opens connections of its own.
#[derive(Clone)]
pub struct Client {
    pub(super) shared: Arc<Shared>,
    pub(super) limits: Limits,
}

pub(super) struct Shared {
    connector: Connector,
    state: PerProcess<Mutex<State>>,
    pub is_closed: AtomicBool,
    pub is_cluster: AtomicBool,
    pub watches_sentinels: AtomicBool,
}

impl Client {
    /// Connects with the default [`Options`].
    ///
    /// The URL is `redis://[USER:PASSWORD@]HOST[:PORT][/DB]` for a server or any node of a cluster,
    /// `redis+sentinel://HOST:PORT[,HOST:PORT...]/SERVICE[/DB]`, or `unix:///PATH`. `rediss` in place
    /// of `redis` means TLS.
    pub fn connect(url: &str) -> Result<Self> {
        Self::connect_with(url, &Options::default())
    }

    /// Connects with the given options. It fails at once if nothing listens at the URL's address.
    pub fn connect_with(url: &str, options: &Options) -> Result<Self> {
        let client = Self::unconnected(Connector::new(url, options)?);
        let (mut connection, greeting) = client.while_unavailable(|| client.connect_home())?;
        client.shared.is_cluster.store(greeting.is_cluster(), Relaxed);
        if greeting.is_cluster()
            && let Ok(ranges) = ask_slots(&mut connection)
        {
            client.with_routes(|routes| routes.learn_nodes(&ranges))?;
        }
        client.put_back(connection);
        Ok(client)
    }

    fn unconnected(connector: Connector) -> Self {
        let (is_closed, is_cluster, watches_sentinels) = Default::default();
        let state = PerProcess::new(Mutex::default());
        let shared = Shared { connector, state, is_closed, is_cluster, watches_sentinels };
        Self { shared: Arc::new(shared), limits: Limits::NONE }
    }

    fn connect_home(&self) -> Result<(Connection, Greeting)> {
        let home = self.address()?;
        self.connector().connect(&home, self.connect_timeout()).map_err(|why| {
            self.note_failure(&home);
            // Sentinels go on naming a dead primary until they have replaced it.
            let may_fail_over = self.uses_sentinels() && why.kind() == ErrorKind::Connection;
            if may_fail_over { why.with_kind(ErrorKind::Unavailable) } else { why }
        })
    }

    /// Repeats an attempt for as long as a failover or a restart may take.
    pub(super) fn while_unavailable<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let (mut backoff, limit) = (Backoff::new(), self.retry_for());
        loop {
            match attempt() {
                Err(why) if why.kind() == ErrorKind::Unavailable && backoff.allows_retry(limit) => {
                    backoff.wait()?;
                }
                outcome => return outcome,
            }
        }
    }

    /// Returns a client with the same settings that starts from one node and uses one database.
    /// With `reads_from_replica`, a cluster's replica answers reads itself.
    #[doc(hidden)]
    pub fn for_node(&self, node: &Address, database: i64, reads_from_replica: bool) -> Self {
        let mut connector = self.connector().clone();
        connector.url.entry = Entry::Server(node.clone());
        connector.url.database = database;
        connector.reads_from_replica = reads_from_replica;
        Self::unconnected(connector)
    }

    /// Returns the address of the server that the URL leads to.
    #[doc(hidden)]
    pub fn address(&self) -> Result<Address> {
        self.with_routes(|routes| routes.node_for(None).clone())
    }

    /// Returns the address of the node that is thought to hold `key`.
    #[doc(hidden)]
    pub fn node_of(&self, key: &[u8]) -> Result<Address> {
        self.with_routes(|routes| routes.node_for(Some(slot(key))).clone())
    }

    /// Returns every primary of a cluster, or else the one server.
    #[doc(hidden)]
    pub fn primaries(&self) -> Result<Vec<Address>> {
        let home = self.address()?;
        let mut connection = self.take(&home)?;
        let mut primaries = BTreeSet::from([home]);
        if Greeting::of(&mut connection)?.is_cluster() {
            let ranges = ask_slots(&mut connection)?.into_iter();
            primaries = ranges.filter_map(|range| range.nodes.into_iter().next()).collect();
        }
        self.put_back(connection);
        Ok(primaries.into_iter().collect())
    }

    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }

    pub(crate) fn require_open(&self) -> Result<()> {
        if self.shared.is_closed.load(SeqCst) {
            fail!(Closed, "the client has been closed");
        }
        Ok(())
    }

    pub(super) fn connector(&self) -> &Connector {
        &self.shared.connector
    }

    pub(super) fn uses_sentinels(&self) -> bool {
        matches!(self.connector().url.entry, Entry::Sentinels(_))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(self.shared.state.get(Mutex::default))
    }

    /// Gives access to the routing table. If there is none, it first finds the server to start from.
    pub(super) fn with_routes<T>(&self, access: impl FnOnce(&mut Routes) -> T) -> Result<T> {
        let mut state = self.state();
        self.require_open()?;
        if let Entry::Sentinels(sentinels) = &self.connector().url.entry
            && self.shared.watches_sentinels.load(Relaxed)
        {
            let start = || SentinelWatch::start(self.connector(), sentinels);
            let changes = state.watch.get_or_insert_with(start).changes();
            if std::mem::replace(&mut state.known_changes, changes) != changes {
                state.routes = None;
            }
        }
        if let Some(routes) = &mut state.routes {
            return Ok(access(routes));
        }
        let known_changes = state.known_changes;
        drop(state);
        let home = match &self.connector().url.entry {
            Entry::Server(address) => address.clone(),
            Entry::Sentinels(sentinels) => find_primary(self.connector(), sentinels)?,
        };
        let mut state = self.state();
        // If the Sentinels have changed their view meanwhile, the next call looks again.
        state.known_changes = known_changes;
        Ok(access(state.routes.insert(Routes::new(home))))
    }

    /// Takes an idle connection to a node, or opens one.
    pub(super) fn take(&self, node: &Address) -> Result<Connection> {
        let mut connection = loop {
            let idle = self.state().idle.get_mut(node).and_then(Vec::pop);
            match idle {
                Some(connection) if connection.is_still_open() => break connection,
                Some(_closed) => {}
                None => break self.connector().connect(node, self.connect_timeout())?.0,
            }
        };
        connection.set_timeout(self.reply_timeout()).map(|()| connection)
    }

    /// Keeps a connection whose replies have all been read.
    pub(super) fn put_back(&self, connection: Connection) {
        let mut state = self.state();
        let idle = state.idle.entry(connection.address.clone()).or_default();
        if !connection.is_broken() && idle.len() < MAX_IDLE_PER_NODE && self.require_open().is_ok()
        {
            idle.push(connection);
        }
    }

    /// Drops the connections to a node that has failed or been demoted, and stops relying on it.
    pub(super) fn note_failure(&self, node: &Address) {
        let mut state = self.state();
        state.idle.remove(node);
        match &mut state.routes {
            Some(routes) if !self.uses_sentinels() => routes.avoid(node),
            routes => *routes = None,
        }
    }

    /// Learns all slots from a node that has just redirected a command. If it does not tell, as
    /// when an ACL forbids that, the slots are learned one redirection at a time.
    pub(super) fn refresh_slots(&self, node: &Address) {
        // A replica that answers reads itself must keep getting them.
        if self.connector().reads_from_replica {
            return;
        }
        let Ok(mut connection) = self.take(node) else { return };
        if let Ok(ranges) = ask_slots(&mut connection) {
            let _routes_exist = self.with_routes(|routes| routes.learn_slots(&ranges));
        }
        self.put_back(connection);
    }
}

fn ask_slots(connection: &mut Connection) -> Result<Vec<SlotRange>> {
    let reply = connection.call(&Operation::keyless("CLUSTER", "SLOTS"))?;
    slot_ranges(reply, &connection.address)
}

/// Shows no credentials.
impl fmt::Debug for Client {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.connector().url.entry {
            Entry::Server(address) => write!(out, "Client({address})"),
            Entry::Sentinels(sentinels) => write!(out, "Client(service {:?})", sentinels.service),
        }
    }
}
