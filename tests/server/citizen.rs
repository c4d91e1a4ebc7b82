//! The module among the server's other features.

use std::time::Duration;

use harness::{Server, wait_until};
use redis::Value;

use crate::kinds::{KINDS, fill_all};

#[test]
fn a_copy_is_equal_and_independent() {
    let server = Server::start();
    let mut c = server.client();
    for kind in &KINDS {
        kind.fill(&mut c);
        c.run(("COPY", (kind.name, "copy", "REPLACE")));
        assert_eq!(c.digest_of("copy"), c.digest_of(kind.name));
        c.ok(kind.verb("RESET"));
        kind.assert_filled(&mut c, "copy");
    }
}

#[test]
fn memory_usage_agrees_with_used_memory() {
    let server = Server::start();
    let mut c = server.client();
    for create in [
        "BF.RESERVE k 0.01 9000000",
        "BF.RESERVE k 0.01 9000000 FORMAT REDISBLOOM",
        "CF.RESERVE k 9000000 BUCKETSIZE 3",
        "CF.RESERVE k 9000000 ERROR 0.001",
        "CBF.RESERVE k 0.01 3000000",
        "WBF.INSERT k WINDOW 1000 CAPACITY 30000000 ITEMS a",
    ] {
        let before = c.info_number("used_memory");
        c.run(create);
        let added = (c.info_number("used_memory") - before) as f64;
        assert!((c.int("MEMORY USAGE k") as f64 / added - 1.0).abs() < 0.02, "{create}");
        c.ok("FLUSHALL SYNC");
    }
}

#[test]
fn a_large_filter_is_freed_in_the_background() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE native 0.01 400000000");
    c.ok("CF.RESERVE classic 100000000");
    c.run("BF.ADD small a");
    c.run("UNLINK native classic small");
    wait_until("both are freed", || c.info_number("lazyfreed_objects") == 2);
    assert_eq!(c.info_number("bf_bloom_total_memory_bytes"), 0);
}

#[test]
fn info_counts_filters_and_bytes_through_every_change() {
    let server = Server::start();
    let mut c = server.client();
    fill_all(&mut c);
    let dump = c.scandump("BF", "bloom");
    c.load("BF", "loaded", &dump);
    c.load("BF", "unfinished", &dump[..2]);
    for command in [
        "DEL unfinished",
        "COPY cuckoo copy",
        "CF.RESET copy",
        "BF.REBUILD rb-bloom BEGIN",
        "BF.REBUILD bloom BEGIN",
        "BF.REBUILD bloom COMMIT",
        "PING",
        "DEBUG RELOAD",
    ] {
        c.run(command);
        let keys: Vec<String> = c.get("KEYS *");
        for (prefix, family) in
            [("BF", "bloom"), ("CF", "cuckoo"), ("CBF", "counting"), ("WBF", "window")]
        {
            let stats = keys.iter().map(|key| format!("{prefix}.STATS {key}"));
            let stats: Vec<_> = stats.filter(|it| !c.say(it.as_str()).starts_with('-')).collect();
            let bytes: f64 = stats.iter().map(|it| c.field(it.as_str(), "bytes")).sum();
            // A deleted key may be on its way through the background thread.
            wait_until(command, || {
                c.info_number(&format!("bf_{family}_num_objects")) == stats.len() as i64
                    && c.info_number(&format!("bf_{family}_total_memory_bytes")) == bytes as i64
            });
        }
    }
}

#[test]
fn changes_are_keyspace_events() {
    let server = Server::start();
    let (mut c, mut listener) = (server.client(), server.client());
    c.ok("CONFIG SET notify-keyspace-events Kd");
    let mut events = listener.0.as_pubsub();
    events.psubscribe("__keyspace@0__:*").unwrap();
    events.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    for (command, expected) in [
        ("BF.ADD b a", "bloom.reserve bloom.add"),
        ("BF.ADD b a", ""),
        ("BF.BULKADD b z", "bloom.add"),
        ("BF.MERGE m b", "bloom.merge"),
        ("BF.REBUILD b BEGIN", "bloom.rebuild"),
        ("BF.RESET b", "bloom.reset"),
        ("CF.INSERT c ITEMS a", "cuckoo.reserve cuckoo.add"),
        ("CF.DEL c a", "cuckoo.del"),
        ("CF.DEL c a", ""),
        ("CF.COMPACT c", "cuckoo.compact"),
        ("CBF.RESERVE n 0.01 10", "counting.reserve"),
        ("WBF.INSERT w WINDOW 60 ITEMS a", "window.reserve window.add"),
    ] {
        c.run(command);
        for name in expected.split_whitespace() {
            assert_eq!(events.get_message().unwrap().get_payload::<String>().unwrap(), name);
        }
    }
}

#[test]
fn a_change_invalidates_client_side_caches() {
    let server = Server::start();
    let (mut c, mut cache) = (server.client(), server.resp3_client());
    let (sender, pushes) = std::sync::mpsc::channel();
    cache.0.set_push_sender(sender);
    c.run("BF.ADD k a");
    cache.ok("CLIENT TRACKING ON");
    cache.run("BF.EXISTS k b");
    for (item, invalidations) in [("a", 0), ("b", 1)] {
        c.run(("BF.ADD k", item));
        cache.run("PING");
        assert_eq!(pushes.try_iter().count(), invalidations);
    }
}

#[test]
fn clients_find_the_module_and_its_commands() {
    let server = Server::start();
    let mut c = server.client();
    assert!(c.say("MODULE LIST").contains("name bf ver 20800"));
    assert_eq!(c.say("COMMAND GETKEYS BF.MERGE a b c"), "[a b c]");
    assert_eq!(c.say("BF.ADD k"), "-ERR wrong number of arguments for 'bf.add' command");
    if !c.is_at_least(7, 0) {
        return;
    }
    let reference = include_str!("../../docs/commands.md");
    for name in c.get::<Vec<String>>("COMMAND LIST FILTERBY MODULE bf") {
        let docs = c.call(("COMMAND DOCS", &name));
        assert!(matches!(docs, Value::Array(_)) && harness::text(&docs).contains("arguments"));
        let (name, verb) = (name.to_uppercase(), name.split_once('.').unwrap().1.to_uppercase());
        assert!(reference.contains(&name) || reference.contains(&format!("X.{verb}")), "{name}");
    }
    assert!(
        c.say("COMMAND INFO bf.insert").starts_with("[[bf.insert -4 [write denyoom module] 1 1 1")
    );
    assert!(c.say("COMMAND INFO cf.compact").starts_with("[[cf.compact 2 [write module]"));
}
