//! The `BF` family.

use harness::{Launch, Server, items};

use crate::kinds::{lines, measured_rate};

#[test]
fn adds_tell_new_items_from_known_ones() {
    let server = Server::start();
    let mut c = server.client();
    assert_eq!(c.say("BF.ADD books 斗罗大陆"), "1");
    assert_eq!(c.say("BF.MADD books 辰东 斗罗大陆 辰东"), "[1 0 0]");
    assert_eq!(c.say("BF.MEXISTS books 辰东 我爱吃西红柿"), "[1 0]");
    assert_eq!(c.say(("BF.MADD books", &[&b""[..], b"\0", b"\r\n", b""])), "[1 1 1 0]");
    assert_eq!(c.int("BF.CARD books"), 5);
    assert_eq!(c.say("BF.INFO books CAPACITY"), "[100]");
    let debug = c.say("BF.DEBUG books");
    assert!(
        debug.starts_with("[size:5 bytes:") && debug.ends_with("capacity:100 size:5 ratio:0.01]")
    );
    c.run("BF.INSERT sized CAPACITY 100 ITEMS a");
    let debug = c.say("BF.DEBUG sized");
    assert!(debug.starts_with("[size:1 bytes:192 ") && debug.ends_with("size:1 ratio:0.005]"));
}

#[test]
fn a_full_filter_keeps_what_it_had_accepted() {
    let server = Server::start();
    let mut c = server.client();
    for format in ["V1", "REDISBLOOM"] {
        c.ok(format!("BF.RESERVE {format} 1e-9 2 NONSCALING FORMAT {format}"));
        let reply = c.say(format!("BF.MADD {format} a b a c d"));
        assert_eq!(reply, "[1 1 0 -ERR non scaling filter is full]");
        assert_eq!(c.say(format!("BF.ADD {format} c")), "-ERR non scaling filter is full");
        assert_eq!(c.say(format!("BF.MEXISTS {format} a b c d")), "[1 1 0 0]");
    }
}

#[test]
fn tiny_filters_keep_their_rate() {
    let server = Server::start();
    let mut c = server.client();
    for (capacity, rate) in [(100, 1e-6), (10, 1e-4), (1000, 1e-6)] {
        let mean = (0..40).map(|seed| {
            c.run("DEL k");
            c.ok(format!("BF.RESERVE k {rate} {capacity} SEED {seed}"));
            c.trues("BF.MADD k", &items("item", 0..capacity));
            measured_rate(&mut c, "BF", "k", 500_000) / 40.0
        });
        assert!(mean.sum::<f64>() <= rate, "{capacity} items at {rate}");
    }
}

#[test]
fn a_million_adds_to_a_missing_key_stay_small_and_accurate() {
    let server = Server::start();
    let mut c = server.client();
    c.run("BF.ADD k first");
    let all = lines(&items("item", 0..1_000_000));
    c.run(("BF.BULKADD k", &all));
    assert_eq!(c.int(("BF.BULKEXISTS k", &all)), 1_000_000);
    assert!(c.int("MEMORY USAGE k") <= 2_187_500);
    let (measured, estimated) =
        (measured_rate(&mut c, "BF", "k", 2_000_000), c.field("BF.STATS k", "error_now"));
    assert!(measured < 0.01 && (measured / estimated - 1.0).abs() < 0.25, "{measured} {estimated}");
}

#[test]
fn expansion_one_ends_up_doubling() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE k 0.01 100 EXPANSION 1");
    let all = items("item", 0..200_000);
    c.trues("BF.MADD k", &all);
    assert_eq!(c.trues("BF.MEXISTS k", &all), all.len());
    assert!(c.field("BF.STATS k", "layers") < 50.0);
    assert!(measured_rate(&mut c, "BF", "k", 1_000_000) <= 0.01);
}

#[test]
fn options_are_spelled_out_and_a_key_is_only_a_name() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE nonscaling 0.01 10");
    assert_eq!(c.say("BF.INFO nonscaling EXPANSION"), "[2]");
    c.fails("BF.RESERVE k 0.01 10 NONSCALE", "ERR unknown option 'NONSCALE'");
    c.fails("BF.INSERT k EX 60 ITEMS a", "Unknown argument received");
    c.fails("BF.INSERT k ERROR 0.1 ERROR 0.1 ITEMS a", "wrong number of arguments for 'bf.insert'");
    c.fails("BF.RESERVE k 0.01 10 NONSCALING EXPANSION 2", "Nonscaling filters cannot expand");
    c.fails("BF.RESERVE k 0.01 10 SEED 1 FORMAT REDISBLOOM", "SEED means the native format");
    c.fails("BF.RESERVE k 0.01 10 FORMAT V9", "FORMAT must be V2, V1 or REDISBLOOM");
    assert_eq!(c.int("EXISTS k"), 0);
}

#[test]
fn the_format_follows_the_options_and_then_the_setting() {
    let server = Launch::bloomline().settings("bf-format redisbloom").start();
    let mut c = server.client();
    c.run("BF.ADD default a");
    c.run("BF.INSERT seeded SEED 0 ITEMS a");
    c.ok("BF.RESERVE named 0.01 10 format v1");
    let types = ["default", "seeded", "named"].map(|key| c.say(("TYPE", key)));
    assert_eq!(types, ["MBbloom--", "BLbloom--", "BLbloom--"]);
}

#[test]
fn rates_are_clamped_at_both_ends() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE high 0.9 10");
    c.ok("BF.RESERVE low 1e-300 10");
    assert_eq!(c.field("BF.STATS high", "error_target"), 0.25);
    assert_eq!(c.field("BF.STATS low", "error_target"), 1e-24);
}

#[test]
fn plan_predicts_the_filter_without_making_it() {
    let server = Server::start();
    let mut c = server.client();
    for (settings, count) in
        [("0.001 5000", 5000), ("0.01 100 EXPANSION 3", 9000), ("1e-6 700 NONSCALING", 9)]
    {
        let plan = c.fields(format!("BF.PLAN {settings} ITEMS {count}"));
        assert_eq!(c.int("DBSIZE"), 0);
        c.ok(format!("BF.RESERVE k {settings}"));
        c.trues("BF.MADD k", &items("item", 0..count));
        let stats = c.fields("BF.STATS k");
        assert_eq!((&plan["bytes"], &plan["layers"]), (&stats["bytes"], &stats["layers"]));
        let [planned, now] = [&plan, &stats].map(|it| it["error_now"].parse::<f64>().unwrap());
        assert!((planned / now - 1.0).abs() < 0.1);
        c.run("DEL k");
    }
    let bits = c.field("BF.PLAN 0.01 1000000000 NONSCALING", "bits_per_item");
    assert!((9.59..9.585 * 1.06).contains(&bits));
    c.fails("BF.PLAN 0.01 10 NONSCALING ITEMS 11", "cannot hold more");
    c.fails("BF.PLAN 2 10", "error rate must be");
}

#[test]
fn what_real_clients_send_means_what_it_does_to_redisbloom() {
    let server = Server::start();
    let mut c = server.client();
    for (create, expansion) in [
        ("BF.RESERVE k 0.01 1000 4", "[2]"),
        ("BF.RESERVE k 0.01 1000 4 NONSCALING", "[nil]"),
        ("BF.INSERT k CAPACITY 10 NOSCALING ITEMS a", "[nil]"),
    ] {
        c.run(create);
        assert_eq!(c.say("BF.INFO k EXPANSION"), expansion);
        c.run("DEL k");
    }
    c.fails("BF.RESERVE k 0.01 1000 EXPANSON 4", "unknown option 'EXPANSON'");
    c.fails("BF.INSERT k NOSCALE ITEMS a", "Unknown argument");
}

#[test]
fn nonscaling_wins_over_an_expansion_in_an_add() {
    let server = Server::start();
    let mut c = server.client();
    assert_eq!(c.say("BF.INSERT listed EXPANSION 1 NONSCALING ITEMS a"), "[1]");
    assert_eq!(c.say("BF.BULKADD bulk EXPANSION 1 NONSCALING a"), "1");
    for key in ["listed", "bulk"] {
        assert_eq!(c.say(format!("BF.INFO {key} EXPANSION")), "[nil]");
    }
    c.run("BF.ADD k a");
    assert_eq!(c.say("BF.INSERT k EXPANSION 1 NOCREATE NONSCALING ITEMS b"), "[1]");
    assert_eq!(c.say("BF.BULKADD k EXPANSION 1 NONSCALING c"), "1");
}
