//! Redis Cluster: sharded sets, resharding, failover, and filters too large for `MIGRATE`.

mod keys;
mod migration;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use harness::{
    AtomicMigration, Client, Launch, Need, Words, cluster, items, move_slot, wait_for_agreement,
    wait_until,
};

use crate::kinds::{KINDS, lines, members};
use crate::replication::HOSTILE_SETTINGS;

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
    let shard_of = |item: &str| crc32fast::hash(item.as_bytes()) as usize % SHARDS;
    let connect = || {
        let client = redis::cluster::ClusterClient::new([nodes[1].url()]).unwrap();
        client.get_connection().unwrap()
    };
    let on_each_shard = |verb: &str, options: &str, items: &[String]| -> usize {
        let (mut connection, mut shards) = (connect(), vec![Vec::new(); SHARDS]);
        items.iter().for_each(|item| shards[shard_of(item)].push(item.clone()));
        let send = |(shard, items): (usize, &Vec<String>)| {
            let command = (format!("BF.{verb} set:{shard} {options}"), lines(items)).command();
            command.query::<usize>(&mut connection).unwrap()
        };
        shards.iter().enumerate().map(send).sum()
    };
    let loaded = items("loaded", 0..100_000);
    on_each_shard("BULKADD", "CAPACITY 9000 ERROR 0.01", &loaded);

    let (done, written) = (AtomicBool::new(false), AtomicUsize::new(0));
    let write = || {
        let mut connection = connect();
        while !done.load(Relaxed) {
            let item = format!("live{}", written.load(Relaxed));
            let shard = shard_of(&item);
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
            let atomic = nodes[0].client().has(Need::AtomicMigration);
            for (index, slot) in slots_in_use(&mut nodes[0].client()).into_iter().enumerate() {
                more_writes();
                match atomic && index % 2 == 0 {
                    true => AtomicMigration::start(slot, &nodes[0], &nodes[2]).finish(),
                    false => assert_eq!(move_slot(slot, &nodes[0], &nodes[2]), "OK"),
                }
            }
            wait_until("the first node is empty", || nodes[0].client().int("DBSIZE") == 0);
            wait_for_agreement(&nodes);
            let mut replica = nodes[5].client();
            wait_until("the replica takes over", || {
                more_writes();
                replica.call("CLUSTER FAILOVER");
                // A second request would cancel this one, which the server gives up after five seconds.
                let expiry = Instant::now() + Duration::from_secs(5);
                wait_until("the attempt ends", || {
                    replica.info("role") == "master" || Instant::now() > expiry
                });
                replica.info("role") == "master"
            });
            more_writes();
        };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(disturb));
        done.store(true, Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });

    let all = [loaded, items("live", 0..written.into_inner())].concat();
    assert_eq!(on_each_shard("BULKEXISTS", "", &all), all.len());
    assert!(on_each_shard("BULKEXISTS", "", &items("stranger", 0..200_000)) <= 2000);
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
        match nodes[0].client().has(Need::AtomicMigration) && tag == "{f}" {
            true => AtomicMigration::start(slot, &nodes[0], &nodes[1]).finish(),
            false => assert_eq!(move_slot(slot, &nodes[0], &nodes[1]), "OK"),
        }
        assert_eq!(keys.each_ref().map(|key| nodes[1].client().digest_of(key)), digests);
    }
}

/// Moves a full filter that is larger than `limit`, in both of the ways in docs/cluster.md.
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
