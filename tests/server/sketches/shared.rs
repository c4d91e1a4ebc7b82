//! What holds for every sketch.

use harness::{Client, Launch, Server, cluster};

use super::{every_type, skewed};
use crate::kinds::lines;
use crate::persistence::restart_every_way;

fn fill_all(c: &mut Client) {
    every_type().for_each(|sketch| sketch.fill(c));
}

#[test]
fn every_way_of_saving_keeps_them_in_every_database() {
    let fill = |c: &mut Client| {
        for database in [0, 7] {
            c.ok(format!("SELECT {database}"));
            fill_all(c);
            every_type().for_each(|it| c.run(it.add(it.name, &skewed(database, 50))));
        }
        c.run("EXPIRE topk 1000");
    };
    restart_every_way(Launch::bloomline().config("rename-command DUMP \"\""), fill, |_| {});
}

#[test]
fn a_replica_has_the_same_bytes_after_transactions_and_scripts() {
    let (primary, replica) = (Server::start(), Server::start());
    let mut c = primary.client();
    fill_all(&mut c);
    // A snapshot holds a digest folded.
    c.run("TDIGEST.QUANTILE tdigest 0.5");
    replica.follow(&primary);
    c.ok("MULTI");
    for sketch in every_type() {
        c.run(sketch.add(sketch.name, &skewed(2, 2000)));
        c.run((format!("{}.BULKADD {}", sketch.prefix, sketch.name), lines(&skewed(3, 2000))));
    }
    c.run("SET beside value");
    c.run("EXEC");
    c.run(("EVAL", ("redis.call('TOPK.INCRBY', KEYS[1], 'late', 5000)", 1, "topk")));
    for command in [
        "TOPK.RESERVE auto 7 AUTO",
        "CMS.INITBYPROB sum 0.004 0.04 CELL_SIZE 4",
        "CMS.MERGE sum 2 cms cms WEIGHTS 3 -1",
        "CMS.INCRBY sum 1 -2",
        "EXPIRE tdigest 1000",
        "TDIGEST.MERGE tdigest 1 tdigest",
    ] {
        c.run(command);
    }
    replica.catch_up(&primary);
    assert_eq!(replica.client().digest(), c.digest());
    assert_eq!(replica.client().expiry("tdigest"), c.expiry("tdigest"));
    assert!(c.expiry("tdigest").is_some());
}

#[test]
fn bulk_data_in_any_form_counts_as_its_items_do() {
    let server = Server::start();
    let (mut c, items) = (server.client(), skewed(1, 5000));
    let wide: Vec<_> = items.iter().map(|item| format!("{item:0>5}")).collect();
    let packed = wide.iter().flat_map(|item| [&5u32.to_le_bytes()[..], item.as_bytes()].concat());
    let utf16 = wide.join("\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [(&str, Vec<u8>); 4] = [
        ("", wide.join(" \n\n").into()),
        ("ENCODING utf-16le", utf16),
        ("WIDTH 5", wide.concat().into()),
        ("PACKED", packed.collect()),
    ];
    for sketch in every_type() {
        sketch.create(&mut c, sketch.name);
        c.run(sketch.add(sketch.name, &wide));
        for (form, data) in &forms {
            let bulk = (format!("{}.BULKADD k {form}", sketch.prefix), data);
            c.fails(bulk.clone(), "key does not exist");
            sketch.create(&mut c, "k");
            assert_eq!(c.int(bulk), 5000);
            assert_eq!(c.digest_of("k"), c.digest_of(sketch.name), "{} {form}", sketch.name);
            c.run("DEL k");
        }
    }
}

#[test]
fn copies_are_equal_and_damaged_payloads_are_refused() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CONFIG SET rdbcompression no");
    c.ok("DEBUG SET-SKIP-CHECKSUM-VALIDATION 1");
    for sketch in every_type() {
        sketch.fill(&mut c);
        let (payload, digest) = (c.get::<Vec<u8>>(("DUMP", sketch.name)), c.digest_of(sketch.name));
        c.run(format!("COPY {} copy REPLACE", sketch.name));
        c.ok((("RESTORE restored 0", &payload), "REPLACE"));
        c.run(sketch.add(sketch.name, &skewed(2, 100)));
        for key in ["copy", "restored"] {
            assert_eq!(
                (c.say(("TYPE", key)).as_str(), &c.digest_of(key)),
                (sketch.type_name, &digest)
            );
        }
        assert_ne!(c.digest_of(sketch.name), digest);
        let (body, footer) = payload.split_at(payload.len() - 10);
        for len in (10..body.len() - 12).step_by(body.len() / 100) {
            c.fails(("RESTORE cut 0", [&body[..len], footer].concat()), "Bad data format");
        }
    }
}

#[test]
fn any_accepted_history_is_dumped_and_restored_with_the_same_answers() {
    let server = Server::start();
    let (mut c, mut random) = (server.client(), fastrand::Rng::with_seed(1));
    let numbers =
        ["0", "1", "-1", "100000", "4294967295", "9223372036854775807", "-1e308", "5e-324"];
    for sketch in every_type() {
        let (writes, reads): (&[&str], &[&str]) = match sketch.prefix {
            "CMS" => {
                (&["INCRBY k # #", "MERGE k 2 k k WEIGHTS 1 #"], &["INFO @", "QUERY @ 0 1 -1"])
            }
            "TOPK" => (&["INCRBY k # #", "ADD k # # #"], &["LIST @ WITHCOUNT", "COUNT @ 0 1 -1"]),
            _ => (
                &["ADD k # # #", "MERGE k 3 k k k COMPRESSION 1"],
                &["QUANTILE @ 0 0.5 0.99 1", "RANK @ 1 inf", "TRIMMED_MEAN @ 0 1"],
            ),
        };
        c.run("DEL k");
        sketch.create(&mut c, "k");
        for _ in 0..90 {
            let words = random.choice(writes).unwrap().split(' ');
            let words =
                words.map(|it| if it == "#" { random.choice(numbers).unwrap() } else { it });
            let _may_be_refused =
                c.call(format!("{}.{}", sketch.prefix, Vec::from_iter(words).join(" ")));
            let payload: Vec<u8> = c.get("DUMP k");
            c.ok((("RESTORE copy 0", payload), "REPLACE"));
            for read in reads.iter().map(|read| format!("{}.{read}", sketch.prefix)) {
                assert_eq!(
                    c.say(read.replace('@', "copy")),
                    c.say(read.replace('@', "k")),
                    "{read}"
                );
            }
        }
    }
}

#[test]
fn memory_is_accounted_for_and_limits_come_before_it() {
    let server = Launch::bloomline().settings("bf-max-filter-bytes 100mb").start();
    let mut c = server.client();
    c.ok("TDIGEST.CREATE digest COMPRESSION 100000000");
    for (family, make) in [
        ("cms", "CMS.INITBYDIM cms 1000000 5".to_owned()),
        ("topk", "TOPK.RESERVE topk 20000 AUTO".to_owned()),
        ("tdigest", format!("TDIGEST.ADD digest{}", " 1".repeat(300_000))),
    ] {
        let key = make.split(' ').nth(1).unwrap().to_owned();
        server.client().run(make);
        let (usage, gauge) = (
            c.int(("MEMORY USAGE", key)),
            c.info_number(&format!("bf_{family}_total_memory_bytes")),
        );
        assert!(
            gauge > 4 << 20 && (gauge..gauge * 13 / 10).contains(&usage),
            "{family}: {usage}, {gauge}"
        );
        assert_eq!(c.info_number(&format!("bf_{family}_num_objects")), 1);
    }
    let before = c.digest();
    for absurd in
        ["CMS.INITBYDIM k 100000000 10", "CMS.INITBYPROB k 1e-12 0.01", "TOPK.RESERVE k 4000000000"]
    {
        c.fails(absurd, "bf-max-filter-bytes");
    }
    c.ok("CONFIG SET maxmemory 100mb");
    c.fails("CMS.INITBYDIM k 20000000 1", "maxmemory");
    assert_eq!(c.digest(), before);
    c.ok("FLUSHALL SYNC");
    for family in ["cms", "topk", "tdigest"] {
        assert_eq!(c.info_number(&format!("bf_{family}_total_memory_bytes")), 0);
    }
}

#[test]
fn writes_send_events_and_refusals_do_not() {
    let server = Launch::bloomline().config("notify-keyspace-events Ed").start();
    let (mut c, mut listener) = (server.client(), server.client());
    let mut events = listener.0.as_pubsub();
    events.psubscribe("__keyevent@0__:*").unwrap();
    for (command, event) in [
        ("CMS.INITBYDIM c 10 2", "cms.reserve"),
        ("CMS.INCRBY c a 1", "cms.add"),
        ("CMS.MERGE c 1 c", "cms.merge"),
        ("TOPK.RESERVE k 1", "topk.reserve"),
        ("TOPK.BULKADD k a", "topk.add"),
        ("TDIGEST.CREATE t", "tdigest.reserve"),
        ("TDIGEST.ADD t 1", "tdigest.add"),
        ("TDIGEST.MERGE t 1 t", "tdigest.merge"),
        ("TDIGEST.RESET t", "tdigest.reset"),
        ("TOPK.RESERVE w 1 WINDOW 60", "topk.reserve"),
        ("TOPK.ADD w a", "topk.add"),
    ] {
        c.call("TDIGEST.ADD t x");
        c.call("CMS.INCRBY c never -1000");
        c.run(command);
        assert_eq!(
            events.get_message().unwrap().get_channel_name(),
            format!("__keyevent@0__:{event}")
        );
    }
}

#[test]
fn the_sources_of_a_merge_are_keys() {
    let nodes = cluster(vec![Launch::bloomline()], 1);
    let mut c = nodes[0].client();
    for merge in ["CMS.MERGE a 2 b c WEIGHTS 1 2", "TDIGEST.MERGE a 2 b c OVERRIDE"] {
        assert_eq!(c.say(format!("COMMAND GETKEYS {merge}")), "[a b c]");
        c.fails(merge, "CROSSSLOT");
    }
}

#[test]
#[ignore = "needs Redis 8.0: make test-matrix"]
fn redisblooms_acl_lines_are_understood() {
    harness::require(harness::Need::Redis8_0);
    let server =
        Launch::bloomline().config("user u on nopass ~* +@topk +@cms +@tdigest -topk.list").start();
    let mut c = server.client();
    c.ok("AUTH u any");
    fill_all(&mut c);
    ["TOPK.LIST topk", "BF.ADD k a"].into_iter().for_each(|command| c.fails(command, "NOPERM"));
}
