//! Frozen filters, which are built outside the server and uploaded.

use std::num::NonZeroUsize;

use bloomline_core::codec::chunks;
use bloomline_core::filter::bloom::frozen::Builder;
use harness::{Client, Dump, Launch, Server, items, wait_until};

use crate::kinds::{lines, measured_rate};
use crate::persistence::restart_every_way;

pub const TYPE: &str = "BLfrozen-";

pub fn dump_of(error: f64, seed: u64, list: &[String]) -> Dump {
    let builder = Builder::new(error, seed).unwrap();
    builder.add(&list.iter().map(String::as_bytes).collect::<Vec<_>>()).unwrap();
    let filter = builder.finish(NonZeroUsize::MIN).unwrap();
    let chunks = chunks::dump(&filter).map(Result::unwrap);
    chunks.map(|chunk| (chunk.iterator, chunk.bytes.into_owned())).collect()
}

fn listed(count: usize) -> Vec<String> {
    items("listed", 0..count)
}

fn upload(c: &mut Client, key: &str, error: f64, count: usize) {
    c.load("BF", key, &dump_of(error, 0, &listed(count)));
}

fn present(c: &mut Client, key: &str, items: &[String]) -> usize {
    c.int((format!("BF.BULKEXISTS {key}"), lines(items))) as usize
}

/// Each key, how many items it lists, and how many are added to it.
const KEYS: [(&str, usize, usize); 4] =
    [("empty", 0, 0), ("built", 10, 0), ("unlisted", 0, 500), ("grown", 100_000, 5000)];

fn make_keys(c: &mut Client) {
    for (key, count, added) in KEYS {
        upload(c, key, 0.001, count);
        c.trues(&format!("BF.MADD {key}"), &items("added", 0..added));
    }
    upload(c, "reset", 0.001, 1000);
    c.ok("BF.RESET reset");
    c.run("BF.ADD reset again");
    c.load("BF", "unfinished", &dump_of(0.01, 0, &listed(10))[..1]);
}

#[track_caller]
fn assert_keys(c: &mut Client) {
    for (key, count, added) in KEYS {
        assert_eq!(c.say(("TYPE", key)), TYPE);
        let members = [listed(count), items("added", 0..added)].concat();
        assert_eq!(c.trues(&format!("BF.CHECK {key}"), &members), members.len(), "{key}");
    }
    assert_eq!(c.say("BF.MEXISTS reset again listed0"), "[1 0]");
}

#[test]
fn every_member_of_a_list_of_any_length_is_present() {
    let server = Server::start();
    let mut c = server.client();
    for count in [0, 1, 2, 10, 1000] {
        let list = listed(count);
        c.load("BF", "once", &dump_of(0.01, 0, &list));
        c.load(
            "BF",
            "repeated",
            &dump_of(0.01, 0, &[&list[..], &list[count / 2..], &list].concat()),
        );
        assert_eq!(c.digest_of("once"), c.digest_of("repeated"));
        assert_eq!(c.trues("BF.MEXISTS repeated", &list), count);
        assert_eq!(c.int("BF.CARD repeated"), count as i64);
        assert!(measured_rate(&mut c, "BF", "repeated", 200_000) < 0.01);
        c.run("DEL once repeated");
    }
}

#[test]
fn it_answers_every_read_command() {
    let server = Server::start();
    let mut c = server.client();
    c.load("BF", "k", &dump_of(1e-6, 7, &listed(1000)));
    for (command, reply) in [
        ("TYPE k", TYPE),
        ("BF.EXISTS k listed1", "1"),
        ("BF.EXISTS k stranger", "0"),
        ("BF.MEXISTS k listed1 stranger", "[1 0]"),
        ("BF.CHECK k stranger listed999", "[0 1]"),
        ("BF.CARD k", "1000"),
        ("BF.INFO k CAPACITY", "[1100]"),
        ("BF.INFO k FILTERS", "[1]"),
        ("BF.INFO k ITEMS", "[1000]"),
        ("BF.INFO k EXPANSION", "[2]"),
    ] {
        assert_eq!(c.say(command), reply, "{command}");
    }
    assert_eq!(c.say(("BF.BULKEXISTS k REPLY ABSENT", "listed1\nstranger\n")), "stranger\n");
    assert_eq!(c.fields("BF.INFO k").len(), 5);
    assert!(c.say("BF.DEBUG k").contains("hashes:21 hashwidth:64 capacity:1000 size:1000"));
    let stats = c.fields("BF.STATS k");
    let wanted = [("format", "v2"), ("frozen_items", "1000"), ("seed", "7"), ("ready", "1")];
    wanted.iter().for_each(|&(name, value)| assert_eq!(stats[name], value, "{name}"));
    assert_eq!(c.field("BF.STATS k", "error_target"), 1e-6);
    let (bytes, usage) = (c.field("BF.STATS k", "bytes"), c.int("MEMORY USAGE k") as f64);
    assert!((2500.0..3200.0).contains(&bytes) && (bytes..bytes * 1.3).contains(&usage), "{usage}");
    c.fails("CF.EXISTS k listed1", "WRONGTYPE");
}

#[test]
fn it_takes_adds_by_every_command_within_its_rate() {
    let server = Server::start();
    let mut c = server.client();
    upload(&mut c, "k", 0.01, 50_000);
    let built = c.digest_of("k");
    assert_eq!(c.say("BF.MADD k listed1 listed2"), "[0 0]");
    assert_eq!(c.digest_of("k"), built);
    assert_eq!(c.say("BF.ADD k a"), "1");
    assert_eq!(c.say("BF.MADD k a listed1 b"), "[0 0 1]");
    assert_eq!(c.say("BF.INSERT k NOCREATE ITEMS c b"), "[1 0]");
    assert_eq!(c.int("BF.CARD k"), 50_003);
    for added in [500, 50_000] {
        let added = items("added", 0..added);
        c.run(("BF.BULKADD k", lines(&added)));
        assert_eq!(present(&mut c, "k", &added), added.len());
        assert!(measured_rate(&mut c, "BF", "k", 500_000) < 0.01);
        assert!(c.field("BF.STATS k", "error_now") < 0.01);
    }
    assert_eq!(present(&mut c, "k", &listed(50_000)), 50_000);
    assert_eq!(c.field("BF.STATS k", "frozen_items"), 50_000.0);

    c.run("EXPIRE k 1000");
    c.ok("BF.RESET k");
    assert_eq!(c.say("BF.MEXISTS k listed1 a"), "[0 0]");
    assert_eq!((c.int("BF.CARD k"), c.field("BF.STATS k", "frozen_items")), (0, 0.0));
    assert!(c.say("TYPE k") == TYPE && c.int("TTL k") > 0 && c.int("MEMORY USAGE k") < 400);
}

#[test]
fn merging_and_rebuilding_are_refused_with_the_way_to_do_it() {
    let server = Server::start();
    let mut c = server.client();
    upload(&mut c, "k", 0.01, 10);
    c.run("BF.ADD plain a");
    let before = c.digest();
    for command in [
        "BF.MERGE k plain",
        "BF.MERGE plain k",
        "BF.MERGE new k",
        "BF.MERGE new plain k",
        "BF.MERGE k k",
        "BF.REBUILD k BEGIN",
        "BF.REBUILD k COMMIT",
    ] {
        c.fails(command, "load --replace");
    }
    assert_eq!(c.digest(), before);
}

#[test]
fn a_damaged_upload_is_refused_and_never_answers() {
    let server = Server::start();
    let mut c = server.client();
    let dump = dump_of(0.01, 0, &listed(100));
    for chunk in &dump {
        for at in 0..chunk.1.len() {
            let mut flipped = chunk.clone();
            flipped.1[at] ^= 1 << (at % 8);
            for damaged in [flipped, (chunk.0, chunk.1[..at].to_vec())] {
                assert!(c.loadchunk("BF", "k", &damaged).starts_with("-ERR"), "byte {at}");
            }
        }
        match chunk.0 {
            1 => assert_eq!(c.int("EXISTS k"), 0),
            _ => c.fails("BF.EXISTS k listed1", "still loading"),
        }
        assert_eq!(c.loadchunk("BF", "k", chunk), "OK");
    }
    assert_eq!(present(&mut c, "k", &listed(100)), 100);
    c.load("BF", "mixed", &dump[..1]);
    let of_another = &dump_of(0.01, 1, &listed(100))[1];
    assert!(c.loadchunk("BF", "mixed", of_another).starts_with("-ERR"));
    assert_eq!(c.loadchunk("CF", "other", &dump[0]), "-Couldn't create filter!");
}

#[test]
fn uploads_and_adds_keep_to_the_size_limit() {
    let server = Launch::bloomline().settings("bf-max-filter-bytes 100000").start();
    let mut c = server.client();
    let too_large = dump_of(0.01, 0, &listed(120_000));
    assert!(c.loadchunk("BF", "k", &too_large[0]).contains("bf-max-filter-bytes"));
    upload(&mut c, "k", 0.01, 106_000);
    assert_eq!(c.say("BF.ADD k listed1"), "0");
    let refused =
        items("new", 0..2000).into_iter().find(|it| c.say(("BF.ADD k", it)).starts_with('-'));
    let before = c.digest();
    c.fails(("BF.ADD k", refused.unwrap()), "bf-max-filter-bytes");
    assert!(c.digest() == before && c.field("BF.STATS k", "bytes") <= 100_000.0);
}

#[test]
fn every_way_of_saving_restores_the_same_bytes() {
    restart_every_way(Launch::bloomline(), make_keys, assert_keys);
}

#[test]
fn replicas_with_other_settings_end_with_the_same_bytes() {
    let follower = || Launch::bloomline().settings(crate::replication::HOSTILE_SETTINGS).start();
    let (primary, early, late) = (Server::start(), follower(), follower());
    let mut c = primary.client();
    early.follow(&primary);
    make_keys(&mut c);
    late.follow(&primary);
    for (key, ..) in KEYS {
        c.run((format!("BF.BULKADD {key}"), lines(&items("later", 0..3000))));
    }
    for replica in [early, late] {
        replica.catch_up(&primary);
        assert_eq!(replica.client().digest(), c.digest());
        assert_keys(&mut replica.client());
    }
}

#[test]
fn copies_go_on_as_the_original_does_and_apart_from_it() {
    let server = Server::start();
    let mut c = server.client();
    make_keys(&mut c);
    for (key, ..) in KEYS {
        let (payload, dump) = (c.get::<Vec<u8>>(("DUMP", key)), c.scandump("BF", key));
        c.ok(("RESTORE restored 0", payload));
        c.load("BF", "loaded", &dump);
        c.run(format!("COPY {key} copied"));
        let (before, more) = (c.digest_of(key), lines(&items("more", 0..3000)));
        let after = ["restored", "loaded", "copied", key].map(|copy| {
            assert_eq!(c.digest_of(copy), before, "{copy} of {key}");
            c.run((format!("BF.BULKADD {copy}"), &more));
            c.digest_of(copy)
        });
        assert!(after.iter().all(|digest| *digest == after[0] && *digest != before), "{key}");
        c.run("DEL restored loaded copied");
    }
    assert_keys(&mut c);
}

#[test]
fn a_dump_that_spans_a_reset_does_not_load() {
    let server = Server::start();
    let mut c = server.client();
    upload(&mut c, "k", 0.01, 1000);
    let header = c.get("BF.SCANDUMP k 0");
    c.ok("BF.RESET k");
    c.run("BF.ADD k a");
    let (_, data) = c.get::<(i64, Vec<u8>)>("BF.SCANDUMP k 1");
    c.load("BF", "copy", &[header]);
    assert!(c.loadchunk("BF", "copy", &(data.len() as i64 - 11, data)).starts_with("-ERR"));
    c.fails("BF.EXISTS copy a", "still loading");
}

/// Valkey frees the keys that a reload replaces in the background, and they count until then.
fn wait_for_frees(c: &mut Client) {
    wait_until("old values are freed", || c.info_number("lazyfree_pending_objects") == 0);
}

#[test]
fn the_gauges_follow_it() {
    let server = Server::start();
    let mut c = server.client();
    let gauges = [
        ("bytes", "bf_bloom_total_memory_bytes"),
        ("items", "bf_bloom_num_items_across_objects"),
        ("layers", "bf_bloom_num_filters_across_objects"),
        ("capacity", "bf_bloom_capacity_across_objects"),
    ];
    upload(&mut c, "k", 0.01, 1000);
    let growing = format!("BF.MADD k {}", items("added", 0..200).join(" "));
    for command in ["PING", "BF.ADD k a", &growing, "DEBUG RELOAD", "BF.RESET k", "BF.ADD k a"] {
        c.run(command);
        wait_for_frees(&mut c);
        for (field, gauge) in gauges {
            assert_eq!(c.info_number(gauge) as f64, c.field("BF.STATS k", field), "{gauge}");
        }
        assert_eq!((c.info_number("bf_bloom_num_objects"), c.info_number("bf_num_full")), (1, 0));
    }
    assert_eq!(c.info_number("bf_expansions"), 0, "a tail adds no layers");
    c.run("DEL k");
    wait_for_frees(&mut c);
    gauges.iter().for_each(|(_, gauge)| assert_eq!(c.info_number(gauge), 0, "{gauge}"));
}
