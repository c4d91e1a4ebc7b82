//! Servers joined into a Redis Cluster.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::{Launch, Server, wait_until};

/// Starts a cluster. The first `primaries` nodes get equal shares of the slots, and any further nodes
/// become their replicas, one for each.
pub fn cluster(launches: Vec<Launch>, primaries: usize) -> Vec<Server> {
    let start = |launch: Launch| {
        let launch = launch.config("cluster-enabled yes").config("cluster-node-timeout 30000");
        launch.config("cluster-allow-replica-migration no").start()
    };
    let nodes: Vec<_> = launches.into_iter().map(start).collect();
    for (index, node) in nodes.iter().enumerate() {
        let mut c = node.client();
        c.ok(format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        if index < primaries {
            let slots: Vec<_> =
                (index * 16384 / primaries..(index + 1) * 16384 / primaries).collect();
            c.ok(("CLUSTER ADDSLOTS", slots));
        }
    }
    for (index, node) in nodes.iter().enumerate() {
        nodes[..index]
            .iter()
            .for_each(|it| node.client().ok(format!("CLUSTER MEET 127.0.0.1 {}", it.port)));
    }
    for (replica, primary) in nodes[primaries..].iter().zip(&nodes) {
        let replicate = format!("CLUSTER REPLICATE {}", primary.node_id());
        wait_until("the replica knows its primary", || {
            replica.client().say(replicate.as_str()) == "OK"
        });
        replica.catch_up(primary);
    }
    for mut c in nodes.iter().map(Server::client) {
        wait_until("the cluster is up", || {
            let map = c.say("CLUSTER NODES");
            c.say("CLUSTER INFO").contains("cluster_state:ok")
                && (map.matches("master").count(), map.matches("slave").count())
                    == (primaries, nodes.len() - primaries)
        });
    }
    nodes
}

/// Waits until all nodes are linked, and know the same primaries, replicas, epochs and slots. An election before
/// that can fail, and the next one is not tried for four times `cluster-node-timeout`.
pub fn wait_for_agreement(nodes: &[Server]) {
    let view = |node: &Server| {
        let map: String = node.client().get("CLUSTER NODES");
        let lines = map.lines().map(|line| line.split(' ').collect::<Vec<_>>());
        let describe = |words: Vec<&str>| match words[2].contains("master") {
            true => [&words[..1], &words[6..]].concat().join(" "),
            // A node votes for a replica only if it knows that replica's primary.
            false => format!("{} follows {}", words[0], words[3]),
        };
        lines.map(describe).collect::<BTreeSet<_>>()
    };
    let is_linked = |node: &Server| !node.client().say("CLUSTER NODES").contains("disconnected");
    wait_until("the nodes are linked", || nodes.iter().all(is_linked));
    wait_until("the nodes agree", || nodes.iter().map(view).collect::<BTreeSet<_>>().len() == 1);
}

impl Server {
    pub fn node_id(&self) -> String {
        self.client().get("CLUSTER MYID")
    }

    /// Promotes this replica by a manual failover, and waits until it is a primary.
    pub fn take_over(&self) {
        let (mut c, mut asked_at) = (self.client(), None::<Instant>);
        wait_until("the replica is promoted", || {
            let is_primary = c.info("role") == "master";
            // A cluster gives a manual failover up after five seconds, as it may on a busy machine.
            if !is_primary && asked_at.is_none_or(|at| at.elapsed() > Duration::from_secs(6)) {
                c.say("CLUSTER FAILOVER");
                asked_at = Some(Instant::now());
            }
            is_primary
        });
    }
}

/// Moves one slot key by key, as `redis-cli --cluster reshard` does. Returns the reply to `MIGRATE`.
pub fn move_slot(slot: i64, from: &Server, to: &Server) -> String {
    let (mut source, mut target) = (from.client(), to.client());
    target.ok(format!("CLUSTER SETSLOT {slot} IMPORTING {}", from.node_id()));
    source.ok(format!("CLUSTER SETSLOT {slot} MIGRATING {}", to.node_id()));
    let keys: Vec<String> = source.get(format!("CLUSTER GETKEYSINSLOT {slot} 100"));
    let reply =
        source.say((((format!("MIGRATE 127.0.0.1 {}", to.port), ""), (0, 120_000, "KEYS")), keys));
    if reply == "OK" {
        for mut c in [target, source] {
            c.ok(format!("CLUSTER SETSLOT {slot} NODE {}", to.node_id()));
        }
    }
    reply
}

/// A migration that sends a snapshot of a slot's keys, and then the writes since. Redis has it from
/// 8.4, and Valkey from 9.0.
pub struct AtomicMigration<'a> {
    from: &'a Server,
    to: &'a Server,
    /// Redis's name for the task. Valkey gives none.
    task: Option<String>,
}

impl<'a> AtomicMigration<'a> {
    pub fn start(slot: i64, from: &'a Server, to: &'a Server) -> Self {
        let mut source = from.client();
        if source.is_valkey() {
            source
                .ok(format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}", to.node_id()));
            return Self { from, to, task: None };
        }
        let task = to.client().get(format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
        Self { from, to, task: Some(task) }
    }

    /// Waits until the slot has moved.
    pub fn finish(self) {
        let (mut source, mut target) = (self.from.client(), self.to.client());
        wait_until("the slot has moved", || match &self.task {
            Some(task) => [&mut source, &mut target]
                .into_iter()
                .all(|c| c.say(("CLUSTER MIGRATION STATUS ID", task)).contains("completed")),
            None => {
                let migrations = source.say("CLUSTER GETSLOTMIGRATIONS");
                assert!(!migrations.contains("failed"), "{migrations}");
                migrations.matches("state success").count() == migrations.matches("EXPORT").count()
            }
        });
    }
}
