//! Short commands that must not make the server work for a long time.

use harness::{Launch, Server, Words, items};

use crate::waiting::held::Held;

#[test]
fn a_client_is_refused_a_very_deep_table_and_a_replay_is_not() {
    let deep = ["CMS.INITBYDIM c 1 257", "TOPK.RESERVE t 1 1 257 0.9"];
    let aof = deep.map(|it| it.command().get_packed_command()).concat();
    let server = Launch::bloomline().durable().file("appendonly.aof", &aof).start();
    let mut c = server.client();
    assert_eq!(c.int("DEL c t"), 2);
    for command in deep.into_iter().chain(["TOPK.RESERVE t 1 1 50000000 0.9 WINDOW 5"]) {
        c.fails(command, "at most 256");
    }
    c.ok("CMS.INITBYPROB c 0.1 1e-44");
    c.ok("TOPK.RESERVE t 1 1 256 0.9");
}

#[test]
fn a_client_may_not_repeat_a_large_source_many_times_and_a_replay_may() {
    let merge = |prefix: &str, key: &str, times: usize| {
        format!("{prefix}.MERGE {key} {times}{}", format!(" {key}").repeat(times))
    };
    let aof = ["CMS.INITBYDIM c 300000 1", "CMS.INCRBY c a 1", &merge("CMS", "c", 9)];
    let aof = aof.map(|it| it.command().get_packed_command()).concat();
    let server = Launch::bloomline().durable().file("appendonly.aof", &aof).start();
    let mut c = server.client();
    c.fails(merge("CMS", "c", 9), "repeat too often");
    c.ok(merge("CMS", "c", 8));
    assert_eq!(c.say("CMS.QUERY c a"), "[72]");
    c.ok("CMS.INITBYDIM small 100 2");
    c.ok(merge("CMS", "small", 1000));
    c.ok("TDIGEST.CREATE t COMPRESSION 100000");
    c.ok(("TDIGEST.ADD t", items("", 0..10_000)));
    c.fails(merge("TDIGEST", "t", 1000), "repeat too often");
}

#[test]
fn a_digest_answers_questions_in_any_order_as_it_does_one_by_one() {
    let server = Server::start();
    let (mut c, mut random) = (server.client(), fastrand::Rng::with_seed(1));
    c.ok("TDIGEST.CREATE k");
    c.ok(("TDIGEST.ADD k", super::skewed(1, 1000)));
    for verb in ["QUANTILE", "CDF", "RANK", "REVRANK", "BYRANK", "BYREVRANK"] {
        let divisor = if verb == "QUANTILE" { 1100.0 } else { 1.0 };
        let asked: Vec<_> =
            (0..60).map(|_| (f64::from(random.u32(..45) * 25) / divisor).to_string()).collect();
        let command = format!("TDIGEST.{verb} k");
        let singly = asked.iter().flat_map(|it| c.get::<Vec<String>>((command.as_str(), it)));
        assert_eq!(Vec::from_iter(singly), c.get::<Vec<String>>((command, &asked)), "{verb}");
    }
}

#[test]
#[ignore = "needs Redis 7.2: make test-matrix"]
fn the_first_batch_into_a_large_sketch_waits_for_its_memory_and_counts_once() {
    harness::require(harness::Need::Redis7_2);
    let (primary, replica) = (Server::start(), Server::start());
    replica.follow(&primary);
    for (creation, add, read) in [
        ("CMS.INITBYDIM k 4000000 2", "CMS.BULKADD k", "CMS.QUERY k item0"),
        ("TOPK.RESERVE k 30000", "TOPK.BULKADD k", "TOPK.COUNT k item0"),
        ("TOPK.RESERVE k 10 2000000 2 0.9 WINDOW 9999", "TOPK.BULKADD k", "TOPK.COUNT k item0"),
    ] {
        assert_eq!(Held::new(&primary, &[creation], add).release(), "20000", "{creation}");
        replica.catch_up(&primary);
        assert_eq!([&primary, &replica].map(|it| it.client().say(read)), ["[1]"; 2], "{creation}");
    }
}

#[test]
fn commands_that_may_wait_for_memory_reach_a_replica_once() {
    let (primary, replica) = (Server::start(), Server::start());
    replica.follow(&primary);
    let (mut c, batch) = (primary.client(), items("", 1..2001).join(" "));
    for command in [
        "CMS.INITBYDIM c 1500000 2".to_owned(),
        format!("CMS.INCRBY c {batch}"),
        "CMS.INITBYDIM sum 1500000 2".to_owned(),
        "CMS.MERGE sum 1 c".to_owned(),
        "TOPK.RESERVE t 10 600000 2 0.9 WINDOW 9999".to_owned(),
        format!("TOPK.ADD t {batch}"),
    ] {
        c.run(command);
    }
    replica.catch_up(&primary);
    for mut c in [c, replica.client()] {
        assert_eq!([c.say("CMS.QUERY sum 1"), c.say("TOPK.COUNT t 1")], ["[2]", "[1]"]);
    }
}
