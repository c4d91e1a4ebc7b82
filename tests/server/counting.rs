//! The `CBF` family.

use harness::{Server, items};

#[test]
fn copies_are_counted_and_removed() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CBF.RESERVE k 0.0001 1000");
    assert_eq!(c.say("CBF.MADD k a b a"), "[1 1 0]");
    assert_eq!(
        [c.int("CBF.COUNT k a"), c.int("CBF.COUNT k z"), c.int("CBF.COUNT none a")],
        [2, 0, 0]
    );
    let before = c.digest();
    assert_eq!((c.say("CBF.DEL k z"), c.digest()), ("0".to_owned(), before));
    assert_eq!(c.say("CBF.MDEL k a b b"), "[1 1 0]");
    assert_eq!(c.say("CBF.MEXISTS k a b"), "[1 0]");
    assert_eq!(c.fields("CBF.INFO k"), c.fields("CBF.STATS k"));
}

#[test]
fn counters_count_past_fifteen() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CBF.RESERVE k 0.01 100");
    c.run(("CBF.MADD k", vec!["hot"; 40]));
    assert_eq!(c.int("CBF.COUNT k hot"), 15);
    assert_eq!(c.trues("CBF.MDEL k", &["hot"; 39]), 39);
    assert_eq!((c.int("CBF.EXISTS k hot"), c.field("CBF.STATS k", "items")), (1, 1.0));
    assert!(c.field("CBF.STATS k", "saturated_counters") == 0.0);
}

#[test]
fn a_filter_that_is_emptied_after_any_churn_is_empty() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CBF.RESERVE k 0.01 10000");
    let empty = c.digest();
    for (round, copies) in [15, 40, 15].into_iter().enumerate() {
        let all = vec![items(&format!("{round}-"), 0..10_000 / copies); copies].concat();
        c.trues("CBF.MADD k", &all);
        assert!(c.field("CBF.STATS k", "saturated_counters") > 0.0);
        c.ok("DEBUG RELOAD");
        let dump = c.scandump("CBF", "k");
        c.run("DEL k");
        c.load("CBF", "k", &dump);
        assert_eq!(c.trues("CBF.MDEL k", &all), all.len());
        assert_eq!(c.digest(), empty);
    }
}

#[test]
fn capacity_counts_live_copies() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CBF.RESERVE k 1e-9 3");
    assert_eq!(c.say("CBF.MADD k a a b c d"), "[1 0 1 -ERR filter is full]");
    assert_eq!(c.say("CBF.ADD k a"), "-ERR filter is full");
    c.run("CBF.DEL k a");
    assert_eq!(c.say("CBF.ADD k c"), "1");
}

#[test]
fn only_reserve_creates() {
    let server = Server::start();
    let mut c = server.client();
    for verb in ["ADD", "MADD", "BULKADD", "DEL", "MDEL"] {
        assert_eq!(c.say(format!("CBF.{verb} k a")), "-ERR not found");
    }
    c.fails("CBF.RESERVE k 0.01 10 FORMAT REDISBLOOM", "RedisBloom has no format");
    c.fails("CBF.RESERVE k 0.01 10 EXPANSION 2", "unknown option");
    assert_eq!(c.int("DBSIZE"), 0);
}
