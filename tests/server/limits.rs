//! Capacity, filter size and `maxmemory`.

use harness::{Launch, Server, items};

use crate::kinds::lines;

const HUGE: [&str; 7] = [
    "BF.RESERVE k 0.01 600000000",
    "BF.INSERT k CAPACITY 600000000 FORMAT REDISBLOOM ITEMS a",
    "CF.RESERVE k 600000000",
    "CF.BULKADD k CAPACITY 600000000 ERROR 0.01 a",
    "CBF.RESERVE k 0.01 200000000",
    "WBF.RESERVE k 0.01 600000000 60",
    "BF.REBUILD k BEGIN CAPACITY 600000000",
];

#[test]
fn a_filter_that_cannot_fit_maxmemory_is_refused() {
    for policy in ["noeviction", "allkeys-lru"] {
        let launch = Launch::bloomline().config("maxmemory 50mb");
        let server = launch.config(&format!("maxmemory-policy {policy}")).start();
        let mut c = server.client();
        HUGE.iter().for_each(|&command| c.fails(command, "maxmemory is 52428800"));
        assert_eq!(c.int("DBSIZE"), 0);

        // Two of these do not fit together, unless the first may be evicted.
        c.ok("BF.RESERVE a 0.01 22000000");
        assert_eq!(c.say("BF.RESERVE b 0.01 22000000") == "OK", policy != "noeviction");
    }
}

#[test]
fn the_size_and_capacity_limits_bind_creation_and_headers() {
    let source = Server::start();
    source.client().ok("BF.RESERVE k 0.01 1000000");
    let header = source.client().scandump("BF", "k").remove(0);

    let server = Launch::bloomline().settings("bf-max-filter-bytes 1mb").start();
    let mut c = server.client();
    HUGE.iter().for_each(|&command| c.fails(command, "bf-max-filter-bytes is 1048576"));
    assert!(c.loadchunk("BF", "k", &header).contains("bf-max-filter-bytes"));
    assert_eq!(c.int("DBSIZE"), 0);
    // A refusal in `RESTORE` could lose a key that is being migrated.
    c.ok(("RESTORE k 0", source.client().get::<Vec<u8>>("DUMP k")));

    let server = Launch::bloomline().settings("bf-max-capacity 50").start();
    let mut c = server.client();
    c.fails("BF.RESERVE k 0.01 51", "capacity must be in the range [1, 50]");
    c.fails("CF.RESERVE k 51", "[2 * BUCKETSIZE, 50]");
    c.fails("BF.INSERT k FORMAT V1 ITEMS a", "above bf-max-capacity");
}

#[test]
fn a_refused_growth_keeps_everything() {
    let server = Launch::bloomline().config("maxmemory 30mb").start();
    let mut c = server.client();
    let all = items("item", 0..1100);
    for format in ["V1", "REDISBLOOM"] {
        c.ok(format!("BF.RESERVE {format} 1e-9 1000 EXPANSION 32768 FORMAT {format}"));
        let reply = c.say((format!("BF.MADD {format}"), &all));
        assert_eq!(
            reply.matches("-ERR problem inserting into filter: that would take").count(),
            100
        );
        c.fails((format!("BF.BULKADD {format}"), lines(&all)), "the first 1000 items went in");
        assert_eq!(c.trues(&format!("BF.MEXISTS {format}"), &all), 1000);
    }
}

#[test]
fn one_item_added_again_and_again_stops_at_the_limits() {
    let server = Launch::bloomline().settings("bf-max-filter-bytes 8mb").start();
    let mut c = server.client();
    c.ok("CF.RESERVE k 1000 EXPANSION 2 FORMAT REDISBLOOM");
    c.run("CF.ADD k other");
    let stored = (0..70).filter(|_| c.say("CF.ADD k same") == "1").count();
    c.fails("CF.ADD k same", "ERR Insufficient memory: the filter would take");
    assert_eq!((c.int("CF.COUNT k same"), c.int("CF.EXISTS k other")), (stored as i64, 1));
    assert!(stored < 70 && c.field("CF.STATS k", "bytes") <= 8.0 * 1048576.0);
}

#[test]
fn what_frees_memory_still_runs_when_it_is_short() {
    let server = Server::start();
    let mut c = server.client();
    c.run("BF.ADD b a");
    c.run("CF.ADD c a");
    c.ok("BF.REBUILD b BEGIN");
    c.ok("CONFIG SET maxmemory 1");
    for it in ["BF.ADD b x", "BF.REBUILD other BEGIN", "CF.BULKADD c x"] {
        c.fails(it, "OOM");
    }
    for it in ["BF.REBUILD b COMMIT MINITEMS 0", "BF.RESET b", "CF.DEL c a", "CF.COMPACT c"] {
        c.run(it);
    }
}

#[test]
fn many_small_steps_of_one_command_count_together() {
    let launch =
        Launch::bloomline().config("maxmemory 50mb").config("maxmemory-policy allkeys-lru");
    let server = launch.start();
    let mut c = server.client();
    c.ok("CF.RESERVE k 500000 FORMAT REDISBLOOM");
    let script = "redis.call('CF.INSERT', KEYS[1], 'ITEMS', unpack(ARGV)) return redis.call('CF.INFO', KEYS[1])[2]";
    let size = c.int((("EVAL", (script, 1, "k")), vec!["same"; 4300]));
    assert!((40 << 20..50 << 20).contains(&size), "{size}");
}

#[test]
fn only_what_can_be_evicted_makes_room() {
    let launch =
        Launch::bloomline().config("maxmemory 30mb").config("maxmemory-policy volatile-lru");
    let server = launch.start();
    let mut c = server.client();
    c.ok("SET small 1 EX 1000");
    c.ok("BF.RESERVE a 0.01 15000000");
    c.fails("BF.RESERVE b 0.01 15000000", "maxmemory is");
    c.fails("COPY a b", "failed to copy");
    assert!(server.log().contains("COPY was refused: that would take"));

    c.ok("FLUSHALL SYNC");
    (0..250).for_each(|key| c.ok(((format!("SET {key}"), vec![b'x'; 100_000]), ("EX", 1000))));
    c.ok("BF.RESERVE a 0.01 15000000");
}

#[test]
fn copies_merges_and_loads_must_fit_too() {
    let server = Launch::bloomline().config("maxmemory 30mb").start();
    let mut c = server.client();
    c.ok("BF.RESERVE a 0.01 9000000 FORMAT REDISBLOOM");
    let dump = c.scandump("BF", "a");
    c.load("BF", "loaded", &dump[..1]);
    c.run("COPY a b");
    c.fails("COPY a c", "failed to copy");
    c.fails("BF.MERGE c a b", "maxmemory is");
    let (iterator, bytes) = &dump[1];
    let first_part = (iterator - bytes.len() as i64 * 5 / 6, bytes[..bytes.len() / 6].to_vec());
    assert!(c.loadchunk("BF", "loaded", &first_part).contains("maxmemory is"));
}

#[test]
fn a_reply_is_refused_only_if_it_could_never_fit() {
    let server = Server::start();
    let mut c = server.client();
    c.run("BF.ADD k a");
    c.ok("CONFIG SET maxmemory 4mb");
    let line = [&[0x80; 999][..], b"\n"].concat();
    let command = "BF.BULKEXISTS k ENCODING windows-1252 REPLY ABSENT";
    c.fails((command, line.repeat(2000)), "so large a command or reply: that would take");
    assert_eq!(c.get::<Vec<u8>>((command, line.repeat(500))).len(), 500 * 2998);
}

#[test]
fn the_table_limit_binds_every_way_to_add() {
    let server = Launch::bloomline().settings("cf-max-expansions 3").start();
    let mut c = server.client();
    let all = items("item", 0..2000);
    c.ok("CF.RESERVE singly 128 FORMAT REDISBLOOM");
    c.ok("CF.RESERVE bulk 128 FORMAT REDISBLOOM");
    let taken = all.iter().take_while(|item| c.say(("CF.ADD singly", item)) == "1").count();
    c.fails(("CF.BULKADD bulk", lines(&all)), &format!("reached; the first {taken} items went in"));
    for add in
        ["ADD bulk", "ADDNX bulk", "INSERT bulk ITEMS", "INSERTNX bulk ITEMS", "BULKADD bulk"]
    {
        c.fails(format!("CF.{add} another"), "Maximum expansions reached");
    }
    assert_eq!(c.digest_of("bulk"), c.digest_of("singly"));
}
