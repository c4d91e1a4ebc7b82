//! Redis Cluster: sharded sets, resharding, failover, and filters too large for `MIGRATE`.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use harness::{
    Client, Launch, Server, Words, cluster, items, move_slot, wait_for_agreement, wait_until,
};

use crate::examples::run_example;
use crate::kinds::{KINDS, lines, members};
use crate::replication::HOSTILE_SETTINGS;

fn has_atomic_migration(node: &Server) -> bool {
    let mut c = node.client();
    c.is_at_least(8, 4) || c.say("CLUSTER HELP").contains("MIGRATESLOTS")
}

/// Sends a snapshot of the slot's keys, and then the writes since.
fn migrate_slot(slot: i64, from: &Server, to: &Server) {
    let (mut source, mut target) = (from.client(), to.client());
    if source.is_valkey() {
        source.ok(format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}", to.node_id()));
        wait_until("the slot has moved", || {
            let migrations = source.say("CLUSTER GETSLOTMIGRATIONS");
            assert!(!migrations.contains("failed"), "{migrations}");
            migrations.matches("state success").count() == migrations.matches("EXPORT").count()
        });
    } else {
        let task: String = target.get(format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
        wait_until("the slot has moved", || {
            let status = ("CLUSTER MIGRATION STATUS ID", &task);
            [&mut source, &mut target].into_iter().all(|c| c.say(status).contains("completed"))
        });
    }
}

fn slots_in_use(c: &mut Client) -> Vec<i64> {
    let keys: Vec<String> = c.get("KEYS *");
    let mut slots: Vec<_> = keys.iter().map(|key| c.int(("CLUSTER KEYSLOT", key))).collect();
    slots.sort();
    slots.dedup();
    slots
}

#[test]
fn a_sharded_set_survives_resharding_and_failover_under_writes() {
    const SHARDS: usize = 12;
    let nodes = cluster(vec![Launch::bloomline(); 6], 3);
    let folder = tempfile::tempdir().unwrap();
    let load = |options: &str, items: &[String]| {
        let file = folder.path().join("items.txt");
        std::fs::write(&file, lines(items)).unwrap();
        let args = format!("set {} --cluster --shards {SHARDS} {options}", file.display());
        run_example("load", &nodes[1], &args)
    };
    let loaded = items("loaded", 0..100_000);
    load("--capacity 100000 --error 0.01", &loaded);

    let (done, written) = (AtomicBool::new(false), AtomicUsize::new(0));
    let write = || {
        let client = redis::cluster::ClusterClient::new([nodes[1].url()]).unwrap();
        let mut connection = client.get_connection().unwrap();
        while !done.load(Relaxed) {
            let item = format!("live{}", written.load(Relaxed));
            let shard = crc32fast::hash(item.as_bytes()) as usize % SHARDS;
            let add = format!("BF.INSERT set:{shard} NOCREATE ITEMS {item}").command();
            // An add to a Bloom filter may be repeated until it is acknowledged.
            wait_until("the add is acknowledged", || add.exec(&mut connection).is_ok());
            written.fetch_add(1, Relaxed);
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(write);
        let more_writes = || {
            let goal = written.load(Relaxed) + 100;
            wait_until("the writer goes on", || written.load(Relaxed) >= goal);
        };
        let disturb = || {
            let atomic = has_atomic_migration(&nodes[0]);
            for (index, slot) in slots_in_use(&mut nodes[0].client()).into_iter().enumerate() {
                more_writes();
                match atomic && index % 2 == 0 {
                    true => migrate_slot(slot, &nodes[0], &nodes[2]),
                    false => assert_eq!(move_slot(slot, &nodes[0], &nodes[2]), "OK"),
                }
            }
            wait_until("the first node is empty", || nodes[0].client().int("DBSIZE") == 0);
            wait_for_agreement(&nodes);
            wait_until("the replica takes over", || {
                more_writes();
                let mut replica = nodes[5].client();
                replica.call("CLUSTER FAILOVER");
                std::thread::sleep(std::time::Duration::from_millis(1500));
                replica.info("role") == "master"
            });
            more_writes();
        };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(disturb));
        done.store(true, Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });

    let all = [loaded, items("live", 0..written.into_inner())].concat();
    assert!(load("--check", &all).contains(&format!("{0} of {0} items", all.len())));
    let report = load("--check", &items("stranger", 0..200_000));
    assert!(report.split(' ').next().unwrap().parse::<u32>().unwrap() <= 2000, "{report}");
    nodes[1].client().fails("BF.MERGE {b}1 {c}2", "CROSSSLOT");
}

#[test]
fn a_slot_takes_every_kind_along_whatever_the_targets_limits() {
    let nodes =
        cluster(vec![Launch::bloomline(), Launch::bloomline().settings(HOSTILE_SETTINGS)], 2);
    let mut c = nodes[0].client();
    for tag in ["{b}", "{f}"] {
        let keys = KINDS.each_ref().map(|kind| format!("{tag}{}", kind.name));
        for (kind, key) in KINDS.iter().zip(&keys) {
            c.ok(format!("{} {}", kind.on("RESERVE", key), kind.settings));
            c.trues(&kind.madd(key), &members());
        }
        let digests = keys.each_ref().map(|key| c.digest_of(key));
        let slot = c.int(("CLUSTER KEYSLOT", tag));
        match has_atomic_migration(&nodes[0]) && tag == "{f}" {
            true => migrate_slot(slot, &nodes[0], &nodes[1]),
            false => assert_eq!(move_slot(slot, &nodes[0], &nodes[1]), "OK"),
        }
        assert_eq!(keys.each_ref().map(|key| nodes[1].client().digest_of(key)), digests);
    }
}

/// Both ways in docs/cluster.md, for a full filter that is larger than `limit`.
fn move_past_the_bulk_limit(capacity: u64, limit: &str) {
    let limited = Launch::bloomline().config(&format!("proto-max-bulk-len {limit}"));
    let (nodes, standalone) =
        (cluster(vec![Launch::bloomline(), limited.clone()], 2), limited.start());
    let mut c = nodes[0].client();
    c.ok(format!("BF.RESERVE b 0.000001 {capacity} NONSCALING"));
    let records =
        |from: u64| -> Vec<u8> { (from..from + 100_000).flat_map(u64::to_le_bytes).collect() };
    (0..capacity).step_by(100_000).for_each(|from| c.run(("BF.BULKADD b WIDTH 8", records(from))));
    let (digest, slot) = (c.digest_of("b"), c.int("CLUSTER KEYSLOT b"));

    standalone.client().load("BF", "b", &c.scandump("BF", "b"));
    assert_eq!(standalone.client().digest_of("b"), digest);

    assert!(move_slot(slot, &nodes[0], &nodes[1]).starts_with('-'));
    for setting in ["proto-max-bulk-len", "client-query-buffer-limit"] {
        nodes[1].client().ok(format!("CONFIG SET {setting} 5gb"));
    }
    assert_eq!(move_slot(slot, &nodes[0], &nodes[1]), "OK");
    assert_eq!(nodes[1].client().digest_of("b"), digest);
    assert_eq!(nodes[1].client().int(("BF.BULKEXISTS b WIDTH 8", records(0))), 100_000);
}

#[test]
fn a_filter_larger_than_the_bulk_limit_can_be_moved() {
    move_past_the_bulk_limit(1_500_000, "4mb");
}

#[test]
#[ignore = "moves 560 MB: make soak"]
fn soak_a_filter_over_512_mb_can_be_moved() {
    move_past_the_bulk_limit(150_000_000, "512mb");
}
