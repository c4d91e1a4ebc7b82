//! `BF` filters in format V2: a base if a capacity was given, and an elastic tail.

use std::ops::Range;

use harness::{Client, Launch, Server, items};

use crate::kinds::measured_rate;

fn records(numbers: Range<u64>) -> Vec<u8> {
    numbers.flat_map(u64::to_le_bytes).collect()
}

fn add(c: &mut Client, key: &str, numbers: Range<u64>) {
    c.run((format!("BF.BULKADD {key} WIDTH 8"), records(numbers)));
}

#[track_caller]
fn assert_holds(c: &mut Client, key: &str, numbers: Range<u64>) {
    let count = (numbers.end - numbers.start) as i64;
    assert_eq!(c.int((format!("BF.BULKEXISTS {key} WIDTH 8"), records(numbers))), count);
}

fn format_of(c: &mut Client, key: &str) -> String {
    c.fields(("BF.STATS", key))["format"].clone()
}

#[test]
fn v2_is_the_default_unless_growth_is_chosen_or_the_rate_is_very_low() {
    let server = Server::start();
    let mut c = server.client();
    for (create, format) in [
        ("BF.ADD k a", "v2"),
        ("BF.BULKADD k a", "v2"),
        ("BF.RESERVE k 0.01 AUTO", "v2"),
        ("BF.RESERVE k 1e-6 1000 SEED 3", "v2"),
        ("BF.INSERT k CAPACITY auto ERROR 0.25 ITEMS a", "v2"),
        ("BF.REBUILD k BEGIN", "v2"),
        ("BF.RESERVE k 0.01 1000 EXPANSION 2", "v1"),
        ("BF.RESERVE k 0.01 1000 NONSCALING", "v1"),
        ("BF.RESERVE k 0.01 AUTO FORMAT V1", "v1"),
        ("BF.RESERVE k 1e-7 AUTO", "v1"),
    ] {
        c.run(create);
        assert_eq!(format_of(&mut c, "k"), format, "{create}");
        c.run("DEL k");
    }
    c.fails("BF.RESERVE k 0.01 10 EXPANSION 2 FORMAT V2", "takes neither EXPANSION nor NONSCALING");
    c.fails("BF.INSERT k NONSCALING FORMAT V2 ITEMS a", "takes neither EXPANSION nor NONSCALING");
    c.fails("BF.RESERVE k 1e-7 10 FORMAT V2", "takes error rates from 1e-6");
    c.fails("BF.REBUILD k BEGIN ERROR 1e-7 FORMAT V2", "takes error rates from 1e-6");
    assert_eq!(c.int("DBSIZE"), 0);

    for (settings, format, capacity) in [
        ("bf-format v1", "v1", 100.0),
        ("bf-expansion-factor 4", "v1", 100.0),
        ("bf-initial-size 5000", "v2", 5000.0),
    ] {
        let server = Launch::bloomline().settings(settings).start();
        let mut c = server.client();
        c.run("BF.ADD k a");
        assert_eq!(
            (&*format_of(&mut c, "k"), c.field("BF.STATS k", "capacity")),
            (format, capacity)
        );
    }
}

#[test]
fn small_and_sized_filters_are_no_larger_than_in_v1() {
    let server = Server::start();
    let mut c = server.client();
    for count in [1, 10, 100] {
        c.ok("FLUSHALL");
        c.ok("BF.RESERVE v1 0.01 100 FORMAT V1");
        c.ok("BF.RESERVE v2 0.01 100");
        for key in ["v1", "v2", "no"] {
            add(&mut c, key, 0..count);
        }
        let [v1, sized, not_sized] = ["v1", "v2", "no"].map(|key| c.int(("MEMORY USAGE", key)));
        assert!(sized <= v1 && not_sized <= v1, "{count} items: {v1}, {sized}, {not_sized}");
        let [v1, v2] = ["v1", "v2"].map(|key| c.scandump("BF", key).swap_remove(1).1);
        assert_eq!(v1[..v1.len() - 12], v2[..v2.len() - 12], "the base is V1's first layer");
    }
}

#[test]
fn memory_and_the_rate_hold_at_every_size() {
    let server = Server::start();
    let mut c = server.client();
    for (key, rate, most_bits) in [("a", 0.25, 12.5), ("b", 0.01, 17.5), ("c", 0.0001, 25.0)] {
        c.ok(format!("BF.RESERVE {key} {rate} AUTO"));
        let mut count = 0;
        for next in [10_000, 14_000, 25_000, 70_000, 200_000] {
            add(&mut c, key, count..next);
            count = next;
            let bits = 8.0 * c.int(("MEMORY USAGE", key)) as f64 / count as f64;
            assert!(bits <= most_bits, "{bits} bits for each of {count} items at {rate}");
            let [capacity, items] = ["capacity", "items"].map(|it| c.field(("BF.STATS", key), it));
            assert!(capacity >= items);
        }
        assert_holds(&mut c, key, 0..count);
        let measured = measured_rate(&mut c, "BF", key, (200.0 / rate) as u64 + 50_000);
        let ratio = c.field(("BF.STATS", key), "error_now") / measured;
        assert!(measured <= rate && (0.75..1.25).contains(&ratio), "{measured} at {rate}, {ratio}");
        let items = c.int(("BF.CARD", key));
        let planned = c.field(format!("BF.PLAN {rate} AUTO ITEMS {items}"), "bytes");
        assert!((planned / c.field(("BF.STATS", key), "bytes") - 1.0).abs() < 0.05);
    }
}

#[test]
fn replicas_and_every_replay_reach_the_same_bytes_whatever_their_settings() {
    for preamble in ["yes", "no"] {
        let config = format!("aof-use-rdb-preamble {preamble}");
        let mut primary = Launch::bloomline().durable().config(&config).start();
        let replica = Launch::bloomline().settings("bf-format v1 bf-initial-size 7").start();
        replica.follow(&primary);
        let mut c = primary.client();
        c.ok("BF.RESERVE sized 0.001 500 SEED 9");
        c.ok("BF.RESERVE unused 0.001 AUTO");
        c.ok("BF.RESERVE chain 0.01 10 EXPANSION 4");
        c.ok("BF.REBUILD missing BEGIN");
        for key in ["sized", "plain", "rebuilt", "to-v1", "missing", "chain"] {
            add(&mut c, key, 0..3000);
        }
        c.ok("BF.REBUILD rebuilt BEGIN CAPACITY AUTO");
        c.ok("BF.REBUILD to-v1 BEGIN FORMAT V1");
        c.ok("BF.REBUILD chain BEGIN CAPACITY 50 FORMAT V2");
        c.run("BF.MADD tiny a b c");
        c.run("COPY plain copy");
        c.rewrite_aof();
        add(&mut c, "missing", 2000..6000);
        for key in ["sized", "plain", "rebuilt", "to-v1", "chain", "copy"] {
            add(&mut c, key, 2000..6000);
            assert_holds(&mut c, key, 0..6000);
        }
        assert_eq!(c.digest_of("copy"), c.digest_of("plain"));

        let (digest, stats) = (c.digest(), c.say("BF.STATS sized"));
        replica.catch_up(&primary);
        assert_eq!(replica.client().digest(), digest);
        primary.restart();
        let mut c = primary.client();
        assert_eq!((c.digest(), c.say("BF.STATS sized")), (digest, stats));
    }
}

#[test]
fn a_dump_under_adds_has_every_item_and_its_load_survives_a_restart() {
    let (source, mut target) = (Server::start(), Launch::bloomline().durable().start());
    let (mut from, replica) = (source.client(), Server::start());
    replica.follow(&target);
    // Long fingerprints make the tail span two chunks. The base fills only after the header.
    from.ok("BF.RESERVE k 1e-6 1000");
    add(&mut from, "k", 0..500);
    let (mut iterator, mut count, mut chunks) = (0, 500, 0);
    loop {
        let chunk: (i64, Vec<u8>) = from.get(("BF.SCANDUMP k", iterator));
        if chunk.0 == 0 {
            break;
        }
        assert_eq!(target.client().loadchunk("BF", "k", &chunk), "OK");
        (iterator, chunks) = (chunk.0, chunks + 1);
        let more = if chunks == 1 { 650_000 } else { 30_000 };
        add(&mut from, "k", count..count + more);
        count += more;
        if chunks == 3 {
            let mut to = target.client();
            assert!(to.loadchunk("BF", "k", &chunk).contains("chunk out of order"));
            replica.catch_up(&target);
            to.ok("DEBUG RELOAD");
            to.ok("CONFIG SET aof-use-rdb-preamble no");
            to.rewrite_aof();
            target.restart();
            assert_eq!(target.client().say("TYPE k"), "BLloading");
        }
    }
    let mut to = target.client();
    assert_eq!(chunks, 4);
    assert_holds(&mut to, "k", 0..650_500);
    add(&mut to, "k", count..count + 5000);
    replica.catch_up(&target);
    assert_eq!(replica.client().digest(), to.digest());
}

#[test]
fn a_tail_stops_at_the_byte_limit_and_keeps_what_it_had() {
    let server = Launch::bloomline().settings("bf-max-filter-bytes 20000").start();
    let mut c = server.client();
    add(&mut c, "k", 0..9000);
    c.fails(("BF.BULKADD k WIDTH 8", records(9000..20_000)), "bf-max-filter-bytes");
    assert!((19_000.0..=20_000.0).contains(&c.field("BF.STATS k", "bytes")));
    assert_holds(&mut c, "k", 0..9000);

    let large = Server::start();
    add(&mut large.client(), "k", 0..20_000);
    let dump = large.client().scandump("BF", "k");
    assert_eq!(c.loadchunk("BF", "loaded", &dump[0]), "OK");
    assert!(c.loadchunk("BF", "loaded", &dump[1]).contains("bf-max-filter-bytes"));
}

#[test]
fn merge_takes_v1_with_v2_and_small_filters_that_nobody_sized() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE v1 0.01 1000 FORMAT V1");
    c.ok("BF.RESERVE v2 0.01 1000");
    add(&mut c, "v1", 0..300);
    add(&mut c, "v2", 300..600);
    for merge in ["BF.MERGE new v2 v1", "BF.MERGE v1 v2", "BF.MERGE v2 v1"] {
        c.ok(merge);
        assert_holds(&mut c, merge.split(' ').nth(1).unwrap(), 0..600);
    }
    add(&mut c, "v2", 600..1200);
    c.fails("BF.MERGE v1 v2", "has grown");

    for (key, range) in [("a", 0..3), ("b", 2..90), ("c", 80..170), ("whole", 0..90)] {
        c.trues(&format!("BF.MADD {key}"), &items("item", range));
    }
    c.ok("BF.MERGE union a b");
    assert_eq!(c.digest_of("union"), c.digest_of("whole"));
    c.fails("BF.MERGE union c", "more than the capacity of 128");
    c.fails("BF.MERGE union v1", "differ");
    c.trues("BF.MADD c", &items("item", 0..80));
    c.fails("BF.MERGE other c", "has grown");
    assert_eq!((c.digest_of("union"), c.int("EXISTS other")), (c.digest_of("whole"), 0));
}

#[test]
fn a_reset_frees_the_tail_and_a_rebuild_sizes_a_base() {
    let server = Server::start();
    let mut c = server.client();
    for capacity in ["AUTO", "200"] {
        c.ok("FLUSHALL");
        c.ok(format!("BF.RESERVE k 0.01 {capacity}"));
        let empty = (c.digest_of("k"), c.int("MEMORY USAGE k"));
        add(&mut c, "k", 0..5000);
        c.run("BF.RESET k");
        assert_eq!((c.digest_of("k"), c.int("MEMORY USAGE k")), empty);

        add(&mut c, "k", 0..5000);
        let grown = c.field("BF.STATS k", "bytes");
        c.ok("BF.REBUILD k BEGIN");
        add(&mut c, "k", 1000..6000);
        assert_holds(&mut c, "k", 0..6000);
        c.ok("BF.REBUILD k COMMIT");
        assert_holds(&mut c, "k", 1000..6000);
        assert!(c.field("BF.STATS k", "layers") == 1.0 && c.field("BF.STATS k", "bytes") < grown);
    }
}

#[test]
fn auto_is_a_capacity_wherever_a_filter_can_grow() {
    let server = Launch::bloomline().settings("bf-max-filter-bytes 1048576").start();
    let (mut c, lines) = (server.client(), items("", 0..200_000).join("\n"));
    for (command, format) in [
        ("BF.BULKADD k CAPACITY AUTO", "v2"),
        ("BF.BULKADD k CAPACITY AUTO FORMAT V1", "v1"),
        ("WBF.BULKADD k WINDOW 3600 CAPACITY AUTO", "v2"),
        ("WBF.BULKADD k WINDOW 3600", "v2"),
    ] {
        assert!(c.int((command, &lines)) > 195_000, "{command}");
        let stats =
            c.fields(command.replace("BULKADD", "STATS").split_inclusive('k').next().unwrap());
        assert_eq!((&stats["format"][..], &stats["layers"][..]), (format, "1"), "{command}");
        c.run("DEL k");
    }
    c.ok("WBF.RESERVE window 0.01 AUTO 60");
    c.run("WBF.INSERT other WINDOW 60 CAPACITY AUTO ITEMS a");
    for fixed in [
        "BF.RESERVE k 0.01 AUTO NONSCALING",
        "BF.INSERT k CAPACITY AUTO EXPANSION 0 ITEMS a",
        "BF.PLAN 0.01 AUTO NONSCALING",
    ] {
        c.fails(fixed, "needs a capacity");
    }
}
