//! Servers joined into a Redis Cluster.

use std::collections::BTreeSet;

use crate::{Launch, Server, wait_until};

/// Primaries first, each with an equal share of the slots; then one replica for each, if asked.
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

/// Waits until all nodes are linked, and know the same primaries, epochs and slots. An election before that can
/// fail, and the next one is not tried for four times `cluster-node-timeout`.
pub fn wait_for_agreement(nodes: &[Server]) {
    let view = |node: &Server| {
        let map: String = node.client().get("CLUSTER NODES");
        let lines = map.lines().map(|line| line.split(' ').collect::<Vec<_>>());
        let primaries = lines.filter(|words| words[2].contains("master"));
        primaries
            .map(|words| [&words[..1], &words[6..]].concat().join(" "))
            .collect::<BTreeSet<_>>()
    };
    let is_linked = |node: &Server| !node.client().say("CLUSTER NODES").contains("disconnected");
    wait_until("the nodes are linked", || nodes.iter().all(is_linked));
    wait_until("the nodes agree", || nodes.iter().map(view).collect::<BTreeSet<_>>().len() == 1);
}

impl Server {
    pub fn node_id(&self) -> String {
        self.client().get("CLUSTER MYID")
    }
}

/// What `redis-cli --cluster reshard` does for one slot. Returns `MIGRATE`'s reply.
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
