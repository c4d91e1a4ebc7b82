//! `INFO bf` and keyspace events.

use std::collections::BTreeMap;
use std::time::Duration;

use harness::{Client, Launch, Server, items, wait_until};

use crate::kinds::{fill_all, lines};

const FAMILIES: [(&str, &str); 4] =
    [("BF", "bloom"), ("CF", "cuckoo"), ("CBF", "counting"), ("WBF", "window")];

/// Every gauge, by a scan of the keys.
fn scanned(c: &mut Client) -> BTreeMap<String, i64> {
    let (mut gauges, keys) = (BTreeMap::new(), c.get::<Vec<String>>("KEYS *"));
    for (prefix, family) in FAMILIES {
        let commands = keys.iter().map(|key| format!("{prefix}.STATS {key}"));
        let commands: Vec<_> = commands.filter(|it| !c.say(it.as_str()).starts_with('-')).collect();
        let all: Vec<_> = commands.into_iter().map(|command| c.fields(command)).collect();
        let column = |name: &str| -> Vec<i64> {
            all.iter().map(|stats| stats.get(name).map_or(0, |it| it.parse().unwrap())).collect()
        };
        let mut add = |name: String, value: i64| *gauges.entry(name).or_insert(0) += value;
        add(format!("bf_{family}_num_objects"), all.len() as i64);
        add(format!("bf_{family}_total_memory_bytes"), column("bytes").iter().sum());
        add("bf_num_rebuilding".into(), column("rebuilding").iter().sum());
        let (items, capacity, expansion) =
            (column("items"), column("capacity"), column("expansion"));
        let is_full =
            |&key: &usize| prefix != "WBF" && expansion[key] == 0 && items[key] >= capacity[key];
        add("bf_num_full".into(), (0..all.len()).filter(is_full).count() as i64);
        for (gauge, field) in
            [("num_items", "items"), ("num_filters", "layers"), ("capacity", "capacity")]
        {
            if prefix == "BF" {
                add(format!("bf_bloom_{gauge}_across_objects"), column(field).iter().sum());
            }
        }
    }
    gauges
}

/// A deleted key may be on its way through the background thread.
#[track_caller]
fn assert_gauges(c: &mut Client, after: &str) {
    let mut tries = 0;
    wait_until(after, || {
        let expected = scanned(c);
        let reported: BTreeMap<_, _> =
            expected.keys().map(|it| (it.clone(), c.info_number(it))).collect();
        tries += 1;
        assert!(reported == expected || tries < 200, "{after}: {reported:?} for {expected:?}");
        reported == expected
    });
}

fn populate(c: &mut Client) {
    fill_all(c);
    for command in [
        "BF.INSERT full CAPACITY 2 NONSCALING ITEMS a b",
        "BF.INSERT full-classic CAPACITY 2 NONSCALING FORMAT REDISBLOOM ITEMS a b",
        "CF.RESERVE full-cuckoo 2 ERROR 0.001 EXPANSION 0",
        "CF.INSERT full-cuckoo ITEMS a b",
        "CBF.RESERVE full-counting 0.01 2",
        "CBF.MADD full-counting a b",
        "BF.REBUILD first BEGIN",
    ] {
        c.run(command);
    }
}

#[test]
fn every_gauge_equals_a_scan_of_the_keys_through_every_change() {
    let mut server = Launch::bloomline().durable().start();
    let mut c = server.client();
    populate(&mut c);
    assert_eq!((c.info_number("bf_num_full"), c.info_number("bf_num_rebuilding")), (4, 1));
    let dump = c.scandump("BF", "bloom");
    c.load("BF", "loaded", &dump);
    c.load("BF", "unfinished", &dump[..2]);
    for command in [
        "DEL unfinished",
        "COPY cuckoo copy",
        "COPY full copy REPLACE",
        "BF.RESET copy",
        "BF.MERGE merged full",
        "CBF.DEL full-counting a",
        "CF.DEL full-cuckoo a",
        "CF.RESET cuckoo",
        "BF.REBUILD rb-bloom BEGIN",
        "BF.REBUILD full BEGIN",
        "BF.REBUILD full COMMIT MINITEMS 0",
        "RENAME loaded bloom",
        "PEXPIRE full-classic 1",
        "UNLINK counting",
        "DEBUG RELOAD",
    ] {
        c.run(command);
        wait_until("nothing is about to expire", || c.int("PTTL full-classic") < 0);
        assert_gauges(&mut c, command);
    }
    server.restart();
    assert_gauges(&mut server.client(), "a restart");

    let replica = Server::start();
    populate(&mut replica.client());
    replica.follow(&server);
    assert_gauges(&mut replica.client(), "a resync");
    let mut c = server.client();
    for emptying in ["FLUSHALL SYNC", "FLUSHALL ASYNC", "CONFIG SET maxmemory 1"] {
        c.ok("FLUSHALL");
        c.ok("CONFIG SET maxmemory-policy allkeys-random");
        populate(&mut c);
        c.ok(emptying);
        wait_until("no key is left", || c.int("DBSIZE") == 0);
        assert_gauges(&mut c, emptying);
        replica.catch_up(&server);
        assert_gauges(&mut replica.client(), emptying);
    }
}

#[test]
fn refusals_and_expansions_are_counted() {
    let server = Server::start();
    let mut c = server.client();
    assert_eq!(c.info("bf_bloomline_version"), env!("CARGO_PKG_VERSION"));
    populate(&mut c);
    let grown = [
        "BF.STATS bloom",
        "BF.STATS rb-bloom",
        "CF.STATS cuckoo",
        "CF.STATS rb-cuckoo",
        "BF.STATS v1-bloom",
        "WBF.STATS v1-window",
    ];
    let expansions: f64 = grown.iter().map(|&stats| c.field(stats, "layers") - 1.0).sum();
    assert_eq!(c.info_number("bf_expansions"), expansions as i64);
    assert_eq!(c.info_number("bf_refused_adds"), 0);
    for command in ["BF.ADD full x", "BF.MADD full-classic x", "CF.INSERT full-cuckoo ITEMS x y"] {
        c.call(command);
    }
    c.fails(("CBF.BULKADD full-counting", lines(&items("item", 0..9))), "is full");
    assert_eq!(c.info_number("bf_refused_adds"), 5);
}

#[test]
fn changes_are_keyspace_events() {
    let server = Server::start();
    let (mut c, mut listener) = (server.client(), server.client());
    let classes = if c.is_at_least(7, 0) { "Kdn" } else { "Kd" };
    c.ok(("CONFIG SET notify-keyspace-events", classes));
    let mut events = listener.0.as_pubsub();
    events.psubscribe("__keyspace@0__:*").unwrap();
    events.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    for (command, expected) in [
        ("BF.ADD b a", "new bloom.reserve bloom.add"),
        ("BF.ADD b a", ""),
        ("BF.BULKADD b z", "bloom.add"),
        ("BF.MERGE m b", "new bloom.merge"),
        ("BF.REBUILD b BEGIN", "bloom.rebuild"),
        ("BF.RESET b", "bloom.reset"),
        ("BF.INSERT g CAPACITY 1 ITEMS a b", "new bloom.reserve bloom.add bloom.grow"),
        ("BF.INSERT f CAPACITY 2 NONSCALING ITEMS a", "new bloom.reserve bloom.add"),
        ("BF.MADD f b c", "bloom.add bloom.full"),
        ("BF.ADD f d", ""),
        ("CF.INSERT c CAPACITY 4 FORMAT REDISBLOOM ITEMS a", "new cuckoo.reserve cuckoo.add"),
        ("CF.INSERT c ITEMS b c d e f", "cuckoo.add cuckoo.grow"),
        ("CF.DEL c a", "cuckoo.del"),
        ("CF.DEL c a", ""),
        ("CF.COMPACT c", "cuckoo.compact"),
        ("CF.RESERVE x 1000 EXPANSION 0 FORMAT REDISBLOOM", "new cuckoo.reserve"),
        ("CF.INSERT x ITEMS a a a a a", "cuckoo.add cuckoo.full"),
        ("CBF.RESERVE n 0.01 1", "new counting.reserve"),
        ("CBF.ADD n a", "counting.add counting.full"),
        ("WBF.INSERT w WINDOW 100000000 FORMAT V1 ITEMS a", "new window.reserve window.add"),
        (&format!("WBF.MADD w {}", items("i", 0..200).join(" ")), "window.add window.grow"),
        ("WBF.RESET w", "window.reset"),
    ] {
        c.call(command);
        for name in expected.split_whitespace().filter(|&name| name != "new" || classes == "Kdn") {
            assert_eq!(
                events.get_message().unwrap().get_payload::<String>().unwrap(),
                name,
                "{command}"
            );
        }
    }
}
