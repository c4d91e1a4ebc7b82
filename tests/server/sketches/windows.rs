//! Top-k and t-digest with a `WINDOW`. Most times are given with `AT`, so little here waits.

use harness::{Client, Launch, Server, items, wait_until};

use super::{WINDOWED, skewed};
use crate::kinds::lines;

const MINUTE: u64 = 60_000;

fn create_both(c: &mut Client, seconds: u32) {
    c.ok(format!("TOPK.RESERVE top 3 WINDOW {seconds}"));
    c.ok(format!("TDIGEST.CREATE digest WINDOW {seconds}"));
}

fn add_to_both(c: &mut Client, at: u64, data: &str) {
    c.run((format!("TOPK.BULKADD top AT {at}"), data));
    c.run((format!("TDIGEST.BULKADD digest AT {at}"), data));
}

#[test]
fn every_read_answers_for_the_window() {
    let server = Server::start();
    let mut c = server.client();
    create_both(&mut c, 3600);
    let now = c.now_ms();
    add_to_both(&mut c, now - 66 * MINUTE, &"900\n".repeat(50));
    add_to_both(&mut c, now - 59 * MINUTE, "1\n2\n2\n");
    add_to_both(&mut c, now - 10 * MINUTE, "2\n3\n3\n");
    let before = c.digest();
    for (read, expected) in [
        ("TOPK.LIST top WITHCOUNT", "[2 3 3 2 1 1]"),
        ("TOPK.QUERY top 900 2", "[0 1]"),
        ("TOPK.COUNT top 900 2", "[0 3]"),
        ("TDIGEST.MIN digest", "1"),
        ("TDIGEST.MAX digest", "3"),
        ("TDIGEST.QUANTILE digest 1 0.5", "[3 2]"),
        ("TDIGEST.CDF digest 3.5 0", "[1 0]"),
        ("TDIGEST.RANK digest inf", "[6]"),
        ("TDIGEST.REVRANK digest 2.5", "[2]"),
        ("TDIGEST.BYRANK digest 1", "[2]"),
        ("TDIGEST.BYREVRANK digest 1", "[3]"),
        ("TDIGEST.TRIMMED_MEAN digest 0.2 0.6", "2"),
    ] {
        assert_eq!(c.say(read), expected, "{read}");
    }
    assert_eq!(c.field("TDIGEST.INFO digest", "Observations"), 6.0);
    assert_eq!(c.field("TDIGEST.INFO digest", "Window"), 3600.0);
    assert_eq!(c.field("TOPK.INFO top", "window"), 3600.0);
    assert_eq!(c.digest(), before);

    assert_eq!(c.say("TOPK.INCRBY top 4 2"), "[1]");
    c.ok("TDIGEST.RESET digest");
    assert_eq!([c.say("TDIGEST.MAX digest"), c.say("TYPE digest")], ["nan", "BLwdigest"]);
}

#[test]
fn the_clock_alone_forgets_also_on_a_replica() {
    let (primary, replica) = (Server::start(), Server::start());
    replica.follow(&primary);
    let mut c = primary.client();
    create_both(&mut c, 1);
    let start = c.now_ms();
    c.run("TOPK.ADD top a");
    c.ok("TDIGEST.ADD digest 5");
    replica.catch_up(&primary);
    let mut copy = replica.client();
    for (read, empty) in [("TOPK.LIST top", "[]"), ("TDIGEST.RANK digest 5", "[-2]")] {
        wait_until("the add is forgotten", || copy.say(read) == empty);
        assert!(c.now_ms() >= start + 1000);
    }
    assert_eq!(copy.digest(), c.digest());
}

#[test]
fn a_replica_and_a_late_replay_reach_the_same_bytes() {
    let (mut primary, replica) = (Launch::bloomline().durable().start(), Server::start());
    let mut c = primary.client();
    create_both(&mut c, 1);
    c.ok("TDIGEST.ADD digest 1 2 3");
    replica.follow(&primary);
    // Slices last 50 ms, so the replica runs these adds several slices late.
    replica.client().ok("CLIENT PAUSE 600 WRITE");
    let (start, mut random) = (c.now_ms(), fastrand::Rng::with_seed(1));
    wait_until("the first slices have expired", || {
        let values = skewed(random.u64(..), 100);
        match random.u8(..5) {
            0 => WINDOWED
                .iter()
                .zip(["top", "digest"])
                .for_each(|(it, key)| c.run(it.add(key, &values))),
            1 => c.run(format!("TOPK.INCRBY top {} 500", values[0])),
            2 => c.run(("EVAL", ("redis.call('TDIGEST.ADD', KEYS[1], 7)", 1, "digest"))),
            3 => c.run(("TOPK.BULKADD top", lines(&values))),
            _ => c.ok("TDIGEST.MERGE sum 1 digest"),
        }
        c.now_ms() > start + 1400
    });
    replica.catch_up(&primary);
    let before = c.digest();
    assert_eq!(replica.client().digest(), before);
    primary.restart();
    assert_eq!(primary.client().digest(), before);
}

#[test]
fn a_merge_reads_a_windowed_source_at_one_time() {
    let server = Server::start();
    let mut c = server.client();
    create_both(&mut c, 3600);
    let then = c.now_ms() - 70 * MINUTE;
    add_to_both(&mut c, then, "1\n2");
    add_to_both(&mut c, then + 30 * MINUTE, "3");
    c.ok("TDIGEST.CREATE plain");
    c.ok("TDIGEST.ADD plain 4");
    let before = c.digest_of("digest");
    c.ok("TDIGEST.MERGE now 2 digest plain");
    c.ok(format!("TDIGEST.MERGE then 1 digest AT {}", then + 30 * MINUTE));
    assert_eq!(c.say("TDIGEST.BYRANK now 0 1 2"), "[3 4 inf]");
    assert_eq!([c.say("TDIGEST.RANK then inf"), c.say("TYPE then")], ["[3]", "TDIS-TYPE"]);
    c.fails("TDIGEST.MERGE digest 1 plain OVERRIDE", "not its destination");
    c.fails("TDIGEST.MERGE now 1 plain AT 5", "created with WINDOW");
    assert_eq!(c.digest_of("digest"), before);
}

#[test]
fn at_follows_the_rules_of_window_filters() {
    let server = Server::start();
    let mut c = server.client();
    create_both(&mut c, 3600);
    let (empty, now) = (c.digest(), c.now_ms());
    for command in ["TOPK.BULKADD top", "TDIGEST.BULKADD digest"] {
        c.fails(format!("{command} AT {} 1", now + 10 * MINUTE), "in the future");
        c.fails(format!("{command} AT -1 1"), "AT must be");
        assert_eq!(c.int((command, "\n")), 0);
    }
    c.fails("TDIGEST.ADD digest 1 x", "val parameter");
    c.fails("TDIGEST.BULKADD digest x", "not a finite number");
    c.call("TOPK.INCRBY top a 1 b x");
    assert_eq!(c.digest(), empty);
    add_to_both(&mut c, now + 4000, "1");
    add_to_both(&mut c, 1, "1");
    assert_eq!([c.say("TOPK.COUNT top 1"), c.say("TDIGEST.RANK digest inf")], ["[2]", "[2]"]);
}

#[test]
fn creations_take_their_options_and_refusals_name_their_cause() {
    let server = Launch::bloomline().settings("bf-max-filter-bytes 10mb").start();
    let mut c = server.client();
    c.ok("TOPK.RESERVE auto 3 AUTO window 60");
    c.ok("TOPK.RESERVE given 3 100 4 0.5 WINDOW 60");
    assert_eq!(c.say("TOPK.INFO given"), "[k 3 width 100 depth 4 decay 0.5 window 60]");
    c.ok("TDIGEST.CREATE one COMPRESSION 50 WINDOW 60");
    c.ok("TDIGEST.CREATE other WINDOW 60 COMPRESSION 50");
    assert_eq!(c.digest_of("one"), c.digest_of("other"));
    c.ok("TOPK.RESERVE plain 3");
    let before = c.digest();
    for (command, cause) in [
        ("TOPK.RESERVE k 3 WINDOW 0", "WINDOW must be"),
        ("TOPK.RESERVE k 3 WINDOW", "wrong number"),
        ("TOPK.RESERVE k 1000 WINDOW 60", "bf-max-filter-bytes"),
        ("TOPK.RESERVE k 4294967295 WINDOW 60", "bf-max-filter-bytes"),
        ("TOPK.RESERVE auto 3", "already exists"),
        ("TDIGEST.CREATE k WINDOW 1.5", "WINDOW must be"),
        ("TDIGEST.CREATE k WINDOW 5 WINDOW 6", "wrong number"),
        ("TDIGEST.CREATE k WINDOW 5 SIZE 6", "wrong keyword"),
        ("TOPK.BULKADD plain AT 5 a", "created with WINDOW"),
        ("TOPK.LIST one", "WRONGTYPE"),
    ] {
        c.fails(command, cause);
    }
    assert_eq!(c.digest(), before);
}

#[test]
fn memory_is_counted_and_follows_the_window() {
    let server = Server::start();
    let mut c = server.client();
    create_both(&mut c, 3600);
    let (start, data) = (c.now_ms() - 200 * MINUTE, lines(&items("", 0..4000)));
    (0..23).for_each(|slice| add_to_both(&mut c, start + slice * 3 * MINUTE, &data));
    let sizes = |c: &mut Client| {
        [("top", "topk"), ("digest", "tdigest")].map(|(key, family)| {
            let usage = c.int(("MEMORY USAGE", key));
            let gauge = c.info_number(&format!("bf_{family}_total_memory_bytes"));
            assert!((gauge..gauge * 14 / 10 + 200).contains(&usage), "{key}: {usage}, {gauge}");
            usage
        })
    };
    let full = sizes(&mut c);
    assert!(full[0] <= 2_000_000 && full[1] <= 200_000, "{full:?}");
    c.run("TOPK.ADD top a");
    c.ok("TDIGEST.ADD digest 1");
    let idle = sizes(&mut c);
    assert!(idle[0] < full[0] / 8 && idle[1] < full[1] / 8, "{idle:?} of {full:?}");
}

#[test]
fn a_merge_cannot_look_back_past_a_digests_latest_slice() {
    let server = Server::start();
    let mut c = server.client();
    let now = c.now_ms();
    c.ok("TDIGEST.CREATE d WINDOW 100");
    c.run(format!("TDIGEST.BULKADD d AT {} 1", now - 50_000));
    c.ok(format!("TDIGEST.MERGE then 1 d AT {}", now - 40_000));
    c.ok("TDIGEST.ADD d 999");
    c.fails(format!("TDIGEST.MERGE then 1 d AT {}", now - 40_000), "before a source's latest add");
    assert_eq!(c.say("TDIGEST.MAX then"), "1");
}
