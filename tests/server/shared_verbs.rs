//! What every family does alike.

use harness::{Server, items};
use redis::Value;

use crate::kinds::{FILL, KINDS, fill_all, members};

#[test]
fn members_are_found_and_a_missing_key_is_not_an_empty_filter() {
    let server = Server::start();
    let mut c = server.client();
    for kind in &KINDS {
        assert_eq!(c.say(kind.verb("EXISTS") + " a"), "0");
        assert_eq!(c.say(kind.verb("MEXISTS") + " a b"), "[0 0]");
        for rest in ["CHECK a", "BULKEXISTS a", "STATS ", "INFO ", "RESET ", "SCANDUMP 0"] {
            let (verb, rest) = rest.split_once(' ').unwrap();
            assert_eq!(c.say(format!("{} {rest}", kind.verb(verb))), "-ERR not found");
        }
        kind.fill(&mut c);
        kind.assert_filled(&mut c, kind.name);
        assert_eq!(c.trues(&kind.verb("MEXISTS"), &members()), FILL);
        assert!(c.trues(&kind.verb("MEXISTS"), &items("stranger", 0..FILL)) < FILL / 8);
        assert_eq!(
            c.say(format!("{} {}", kind.verb("RESERVE"), kind.settings)),
            "-ERR item exists"
        );
    }
}

#[test]
fn reset_returns_to_the_first_state_and_keeps_the_expiry() {
    let server = Server::start();
    let mut c = server.client();
    for kind in &KINDS {
        kind.reserve(&mut c);
        c.run(("PEXPIREAT", (kind.name, 4_102_444_800_000u64)));
        let (fresh, stats) = (c.digest_of(kind.name), c.fields(kind.verb("STATS")));
        c.trues(&kind.madd(kind.name), &members());
        assert_ne!(c.digest_of(kind.name), fresh);
        c.ok(kind.verb("RESET"));
        assert_eq!((c.digest_of(kind.name), c.fields(kind.verb("STATS"))), (fresh, stats));
        assert!(c.int(("TTL", kind.name)) > 1_000_000);
    }
}

#[test]
fn stats_describe_the_filter() {
    let server = Server::start();
    let mut c = server.client();
    fill_all(&mut c);
    for kind in &KINDS {
        let stats = c.fields(kind.verb("STATS"));
        let number = |name: &str| stats[name].parse::<f64>().unwrap();
        let native = if kind.is_elastic() { "v2" } else { "v1" };
        assert_eq!(stats["format"], if kind.is_native() { native } else { "redisbloom" });
        assert!((FILL as f64 * 0.98..=FILL as f64).contains(&number("items")), "{stats:?}");
        assert!(number("bytes") > 1000.0 && number("capacity") > 0.0 && number("error_now") > 0.0);
        assert_eq!(number("layers") > 1.0, !["counting", "window"].contains(&kind.name));
        if kind.is_native() {
            assert!(number("error_target") == 0.001 && number("error_now") <= 0.001);
        }
    }
}

#[test]
fn resp3_gets_booleans_maps_and_doubles() {
    let server = Server::start();
    let mut c = server.resp3_client();
    let typed = c.is_at_least(7, 0);
    for kind in &KINDS {
        kind.reserve(&mut c);
        let yes = if typed { "true" } else { "1" };
        assert_eq!(c.say(kind.verb("ADD") + " a"), yes);
        assert_eq!(c.say(kind.verb("CHECK") + " a a"), format!("[{yes} {yes}]"));
        let stats = c.call(kind.verb("STATS"));
        assert_eq!(matches!(stats, Value::Map(_)), typed);
        assert_eq!(format!("{stats:?}").matches("double(").count(), 2, "{stats:?}");
    }
}

#[test]
fn a_key_of_another_type_is_refused_and_kept() {
    let server = Server::start();
    let mut c = server.client();
    fill_all(&mut c);
    c.ok("SET string v");
    c.run("XADD stream * field value");
    // A type newer than the module API that we are built with.
    let has_arrays = !c.say("ARSET array 0 v").starts_with('-');
    let before = c.digest();
    for kind in &KINDS {
        let others = KINDS.iter().filter(|other| other.prefix != kind.prefix).map(|it| it.name);
        for key in others.chain(["string", "stream"]).chain(has_arrays.then_some("array")) {
            for verb in ["ADD", "EXISTS", "MEXISTS", "CHECK", "BULKADD", "BULKEXISTS"] {
                c.fails(kind.on(verb, key) + " a", "WRONGTYPE");
            }
            for verb in ["STATS", "INFO", "RESET"] {
                c.fails(kind.on(verb, key), "WRONGTYPE");
            }
            c.fails(kind.on("SCANDUMP", key) + " 0", "WRONGTYPE");
            c.fails(kind.on("LOADCHUNK", key) + " 1 x", "WRONGTYPE");
            c.fails(format!("{} {}", kind.on("RESERVE", key), kind.settings), "WRONGTYPE");
        }
    }
    assert_eq!(c.digest(), before);
}

#[test]
fn ttl_and_seed_apply_at_creation_only() {
    let server = Server::start();
    let mut c = server.client();
    for kind in KINDS.iter().filter(|kind| kind.prefix != "WBF") {
        c.ok(format!("{} {} TTL 1000", kind.verb("RESERVE"), kind.settings));
        assert!((990..=1000).contains(&c.int(("TTL", kind.name))));
        for bad in ["TTL 0", "TTL -1", "TTL x", "TTL 9223372036854775807"] {
            c.fails(format!("{} {} {bad}", kind.on("RESERVE", "k"), kind.settings), "ERR TTL must");
        }
    }
    c.run("BF.INSERT bloom TTL 5 SEED 3 ITEMS a");
    assert!(c.int("TTL bloom") > 900 && c.field("BF.STATS bloom", "seed") == 0.0);

    for kind in KINDS.iter().filter(|kind| kind.is_native()) {
        let [first, second] = [1, 2].map(|seed| {
            c.run("DEL k");
            c.ok(format!("{} {} SEED {seed}", kind.on("RESERVE", "k"), kind.settings));
            c.trues(&kind.madd("k"), &members());
            // The last twelve bytes of a chunk are its seal, which differs in any case.
            let chunks = c.scandump(kind.prefix, "k").split_off(1);
            chunks.iter().flat_map(|(_, it)| it[..it.len() - 12].to_vec()).collect::<Vec<_>>()
        });
        assert!(first != second, "{}", kind.name);
    }
}

#[test]
fn no_words_stop_the_server_or_reach_an_error_unescaped() {
    let server = Server::start();
    let mut c = server.client();
    fill_all(&mut c);
    let verbs = "RESERVE ADD MADD ADDNX INSERT INSERTNX EXISTS MEXISTS CHECK BULKADD BULKEXISTS INFO \
        STATS CARD DEBUG COUNT COMPACT SCANDUMP LOADCHUNK PLAN MERGE";
    let words = "0 1 -1 2 7 100 0.5 1e-300 inf nan 9223372036854775807 ITEMS CAPACITY ERROR WINDOW AT \
        EXPANSION NONSCALING SEED FORMAT V1 REDISBLOOM NX NOCREATE WIDTH ENCODING REPLY FLAGS gbk";
    let verbs: Vec<_> = verbs.split_whitespace().collect();
    let mut words: Vec<&[u8]> = words.split_whitespace().map(str::as_bytes).collect();
    words.extend([&b""[..], b"\0", b"%s%n", b"a\r\n+OK", "一".as_bytes(), b"\xff\xfe"]);
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..30_000 {
        let kind = random.choice(&KINDS).unwrap();
        let key = if random.bool() { kind.name.to_owned() } else { format!("new{}", round / 8) };
        let command = kind.on(random.choice(&verbs).unwrap(), &key);
        // The server's own answer to an unknown command quotes its arguments as they are.
        if c.say(("COMMAND INFO", command.split(' ').next())) == "[nil]" {
            continue;
        }
        let args: Vec<_> =
            (0..random.usize(..7)).map(|_| *random.choice(&words).unwrap()).collect();
        let reply = c.say((command.as_str(), &args));
        if reply.starts_with('-') {
            assert!(reply.bytes().all(|it| (b' '..=b'~').contains(&it)), "{command}: {reply:?}");
            assert!(!reply.contains("internal"), "{command} {args:?}");
        }
    }
    KINDS.iter().for_each(|kind| kind.assert_filled(&mut c, kind.name));
}

#[test]
fn a_large_filter_resets_whether_sparse_or_dense_and_gives_its_growth_back() {
    let server = Server::start();
    let mut c = server.client();
    for format in ["V1", "REDISBLOOM"] {
        c.ok(format!("BF.RESERVE {format} 1e-20 800000 FORMAT {format}"));
        let (fresh, memory) = (c.digest_of(format), c.info_number("used_memory"));
        for count in [10, 900_000u32] {
            let records: Vec<u8> = (0..count).flat_map(u32::to_le_bytes).collect();
            c.run((format!("BF.BULKADD {format} WIDTH 4"), records));
            c.ok(format!("BF.RESET {format}"));
            assert_eq!(c.digest_of(format), fresh);
        }
        harness::wait_until("the second layer is freed", || {
            c.info_number("used_memory") < memory + 10_000_000
        });
    }
}
