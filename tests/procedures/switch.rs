//! Changing the module under live writes, and changing it back: docs/migrating.md.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use harness::{Launch, Server, Words, cluster, wait_for_agreement, wait_until};
use redis::cluster::ClusterClientBuilder;

use crate::manual::{blocks, run};
use crate::writer::{Connection, Key, Writer, connect_to};

const PAGE: &str = "migrating.md";

/// Returns the modules to change to, in turn. Between equal modules the way back would show nothing
/// more.
fn there_and_back<'a>(old: &'a Launch, new: &'a Launch) -> Vec<&'a Launch> {
    if old == new { vec![new] } else { vec![new, old] }
}

/// Moves from RedisBloom with downtime, back, and over again for good.
pub fn by_restart(redisbloom: &Launch, bloomline: &Launch) {
    let [go_native] = blocks(PAGE, "Afterwards");
    let mut server = redisbloom.clone().start();
    for (turn, module) in [bloomline, redisbloom, bloomline].into_iter().enumerate() {
        for prefix in ["BF", "CF"] {
            server.client().run(format!("{prefix}.ADD {prefix}{turn} item"));
        }
        server.restart_with_module_of(module);
    }
    let mut c = server.client();
    for turn in 0..3 {
        for prefix in ["BF", "CF"] {
            assert_eq!(c.int(format!("{prefix}.EXISTS {prefix}{turn} item")), 1);
        }
    }
    run(&go_native, server.dir(), &[("new", server.port)]);
    c.run("CF.ADD later item");
    assert_eq!(c.say("TYPE later"), "BLcuckoo-");
}

pub fn by_failover(old: &Launch, new: &Launch, keys: &[Key]) {
    let [follow, hand_over] = blocks(PAGE, "With `FAILOVER`");
    let [preflight] = blocks(PAGE, "Before you move");
    let [verify] = blocks(PAGE, "Checking a replica");
    let servers = [old, new].map(|launch| launch.clone().start());
    let (ports, turn) = (servers.each_ref().map(|it| it.port), AtomicUsize::new(0));
    let connect = || connect_to(ports[turn.fetch_add(1, Relaxed) % 2]);
    let step = |script: &str, from: usize| {
        run(script, servers[0].dir(), &[("old", ports[from]), ("new", ports[1 - from])]);
    };

    let writer = Writer::during(keys, &connect, |writer| {
        step(&preflight, 0);
        for from in [0, 1] {
            step(&follow, from);
            writer.goes_on();
            step(&hand_over, from);
            writer.goes_on();
            // The old primary must also be able to load what the new one saves.
            let (old_primary, new_primary) = (&servers[from], &servers[1 - from]);
            assert_eq!(new_primary.client().info("role"), "master");
            new_primary.client().ok("DEBUG CHANGE-REPL-ID");
            let snapshots = new_primary.client().info_number("sync_full");
            new_primary.client().run("CLIENT KILL TYPE replica");
            wait_until("a resync", || new_primary.client().info_number("sync_full") > snapshots);
            old_primary.catch_up(new_primary);
        }
    });
    servers[1].catch_up(&servers[0]);
    step(&verify, 0);
    turn.store(0, Relaxed);
    writer.assert_nothing_is_missing();
}

pub fn under_sentinel(old: &Launch, new: &Launch, keys: &[Key]) {
    let [hand_over] = blocks(PAGE, "Under Sentinel");
    let mut servers = [(); 2].map(|()| old.clone().start());
    servers[1].follow(&servers[0]);
    let monitor = format!("sentinel monitor mymaster 127.0.0.1 {} 1", servers[0].port);
    let sentinel = Launch::with_module(None).config(&monitor).flag("--sentinel").start();
    let connect = || {
        let ask = "SENTINEL GET-MASTER-ADDR-BY-NAME mymaster".command();
        connect_to(ask.query::<(String, u16)>(&mut *connect_to(sentinel.port)?)?.1)
    };
    let is_eligible = |replica: &Server| {
        let known: Vec<HashMap<String, String>> =
            sentinel.client().get("SENTINEL REPLICAS mymaster");
        let wanted = [("flags", "slave"), ("role-reported", "slave"), ("master-link-status", "ok")];
        let mut entries = known.iter().filter(|it| it["port"] == replica.port.to_string());
        entries.any(|it| wanted.iter().all(|&(field, value)| it[field] == value))
    };
    let restart_as_replica = |replica: &mut Server, module: &Launch, primary: &Server| {
        replica.launch =
            replica.launch.clone().config(&format!("replicaof 127.0.0.1 {}", primary.port));
        replica.restart_with_module_of(module);
        replica.catch_up(primary);
    };

    let writer = Writer::during(keys, &connect, |writer| {
        for module in there_and_back(old, new) {
            let [primary, replica] = &mut servers;
            restart_as_replica(replica, module, primary);
            wait_until("Sentinel would choose the replica", || is_eligible(replica));
            run(&hand_over, primary.dir(), &[("old", primary.port), ("sentinel", sentinel.port)]);
            writer.goes_on();
            restart_as_replica(primary, module, replica);
            servers.reverse();
        }
    });
    writer.assert_nothing_is_missing();
}

pub fn on_a_cluster(old: &Launch, new: &Launch, keys: &[Key]) {
    const SHARDS: usize = 2;
    let [hand_over] = blocks(PAGE, "On a cluster");
    let mut nodes = cluster(vec![old.clone(); 2 * SHARDS], SHARDS);
    let client =
        ClusterClientBuilder::new(nodes.iter().map(Server::url)).retries(2).build().unwrap();
    let connect = || Ok(Box::new(client.get_connection()?) as Connection);
    let restart_replicas = |nodes: &mut [Server], module: &Launch| {
        let (primaries, replicas) = nodes.split_at_mut(SHARDS);
        replicas.iter_mut().for_each(|replica| replica.restart_with_module_of(module));
        replicas.iter().zip(primaries).for_each(|(replica, primary)| replica.catch_up(primary));
    };

    let writer = Writer::during(keys, &connect, |writer| {
        for module in there_and_back(old, new) {
            restart_replicas(&mut nodes, module);
            for (primary, replica) in nodes.iter().zip(&nodes[SHARDS..]) {
                wait_for_agreement(&nodes);
                run(&hand_over, replica.dir(), &[("old", primary.port), ("new", replica.port)]);
                writer.goes_on();
            }
            nodes.rotate_left(SHARDS);
            restart_replicas(&mut nodes, module);
        }
    });
    writer.assert_nothing_is_missing();
}
