//! The server's side of mirrors: journals, leases and `BF.WAIT`.

use std::thread::{JoinHandle, spawn};

use harness::{Client, Launch, Server, items, wait_until};

use crate::hashed::hashed;
use crate::kinds::lines;

type Entry = (u64, u64, Option<Vec<u8>>);

fn poll(c: &mut Client, timeout_ms: u64) -> (u64, Vec<Entry>) {
    let (lease, entries): (u64, Vec<redis::Value>) = c.get(("BF.POLL", timeout_ms));
    (lease, entries.into_iter().map(|it| redis::from_redis_value(it).unwrap()).collect())
}

/// Follows `k` and takes a lease. Returns the session and the epoch.
fn follow(c: &mut Client) -> (u64, u64) {
    let reply = c.fields("BF.FOLLOW k");
    assert!(poll(c, 0).0 > 0);
    (reply["session"].parse().unwrap(), reply["epoch"].parse().unwrap())
}

/// A server whose start is longer ago than its first lease, with leases that no test outlasts.
fn server_with_long_leases() -> Server {
    let server = Launch::bloomline().settings("bf-mirror-lease 4000").start();
    server.client().run("BF.ADD k first");
    server.client().ok("BF.WAIT k");
    server
}

/// Starts a `BF.WAIT`, and returns once the server has blocked it.
fn blocked_wait(server: &Server) -> JoinHandle<()> {
    let (mut c, mut observer) = (server.client(), server.client());
    let writer = spawn(move || c.ok("BF.WAIT k"));
    wait_until("the writer waits", || {
        assert!(!writer.is_finished(), "the writer did not wait");
        observer.info_number("blocked_clients") == 1
    });
    writer
}

#[test]
fn mirrors_that_start_together_get_turns_in_proportion_to_the_filter() {
    let server = Server::start();
    let mut c = server.client();
    c.fails("BF.SCHEDULE k", "not found");
    c.ok("BF.RESERVE k 0.01 100000000");
    let delays: Vec<_> = (0..60).map(|_| c.field("BF.SCHEDULE k", "delay")).collect();
    assert!(delays[0] == 0.0 && delays[20] > 5000.0, "{delays:?}");
    assert!(delays.iter().all(|&delay| delay <= 30_000.0), "{delays:?}");
    assert_eq!(c.field("BF.SCHEDULE k", "bytes"), c.field("BF.STATS k", "bytes"));
}

#[test]
fn a_writer_waits_until_the_mirror_has_acknowledged_its_adds() {
    let server = server_with_long_leases();
    let (mut c, mut mirror) = (server.client(), server.client());
    let (session, epoch) = follow(&mut mirror);
    assert_eq!(c.info_number("bf_num_mirrors"), 1);
    c.ok("BF.WAIT k");

    // The first of these changes nothing on the server, and is sent all the same.
    let added = ["first", "second"].map(String::from);
    c.trues("BF.MADD k", &added);
    let writer = blocked_wait(&server);
    let hashes = hashed(&mut c, "BF", "k", &added).1;
    assert_eq!(poll(&mut mirror, 1000).1, [(epoch, 2, Some(hashes))]);
    assert_eq!(c.info_number("blocked_clients"), 1);
    poll(&mut mirror, 0);
    writer.join().unwrap();
    assert_eq!(
        (c.info_number("bf_mirror_journal_bytes"), c.info_number("bf_mirror_lapses")),
        (0, 0)
    );

    // Ending the session releases a writer too.
    c.run("BF.ADD k third");
    let writer = blocked_wait(&server);
    assert_eq!(c.int(("BF.UNFOLLOW", session)), 1);
    writer.join().unwrap();
    mirror.fails("BF.POLL 0", "NOCURSOR");
    assert_eq!((c.info_number("bf_num_mirrors"), c.info_number("bf_mirror_lapses")), (0, 0));
}

#[test]
fn a_stalled_mirror_delays_writers_once_and_continues_from_its_cursor() {
    let server = server_with_long_leases();
    let (mut c, mut stalled) = (server.client(), server.client());
    let (_, epoch) = follow(&mut stalled);
    c.run("BF.ADD k a");
    blocked_wait(&server).join().unwrap();
    assert_eq!((c.info_number("bf_mirror_lapses"), c.info_number("bf_num_mirrors")), (1, 0));
    c.run("BF.ADD k b");
    c.ok("BF.WAIT k");
    assert_eq!(c.info_number("bf_mirror_lapses"), 1);

    let mut reconnected = server.client();
    reconnected.fails(format!("BF.FOLLOW k {epoch} 3"), "ahead of the journal");
    reconnected.fails(format!("BF.FOLLOW k {} 0", epoch ^ 1), "epoch is not the key's");
    reconnected.run(format!("BF.FOLLOW k {epoch} 1"));
    let hashes = hashed(&mut c, "BF", "k", &["b".into()]).1;
    assert_eq!(poll(&mut reconnected, 0).1, [(epoch, 2, Some(hashes))]);
}

#[test]
fn any_change_but_an_add_makes_a_mirror_reload() {
    let server = Server::start();
    let (mut c, mut mirror) = (server.client(), server.client());
    for commands in [
        "BF.RESET k",
        "BF.REBUILD k BEGIN",
        "COPY k other; BF.MERGE k other",
        "RENAME k other; RENAME other k",
        "BF.ADD other a; RENAME other k",
        "BF.ADD other a; COPY other k REPLACE",
        "MOVE k 1",
        "UNLINK k",
        "SET k text",
        "PEXPIRE k 1",
        "FLUSHDB ASYNC",
        "SWAPDB 0 1",
        "DEBUG RELOAD",
        "REPLICAOF 127.0.0.1 1; REPLICAOF NO ONE",
    ] {
        c.ok("FLUSHALL");
        c.run("BF.ADD k a");
        let (_, epoch) = follow(&mut mirror);
        commands.split(';').for_each(|command| c.run(command));
        let mut news = poll(&mut mirror, 0).1;
        if commands.starts_with("PEXPIRE") {
            wait_until("the key has expired", || {
                news.extend(poll(&mut mirror, 100).1);
                !news.is_empty()
            });
        }
        assert_eq!(news, [(epoch, 0, None)], "{commands}");
    }
}

#[test]
fn a_slow_mirror_is_dropped_to_bound_the_journal() {
    let server = Launch::bloomline().settings("bf-max-mirror-bytes 200kb").start();
    let (mut c, mut slow, mut quick) = (server.client(), server.client(), server.client());
    c.run("BF.ADD k a");
    let [(_, epoch), _] = [&mut slow, &mut quick].map(follow);
    let mut position = 0;
    for _ in 0..10 {
        c.run(("BF.BULKADD k", lines(&items("item", 0..5000))));
        assert!(c.info_number("bf_mirror_journal_bytes") <= 200 << 10);
        for (_, after, hashes) in poll(&mut quick, 0).1 {
            position += hashes.unwrap().len() as u64 / 8;
            assert_eq!(after, position);
        }
    }
    assert_eq!(position, 50_000);
    assert_eq!(poll(&mut slow, 0).1, [(epoch, 0, None)]);
    slow.fails(format!("BF.FOLLOW k {epoch} 0"), "moved past");
}

#[test]
fn a_promoted_server_waits_out_the_leases_that_it_does_not_know() {
    let server = server_with_long_leases();
    let mut c = server.client();
    c.ok("REPLICAOF 127.0.0.1 1");
    c.fails("BF.FOLLOW k", "READONLY");
    c.fails("BF.WAIT k", "READONLY");
    c.ok("REPLICAOF NO ONE");
    blocked_wait(&server).join().unwrap();
}

#[test]
fn wrong_calls_and_other_users_get_errors() {
    let server = Server::start();
    let (mut c, mut stranger) = (server.client(), server.client());
    c.run("BF.ADD k a");
    c.fails("BF.FOLLOW missing", "not found");
    c.fails("BF.FOLLOW k 1", "wrong number");
    c.fails("BF.FOLLOW k x 0", "epoch must be a whole number");
    c.fails("BF.POLL -1", "timeout must be a whole number");
    c.fails("BF.POLL 0", "follows no key");
    c.fails((("EVAL", "return redis.call('BF.WAIT', 'k')"), 0), "transaction or a script");
    c.ok("BF.REBUILD unready BEGIN");
    c.fails("BF.FOLLOW unready", "not ready");

    follow(&mut c);
    c.ok("ACL SETUSER stranger on >secret ~other +@all");
    stranger.ok("AUTH stranger secret");
    stranger.fails("BF.FOLLOW k", "NOPERM");
    stranger.fails("BF.WAIT k", "NOPERM");
    stranger.fails("BF.POLL 0", "follows no key");
    assert_eq!(stranger.int("BF.UNFOLLOW 1"), 0);
}
