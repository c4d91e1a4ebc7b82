//! How long another client has to wait, and what huge pages gain and cost.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use harness::{Client, Launch, Server, Words};

use super::speed::WEEK;
use crate::Servers;
use crate::items::{MILLION, lines, members, strangers};
use crate::manual::Table;
use crate::race::{Expect, median, race, turns};
use crate::wire::{self, Lane, PIECE};

const HELD: u64 = 100 * MILLION;
/// One megabyte of eleven-digit lines.
const PIECE_LINES: u64 = 87_381;
const ROUNDS: usize = 5;

/// Returns the milliseconds of the slowest `PING` during `action` and the cleanup after it.
pub(super) fn longest_wait(server: &Server, action: impl FnOnce()) -> f64 {
    let (mut client, done) = (server.client(), AtomicBool::new(false));
    thread::scope(|scope| {
        let pinger = scope.spawn(|| {
            let mut longest = Duration::ZERO;
            while !done.load(Relaxed) {
                let start = Instant::now();
                client.run("PING");
                longest = longest.max(start.elapsed());
                thread::sleep(Duration::from_micros(300));
            }
            longest
        });
        action();
        thread::sleep(Duration::from_millis(150));
        done.store(true, Relaxed);
        pinger.join().expect("no panic").as_secs_f64() * 1000.0
    })
}

/// One round of all scenarios. Each scenario has a new server, and so fresh memory.
#[derive(Default)]
struct Round {
    waits: Vec<(&'static str, f64)>,
}

fn piece(command: &str, first: u64) -> (&str, Vec<u8>) {
    (command, lines(members(first..first + PIECE_LINES)))
}

/// Adds `items` items as binary records, which are far quicker to make than text.
fn fill(client: &mut Client, key: &str, items: u64) {
    for start in (0..items).step_by(MILLION as usize) {
        let records: Vec<u8> =
            (start..items.min(start + MILLION)).flat_map(u64::to_le_bytes).collect();
        client.run((format!("BF.BULKADD {key} WIDTH 8"), records));
    }
}

impl Round {
    fn time(&mut self, name: &'static str, server: &Server, words: impl Words) {
        let mut client = server.client();
        self.waits.push((name, longest_wait(server, || client.run(words))));
    }

    fn life_of_a_filter(&mut self) {
        let server = &Server::start();
        // With `EXPANSION`, the filter grows by whole layers.
        self.time("`BF.RESERVE`", server, format!("BF.RESERVE k 0.01 {HELD} EXPANSION 2"));
        self.time("The first piece", server, piece("BF.BULKADD k", 0));
        self.time("A later piece", server, piece("BF.BULKADD k", MILLION));
        let mut client = server.client();
        fill(&mut client, "k", HELD - 2 * PIECE_LINES);
        let mut next = 2 * MILLION;
        // False positives go uncounted, so there is still some room.
        while client.int("BF.CARD k") as u64 + PIECE_LINES * 9 / 10 < HELD {
            client.run(("BF.BULKADD k", lines(members(next..next + 1000))));
            next += 1000;
        }
        self.time("The piece that adds a layer", server, piece("BF.BULKADD k", next));
        assert_eq!(client.field("BF.STATS k", "layers"), 2.0);
        self.time("`BF.RESET` of the two layers", server, "BF.RESET k");
        self.time("The piece after that", server, piece("BF.BULKADD k", 0));
        self.time("`UNLINK`", server, "UNLINK k");
    }

    fn window(&mut self) {
        let server = &Server::start();
        let mut client = server.client();
        client.ok(format!("WBF.RESERVE k 0.01 {HELD} {WEEK}"));
        let now = client.now_ms();
        let at =
            |quarters_ago: u64| format!("WBF.BULKADD k AT {}", now - quarters_ago * WEEK * 250);
        (7..12).rev().for_each(|age| client.run(piece(&at(age), age * MILLION)));
        self.time("The piece at a window's turn", server, piece(&at(6), 0));
        self.time("`WBF.ADD` to a window that was idle", server, "WBF.ADD k item");
        assert_eq!(client.field("WBF.STATS k", "layers"), 1.0);
    }

    fn merges(&mut self) {
        let server = &Server::start();
        for key in ["a", "b"] {
            server.client().ok(format!("BF.RESERVE {key} 0.01 10000000"));
            fill(&mut server.client(), key, MILLION);
        }
        self.time("`BF.MERGE` of two 10 M filters into a new key", server, "BF.MERGE c a b");
        self.time("`BF.MERGE` of one into another", server, "BF.MERGE a b");
    }

    fn sketches(&mut self) {
        let server = &Server::start();
        server.client().ok("CMS.INITBYPROB cms 1e-7 0.01");
        self.time(
            "The first piece of a count-min sketch at 1e-7",
            server,
            piece("CMS.BULKADD cms", 0),
        );
        server.client().ok("TOPK.RESERVE top 1000000");
        self.time("The first piece of a top-k of 1 M", server, piece("TOPK.BULKADD top", 0));
        self.time("`TOPK.RESERVE` of 10 M", server, "TOPK.RESERVE wide 10000000 8 7 0.9");
    }

    fn where_no_client_can_wait(&mut self) {
        let [primary, replica] = [(); 2].map(|()| Server::start());
        let (mut client, first) = (primary.client(), piece("BF.BULKADD k", 0));
        client.ok(format!("BF.RESERVE k 0.01 {HELD}"));
        client.ok("MULTI");
        client.run(first);
        self.waits
            .push(("The first piece in `MULTI`", longest_wait(&primary, || client.run("EXEC"))));

        client.run("DEL k");
        replica.follow(&primary);
        client.ok(format!("BF.RESERVE k 0.01 {HELD}"));
        replica.catch_up(&primary);
        let wait = longest_wait(&replica, || {
            client.run(piece("BF.BULKADD k", 0));
            replica.catch_up(&primary);
        });
        self.waits.push(("The first piece, on a replica", wait));
    }
}

pub fn longest(_: &Servers) {
    let run = |_| {
        let mut round = Round::default();
        round.life_of_a_filter();
        round.window();
        round.merges();
        round.sketches();
        round.where_no_client_can_wait();
        round.waits
    };
    let rounds: Vec<_> = (0..ROUNDS).map(run).collect();
    let mut table = Table::new(" | Median, ms | Worst, ms");
    for (index, (name, _)) in rounds[0].iter().enumerate() {
        let waits = || rounds.iter().map(|round| round[index].1);
        let (usual, worst) = (median(waits()), waits().fold(0.0, f64::max));
        table.row(format!("{name} | {usual:.1} | {worst:.1}"));
    }
    table.publish("latency");
}

pub fn huge_pages(_: &Servers) {
    let servers = ["no", "yes"].map(|it| {
        let launch = Launch::bloomline().settings(&format!("bf-huge-pages {it}"));
        launch.config("disable-thp no").start()
    });
    for mut client in servers.iter().map(Server::client) {
        client.ok(format!("BF.RESERVE k 0.01 {HELD}"));
        fill(&mut client, "k", HELD / 2);
    }
    let mut table = Table::new("100 M at 1% | `bf-huge-pages no` | `yes`");
    let mut row = |name: &str, figures: [f64; 2]| {
        table.row(format!("{name} | {:.1} | {:.1}", figures[0], figures[1]));
    };
    let time = |command, expect, items| {
        let lanes =
            servers.each_ref().map(|server| Some((Lane::new(server, command, PIECE), expect)));
        race(lanes, &turns(items)).map(|time| time.expect("a lane"))
    };
    let lookups = || time("BF.BULKEXISTS k", Expect::Strangers(0.01), strangers(0..10 * MILLION));
    row("`BF.BULKADD`, ns", time("BF.BULKADD k", Expect::New(0.01), members(0..10 * MILLION)));
    row("`BF.BULKEXISTS`, ns", lookups());
    let saves = servers.each_ref().map(|server| {
        let mut client = server.client();
        client.ok("CONFIG SET rdb-key-save-delay 1000000");
        client.run("BGSAVE");
        wire::bulk(server, "BF.BULKADD k", members(10 * MILLION..10 * MILLION + 1000));
        let adds = || client.run(piece("BF.BULKADD k", 11 * MILLION));
        let wait = longest_wait(server, adds);
        client.wait_for_children();
        [wait, client.info_number("rdb_last_cow_size") as f64 / 1e6]
    });
    row("Longest wait for a piece during `BGSAVE`, ms", saves.map(|it| it[0]));
    row("Memory copied during that save, MB", saves.map(|it| it[1]));
    row("`BF.BULKEXISTS` just after it, ns", lookups());
    table.publish("huge-pages");
}
