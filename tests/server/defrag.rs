//! Active defragmentation, on servers whose allocator has it.

use harness::{Client, Need, Server, require, wait_until};

/// Commands that make a small key of each type, with `K` for its name.
const TYPES: &[&[&str]] = &[
    &["BF.INSERT K CAPACITY 2 ITEMS a b c"],
    &["BF.INSERT K CAPACITY 2 FORMAT V1 ITEMS a b c"],
    &["BF.MADD K a b c d e f"],
    &["BF.INSERT K FORMAT REDISBLOOM ITEMS a"],
    &["BF.ADD K a", "BF.REBUILD K BEGIN"],
    &["COPY frozen K", "BF.ADD K a"],
    &["CF.INSERT K CAPACITY 100 ERROR 0.01 ITEMS a"],
    &["CF.INSERT K ITEMS a a a a a"],
    &["CF.INSERT K FORMAT REDISBLOOM ITEMS a"],
    &["CBF.RESERVE K 0.01 50", "CBF.ADD K a"],
    &["CBF.RESERVE K 0.01 50", "CBF.MADD K a a a a a a a a a a a a a a a a"],
    &["CMS.INITBYDIM K 20 3", "CMS.INCRBY K a 1"],
    &["TOPK.RESERVE K 3", "TOPK.ADD K a b c"],
    &["TDIGEST.CREATE K", "TDIGEST.ADD K 1 2 3"],
    &["WBF.INSERT K WINDOW 100000 ITEMS a b c d e f"],
    &["WBF.INSERT K WINDOW 100000 FORMAT V1 ITEMS a"],
    &["TOPK.RESERVE K 3 8 2 0.9 WINDOW 9999", "TOPK.ADD K a b c"],
    &["TDIGEST.CREATE K WINDOW 9999", "TDIGEST.ADD K 1 2 3"],
];

const MAKE_KEYS: &str = "for key = 1, ARGV[1] do for index = 2, #ARGV do local words = {} \
    for word in ARGV[index]:gmatch('%S+') do words[#words + 1] = word == 'K' and key or word end \
    redis.call(unpack(words)) end end";
/// Deletes keys at random, since Redis 6.2 can stall on a regular pattern.
const DELETE_FOUR_FIFTHS: &str = "math.randomseed(1) \
    for key = 1, ARGV[1] do if math.random() < 0.8 then redis.call('DEL', key) end end";

fn wasted(c: &mut Client) -> f64 {
    c.run("MEMORY STATS");
    c.info_number("allocator_frag_bytes") as f64
}

/// Fragments memory, and lets the server defragment until the `tolerated` share of the waste is left.
/// Returns the bytes wasted before and after, and the fragmentation ratio after.
fn defragment(commands: &[&str], keys: u32, tolerated: f64) -> [f64; 3] {
    let server = Server::start();
    let mut c = server.client();
    for setting in ["hz 100", "active-defrag-cycle-min 75", "active-defrag-cycle-max 75"] {
        c.ok(format!("CONFIG SET {setting}"));
    }
    c.load("BF", "frozen", &crate::frozen::dump_of(0.01, 0, &harness::items("listed", 0..100)));
    c.run((("EVAL", (MAKE_KEYS, 0, keys)), commands));
    c.run(("EVAL", (DELETE_FOUR_FIFTHS, 0, keys)));
    let digest = c.digest();
    // The server samples its allocator every 100 ms, so two changes of the sample show a fresh one.
    for turn in 1..=2 {
        let sample = c.info("allocator_allocated");
        c.run(format!("SETRANGE padding {} x", turn << 20));
        wait_until("the allocator is sampled", || c.info("allocator_allocated") != sample);
    }
    c.run("DEL padding");
    let before = wasted(&mut c);
    c.ok(format!("CONFIG SET active-defrag-ignore-bytes {}", (before * tolerated) as u64));
    c.ok("CONFIG SET activedefrag yes");
    wait_until("defragmentation has begun", || c.info_number("active_defrag_hits") > 0);
    let mut after = before;
    wait_until(&format!("defragmentation rests after {commands:?}"), || {
        let rests = c.info("active_defrag_running") == "0";
        after = wasted(&mut c);
        rests && after < before * tolerated
    });
    assert_eq!(c.digest(), digest, "{commands:?}");
    [before, after, c.info("allocator_frag_ratio").parse().unwrap()]
}

#[test]
#[ignore = "needs active defragmentation: make test-matrix"]
fn small_keys_of_every_type_move_together_and_stay_the_same() {
    require(Need::Defragmentation);
    for commands in TYPES {
        let [before, after, _] = defragment(commands, 30_000, 0.5);
        assert!(after < before / 2.0, "{commands:?}");
    }
}

#[test]
#[ignore = "takes a minute: make soak"]
fn soak_many_small_keys_end_with_little_fragmentation() {
    require(Need::Defragmentation);
    for commands in TYPES {
        let [before, after, ratio] = defragment(commands, 200_000, 0.06);
        println!(
            "{commands:?}: {:.1} MB wasted, then {:.1}; ratio {ratio}",
            before / 1e6,
            after / 1e6
        );
        assert!(ratio < 1.3);
    }
}
