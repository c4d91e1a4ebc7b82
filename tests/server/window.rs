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
fn a_weeks_feed_fits_one_small_key() {
    let server = Server::start();
    let mut c = server.client();
    let (now, mut rate, mut bytes) = (c.now_ms(), 0.0, 0);
    for user in 0..100 {
        let key = format!("feed:{user}");
        c.ok(format!("WBF.RESERVE {key} 0.01 350 604800"));
        for visit in (0..50).rev() {
            let stories = items(&format!("{user}:{visit}:"), 0..10);
            c.run((format!("WBF.INSERT {key} AT {} ITEMS", now - visit * 24 * HOUR / 5), stories));
        }
        rate += measured_rate(&mut c, "WBF", &key, 20_000) / 100.0;
        bytes += c.int(("MEMORY USAGE", &key));
    }
    assert!(rate <= 0.01 && bytes / 100 <= 1450, "{rate}, {bytes}");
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
    c.ok("WBF.RESERVE k 0.01 30000000 4000");
    (0..5).for_each(|quarter| {
        c.run(format!("WBF.INSERT k AT {} ITEMS a", long_ago + quarter * 1_000_000))
    });
    let (before, generation) = (c.info_number("used_memory"), c.int("MEMORY USAGE k") / 5);
    c.run("WBF.ADD k b");
    harness::wait_until("four generations are freed", || {
        before - c.info_number("used_memory") > generation * 7 / 2
    });
}
