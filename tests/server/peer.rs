//! Beside RedisBloom itself, as a black box. `PEER` names its module, which needs Redis 8.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use harness::{Launch, Server, peer_path};

use crate::sketches::skewed;

const KEYS: [(&str, &str); 4] = [("BF", "b0"), ("BF", "b1"), ("CF", "c0"), ("CF", "c1")];

fn compatible() -> Server {
    Launch::bloomline().settings("bf-format redisbloom").start()
}

fn pick<'a>(random: &mut Rng, words: &[&'a str]) -> &'a str {
    words[random.usize(..words.len())]
}

fn random_command(random: &mut Rng) -> String {
    let (prefix, key) = random.choice(KEYS).unwrap();
    let items: Vec<_> = (0..random.usize(1..20)).map(|_| random.u32(..1500).to_string()).collect();
    let (item, items, capacity) = (&items[0], items.join(" "), random.u32(0..200));
    let rate = pick(random, &["0.5", "0.1", "0.013", "1e-5", "0", "x"]);
    let growth = pick(random, &["", "NONSCALING", "EXPANSION 0", "EXPANSION 1", "expansion 3"]);
    let (verb, rest) = match (prefix, random.u8(..100)) {
        (_, 0) => return format!("DEL {key}"),
        (_, 1..20) => (pick(random, &["ADD", "EXISTS"]), item.clone()),
        (_, 20..28) => ("MEXISTS", items),
        (_, 28..33) => (pick(random, &["INFO", "DEBUG"]), String::new()),
        ("BF", 33..60) => ("RESERVE", format!("{rate} {capacity} {growth}")),
        ("BF", 60..70) => {
            ("INSERT", format!("ERROR {rate} CAPACITY {capacity} {growth} ITEMS {items}"))
        }
        ("BF", 70..73) => ("CARD", String::new()),
        ("BF", _) => ("MADD", items),
        (_, 33..55) => {
            let [slots, rounds, expansion] = [1..6, 1..30, 0..4].map(|range| random.u8(range));
            (
                "RESERVE",
                format!(
                    "{capacity} BUCKETSIZE {slots} MAXITERATIONS {rounds} EXPANSION {expansion}"
                ),
            )
        }
        (_, 55..90) => (pick(random, &["DEL", "DEL", "DEL", "COUNT", "ADDNX"]), item.clone()),
        (_, 90) => ("COMPACT", String::new()),
        _ => (pick(random, &["INSERT", "INSERTNX"]), format!("CAPACITY {capacity} ITEMS {items}")),
    };
    format!("{prefix}.{verb} {key} {rest}")
}

#[track_caller]
fn assert_same_bytes(a: &Server, b: &Server) {
    let (mut a, mut b) = (a.client(), b.client());
    for (_, key) in KEYS {
        assert_eq!(a.call(("DUMP", key)), b.call(("DUMP", key)), "{key}");
    }
}

#[test]
#[ignore = "needs PEER"]
fn random_commands_give_the_same_replies_and_bytes() {
    let (ours, theirs) = (compatible(), Launch::peer().start());
    for seed in 0..20 {
        let mut random = Rng::with_seed(seed);
        let connect = if seed % 2 == 0 { Server::client } else { Server::resp3_client };
        let (mut a, mut b) = (connect(&ours), connect(&theirs));
        for _ in 0..5000 {
            let command = random_command(&mut random);
            assert_eq!(
                a.call(command.as_str()),
                b.call(command.as_str()),
                "seed {seed}: {command}"
            );
            if random.u8(..100) == 0 {
                assert_same_bytes(&ours, &theirs);
            }
        }
        for (prefix, key) in KEYS {
            if b.int(("EXISTS", key)) == 1 && !b.scandump(prefix, key).is_empty() {
                assert_eq!(a.scandump(prefix, key), b.scandump(prefix, key));
            }
        }
    }
}

/// Bloomline passes a Bloom filter's `EXPANSION 0` on as `NONSCALING`, for which RedisBloom stores
/// another unused expansion. The test of `verify` beside RedisBloom covers that case.
fn command_that_redisbloom_follows_exactly(random: &mut Rng) -> String {
    let command = random_command(random);
    if command.starts_with("BF") { command.replace("EXPANSION 0", "NONSCALING") } else { command }
}

/// Makes `to` follow `from` while a client writes there, then promotes it.
fn migrate(from: &Server, to: &Server, seed: u64, command: fn(&mut Rng) -> String) {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let (mut c, mut random) = (from.client(), Rng::with_seed(seed));
            while !done.load(Relaxed) {
                c.call(command(&mut random));
            }
        });
        std::thread::sleep(Duration::from_millis(300));
        to.client().ok(format!("REPLICAOF 127.0.0.1 {}", from.port));
        std::thread::sleep(Duration::from_secs(3));
        done.store(true, Relaxed);
    });
    to.catch_up(from);
    assert_same_bytes(from, to);
    to.client().ok("REPLICAOF NO ONE");
}

#[test]
#[ignore = "needs PEER"]
fn a_live_migration_works_in_both_directions() {
    let (original, back) = (Launch::peer().start(), Launch::peer().start());
    // RedisBloom passes on the adds that a full filter refused, and its replica refuses them again.
    let ours = Launch::bloomline().expecting_refusal("non scaling filter is full").start();
    migrate(&original, &ours, 1, random_command);
    ours.client().ok("CONFIG SET bf-format redisbloom");
    migrate(&ours, &back, 2, command_that_redisbloom_follows_exactly);

    // Bloomline's own options on RedisBloom's commands reach it in words that it accepts.
    back.follow(&ours);
    let mut c = ours.client();
    c.run("DEL b0 c0");
    c.run("BF.INSERT b0 TTL 1000 FORMAT REDISBLOOM ITEMS a b");
    c.run("CF.INSERT c0 TTL 1000 ITEMS a b");
    back.catch_up(&ours);
    assert_same_bytes(&ours, &back);
    assert!(back.client().int("TTL b0") > 0);
}

/// All five types and a plain key, in a transaction and then in a script. Top-k's decay of 1 leaves
/// nothing to chance.
fn write_every_type(server: &Server, round: u64) {
    let (mut c, items) = (server.client(), skewed(round, 300).join(" "));
    let commands = [
        format!("BF.MADD bloom {items}"),
        format!("CF.ADD cuckoo {round}"),
        format!("CMS.INCRBY cms {} 2", items.replace(' ', " 2 ")),
        "CMS.MERGE sum 2 cms sum".to_owned(),
        format!("TOPK.ADD topk {items}"),
        format!("TDIGEST.ADD digest {items}"),
        "INCR plain".to_owned(),
    ];
    c.ok("MULTI");
    commands.iter().for_each(|command| c.run(command.as_str()));
    c.run("EXEC");
    let script = "for _, command in ipairs(ARGV) do local words = {} \
        for word in command:gmatch('%S+') do words[#words + 1] = word end redis.call(unpack(words)) end";
    c.run((("EVAL", (script, 0)), &commands));
}

#[test]
#[ignore = "needs PEER"]
fn a_server_with_all_five_types_is_followed_and_follows_back() {
    let mut servers = [Launch::peer().start(), compatible()];
    for create in [
        "CMS.INITBYDIM cms 300 4",
        "CMS.INITBYDIM sum 300 4",
        "TOPK.RESERVE topk 20 50 3 1",
        "TDIGEST.CREATE digest",
    ] {
        servers[0].client().ok(create);
    }
    for turn in 0..3 {
        let [primary, replica] = &servers;
        write_every_type(primary, turn * 100);
        // The primary's history is new to the replica, so this takes a snapshot.
        primary.client().ok("DEBUG CHANGE-REPL-ID");
        replica.follow(primary);
        (1..20).for_each(|round| write_every_type(primary, turn * 100 + round));
        replica.catch_up(primary);
        let (mut a, mut b) = (primary.client(), replica.client());
        for read in [
            "DUMP bloom",
            "DUMP cuckoo",
            "DUMP cms",
            "DUMP sum",
            "TOPK.LIST topk WITHCOUNT",
            "GET plain",
            "TDIGEST.RANK digest inf",
            "TDIGEST.MAX digest",
        ] {
            assert_eq!(a.call(read), b.call(read), "{read}");
        }
        b.ok("REPLICAOF NO ONE");
        servers.reverse();
    }
}

#[test]
#[ignore = "needs PEER"]
fn beside_redisbloom_the_load_fails_and_says_why() {
    let second = format!("loadmodule {}", harness::module_path().display());
    let log = Launch::with_module(peer_path()).config(&second).try_start().err().unwrap();
    assert!(log.contains("Bloomline replaces RedisBloom"), "{log}");
}
