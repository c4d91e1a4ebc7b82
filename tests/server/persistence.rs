//! RDB, AOF and `DUMP`, and the fixtures that pin format V1.

use std::path::{Path, PathBuf};

use harness::{Client, Dump, Launch, Server, items};

use crate::kinds::{KINDS, fill_all};

#[test]
fn every_way_of_saving_restores_the_same_bytes() {
    for way in ["rdb", "aof", "rewritten", "preamble"] {
        let launch = if way == "rdb" { Launch::bloomline() } else { Launch::bloomline().durable() };
        let preamble = if way == "preamble" { "yes" } else { "no" };
        let mut server = launch.config(&format!("aof-use-rdb-preamble {preamble}")).start();
        let mut c = server.client();
        fill_all(&mut c);
        c.run("BF.INSERT large CAPACITY 300000 TTL 1000 ITEMS a");
        c.run("CF.MDEL cuckoo member0");
        c.run("CF.ADD cuckoo member0");
        match way {
            "rdb" => c.ok("SAVE"),
            "aof" => {}
            _ => c.rewrite_aof(),
        }
        let before = c.digest();
        server.restart();
        let mut c = server.client();
        assert_eq!(c.digest(), before, "{way}");
        KINDS.iter().for_each(|kind| kind.assert_filled(&mut c, kind.name));
    }
}

#[test]
fn an_aof_replays_the_same_under_other_settings() {
    let mut server = Launch::bloomline().durable().settings("bf-initial-size 5000").start();
    let mut c = server.client();
    c.trues("BF.MADD b", &items("item", 0..50_000));
    if let Some(name) = c.setting("bf-initial-size") {
        c.ok(format!("CONFIG SET {name} 77"));
    }
    c.trues("BF.MADD later", &items("item", 0..1000));
    c.trues("CF.INSERT c ITEMS", &items("item", 0..5000));
    c.run("WBF.INSERT w WINDOW 1000 ITEMS a");
    c.ok("BF.REBUILD r BEGIN");
    let before = c.digest();
    server.launch = server.launch.clone().settings(crate::replication::HOSTILE_SETTINGS);
    server.restart();
    assert_eq!(server.client().digest(), before);
}

#[test]
fn a_restored_filter_goes_on_as_the_original_does() {
    let server = Server::start();
    let mut c = server.client();
    for kind in &KINDS {
        kind.fill(&mut c);
        let payload: Vec<u8> = c.get(("DUMP", kind.name));
        c.ok((("RESTORE k 0", payload), "REPLACE"));
        for key in ["k", kind.name] {
            c.trues(&kind.madd(key), &items("more", 0..5000));
        }
        assert_eq!(c.digest_of("k"), c.digest_of(kind.name));
    }
}

#[test]
fn a_damaged_payload_is_an_error_and_loses_nothing() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CONFIG SET rdbcompression no");
    // Otherwise the server's own checksum stops every one of these before the module sees it.
    c.ok("DEBUG SET-SKIP-CHECKSUM-VALIDATION 1");
    for kind in &KINDS {
        kind.fill(&mut c);
        let payload: Vec<u8> = c.get(("DUMP", kind.name));
        let (body, footer) = payload.split_at(payload.len() - 10);
        // From past the type's id, and short of the server's own end mark.
        for len in (10..body.len() - 12).step_by(body.len() / 150) {
            c.fails(("RESTORE k 0", [&body[..len], footer].concat()), "Bad data format");
        }
        if kind.is_native() {
            for at in 14..60 {
                let mut altered = payload.clone();
                altered[at] ^= 1;
                c.fails(("RESTORE k 0", altered), "Bad data format");
            }
        }
        let mut newer = payload.clone();
        newer[9] += 1;
        c.fails(("RESTORE k 0", newer), "Bad data format");
        kind.assert_filled(&mut c, kind.name);
    }
    let log = server.log();
    assert!(log.contains("the checksum does not match") && log.contains("version 2 is unknown"));
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// The keys of the fixtures, with the prefix of each.
#[rustfmt::skip]
const FIXTURE_KEYS: [(&str, &str, &str); 10] = [
    ("BF", "bloom", "0.01 50 SEED 7"),
    ("BF", "bloom-fixed", "1e-9 400 NONSCALING"),
    ("BF", "bloom-rebuild", "0.01 50"),
    ("BF", "classic-rebuild", "0.01 50 FORMAT REDISBLOOM"),
    ("BF", "classic-bloom", "0.01 50 FORMAT REDISBLOOM"),
    ("CF", "classic-cuckoo", "128 EXPANSION 2"),
    ("CF", "cuckoo", "50 ERROR 0.001"),
    ("CF", "cuckoo-wide", "50 ERROR 1e-20"),
    ("CBF", "counting", "0.001 400"),
    ("WBF", "window", "0.01 200 3000000000"),
];

/// Items of every length class of the hash functions.
fn fixture_items() -> Vec<String> {
    (0..300).map(|number| format!("{number}{}", "-".repeat(number))).collect()
}

fn build_fixture_keys(c: &mut Client) {
    let data = fixture_items().join("\n");
    for (prefix, key, settings) in FIXTURE_KEYS {
        c.ok(format!("{prefix}.RESERVE {key} {settings}"));
        let at = if prefix == "WBF" { "AT 1700000000000" } else { "" };
        c.run((format!("{prefix}.BULKADD {key} {at}"), &data));
        if key.ends_with("rebuild") {
            c.ok(format!("BF.REBUILD {key} BEGIN CAPACITY 20"));
            c.trues(&format!("BF.MADD {key}"), &items("fresh", 0..30));
        }
    }
}

/// Run once for each new format version, on the oldest server (tests/fixtures/README.md).
#[test]
#[ignore = "writes new fixtures"]
fn write_fixtures() {
    let server = Launch::bloomline().config("aof-use-rdb-preamble no").start();
    let mut c = server.client();
    build_fixture_keys(&mut c);
    let mut dumps = serde_json::Map::new();
    for (prefix, key, _) in FIXTURE_KEYS {
        let chunks =
            c.scandump(prefix, key).into_iter().map(|(at, bytes)| (at, hex::encode(bytes)));
        let payload = hex::encode(c.get::<Vec<u8>>(("DUMP", key)));
        dumps.insert(key.into(), serde_json::json!([payload, chunks.collect::<Vec<_>>()]));
    }
    let (_, chunks) = fixture_dump(&dumps["bloom"]);
    c.load("BF", "unfinished", &chunks[..2]);
    c.ok("SAVE");
    c.rewrite_aof();
    for (from, to) in [("dump.rdb", "v1.rdb"), ("appendonly.aof", "v1.aof")] {
        std::fs::copy(server.dir().join(from), fixture(to)).unwrap();
    }
    std::fs::write(fixture("v1.json"), serde_json::to_string_pretty(&dumps).unwrap()).unwrap();
}

fn fixture_dump(entry: &serde_json::Value) -> (Vec<u8>, Dump) {
    let (payload, chunks): (String, Vec<(i64, String)>) =
        serde_json::from_value(entry.clone()).unwrap();
    let chunks = chunks.into_iter().map(|(at, bytes)| (at, hex::decode(bytes).unwrap()));
    (hex::decode(payload).unwrap(), chunks.collect())
}

/// Since the keys are also built afresh and compared, this pins V1's hashing, sizing and bytes.
#[test]
fn v1_fixtures_open_by_every_route_and_are_what_v1_still_writes() {
    let read = |name| std::fs::read(fixture(name)).unwrap();
    let dumps: serde_json::Value = serde_json::from_slice(&read("v1.json")).unwrap();
    let from_rdb = Launch::bloomline().file("dump.rdb", &read("v1.rdb")).start();
    let from_aof = Launch::bloomline().durable().file("appendonly.aof", &read("v1.aof")).start();
    let [fresh, restored, loaded] = [(); 3].map(|()| Server::start());
    build_fixture_keys(&mut fresh.client());
    for (prefix, key, _) in FIXTURE_KEYS {
        let (payload, chunks) = fixture_dump(&dumps[key]);
        restored.client().ok((format!("RESTORE {key} 0"), payload));
        loaded.client().load(prefix, key, &chunks);
        for server in [&from_rdb, &from_aof, &restored, &loaded] {
            let mut c = server.client();
            assert_eq!(c.trues(&format!("{prefix}.CHECK {key}"), &fixture_items()), 300, "{key}");
            assert_eq!(c.digest_of(key), fresh.client().digest_of(key), "{key}");
        }
    }
    for mut c in [from_rdb.client(), from_aof.client()] {
        c.load("BF", "unfinished", &fixture_dump(&dumps["bloom"]).1[2..]);
        assert_eq!(c.digest_of("unfinished"), c.digest_of("bloom"));
    }
}
