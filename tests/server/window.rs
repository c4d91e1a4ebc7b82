//! The `WBF` family. Times are given with `AT`, so nothing here waits but for one real second.

use harness::{Server, items, wait_until};

use crate::kinds::measured_rate;

const HOUR: u64 = 3_600_000;

#[test]
fn an_item_lasts_the_window_and_at_most_a_quarter_more() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("WBF.RESERVE k 1e-9 100 14400");
    let now = c.now_ms();
    c.run(format!("WBF.INSERT k AT {} ITEMS gone refreshed", now - 5 * HOUR));
    let reply = c.say(format!("WBF.INSERT k AT {} ITEMS kept refreshed", now - 4 * HOUR + 60_000));
    assert_eq!(reply, "[1 0]");
    assert_eq!(c.say("WBF.MEXISTS k gone kept refreshed"), "[0 1 1]");
    assert_eq!(c.int("TTL k"), -1);
}

#[test]
fn nx_does_not_refresh() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("WBF.RESERVE k 1e-9 100 14400");
    let now = c.now_ms();
    c.run(format!("WBF.INSERT k AT {} ITEMS old", now - 5 * HOUR));
    let before = c.digest();
    assert_eq!(c.say(format!("WBF.INSERT k NX AT {} ITEMS old", now - 2 * HOUR)), "[0]");
    assert_eq!(c.digest(), before);
    assert_eq!(c.say(format!("WBF.INSERT k NX AT {} ITEMS old new", now - 2 * HOUR)), "[0 1]");
    assert_eq!(c.say("WBF.MEXISTS k old new"), "[0 1]");
}

#[test]
fn a_time_before_the_latest_write_counts_as_that_writes_time() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("WBF.RESERVE k 1e-9 100 3600");
    c.run("WBF.ADD k now");
    c.run("WBF.INSERT k AT 1 ITEMS backdated");
    assert_eq!(c.say("WBF.MEXISTS k now backdated"), "[1 1]");
    let future = c.now_ms() + HOUR;
    c.fails(format!("WBF.INSERT other WINDOW 60 AT {future} ITEMS a"), "in the future");
    assert_eq!(c.int("EXISTS other"), 0);
}

#[test]
fn the_expiry_follows_the_latest_add() {
    let server = Server::start();
    let mut c = server.client();
    let earlier = c.now_ms() - 2 * HOUR;
    c.run(format!("WBF.INSERT k WINDOW 14400 AT {earlier} ITEMS a"));
    let forgotten = |added: u64| Some((added / HOUR + 5) * HOUR);
    assert_eq!(c.expiry("k"), forgotten(earlier));
    for _ in 0..2 {
        let before = c.now_ms();
        c.run("WBF.ADD k a");
        assert!([forgotten(before), forgotten(c.now_ms())].contains(&c.expiry("k")));
        c.run("EXPIRE k 100");
    }
    c.run("EXPIRE k 1000000");
    c.run("WBF.ADD k b");
    assert!(c.int("TTL k") > 999_000);
    c.run("PERSIST k");
    c.run("WBF.ADD k c");
    assert_eq!(c.int("TTL k"), -1);
}

#[test]
fn the_clock_alone_forgets_and_reads_change_nothing() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("WBF.RESERVE k 1e-9 100 1");
    let start = c.now_ms();
    c.run("WBF.ADD k a");
    let before = c.digest();
    wait_until("the item is forgotten", || c.int("WBF.EXISTS k a") == 0);
    assert!(c.now_ms() >= start + 1000);
    assert_eq!((c.digest(), c.field("WBF.STATS k", "items")), (before, 0.0));
}

#[test]
fn a_weeks_feed_takes_memory_in_proportion_to_its_stories() {
    let server = Server::start();
    let mut c = server.client();
    let now = c.now_ms();
    for (settings, daily, most_bytes) in [
        ("", 2, 320),
        ("CAPACITY 350", 2, 320),
        ("", 50, 1150),
        ("CAPACITY 350 FORMAT V1", 50, 1450),
    ] {
        let (mut rate, mut bytes) = (0.0, 0);
        for user in 0..20 {
            let key = format!("feed:{user}");
            for day in (0..7).rev() {
                let (at, stories) =
                    (now - day * 24 * HOUR, items(&format!("{user}:{day}:"), 0..daily));
                c.run((
                    format!("WBF.INSERT {key} WINDOW 604800 {settings} NX AT {at} ITEMS"),
                    stories,
                ));
            }
            rate += measured_rate(&mut c, "WBF", &key, 20_000) / 20.0;
            bytes = bytes.max(c.int(("MEMORY USAGE", &key)));
        }
        assert!(rate <= 0.01 && bytes <= most_bytes, "{settings}, {daily}: {rate}, {bytes}");
        c.ok("FLUSHALL");
    }
}

#[test]
fn the_memory_of_a_burst_goes_once_it_has_left_the_window() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("WBF.RESERVE k 0.01 100 3600");
    let (long_ago, burst) = (c.now_ms() - 2 * HOUR, (0..1_000_000u64).flat_map(u64::to_le_bytes));
    c.run((format!("WBF.BULKADD k AT {long_ago} WIDTH 8"), burst.collect::<Vec<_>>()));
    assert!(c.int("MEMORY USAGE k") > 1_000_000);
    c.run("WBF.ADD k one-more");
    assert!(c.int("MEMORY USAGE k") < 1150);
}

#[test]
fn a_limit_takes_only_the_first_new_items() {
    let (primary, replica) = (Server::start(), Server::start());
    replica.follow(&primary);
    let mut c = primary.client();
    for format in ["V1", "V2"] {
        let insert = format!("WBF.INSERT {format} WINDOW 3600 ERROR 1e-9 FORMAT {format} NX LIMIT");
        assert_eq!(c.say(format!("{insert} 2 ITEMS a a b c d")), "[1 0 1 0 0]");
        assert_eq!(c.say(format!("{insert} 0 ITEMS c")), "[0]");
        assert_eq!(c.say(format!("{insert} 2 ITEMS a b c d e")), "[0 0 1 1 0]");
        assert_eq!(c.say(format!("{insert} 9 ITEMS a e")), "[0 1]");
        assert_eq!(c.say(format!("WBF.MEXISTS {format} a b c d e f")), "[1 1 1 1 1 0]");
    }
    c.fails("WBF.INSERT V2 LIMIT 1 ITEMS f", "needs NX");
    c.fails("WBF.INSERT V2 NX LIMIT -1 ITEMS f", "LIMIT must be");
    c.fails("WBF.BULKADD V2 NX LIMIT 1 f", "unknown option 'LIMIT'");
    replica.catch_up(&primary);
    assert_eq!(replica.client().digest(), c.digest());
}

#[test]
fn refusals_name_their_cause() {
    let server = Server::start();
    let mut c = server.client();
    for command in ["WBF.ADD k a", "WBF.INSERT k ITEMS a", "WBF.INSERT k WINDOW 5 NOCREATE ITEMS a"]
    {
        assert_eq!(c.say(command), "-ERR not found");
    }
    c.fails("WBF.RESERVE k 0.01 100 60 TTL 5", "takes no TTL");
    c.fails("WBF.INSERT k WINDOW 60 FORMAT REDISBLOOM ITEMS a", "RedisBloom has no format");
    c.fails("WBF.RESERVE k 0.01 100 0", "WINDOW must be");
    c.fails("WBF.INSERT k WINDOW 60 AT -5 ITEMS a", "AT must be");
    assert_eq!(c.int("DBSIZE"), 0);
}

#[test]
fn a_clock_that_is_a_little_ahead_counts_as_now() {
    let server = Server::start();
    let mut c = server.client();
    let ahead = c.now_ms() + 4000;
    assert_eq!(c.say(format!("WBF.INSERT k WINDOW 1000 AT {ahead} ITEMS a")), "[1]");
    c.run(format!("WBF.INSERT short WINDOW 1 AT {ahead} ITEMS a"));
    assert!(c.int("PTTL short") <= 1250);
    c.fails(format!("WBF.INSERT k AT {} ITEMS b", ahead + 600_000), "in the future");
}

#[test]
fn an_idle_filter_gives_its_memory_back_at_its_next_add() {
    let server = Server::start();
    let mut c = server.client();
    let long_ago = c.now_ms() - 86_400_000;
    c.ok("WBF.RESERVE k 0.01 30000000 4000 FORMAT V1");
    (0..5).for_each(|quarter| {
        c.run(format!("WBF.INSERT k AT {} ITEMS a", long_ago + quarter * 1_000_000))
    });
    let (before, generation) = (c.info_number("used_memory"), c.int("MEMORY USAGE k") / 5);
    c.run("WBF.ADD k b");
    harness::wait_until("four generations are freed", || {
        before - c.info_number("used_memory") > generation * 7 / 2
    });
}
