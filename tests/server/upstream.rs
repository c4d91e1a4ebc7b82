//! Bloomline follows what RedisBloom would send, and sends what RedisBloom would follow.

use harness::{Launch, Server, Words, items};

use crate::kinds::KINDS;

fn replaying(commands: &[redis::Cmd]) -> Server {
    let aof: Vec<u8> = commands.iter().flat_map(redis::Cmd::get_packed_command).collect();
    let launch = Launch::bloomline().durable().settings("cf-error-rate 0.01");
    launch.file("appendonly.aof", &aof).start()
}

#[test]
fn redisblooms_defaults_and_lax_spellings_mean_what_they_meant_there() {
    let cases = [
        ("BF.ADD a x", "BF.INSERT a ITEMS x"),
        ("CF.ADD default-cuckoo x", "CF.INSERT default-cuckoo FORMAT REDISBLOOM ITEMS x"),
        ("CF.RESERVE reserved 100", "CF.RESERVE reserved 100 FORMAT REDISBLOOM"),
        ("TOPK.RESERVE top 100", "TOPK.RESERVE top 100 8 7 0.9"),
        ("BF.RESERVE b 0.01 10 NONSCALE", "BF.RESERVE b 0.01 10"),
        ("BF.RESERVE nonscaling 0.01 10", "BF.RESERVE nonscaling 0.01 10 NONSCALING"),
        (
            "BF.INSERT c EX 60 cap 5 cap 9 err 0x1p-4 i x",
            "BF.INSERT c EXPANSION 60 CAPACITY 9 ERROR 0.0625 ITEMS x",
        ),
        ("BF.INSERT d non ITEMS x", "BF.INSERT d NONSCALING ITEMS x"),
        ("CF.RESERVE e 100 ERROR 0.001 EXPANSION 4 EXPANSION 8", "CF.RESERVE e 100 EXPANSION 4"),
        ("CF.RESERVE maxiterations 100", "CF.RESERVE maxiterations 100 MAXITERATIONS 100"),
        ("CF.INSERTNX f c 64 item x x", "CF.INSERTNX f CAPACITY 64 ITEMS x x"),
    ];
    let replayed = replaying(&cases.map(|(lax, _)| lax.command()));
    let strict = Launch::bloomline().settings("bf-format redisbloom").start();
    for (_, command) in cases {
        strict.client().run(command);
        let key = command.split(' ').nth(1).unwrap();
        assert_eq!(replayed.client().digest_of(key), strict.client().digest_of(key), "{command}");
    }
}

#[test]
fn redisblooms_loads_in_any_order_are_followed() {
    let source = Server::start();
    let mut c = source.client();
    KINDS[4].fill(&mut c);
    let mut dump = c.scandump("BF", KINDS[4].name);
    dump[1..].reverse();
    let load =
        |key, (at, bytes): &(i64, Vec<u8>)| (format!("BF.LOADCHUNK {key} {at}"), bytes).command();
    let mut commands: Vec<_> = dump.iter().map(|chunk| load("reversed", chunk)).collect();
    commands.extend([load("header-only", &dump[0]), "BF.ADD header-only x".command()]);
    let replayed = replaying(&commands);
    assert_eq!(replayed.client().digest_of("reversed"), c.digest_of(KINDS[4].name));
    assert_eq!(replayed.client().say("BF.MEXISTS header-only x member1"), "[1 0]");
}

#[test]
fn a_primarys_time_stands_even_if_it_is_ahead_of_ours() {
    let ahead = "WBF.INSERT w AT 4102444800000 ITEMS future".command();
    let replayed = replaying(&["WBF.RESERVE w 1e-9 100 60 FORMAT V1".command(), ahead]);
    let mut c = replayed.client();
    assert_eq!(c.say("WBF.MADD w future now"), "[0 1]");
    assert_eq!(c.say("WBF.MEXISTS w future now"), "[1 1]");
}

#[test]
fn rates_and_expansions_that_redisbloom_2_took_lose_nothing() {
    let all = items("item", 0..1200);
    let server = replaying(
        &[
            "BF.RESERVE loose 0.3 1000 NONSCALING".command(),
            ("BF.MADD loose", &all[..1150]).command(),
            "BF.INSERT steep EXPANSION 50000 ITEMS a".command(),
            "BF.RESERVE steeper 0.01 10 EXPANSION 4000000000".command(),
            "BF.ADD steeper a".command(),
            "CF.RESERVE wide 1000 BUCKETSIZE 300 MAXITERATIONS 70000 EXPANSION 50000".command(),
            "CF.ADD wide a".command(),
        ]
        .into_iter()
        .chain(all[1150..].iter().map(|item| ("BF.ADD loose", item).command()))
        .collect::<Vec<_>>(),
    );
    let mut c = server.client();
    c.ok("DEBUG RELOAD");
    assert_eq!(c.trues("BF.MEXISTS loose", &all), 1200);
    assert_eq!(c.say("BF.INFO steep EXPANSION"), "[50000]");
    for check in ["BF.CHECK steep a", "BF.CHECK steeper a", "CF.CHECK wide a"] {
        assert_eq!(c.say(check), "[1]");
    }
    assert_eq!(c.info_number("bf_upstream_failures"), 0);
    assert!(c.say(("BF.MADD loose", items("late", 0..20))).contains("is full"));
}

#[test]
fn a_filter_that_does_not_expand_is_propagated_as_nonscaling() {
    for (settings, create) in [
        ("", "BF.INSERT k EXPANSION 0 ITEMS a"),
        ("", "BF.RESERVE k 0.01 100 EXPANSION 0"),
        ("bf-expansion-factor 0", "BF.ADD k a"),
    ] {
        let launch =
            Launch::bloomline().durable().settings(&format!("bf-format redisbloom {settings}"));
        let mut server = launch.start();
        server.client().run(create);
        let files = ["appendonly.aof", "appendonlydir/appendonly.aof.1.incr.aof"];
        let aof = files
            .iter()
            .find_map(|it| std::fs::read_to_string(server.dir().join(it)).ok())
            .unwrap();
        let reserve = &aof[aof.find("BF.RESERVE").unwrap()..];
        let reserve = reserve.split('*').next().unwrap();
        assert!(reserve.contains("NONSCALING") && !reserve.contains("EXPANSION"), "{reserve}");
        let digest = server.client().digest();
        server.restart();
        assert_eq!(server.client().digest(), digest);
    }
}

#[test]
fn a_write_that_fails_only_here_is_counted() {
    let commands = [
        "BF.RESERVE full 0.01 1 NONSCALING",
        "BF.MADD full a b",
        "BF.ADD full c",
        "SET text a",
        "BF.ADD text a",
    ];
    let launch = Launch::bloomline().durable().expecting_refusal("");
    let aof: Vec<u8> = commands.iter().flat_map(|it| it.command().get_packed_command()).collect();
    let server = launch.file("appendonly.aof", &aof).start();
    server.client().fails("BF.ADD text a", "WRONGTYPE");
    assert_eq!(server.client().info_number("bf_upstream_failures"), 1);
    assert!(server.log().contains("an AOF that failed: 1; the latest: WRONGTYPE"));
}
