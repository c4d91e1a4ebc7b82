//! Server CPU time per item.

use std::ops::Range;

use harness::Server;

use crate::Servers;
use crate::race::{BULK_FLOOR, Expect, Lane, Row, race, row, turns};
use crate::wire::{self, MILLION, Packing, members, strangers};

const TEN_MILLION: u64 = 10 * MILLION;
/// About a megabyte, as the manual recommends.
const PIECE: Packing = Packing::Bulk(MILLION / 10);
/// RedisBloom's cuckoo filter errs at up to 1.6% for each of its tables.
const CUCKOO_RATE: f64 = 0.04;

/// Two filters that hold the same items: one in Bloomline and one in RedisBloom.
struct Pair<'a> {
    servers: &'a Servers,
    label: &'a str,
    /// The looser of their error rates.
    rate: f64,
    rows: Vec<Row>,
}

impl<'a> Pair<'a> {
    /// Runs the command that creates each filter, if there is one.
    fn new(servers: &'a Servers, label: &'a str, rate: f64, [ours, peer]: [&str; 2]) -> Self {
        let peer = servers.peer.as_ref().map(|server| (server, peer));
        for (server, reserve) in [(&servers.ours, ours)].into_iter().chain(peer) {
            server.client().ok("FLUSHALL");
            if !reserve.is_empty() {
                server.client().ok(reserve);
            }
        }
        Self { servers, label, rate, rows: Vec::new() }
    }

    /// Against a bulk command, RedisBloom gets batches, the best that it has.
    fn time(
        &mut self,
        what: &str,
        commands: [&str; 2],
        packing: Packing,
        expect: Expect,
        turns: &[Range<u64>],
    ) {
        let ours = Lane { server: &self.servers.ours, command: commands[0], packing };
        let (size, packing) = match packing {
            Packing::Batch => (" × 1000", packing),
            Packing::Pipeline => (", pipelined", packing),
            Packing::Bulk(_) => ("", Packing::Batch),
        };
        let peer = self.servers.peer.as_ref();
        let peer = peer.map(|server| Lane { server, command: commands[1], packing });
        let verb = commands[0].split(' ').next().expect("a command");
        self.rows.push(row(
            &format!("{verb}{size}{what}, {}", self.label),
            ours,
            peer,
            expect,
            turns,
        ));
    }

    fn add(mut self, commands: [&str; 2], packing: Packing, positions: Range<u64>) -> Self {
        self.time("", commands, packing, Expect::New(self.rate), &turns(members(positions)));
        self
    }

    fn read(mut self, commands: [&str; 2], packing: Packing, held: u64) -> Self {
        let most = if matches!(packing, Packing::Pipeline) { MILLION / 2 } else { 5 * MILLION };
        // Small filters are read several times over, to be timed for as long as large ones.
        let repeated = |items| turns(items).into_iter().cycle().take(11).collect::<Vec<_>>();
        let positions = 0..held.min(most);
        let spread = |turn: Range<u64>| {
            // Members from all over the filter's life, since layers differ in cost.
            let shift = (turn.start - members(0..0).start) * (held / positions.end - 1);
            turn.start + shift..turn.end + shift
        };
        let hits: Vec<_> = repeated(members(positions.clone())).into_iter().map(spread).collect();
        self.time(", hits", commands, packing, Expect::Members, &hits);
        let misses = Expect::Strangers(self.rate * 1.3);
        self.time(", misses", commands, packing, misses, &repeated(strangers(positions)));
        self
    }
}

const MADD: [&str; 2] = ["BF.MADD k"; 2];
const MEXISTS: [&str; 2] = ["BF.MEXISTS k"; 2];
const RESERVE: &str = "BF.RESERVE k 0.01 10000000";

/// Fills a filter with batches and then single adds, and reads it both ways.
fn all_commands(pair: Pair, prefix: &str, batch_add: &str) -> Vec<Row> {
    let [add, exists, mexists] = ["ADD", "EXISTS", "MEXISTS"].map(|it| format!("{prefix}.{it} k"));
    pair.add([batch_add; 2], Packing::Batch, 0..9 * MILLION)
        .add([&add; 2].map(String::as_str), Packing::Pipeline, 9 * MILLION..TEN_MILLION)
        .read([&mexists; 2].map(String::as_str), Packing::Batch, TEN_MILLION)
        .read([&exists; 2].map(String::as_str), Packing::Pipeline, TEN_MILLION)
        .rows
}

pub fn bloom(servers: &Servers) -> Vec<Row> {
    all_commands(Pair::new(servers, "10 M at 1%", 0.01, [RESERVE; 2]), "BF", MADD[0])
}

pub fn sizes(servers: &Servers) -> Vec<Row> {
    let sizes = [("grown to 1 M", "", MILLION), ("100,000", "BF.RESERVE k 0.01 100000", 100_000)];
    let rows = sizes.into_iter().flat_map(|(label, reserve, items)| {
        // RedisBloom's grown filter exceeds its rate.
        let pair = Pair::new(servers, label, 0.015, [reserve; 2]);
        pair.add(MADD, Packing::Batch, 0..items).read(MEXISTS, Packing::Batch, items).rows
    });
    rows.collect()
}

pub fn bulk(servers: &Servers) -> Vec<Row> {
    let mut rows = Vec::new();
    for (label, rate) in [("10 M at 0.1%", 0.001), ("10 M at 1%", 0.01)] {
        let reserve = format!("BF.RESERVE k {rate} 10000000");
        let pair = Pair::new(servers, label, rate, [&reserve; 2].map(String::as_str))
            .add(["BF.BULKADD k", MADD[1]], PIECE, 0..TEN_MILLION)
            .read(["BF.BULKEXISTS k", MEXISTS[1]], PIECE, TEN_MILLION);
        rows.splice(..0, pair.rows);
    }

    println!("| Lines in one BF.BULKEXISTS | ns | Floor, ns |\n|--:|--:|--:|");
    let sizes = [MILLION / 100, MILLION / 10, MILLION];
    let lanes = sizes.map(|lines| {
        let lane = |command| Lane { server: &servers.ours, command, packing: Packing::Bulk(lines) };
        [(lane("BF.BULKEXISTS k"), Expect::Members), (lane(BULK_FLOOR), Expect::Strangers(0.0))]
    });
    let costs = race(lanes.as_flattened(), &vec![members(0..5 * MILLION); 7]);
    for (lines, costs) in sizes.iter().zip(costs.chunks(2)) {
        println!("| {lines} | {:.1} | {:.1} |", costs[0].nanoseconds, costs[1].nanoseconds);
    }
    println!();
    rows
}

pub fn redisbloom_format(servers: &Servers) -> Vec<Row> {
    let bloom = [&format!("{RESERVE} FORMAT REDISBLOOM"), RESERVE];
    let mut rows = all_commands(Pair::new(servers, "10 M at 1%", 0.01, bloom), "BF", MADD[0]);
    let cuckoo = Pair::new(servers, "10 M", CUCKOO_RATE, ["CF.RESERVE k 10000000"; 2]);
    rows.extend(all_commands(cuckoo, "CF", "CF.INSERT k ITEMS"));
    rows
}

pub fn deletion(servers: &Servers) -> Vec<Row> {
    let reserve = ["CF.RESERVE k 10000000 ERROR 0.0001", "CF.RESERVE k 10000000"];
    let cuckoo = Pair::new(servers, "10 M at 0.01%", CUCKOO_RATE, reserve)
        .add(["CF.INSERT k ITEMS"; 2], Packing::Batch, 0..TEN_MILLION)
        .read(["CF.MEXISTS k"; 2], Packing::Batch, TEN_MILLION);
    let counting = Pair::new(servers, "10 M at 1%", 0.01, ["CBF.RESERVE k 0.01 10000000", RESERVE])
        .add(["CBF.MADD k", MADD[1]], Packing::Batch, 0..TEN_MILLION)
        .read(["CBF.MEXISTS k", MEXISTS[1]], Packing::Batch, TEN_MILLION);
    cuckoo.rows.into_iter().chain(counting.rows).collect()
}

/// Adds a window's worth and a quarter, evenly up to now, so that all five generations are full.
/// The newest items come first in [`members`].
pub fn fill_window(server: &Server, key: &str, per_window: u64, seconds: u64) {
    let (now, _): (u64, u64) = server.client().get("TIME");
    for (age, items) in wire::slices(members(0..per_window * 5 / 4), per_window / 4)
        .enumerate()
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
    {
        let at = now * 1000 - age as u64 * seconds * 250;
        wire::bulk(server, &format!("WBF.BULKADD {key} AT {at}"), items);
    }
}

pub fn window(servers: &Servers) -> Vec<Row> {
    let reserve = ["WBF.RESERVE k 0.01 1000000 604800", "BF.RESERVE k 0.01 1000000"];
    let pair = Pair::new(servers, "1 M a window at 1%", 0.01, reserve);
    fill_window(&servers.ours, "k", MILLION, 604_800);
    if let Some(peer) = &servers.peer {
        wire::send(peer, MADD[1], Packing::Batch, members(0..MILLION));
    }
    pair.read(["WBF.MEXISTS k", MEXISTS[1]], Packing::Batch, MILLION).rows
}

/// The same commands on a filter that fits in the last-level cache and on one that does not.
pub fn scale(servers: &Servers) -> Vec<Row> {
    let server = &servers.ours;
    for (key, capacity) in [("small", TEN_MILLION), ("large", 10 * TEN_MILLION)] {
        server.client().ok(format!("BF.RESERVE {key} 0.01 {capacity}"));
        wire::bulk(server, &format!("BF.BULKADD {key}"), members(5 * MILLION..capacity));
    }
    println!("| | 10 M, ns | 100 M, ns | Ratio |\n|---|--:|--:|--:|");
    for (name, verb, packing, expect, items) in [
        ("BF.MADD × 1000", "MADD", Packing::Batch, Expect::New(0.01), members(0..5 * MILLION)),
        (
            "BF.MEXISTS × 1000, hits",
            "MEXISTS",
            Packing::Batch,
            Expect::Members,
            members(0..5 * MILLION),
        ),
        (
            "BF.MEXISTS × 1000, misses",
            "MEXISTS",
            Packing::Batch,
            Expect::Strangers(0.01),
            strangers(0..5 * MILLION),
        ),
        ("BF.BULKEXISTS, hits", "BULKEXISTS", PIECE, Expect::Members, members(0..5 * MILLION)),
    ] {
        let commands = ["small", "large"].map(|key| format!("BF.{verb} {key}"));
        let lanes = commands.each_ref().map(|command| (Lane { server, command, packing }, expect));
        let costs = race(&lanes, &turns(items));
        let [small, large] = [0, 1].map(|lane| costs[lane].nanoseconds);
        println!("| {name} | {small:.1} | {large:.1} | {:.2}× |", large / small);
    }
    Vec::new()
}
