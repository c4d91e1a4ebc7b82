//! `SCANDUMP` and `LOADCHUNK`.

use harness::{Client, Dump, Launch, Server, items};
use redis::Value;

use crate::kinds::{KINDS, fill_all, lines, measured_rate, members};

#[test]
fn a_dump_loads_to_the_same_bytes_even_when_empty() {
    let server = Server::start();
    let mut c = server.client();
    for kind in &KINDS {
        kind.reserve(&mut c);
        for _ in ["empty", "filled"] {
            let dump = c.scandump(kind.prefix, kind.name);
            c.run("DEL copy");
            c.load(kind.prefix, "copy", &dump);
            assert_eq!(c.say("TYPE copy"), kind.type_name);
            assert_eq!(c.digest_of("copy"), c.digest_of(kind.name));
            c.trues(&kind.madd(kind.name), &members());
        }
    }
}

#[test]
fn a_layer_of_several_chunks_loads() {
    let server = Server::start();
    let mut c = server.client();
    for format in ["V1", "REDISBLOOM"] {
        c.ok("FLUSHALL");
        c.ok(format!("BF.RESERVE k 0.01 15000000 FORMAT {format}"));
        c.trues("BF.MADD k", &members());
        let dump = c.scandump("BF", "k");
        assert!(dump.len() > 2);
        c.load("BF", "copy", &dump);
        assert_eq!(c.digest_of("copy"), c.digest_of("k"));
    }
}

#[test]
fn an_unfinished_load_answers_nothing_and_survives_restarts() {
    let mut server = Launch::bloomline().durable().config("aof-use-rdb-preamble no").start();
    fill_all(&mut server.client());
    for kind in &KINDS {
        let mut c = server.client();
        let dump = c.scandump(kind.prefix, kind.name);
        let (last, first) = dump.split_last().unwrap();
        c.run("DEL k");
        c.load(kind.prefix, "k", first);
        c.run("EXPIRE k 1000");
        c.ok("DEBUG RELOAD");
        c.rewrite_aof();
        server.restart();

        let mut c = server.client();
        assert_eq!(c.say("TYPE k"), "BLloading");
        for verb in ["ADD", "EXISTS", "MEXISTS", "CHECK", "BULKADD", "SCANDUMP"] {
            c.fails(kind.on(verb, "k") + " 0", "still loading");
        }
        c.fails(kind.on("RESET", "k"), "still loading");
        c.run("COPY k twin REPLACE");
        for key in ["k", "twin"] {
            assert_eq!(c.loadchunk(kind.prefix, key, last), "OK");
            kind.assert_filled(&mut c, key);
            assert!(c.int(("TTL", key)) > 900);
        }
    }
}

#[test]
fn chunks_come_in_order_and_only_once() {
    let server = Server::start();
    let mut c = server.client();
    for kind in KINDS.iter().filter(|kind| kind.prefix != "CBF") {
        kind.fill(&mut c);
        let dump = c.scandump(kind.prefix, kind.name);
        c.run("DEL k");
        c.load(kind.prefix, "k", &dump[..1]);
        assert!(c.loadchunk(kind.prefix, "k", &dump[2]).contains("out of order"));
        c.load(kind.prefix, "k", &dump[1..]);

        c.run(kind.madd("k") + " later");
        let before = c.digest();
        assert!(c.loadchunk(kind.prefix, "k", dump.last().unwrap()).contains("already complete"));
        assert!(c.loadchunk(kind.prefix, "k", &dump[0]).starts_with("-ERR"));
        assert_eq!(c.digest(), before);
    }
}

#[test]
fn any_altered_byte_of_a_native_dump_is_refused() {
    let server = Server::start();
    let mut c = server.client();
    for kind in KINDS.iter().filter(|kind| kind.is_native()) {
        kind.fill(&mut c);
        c.run("DEL k");
        for (iterator, bytes) in c.scandump(kind.prefix, kind.name) {
            for at in (0..bytes.len()).step_by(bytes.len() / 100 + 1) {
                let mut altered = bytes.clone();
                altered[at] ^= 0x10;
                for bytes in [altered, bytes[..at].to_vec()] {
                    assert!(c.loadchunk(kind.prefix, "k", &(iterator, bytes)).starts_with('-'));
                }
            }
            assert_eq!(c.loadchunk(kind.prefix, "k", &(iterator, bytes)), "OK");
        }
        kind.assert_filled(&mut c, "k");
    }
}

/// Copies `key` to `copy`, running `meanwhile` after the first data chunk. False on any error.
fn copy_while(c: &mut Client, prefix: &str, key: &str, meanwhile: impl Fn(&mut Client)) -> bool {
    c.run("DEL copy");
    let mut dump = Dump::new();
    loop {
        if dump.len() == 2 {
            meanwhile(c);
        }
        let reply = c.call(format!("{prefix}.SCANDUMP {key} {}", dump.last().map_or(0, |it| it.0)));
        let Value::Array(_) = reply else { return false };
        match redis::from_redis_value::<(i64, Option<Vec<u8>>)>(reply).unwrap() {
            (0, _) => return dump.iter().all(|chunk| c.loadchunk(prefix, "copy", chunk) == "OK"),
            (iterator, bytes) => dump.push((iterator, bytes.unwrap())),
        }
    }
}

#[test]
fn a_dump_of_a_changing_filter_is_whole_or_an_error() {
    let server = Server::start();
    let mut c = server.client();
    for kind in KINDS.iter().filter(|kind| kind.prefix != "CBF") {
        kind.fill(&mut c);
        let grow = |c: &mut Client| _ = c.trues(&kind.madd(kind.name), &items("more", 0..20_000));
        let copied = copy_while(&mut c, kind.prefix, kind.name, grow);
        assert_eq!(copied, kind.is_elastic(), "a header does not have the layers that come later");
        if c.say("TYPE copy") == kind.type_name {
            kind.assert_filled(&mut c, "copy");
        }
        if kind.can_delete() {
            let delete = |c: &mut Client| c.run(kind.verb("DEL") + " more1");
            assert!(!copy_while(&mut c, kind.prefix, kind.name, delete));
        } else {
            let add = |c: &mut Client| c.run(kind.verb("ADD") + " harmless");
            assert!(copy_while(&mut c, kind.prefix, kind.name, add));
            kind.assert_filled(&mut c, "copy");
        }

        let replace = |c: &mut Client| {
            c.run(("COPY", (kind.name, "twin")));
            c.ok(("RENAME twin", kind.name));
        };
        assert!(!copy_while(&mut c, kind.prefix, kind.name, replace));
        let reset = |c: &mut Client| c.ok(kind.verb("RESET"));
        if !kind.is_native() {
            assert!(!copy_while(&mut c, kind.prefix, kind.name, reset));
        }
    }
}

#[test]
fn a_copy_counts_the_adds_that_came_between_its_header_and_its_chunks() {
    let (mut server, replica) = (Launch::bloomline().durable().start(), Server::start());
    replica.follow(&server);
    let mut c = server.client();
    for kind in &KINDS {
        // Roomy, so that no add makes the filter grow or moves an item.
        let words = kind.settings.split(' ');
        let roomy =
            words.map(|it| if ["100", "256", "1000"].contains(&it) { "200000" } else { it });
        c.ok((kind.verb("RESERVE"), roomy.collect::<Vec<_>>()));
        c.run(kind.madd(kind.name) + " first");
        let header = c.scandump(kind.prefix, kind.name).remove(0);
        c.trues(&kind.madd(kind.name), &members());
        let copy = format!("{}-copy", kind.name);
        c.load(kind.prefix, &copy, &[header]);
        c.run(format!("EXPIRE {copy} 1000"));
        let dump = c.scandump(kind.prefix, kind.name);
        c.load(kind.prefix, &copy, &dump[1..]);
        kind.assert_filled(&mut c, &copy);
        let [original, copy] =
            [kind.name, &copy].map(|key| c.field(kind.on("STATS", key), "items"));
        assert!((copy / original - 1.0).abs() < 0.03, "{}: {copy} of {original}", kind.name);
    }
    let digest = c.digest();
    replica.catch_up(&server);
    assert_eq!(replica.client().digest(), digest);
    drop(replica);
    server.restart();
    assert_eq!(server.client().digest(), digest);
}

#[test]
fn a_copy_that_was_taken_under_adds_keeps_its_rate() {
    let server = Server::start();
    let mut c = server.client();
    for prefix in ["BF", "CBF"] {
        c.ok("FLUSHALL");
        c.ok(format!("{prefix}.RESERVE k 0.01 100000"));
        let header = c.scandump(prefix, "k").remove(0);
        c.run((format!("{prefix}.BULKADD k"), lines(&items("a", 0..100_000))));
        let dump = [&[header], &c.scandump(prefix, "k")[1..]].concat();
        c.load(prefix, "copy", &dump);
        c.call((format!("{prefix}.BULKADD copy"), lines(&items("b", 0..100_000))));
        let measured = measured_rate(&mut c, prefix, "copy", 1_000_000);
        let estimated = c.field(format!("{prefix}.STATS copy"), "error_now");
        assert!(
            measured <= 0.01 && measured < estimated * 1.1,
            "{prefix}: {measured}, {estimated}"
        );
    }
}

#[test]
fn compacting_a_copy_that_was_taken_under_adds_loses_nothing() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CF.RESERVE k 10 ERROR 0.0001");
    c.trues("CF.INSERT k ITEMS", &items("", 0..11));
    let header = c.scandump("CF", "k").remove(0);
    c.run("CF.ADD k late");
    let dump = [&[header], &c.scandump("CF", "k")[1..]].concat();
    c.load("CF", "copy", &dump);
    assert_eq!(c.int("CF.DEL copy late"), 1);
    c.ok("CF.COMPACT copy");
    assert_eq!(c.trues("CF.MEXISTS copy", &items("", 0..11)), 11);
}

/// The most address space that the server has had, which shows even a block that was never touched
/// and is freed again. Only Linux tells.
fn peak_address_space(server: &Server) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmPeak:")).unwrap();
    Some(kilobytes.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10)
}

#[test]
fn an_absurd_header_is_refused_before_it_allocates() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE b 0.01 100 FORMAT REDISBLOOM");
    c.ok("CF.RESERVE c 1000 EXPANSION 2 FORMAT REDISBLOOM");
    c.ok("BF.RESERVE native 0.01 10000000");
    let native: (i64, Vec<u8>) = c.get("BF.SCANDUMP native 0");
    let (used, peak) = (c.info_number("used_memory"), peak_address_space(&server));
    let altered = |header: &[u8], fields: &[(usize, u64)]| {
        let mut header = header.to_vec();
        fields
            .iter()
            .for_each(|&(at, value)| header[at..at + 8].copy_from_slice(&value.to_le_bytes()));
        (1, header)
    };
    let (bloom, cuckoo) = (c.scandump("BF", "b").remove(0).1, c.scandump("CF", "c").remove(0).1);
    for fields in [&[(20, 1 << 40), (28, 1 << 43)][..], &[(20, 1 << 61), (28, 0)], &[(8, u64::MAX)]]
    {
        assert_eq!(c.loadchunk("BF", "k", &altered(&bloom, fields)), "-ERR received bad data");
    }
    for fields in [&[(8, 1 << 50)][..], &[(24, 31)], &[(24, u64::MAX)], &[(8, 1 << 55), (24, 9)]] {
        assert_eq!(c.loadchunk("CF", "k", &altered(&cuckoo, fields)), "-Couldn't create filter!");
    }
    assert_eq!(c.int("EXISTS k"), 0);

    // Within the limits a header is taken, and still allocates nothing.
    assert_eq!(c.loadchunk("BF", "k", &altered(&bloom, &[(20, 1 << 30), (28, 1 << 33)])), "OK");
    assert_eq!(c.loadchunk("BF", "copy", &native), "OK");
    assert!(c.int("MEMORY USAGE k") < 1000 && c.int("MEMORY USAGE copy") < 1000);
    assert!(c.info_number("used_memory") < used + (1 << 20));
    assert!(peak_address_space(&server) <= peak.map(|peak| peak + (512 << 20)));
}
