//! How long single calls hold the server, and how long a large filter takes to load.

use std::time::Instant;

use harness::{Client, Launch, Server, Words, peer_path};
use redis::Value;

use crate::Servers;
use crate::items::{MILLION, lines, members, slices, strangers};
use crate::manual::Table;
use crate::wire;

/// One megabyte of eleven-digit lines.
const PIECE_LINES: u64 = 87_381;

/// The time that the server spent on a command, from its slow log.
fn milliseconds(client: &mut Client, words: impl Words) -> f64 {
    client.run(words);
    let log: Vec<Vec<Value>> = client.get("SLOWLOG GET 1");
    redis::from_redis_value_ref::<f64>(&log[0][2]).expect("microseconds") / 1000.0
}

pub fn longest_calls(servers: &Servers) {
    const HELD: u64 = 100 * MILLION;
    let (server, mut client) = (&servers.ours, servers.ours.client());
    client.ok("CONFIG SET slowlog-log-slower-than 0");
    let mut longest: Vec<(&str, f64)> = Vec::new();
    let mut note = |what, time: f64| match longest.iter_mut().find(|(name, _)| *name == what) {
        Some(entry) => entry.1 = entry.1.max(time),
        None => longest.push((what, time)),
    };
    let pieces = |client: &mut Client, command, items| {
        let each = slices(items, PIECE_LINES);
        each.map(|items| milliseconds(client, (command, lines(items)))).fold(0.0, f64::max)
    };
    for _ in 0..3 {
        note("`BF.RESERVE`", milliseconds(&mut client, format!("BF.RESERVE k 0.01 {HELD}")));
        let (first, rest) = (members(0..MILLION), members(MILLION..HELD));
        note(
            "1 MB `BF.BULKADD`, the first into a new filter",
            pieces(&mut client, "BF.BULKADD k", first),
        );
        note("1 MB `BF.BULKADD`, from 1% full to full", pieces(&mut client, "BF.BULKADD k", rest));
        note(
            "1 MB `BF.BULKEXISTS`",
            pieces(&mut client, "BF.BULKEXISTS k", strangers(0..5 * MILLION)),
        );
        let mut next = HELD;
        while client.field("BF.STATS k", "layers") == 1.0 {
            let items: Vec<_> = members(next..next + 100).collect();
            note(
                "`BF.MADD` × 100, up to the one that grows the filter",
                milliseconds(&mut client, ("BF.MADD k", items)),
            );
            next += 100;
        }
        note(
            "1 MB `BF.BULKADD`, the first into the new layer",
            pieces(&mut client, "BF.BULKADD k", members(next..next + 5 * MILLION)),
        );
        note("`BF.STATS`", milliseconds(&mut client, "BF.STATS k"));
        note("`BF.RESET` of the grown filter", milliseconds(&mut client, "BF.RESET k"));
        note(
            "1 MB `BF.BULKADD` just after `RESET`",
            pieces(&mut client, "BF.BULKADD k", members(0..5 * MILLION)),
        );
        note("`BF.RESET`", milliseconds(&mut client, "BF.RESET k"));
        note("`UNLINK`", milliseconds(&mut client, "UNLINK k"));

        client.ok("BF.RESERVE large 0.01 400000000 NONSCALING");
        wire::bulk(server, "BF.BULKADD large", members(0..2 * MILLION));
        note("`UNLINK` of 500 MB", milliseconds(&mut client, "UNLINK large"));
        for (key, half) in [("a", 0..5 * MILLION), ("b", 5 * MILLION..10 * MILLION)] {
            client.ok(format!("BF.RESERVE {key} 0.01 10000000"));
            wire::bulk(server, &format!("BF.BULKADD {key}"), members(half));
        }
        note(
            "`BF.MERGE` of two 10 M filters into a new key",
            milliseconds(&mut client, "BF.MERGE c a b"),
        );
        note(
            "`BF.MERGE` of one 10 M filter into another",
            milliseconds(&mut client, "BF.MERGE a b"),
        );
        assert_eq!(wire::bulk(server, "BF.BULKEXISTS c", members(0..10 * MILLION)), 10 * MILLION);
        client.run("DEL a b c");
    }
    let mut table = Table::new("Call, on a filter of 100 M at 1% | Longest, ms");
    longest.iter().for_each(|(what, time)| table.row(format!("{what} | {time:.2}")));
    table.publish("latency");
}

/// The peak resident memory of a process, on Linux.
fn peak_bytes(server: &Server) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}

/// Both filters take 500 MB and are full, so that nothing in their files compresses.
pub fn rdb_load(_: &Servers) {
    let fill = |launch: Launch, capacity: u64, format: &str| {
        let server = launch.start();
        let mut client = server.client();
        client.ok(format!("BF.RESERVE k 0.01 {capacity} NONSCALING FORMAT {format}"));
        for numbers in slices(0..capacity, MILLION) {
            let records: Vec<u8> = numbers.flat_map(u64::to_le_bytes).collect();
            client.run(("BF.BULKADD k WIDTH 8", records));
        }
        let size = client.field("BF.STATS k", "bytes");
        client.ok("SAVE");
        (server, size)
    };
    let mut contenders = vec![("Bloomline", fill(Launch::bloomline(), 400 * MILLION, "V1"))];
    if peer_path().is_some() {
        let (mut server, size) = fill(Launch::bloomline(), 417 * MILLION, "REDISBLOOM");
        server.launch = Launch::peer();
        contenders.push(("RedisBloom", (server, size)));
    }
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..7 {
        for ((_, (server, _)), times) in contenders.iter_mut().zip(&mut times) {
            server.kill();
            let start = Instant::now();
            server.restart();
            times.push(start.elapsed().as_secs_f64());
            assert_eq!(server.client().int(("BF.EXISTS k", &7u64.to_le_bytes())), 1);
        }
    }
    let mut table = Table::new(" | Filter, MB | Start to ready, s | Peak memory over filter");
    for ((name, (server, size)), mut times) in contenders.into_iter().zip(times) {
        times.sort_by(f64::total_cmp);
        let peak =
            peak_bytes(&server).map_or("-".to_owned(), |peak| format!("{:.3}×", peak / size));
        table.row(format!("{name} | {:.0} | {:.2} | {peak}", size / 1e6, times[times.len() / 2]));
    }
    table.publish("load");
}
