//! RDB, AOF and `DUMP`.

use harness::{Client, Launch, Server, items};

use crate::kinds::{KINDS, fill_all};

/// Fills a server, restarts it from each kind of file, and checks it if its digest is the same.
pub fn restart_every_way(launch: Launch, fill: fn(&mut Client), check: fn(&mut Client)) {
    for way in ["rdb", "aof", "rewritten", "preamble"] {
        let launch = if way == "rdb" { launch.clone() } else { launch.clone().durable() };
        let preamble = if way == "preamble" { "yes" } else { "no" };
        let mut server = launch.config(&format!("aof-use-rdb-preamble {preamble}")).start();
        let mut c = server.client();
        fill(&mut c);
        match way {
            "rdb" => c.ok("SAVE"),
            "aof" => {}
            _ => c.rewrite_aof(),
        }
        let before = c.digest();
        server.restart();
        let mut c = server.client();
        assert_eq!(c.digest(), before, "{way}");
        check(&mut c);
    }
}

#[test]
fn every_way_of_saving_restores_the_same_bytes() {
    let fill = |c: &mut Client| {
        fill_all(c);
        c.run("BF.INSERT large CAPACITY 300000 TTL 1000 ITEMS a");
        c.run("CF.MDEL cuckoo member0");
        c.run("CF.ADD cuckoo member0");
    };
    restart_every_way(Launch::bloomline(), fill, |c| {
        KINDS.iter().for_each(|kind| kind.assert_filled(c, kind.name));
    });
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
