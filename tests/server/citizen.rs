//! The module among the server's other features.

use harness::{Launch, Server, wait_until};
use redis::Value;

use crate::kinds::KINDS;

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
        "WBF.INSERT k WINDOW 1000 CAPACITY 30000000 FORMAT V1 ITEMS a",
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
    c.ok("CF.RESERVE classic 100000000 FORMAT REDISBLOOM");
    c.run("BF.ADD small a");
    c.run("UNLINK native classic small");
    wait_until("both are freed", || c.info_number("lazyfreed_objects") == 2);
    assert_eq!(c.info_number("bf_bloom_total_memory_bytes"), 0);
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
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn every_command_is_described_to_the_server_and_in_the_manual() {
    harness::require(harness::Need::Redis7_0);
    let server = Server::start();
    let mut c = server.client();
    let reference = concat!(
        include_str!("../../docs/commands.md"),
        include_str!("../../docs/sketches.md"),
        include_str!("../../docs/protocols.md")
    );
    for name in c.get::<Vec<String>>("COMMAND LIST FILTERBY MODULE bf") {
        let docs = c.call(("COMMAND DOCS", &name));
        let has_arguments = harness::text(&docs).contains("arguments [[");
        assert!(matches!(docs, Value::Array(_)) && has_arguments == (name != "bf.doubt"), "{name}");
        let (name, verb) = (name.to_uppercase(), name.split_once('.').unwrap().1.to_uppercase());
        assert!(reference.contains(&name) || reference.contains(&format!("X.{verb}")), "{name}");
    }
    assert!(
        c.say("COMMAND INFO bf.insert").starts_with("[[bf.insert -4 [write denyoom module] 1 1 1")
    );
    assert!(c.say("COMMAND INFO cf.compact").starts_with("[[cf.compact 2 [write module]"));
}

#[test]
fn commands_that_take_long_are_not_flagged_fast() {
    let server = Server::start();
    let mut c = server.client();
    for (verb, is_fast) in [("exists", true), ("bulkexists", false), ("reset", false)] {
        for kind in &KINDS {
            let info = c.say(format!("COMMAND INFO {}.{verb}", kind.prefix));
            assert_eq!(info.split(']').next().unwrap().contains("fast"), is_fast, "{info}");
        }
    }
}

#[test]
fn a_key_whose_value_is_replaced_keeps_its_use_count() {
    let launch =
        Launch::bloomline().config("maxmemory-policy allkeys-lfu").config("lfu-log-factor 0");
    let server = launch.config("lfu-decay-time 0").start();
    let mut c = server.client();
    c.run("BF.ADD native a");
    c.run("BF.INSERT classic FORMAT REDISBLOOM ITEMS a");
    let dump = c.scandump("BF", "native");
    c.load("BF", "loaded", &dump[..1]);
    (0..100).for_each(|_| c.run("TOUCH native classic loaded"));
    c.ok("BF.REBUILD native BEGIN");
    c.ok("BF.REBUILD classic BEGIN");
    c.load("BF", "loaded", &dump[1..]);
    for key in ["native", "classic", "loaded"] {
        assert!(c.int(("OBJECT FREQ", key)) > 100, "{key}");
    }
}

#[test]
fn a_key_is_no_larger_after_a_load_or_a_copy() {
    let server = Server::start();
    let mut c = server.client();
    for kind in &KINDS {
        kind.reserve(&mut c);
        c.run((kind.madd(kind.name), "a"));
        c.run(("RENAME", (kind.name, "k")));
        let made = c.int("MEMORY USAGE k");
        c.run("COPY k c REPLACE");
        assert!(c.int("MEMORY USAGE c") <= made, "{}", kind.name);
        c.ok("DEBUG RELOAD");
        assert!(c.int("MEMORY USAGE k") <= made, "{}", kind.name);
    }
}

#[test]
fn a_dump_notices_another_value_under_its_name() {
    let server = Server::start();
    let mut c = server.client();
    for kind in KINDS.iter().filter(|kind| !kind.is_native()) {
        for swap in ["RENAME other k", "SWAPDB 0 1"] {
            c.ok("FLUSHALL");
            for (database, key) in [(1, "k"), (0, "other"), (0, "k")] {
                c.ok(format!("SELECT {database}"));
                c.ok(format!("{} {}", kind.on("RESERVE", key), kind.settings));
                c.scandump(kind.prefix, key);
            }
            c.run(kind.on("SCANDUMP", "k 0"));
            c.ok(swap);
            c.fails(kind.on("SCANDUMP", "k 1"), "changed during the dump");
        }
    }
}
