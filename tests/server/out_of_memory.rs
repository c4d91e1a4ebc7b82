//! A machine that runs out of memory. Redis 6.2 has no allocation that may fail, so it is left out.

use harness::{Client, Launch, Need, Server, items, require, wait_until};

use crate::kinds::lines;

const HEADROOM: u64 = 150 << 20;
const ALLOCATED_SO_FAR: &str = "DEBUG MALLCTL thread.allocated";
/// Filters that take a gigabyte or more when they first grow, each with the command that adds to it.
const GROWING: [(&str, &str); 4] = [
    ("BF.RESERVE k 1e-9 10000 EXPANSION 30000", "BF.MADD k"),
    ("BF.RESERVE k 1e-9 10000 EXPANSION 30000 FORMAT REDISBLOOM", "BF.MADD k"),
    ("CF.RESERVE k 10000 ERROR 1e-9 EXPANSION 30000", "CF.INSERT k ITEMS"),
    ("CF.RESERVE k 16384 BUCKETSIZE 1 MAXITERATIONS 1 EXPANSION 32768", "CF.INSERT k ITEMS"),
];

fn capped(launch: Launch) -> Server {
    require(Need::Redis7_0);
    let server = launch.start();
    assert!(server.cap_address_space(HEADROOM), "needs Linux, and no SERVER_WRAPPER");
    server
}

fn has_stopped(server: &Server) -> bool {
    server.log().contains("out of memory for a write from a primary")
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn a_replica_stops_rather_than_drop_a_write() {
    let growth = GROWING
        .map(|(reserve, add)| (reserve, format!("{add} {}", items("i", 0..30_000).join(" "))));
    let others = [
        ("PING", "BF.RESERVE k 0.01 1000000000".to_owned()),
        ("PING", "WBF.INSERT k WINDOW 60 CAPACITY 1000000000 FORMAT V1 ITEMS a".to_owned()),
        ("CBF.RESERVE k 0.01 20000000", "COPY k a".to_owned()),
    ];
    for (first, fatal) in growth.into_iter().chain(others) {
        let launch =
            Launch::bloomline().config("crash-log-enabled no").config("crash-memcheck-enabled no");
        let replica = capped(launch);
        let primary = Launch::bloomline().settings("bf-max-filter-bytes 100gb").start();
        replica.follow(&primary);
        let mut c = primary.client();
        c.run(first);
        c.run(fatal.as_str());
        if fatal.starts_with("COPY") {
            (0..3).for_each(|copy| c.run(format!("COPY k {copy}")));
        }
        wait_until("the replica stops, or has acknowledged everything", || {
            has_stopped(&replica) || c.int("WAIT 1 10") == 1
        });
        assert!(has_stopped(&replica), "{first}");
    }
}

/// Returns the bytes that the main thread has ever allocated, which only jemalloc reports.
fn allocated_so_far(c: &mut Client) -> i64 {
    c.int(ALLOCATED_SO_FAR)
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn a_command_tries_only_once_for_memory_that_is_not_there() {
    let server = capped(Launch::bloomline());
    let mut c = server.client();
    for (reserve, add) in GROWING {
        c.ok("FLUSHALL SYNC");
        c.ok(reserve);
        let first = items("first", 0..10_000);
        c.call((add, &first));
        let before = allocated_so_far(&mut c);
        let reply = c.say((add, items("late", 0..50)));
        assert!(reply.contains("-1") || reply.contains("-ERR problem inserting"), "{reply}");
        assert!(allocated_so_far(&mut c) - before < 4 * HEADROOM as i64, "{reserve}");
        assert_eq!(c.trues(&format!("{}.MEXISTS k", &add[..2]), &first[..20]), 20);
    }
}

/// An allocator keeps the addresses of a failed attempt, but does not reuse them for every thread or
/// size of block.
#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn a_refused_filter_leaves_the_server_its_memory() {
    let piece = lines(&items("", 0..30_000));
    for (first, refused, data) in [
        ("PING", "BF.RESERVE k 0.01 1000000000", None),
        ("PING", "CMS.INITBYDIM k 200000000 4", None),
        ("PING", "BF.BULKADD k CAPACITY 1000000000", Some(&piece)),
        ("WBF.RESERVE k 0.01 1000000000 60 FORMAT V1", "WBF.BULKADD k", Some(&piece)),
        (GROWING[0].0, "BF.BULKADD k", Some(&piece)),
        (GROWING[1].0, "BF.BULKADD k", Some(&piece)),
        (GROWING[2].0, "CF.BULKADD k", Some(&piece)),
    ] {
        let server = capped(Launch::bloomline());
        let mut c = server.client();
        c.run(first);
        c.fails((refused, data), "");
        for length in [5_000_000, 50_000_000] {
            assert_eq!(c.int(format!("SETRANGE string{length} {length} x")), length + 1);
        }
    }
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn a_deleted_filter_makes_room_for_the_next() {
    let piece = lines(&items("", 0..30_000));
    let server = capped(Launch::bloomline());
    let mut c = server.client();
    for _ in 0..3 {
        // Just over half of the headroom, so that two would not fit.
        c.ok("BF.RESERVE k 0.01 62000000");
        c.ok("FLUSHALL SYNC");
        assert_eq!(c.int(("BF.BULKADD k CAPACITY 62000000", &piece)), 30_000);
        c.ok("FLUSHALL SYNC");
    }
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn data_that_triples_when_decoded_is_answered_or_refused() {
    let server = capped(Launch::bloomline());
    let mut c = server.client();
    c.run("BF.ADD k a");
    let mut data = vec![0x80; 40 << 20];
    for verb in ["BULKEXISTS", "BULKADD"] {
        let command = format!("BF.{verb} k ENCODING windows-1252");
        c.fails((command, &data), "line 1 is longer than 1048576 bytes once decoded");
    }
    data.iter_mut().step_by(1000).for_each(|byte| *byte = b'\n');
    assert_eq!(c.int(("BF.BULKEXISTS k ENCODING windows-1252", &data)), 0);
    c.fails(("BF.BULKEXISTS k ENCODING windows-1252 REPLY ABSENT", &data), "Insufficient memory");
    assert_eq!(c.say("PING"), "PONG");
}

#[test]
#[ignore = "needs active defragmentation: make test-matrix"]
fn a_large_bulk_command_needs_little_beside_its_argument() {
    // A server that can defragment has jemalloc, which counts what is allocated.
    require(Need::Defragmentation);
    // Redis 6.2 reallocates an argument that has a tenth to spare. This one, with the megabyte
    // that reading it may add, stays within the allocator's size of 40 MiB.
    const DATA: usize = 40_000_000;
    let line = |text: &[u8]| text.repeat(DATA / text.len());
    let (long, wide) = (
        line(&[&[0x80; 999][..], b"\n"].concat()),
        line(&b"1\0".repeat(99).into_iter().chain(*b"\n\0").collect::<Vec<_>>()),
    );
    for (create, add, data) in [
        ("BF.RESERVE k 0.01 100", "BF.BULKADD k ENCODING windows-1252", &long),
        ("BF.RESERVE k 0.01 100", "BF.BULKEXISTS k WIDTH 8", &long),
        ("TOPK.RESERVE k 10", "TOPK.BULKADD k ENCODING utf-16le", &wide),
        ("TDIGEST.CREATE k", "TDIGEST.BULKADD k WIDTH 80", &line(b"1")),
    ] {
        let server = Server::start();
        let mut c = server.client();
        c.ok(create);
        // Within one transaction, since what the server allocates to read an argument varies.
        c.ok("MULTI");
        c.run(ALLOCATED_SO_FAR);
        c.run((add, data));
        c.run(ALLOCATED_SO_FAR);
        let (before, _items, after): (i64, i64, i64) = c.get("EXEC");
        let beside = after - before;
        assert!(beside < 2_000_000, "{add}: {beside}");
    }
}
