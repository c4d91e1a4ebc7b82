//! The servers, proxies and processes of one run.

use bloomline_client::{Client, Settings, SharedFilter};
use harness::proxy::Proxy;
use harness::sentinel::Sentinel;
use harness::{Server, cluster, wait_until};
use tempfile::TempDir;

use super::processes::{KEY, Log, Process, READERS, WRITERS, writer_of};
use crate::support::launch;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topology {
    /// One server, with a proxy before each reader and one of the writers.
    Alone,
    /// A primary and its replica.
    Sentinel,
    /// Two primaries, and a replica of the first.
    Cluster,
}

/// The fields are dropped in this order.
pub struct World {
    pub readers: Vec<Process>,
    writers: Vec<Process>,
    pub filter: SharedFilter,
    pub keys: Vec<String>,
    pub proxies: Vec<Proxy>,
    pub sentinel: Option<Sentinel>,
    /// The first is a primary, and the last is its replica if it has one.
    pub servers: Vec<Server>,
    added: Vec<Log>,
    /// How many entries of each reader's log of absent items have been judged.
    judged: Vec<u64>,
    folder: TempDir,
}

impl World {
    pub fn start(topology: Topology) -> Self {
        let (servers, shards) = match topology {
            Topology::Alone => {
                let launch = launch().settings("bf-mirror-lease 300 bf-max-mirror-bytes 150000");
                (vec![launch.durable().start()], None)
            }
            Topology::Sentinel => (vec![launch().start(), launch().start()], Some(2)),
            Topology::Cluster => (cluster(vec![launch(), launch(), launch()], 2), Some(4)),
        };
        let sentinel = (topology == Topology::Sentinel).then(|| {
            servers[1].follow(&servers[0]);
            Sentinel::watching(servers[0].port)
        });
        let url = sentinel.as_ref().map_or(servers[0].url(), Sentinel::url);
        let proxied = if topology == Topology::Alone { READERS + 1 } else { 0 };
        let proxies: Vec<_> = (0..proxied).map(|_| Proxy::to(&servers[0])).collect();
        let settings = Settings { shards, ..Settings::bloom(1e-6) };
        let filter = Client::connect(&url).unwrap().create(KEY, &settings).unwrap();
        let keys = match shards {
            Some(shards) => (0..shards).map(|shard| format!("{KEY}:{shard}")).collect(),
            None => vec![KEY.to_owned()],
        };

        let folder = TempDir::with_prefix("bloomline-").unwrap();
        let mut urls = proxies.iter().map(Proxy::url);
        let mut start = |part, number| {
            let url = urls.next().unwrap_or(url.clone());
            Process::start(part, number, &url, shards, folder.path())
        };
        let readers = (0..READERS).map(|number| start("reader", number)).collect();
        let writers = (0..WRITERS).map(|number| start("writer", number)).collect();
        let added = (0..WRITERS).map(|it| Log::open(folder.path(), "added", it)).collect();
        let judged = vec![0; READERS as usize];
        let mut world = Self {
            readers,
            writers,
            filter,
            keys,
            proxies,
            sentinel,
            servers,
            added,
            judged,
            folder,
        };
        world.wait_for_recovery();
        world
    }

    fn logs(&self, name: &str) -> Vec<Log> {
        (0..READERS).map(|reader| Log::open(self.folder.path(), name, reader)).collect()
    }

    /// Waits until the writer that has no proxy has added some more.
    pub fn wait_for_adds(&self) {
        let log = self.added.last().unwrap();
        let goal = log.len() + 20;
        wait_until("the writer goes on", || log.len() >= goal);
    }

    /// Waits until each reader's own copy has answered for a later add of each writer.
    pub fn wait_for_recovery(&mut self) {
        let latest = |log: &Log| log.len().checked_sub(1).map_or(0, |last| log.get(last));
        let before: Vec<_> = self.added.iter().map(latest).collect();
        for log in self.logs("seen") {
            let (mut next, mut has_seen) = (log.len(), [false; WRITERS as usize]);
            wait_until("the mirrors answer again", || {
                assert!(self.readers.iter_mut().chain(&mut self.writers).all(Process::is_running));
                let end = log.len();
                for number in (std::mem::replace(&mut next, end)..end).map(|it| log.get(it)) {
                    has_seen[writer_of(number)] |= number > before[writer_of(number)];
                }
                !has_seen.contains(&false)
            });
        }
    }

    /// Returns those of the items that the primary holds.
    fn held(&self, items: Vec<String>) -> Vec<String> {
        let found = self.filter.contains_many(&items).unwrap();
        items.into_iter().zip(found).filter(|(_, found)| *found).map(|(item, _)| item).collect()
    }

    /// Returns the logged items that have not been lost.
    pub fn live_items(&self) -> Vec<String> {
        self.held(self.added.iter().flat_map(Log::items).collect())
    }

    /// Returns the items that a reader has called absent since the last call, and that are not.
    pub fn wrong_answers(&mut self) -> Vec<String> {
        let logs = self.logs("absent");
        let mut items = Vec::new();
        for (log, judged) in logs.iter().zip(&mut self.judged) {
            let start = std::mem::replace(judged, log.len());
            items.extend((start..*judged).map(|index| log.get(index).to_string()));
        }
        self.held(items)
    }
}
