//! `BF.MERGE`.

use harness::{Server, items};

use crate::kinds::{lines, measured_rate};

#[test]
fn the_union_has_every_member_and_about_the_right_count() {
    let server = Server::start();
    let mut c = server.client();
    let all = items("item", 0..90_000);
    for options in ["SEED 5", "FORMAT REDISBLOOM"] {
        c.ok("FLUSHALL");
        for (key, part) in [("a", 0..40_000), ("b", 20_000..60_000), ("c", 60_000..90_000)] {
            c.ok(format!("BF.RESERVE {key} 0.01 100000 EXPANSION 3 {options} TTL 1000"));
            c.trues(&format!("BF.MADD {key}"), &all[part]);
        }
        c.ok("BF.MERGE new a b c b");
        c.ok("BF.MERGE a a b c");
        for key in ["new", "a"] {
            assert_eq!(c.trues(&format!("BF.MEXISTS {key}"), &all), all.len());
            assert!((88_200..=91_800).contains(&c.int(("BF.CARD", key))));
            assert_eq!(c.say(format!("BF.INFO {key} EXPANSION")), "[3]");
        }
        assert!(c.int("TTL a") > 0 && c.int("TTL new") == -1);
    }
}

#[test]
fn a_full_filter_merges_with_its_own_copy() {
    let server = Server::start();
    let mut c = server.client();
    for (rate, capacity) in [(0.25, 20_000), (0.01, 20_000), (0.01, 3), (1e-9, 1)] {
        c.ok("FLUSHALL");
        c.ok(format!("BF.RESERVE a {rate} {capacity} NONSCALING"));
        c.call(("BF.MADD a", items("item", 0..30_000)));
        c.run("COPY a b");
        c.ok("BF.MERGE a b");
        assert_eq!(c.digest_of("a"), c.digest_of("b"));
    }
}

#[test]
fn a_refused_merge_changes_no_key_and_says_why() {
    let server = Server::start();
    let mut c = server.client();
    for (key, settings, count) in [
        ("a", "0.01 1000", 700),
        ("b", "0.01 1000", 700),
        ("seeded", "0.01 1000 SEED 1", 1),
        ("larger", "0.01 2000", 1),
        ("classic", "0.01 1000 FORMAT REDISBLOOM", 1),
        ("grown", "0.01 1000", 1500),
        ("rebuilt", "0.01 1000", 1),
    ] {
        c.ok(format!("BF.RESERVE {key} {settings}"));
        c.trues(&format!("BF.MADD {key}"), &items(key, 0..count));
    }
    c.ok("BF.REBUILD rebuilt BEGIN");
    c.ok("SET string v");
    let before = c.digest();
    for (source, cause) in [
        ("b", "more than the capacity of 1000"),
        ("seeded", "differ in format, seed or geometry"),
        ("larger", "differ in"),
        ("classic", "differ in"),
        ("grown", "past one layer"),
        ("rebuilt", "being rebuilt"),
        ("missing", "ERR not found"),
        ("string", "WRONGTYPE"),
    ] {
        c.fails(format!("BF.MERGE a {source}"), cause);
        c.fails(format!("BF.MERGE new a {source}"), cause);
    }
    c.fails("BF.MERGE rebuilt a", "being rebuilt");
    c.fails("BF.MERGE new new", "ERR not found");
    assert_eq!(c.digest(), before);
}

#[test]
fn many_small_merges_are_refused_before_the_rate_is_passed() {
    let server = Server::start();
    let mut c = server.client();
    for options in ["", "NONSCALING", "FORMAT REDISBLOOM"] {
        c.ok("FLUSHALL");
        let refused = (0..300).find(|round| {
            c.run("DEL part");
            c.ok(format!("BF.RESERVE part 0.01 100000 {options}"));
            c.run(("BF.BULKADD part", lines(&items(&format!("{round}-"), 0..500))));
            c.say("BF.MERGE total part").contains("more than the capacity")
        });
        assert!(matches!(refused, Some(200..=202)), "{options}: {refused:?}");
        let measured = measured_rate(&mut c, "BF", "total", 2_000_000);
        assert!(measured <= 0.01 && measured < c.field("BF.STATS total", "error_now") * 1.1);
    }
}

#[test]
fn a_refused_merge_says_how_many_items_the_union_has() {
    const CAPACITY: usize = 10_000;
    let server = Server::start();
    let mut c = server.client();
    for options in ["", "NONSCALING", "FORMAT REDISBLOOM"] {
        c.ok("FLUSHALL");
        let lists = items("list", 0..40);
        for list in &lists {
            c.ok(format!("BF.RESERVE {list} 0.01 {CAPACITY} {options}"));
            c.run((format!("BF.BULKADD {list}"), lines(&items(&format!("{list}-"), 0..CAPACITY))));
        }
        for count in [2, 5, 10, 20, 40] {
            let refusal = c.say(("BF.MERGE union", &lists[..count]));
            let said = refusal.split(' ').find_map(|word| word.parse::<f64>().ok()).unwrap();
            let ratio = said / (count * CAPACITY) as f64;
            assert!((0.9..1.1).contains(&ratio), "{count} lists {options}: {refusal}");
        }
    }
}
