//! Memory, as `used_memory` counts it, and the families side by side.

use std::f64::consts::LN_2;

use harness::{Server, Words, wait_until};

use super::speed::{WEEK, fill_window};
use crate::Servers;
use crate::items::{MILLION, members, strangers};
use crate::manual::{Table, cell};
use crate::race::{Expect, race, turns};
use crate::wire::{self, Lane, PIECE, Packing};

const USERS: u64 = 2000;

/// Returns what `fill` adds to an empty server's `used_memory`, once its connections are gone.
pub fn bytes_added(server: &Server, fill: impl Fn()) -> f64 {
    let settled = || {
        let mut client = server.client();
        wait_until("other clients are gone", || client.info_number("connected_clients") == 1);
        client.info_number("used_memory")
    };
    server.client().ok("FLUSHALL");
    // The first use of a command allocates its latency histogram.
    fill();
    server.client().ok("FLUSHALL");
    let before = settled();
    fill();
    (settled() - before) as f64
}

pub fn send_all(server: &Server, commands: impl Iterator<Item = impl Words>) {
    wire::commands(server, 1000, commands);
}

pub fn memory(servers: &Servers) {
    let mut table = Table::new(" | Bloomline | RedisBloom");
    let mut compare = |name: &str, peer: Option<&Server>, measure: &dyn Fn(&Server) -> String| {
        let figures = [Some(&servers.ours), peer];
        table.row(format!("{name} | {}", figures.map(|it| cell(it, measure)).join(" | ")));
    };
    let peer = servers.peer.as_ref();
    for rate in [0.01, 0.005, 0.001, 0.0001, 0.000001_f64] {
        compare(&format!("Non-scaling, 10 M at {rate}, over the textbook size"), peer, &|server| {
            let reserve = format!("BF.RESERVE k {rate} 10000000 NONSCALING");
            let bytes = bytes_added(server, || server.client().ok(reserve.as_str()));
            format!("{:.3}×", bytes * 8.0 / (1e7 * -rate.ln() / (LN_2 * LN_2)))
        });
    }
    compare("A default key with one item", peer, &|server| {
        let adds = || (0..100_000).map(|key| format!("BF.ADD key:{key} item"));
        format!("{:.0} bytes", bytes_added(server, || send_all(server, adds())) / 1e5)
    });
    compare("Grown from the default size to 1 M", peer, &|server| {
        let fill = || _ = Lane::new(server, "BF.MADD k", Packing::Batch).send(members(0..MILLION));
        format!("{:.2} MB", bytes_added(server, fill) / 1e6)
    });

    for (name, reserve) in [
        ("`CBF`, 1 M at 0.01", "CBF.RESERVE k 0.01 1000000"),
        ("Fixed native `CF`, 1 M at 0.01", "CF.RESERVE k 1000000 ERROR 0.01 EXPANSION 0"),
        ("The same at 0.0001", "CF.RESERVE k 1000000 ERROR 0.0001 EXPANSION 0"),
        ("`WBF`, 1 M adds a window at 0.01", &format!("WBF.RESERVE k 0.01 1000000 {WEEK}")),
    ] {
        compare(name, None, &|server| {
            let bytes = bytes_added(server, || {
                server.client().ok(reserve);
                if reserve.starts_with("WBF") {
                    fill_window(server, "k", MILLION, WEEK);
                }
            });
            format!("{:.1} bits an item", bytes * 8.0 / 1e6)
        });
    }
    compare("`WBF` feeds of 350 items a week at 0.01", None, &|server| {
        format!("{:.0} bytes a user", bytes_added(server, || fill_feeds(server)) / USERS as f64)
    });
    table.publish("memory");
}

/// Adds fifty items a day for each user, at random times of day, over the last twelve days.
fn fill_feeds(server: &Server) {
    const DAY: u64 = 86_400_000;
    let (now, _): (u64, u64) = server.client().get("TIME");
    let mut random = fastrand::Rng::with_seed(1);
    // The keys are created first. An add dated twelve days back would create one that has expired.
    send_all(server, (0..USERS).map(|user| format!("WBF.RESERVE feed:{user} 0.01 350 {WEEK}")));
    for visit in (0..12 * 5).rev() {
        let visits = (0..USERS).map(|user| {
            let at = now * 1000 - visit * DAY / 5 - random.u64(..DAY / 5);
            let items: Vec<_> = (0..10).map(|item| visit * 10 + item).collect();
            (format!("WBF.INSERT feed:{user} AT {at} ITEMS"), items)
        });
        send_all(server, visits);
    }
    send_all(server, (0..USERS).map(|user| format!("EXPIRE feed:{user} {WEEK}")));
}

/// Compares the same million items at the same rate in each family.
pub fn families(servers: &Servers) {
    let server = &servers.ours;
    let mut table = Table::new(" | Bits an item | Measured rate | Add, ns | Test, ns");
    for (name, prefix, settings) in [
        ("`BF`, fixed", "BF", "0.001 1000000 NONSCALING"),
        ("`BF`, growing", "BF", "0.001 1000000"),
        ("`CF`, native, fixed", "CF", "1000000 ERROR 0.001 EXPANSION 0"),
        ("`CF`, native, growing", "CF", "1000000 ERROR 0.001"),
        ("`CF`, RedisBloom's format", "CF", "1000000"),
        ("`CBF`", "CBF", "0.001 1000000"),
        ("`WBF`, all five generations full", "WBF", "0.001 1000000 604800"),
    ] {
        let [add, test] = ["BULKADD", "BULKEXISTS"].map(|verb| format!("{prefix}.{verb} k"));
        let adding = std::cell::Cell::new(0.0);
        let bytes = bytes_added(server, || {
            server.client().ok(format!("{prefix}.RESERVE k {settings}"));
            let cpu_before = wire::cpu_seconds(&mut server.client());
            let added = if prefix == "WBF" {
                fill_window(server, "k", MILLION, WEEK);
                MILLION * 5 / 4
            } else {
                wire::bulk(server, &add, members(0..MILLION));
                MILLION
            };
            adding.set((wire::cpu_seconds(&mut server.client()) - cpu_before) * 1e9 / added as f64);
        });
        let lane = (Lane::new(server, &test, PIECE), Expect::Members);
        let [Some(testing)] = race([Some(lane)], &turns(members(0..MILLION))) else {
            unreachable!()
        };
        let rate = wire::bulk(server, &test, strangers(0..10 * MILLION)) as f64 / 1e7;
        let (bits, adding) = (bytes * 8.0 / 1e6, adding.get());
        table
            .row(format!("{name} | {bits:.1} | {:.3}% | {adding:.0} | {testing:.0}", rate * 100.0));
    }
    table.publish("families");
}
