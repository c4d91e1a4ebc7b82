//! Memory, as `used_memory` counts it, and measured error rates.

use std::f64::consts::LN_2;

use harness::{Server, Words, wait_until};

use crate::Servers;
use crate::race::{Expect, Lane, Row, race, turns};
use crate::speed::fill_window;
use crate::wire::{self, MILLION, Packing, members, strangers};

const WEEK: u64 = 604_800;

/// What `fill` adds to an empty server's `used_memory`, once its connections are gone.
fn bytes_added(server: &Server, fill: impl Fn()) -> f64 {
    let settled = || {
        let mut client = server.client();
        wait_until("other clients are gone", || client.info_number("connected_clients") == 1);
        client.info_number("used_memory")
    };
    // The first use of a command allocates its latency histogram.
    fill();
    server.client().ok("FLUSHALL");
    let before = settled();
    fill();
    (settled() - before) as f64
}

fn send_all(server: &Server, commands: impl Iterator<Item = impl Words>) {
    let mut pipeline = redis::pipe();
    commands.for_each(|words| _ = pipeline.add_command(words.command()));
    pipeline.exec(&mut server.client().0).expect("replies");
}

pub fn memory(servers: &Servers) -> Vec<Row> {
    println!("| | Bloomline | RedisBloom |\n|---|--:|--:|");
    let compare = |name: &str, measure: &dyn Fn(&Server) -> String| {
        let peer = servers.peer.as_ref().map_or("-".to_owned(), measure);
        println!("| {name} | {} | {peer} |", measure(&servers.ours));
    };
    let flushed = |server: &Server, fill: &dyn Fn()| {
        server.client().ok("FLUSHALL");
        bytes_added(server, fill)
    };
    for rate in [0.01, 0.005, 0.001, 0.0001, 0.000001_f64] {
        compare(&format!("Non-scaling, 10 M at {rate}, over the textbook size"), &|server| {
            let reserve = format!("BF.RESERVE k {rate} 10000000 NONSCALING");
            let bytes = flushed(server, &|| server.client().ok(reserve.as_str()));
            format!("{:.3}×", bytes * 8.0 / (1e7 * -rate.ln() / (LN_2 * LN_2)))
        });
    }
    compare("A default key with one item", &|server| {
        let adds = || (0..100_000).map(|key| format!("BF.ADD key:{key} item"));
        format!("{:.0} bytes", flushed(server, &|| send_all(server, adds())) / 1e5)
    });
    compare("Grown from the default size to 1 M", &|server| {
        let fill = || _ = wire::send(server, "BF.MADD k", Packing::Batch, members(0..MILLION));
        format!("{:.2} MB", flushed(server, &fill) / 1e6)
    });

    let ours = &servers.ours;
    let per_item = |name: &str, fill: &dyn Fn()| {
        println!("| {name} | {:.2} bits an item | - |", flushed(ours, fill) * 8.0 / 1e6);
    };
    per_item("CBF, 1 M at 0.01", &|| ours.client().ok("CBF.RESERVE k 0.01 1000000"));
    for rate in [0.01, 0.0001] {
        let reserve = format!("CF.RESERVE k 1000000 ERROR {rate} EXPANSION 0");
        per_item(&format!("Fixed native CF, 1 M at {rate}"), &|| {
            ours.client().ok(reserve.as_str())
        });
    }
    per_item("WBF, 1 M adds a window at 0.01", &|| {
        ours.client().ok(format!("WBF.RESERVE k 0.01 1000000 {WEEK}"));
        fill_window(ours, "k", MILLION, WEEK);
    });
    let bytes = flushed(ours, &|| fill_feeds(ours));
    println!(
        "| WBF feed, 350 items a week at 0.01, 10,000 users | {:.0} bytes a user | - |",
        bytes / 1e4
    );
    Vec::new()
}

/// Fifty items a day for each user, at random times of day, over the last twelve days.
fn fill_feeds(server: &Server) {
    const DAY: u64 = 86_400_000;
    let (now, _): (u64, u64) = server.client().get("TIME");
    let mut random = fastrand::Rng::with_seed(1);
    // Created first, or the expiry of a key dated twelve days back would have passed already.
    send_all(server, (0..10_000).map(|user| format!("WBF.RESERVE feed:{user} 0.01 350 {WEEK}")));
    for visit in (0..12 * 5).rev() {
        let visits = (0..10_000).map(|user| {
            let at = now * 1000 - visit * DAY / 5 - random.u64(..DAY / 5);
            let items: Vec<_> = (0..10).map(|item| visit * 10 + item).collect();
            (format!("WBF.INSERT feed:{user} AT {at} ITEMS"), items)
        });
        send_all(server, visits);
    }
    send_all(server, (0..10_000).map(|user| format!("EXPIRE feed:{user} {WEEK}")));
}

/// Measured over asked-for rate, as a mean over as many filters as it takes to be stable.
pub fn accuracy(servers: &Servers) -> Vec<Row> {
    const CAPACITIES: [u64; 5] = [1, 100, 10_000, MILLION, 10 * MILLION];
    let (server, mut client) = (&servers.ours, servers.ours.client());
    println!(
        "| Rate | 1 | 100 | 10,000 | 1 M | 10 M | 100, grown to 1 M |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    for rate in [0.25, 0.01, 0.001, 0.0001, 0.000001_f64] {
        // Enough lookups to expect a thousand false positives or more.
        let lookups = ((1000.0 / rate) as u64).max(20 * MILLION);
        let probes = wire::lines(strangers(0..MILLION / 10));
        let fixed = CAPACITIES.map(|capacity| (capacity, capacity * 2, "NONSCALING"));
        let cells =
            fixed.into_iter().chain([(100, MILLION, "")]).map(|(capacity, offered, option)| {
                let filters = if offered <= 20_000 { 200 } else { 1 };
                let mut false_positives = 0;
                for seed in 0..filters {
                    client.run("DEL k");
                    client.ok(format!("BF.RESERVE k {rate} {capacity} {option} SEED {seed}"));
                    // A fixed filter is filled until it refuses.
                    for items in wire::slices(members(0..offered), MILLION) {
                        client.call(("BF.BULKADD k", wire::lines(items)));
                    }
                    false_positives += match lookups / filters {
                        count if count == MILLION / 10 => {
                            client.int(("BF.BULKEXISTS k", &probes)) as u64
                        }
                        count => count_strangers(server, count),
                    };
                }
                format!("{:.3}", false_positives as f64 / lookups as f64 / rate)
            });
        println!("| {rate} | {} |", cells.collect::<Vec<_>>().join(" | "));
    }
    Vec::new()
}

/// How many of `count` strangers test positive. Binary records are far quicker to make than text.
fn count_strangers(server: &Server, count: u64) -> u64 {
    let mut client = server.client();
    let positives = wire::slices(0..count, MILLION / 10).map(|numbers| {
        let records: Vec<u8> = numbers.flat_map(u64::to_le_bytes).collect();
        client.int(("BF.BULKEXISTS k WIDTH 8", records)) as u64
    });
    positives.sum()
}

/// The same million items at the same rate in each family.
pub fn families(servers: &Servers) -> Vec<Row> {
    let server = &servers.ours;
    println!(
        "| | Bits an item | Measured rate | Bulk add, ns | Bulk test, ns |\n|---|--:|--:|--:|--:|"
    );
    for (name, prefix, settings) in [
        ("BF, fixed", "BF", "0.001 1000000 NONSCALING"),
        ("BF, growing", "BF", "0.001 1000000"),
        ("CF, native, fixed", "CF", "1000000 ERROR 0.001 EXPANSION 0"),
        ("CF, native, growing", "CF", "1000000 ERROR 0.001"),
        ("CF, RedisBloom's format", "CF", "1000000"),
        ("CBF", "CBF", "0.001 1000000"),
        ("WBF, all five generations full", "WBF", "0.001 1000000 604800"),
    ] {
        let [add, test] = ["BULKADD", "BULKEXISTS"].map(|verb| format!("{prefix}.{verb} k"));
        let lane = |command| Lane { server, command, packing: Packing::Bulk(MILLION / 10) };
        let adding = std::cell::Cell::new(0.0);
        server.client().ok("FLUSHALL");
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
        let testing = race(&[(lane(&test), Expect::Members)], &turns(members(0..MILLION)))[0];
        let rate = wire::bulk(server, &test, strangers(0..10 * MILLION)) as f64 / 1e7;
        let (bits, adding, testing) = (bytes * 8.0 / 1e6, adding.get(), testing.nanoseconds);
        println!("| {name} | {bits:.1} | {:.3}% | {adding:.0} | {testing:.0} |", rate * 100.0);
    }
    Vec::new()
}
