//! Filters that nobody sized: V2 beside V1 and RedisBloom, each grown from its default settings.

use std::time::Instant;

use harness::{Launch, Server};

use super::speed::{MADD, MEXISTS, TEN_MILLION};
use crate::items::{MILLION, members, strangers};
use crate::manual::{Table, cell};
use crate::race::{Expect, race, turns};
use crate::rivals::times;
use crate::wire::{self, Lane, PIECE, Packing};
use crate::{Servers, chart};

const NAMES: [&str; 3] = ["V2", "V1", "RedisBloom"];
const BULKADD: &str = "BF.BULKADD k";
const BULKEXISTS: &str = "BF.BULKEXISTS k";
/// The size is sampled this often for each factor of ten, which shows the steps of a chain of layers.
const SAMPLES_PER_DECADE: u32 = 10;
const LARGEST: u64 = 100 * MILLION;

/// The servers in the order of [`NAMES`].
type Contenders<'a> = [Option<&'a Server>; 3];

fn bits_per_item(server: &Server, items: u64) -> f64 {
    8.0 * server.client().int("MEMORY USAGE k") as f64 / items as f64
}

/// Times a command on each server. Against a bulk command RedisBloom gets `batch`, its fastest form.
fn time(
    contenders: Contenders,
    [command, batch]: [&str; 2],
    packing: Packing,
    expect: Expect,
    turns: &[std::ops::Range<u64>],
) -> [Option<f64>; 3] {
    let forms = [(command, packing), (command, packing), (batch, Packing::Batch)];
    let lane = |index: usize| {
        Some((Lane::new(contenders[index]?, forms[index].0, forms[index].1), expect))
    };
    race(std::array::from_fn(lane), turns)
}

fn speed_row(table: &mut Table, name: &str, times_ns: [Option<f64>; 3]) {
    let v2 = times_ns[0].expect("our server");
    let [_, v1, peer] = times_ns.map(|it| cell(it, |it| format!("{it:.0} | {}", times(it / v2))));
    let peer = if times_ns[2].is_some() { peer } else { "- | -".to_owned() };
    table.row(format!("{name} | {v2:.1} | {v1} | {peer}"));
}

pub fn all(servers: &Servers) {
    let v1 = Launch::bloomline().settings("bf-format v1").start();
    let contenders = [Some(&servers.ours), Some(&v1), servers.peer.as_ref()];
    contenders.iter().flatten().for_each(|server| server.client().run("BF.ADD k first"));

    // The last million is added in batches, which gives that row its figure.
    let size = |step| 10f64.powf(f64::from(step) / f64::from(SAMPLES_PER_DECADE)).round() as u64;
    let sizes = (3 * SAMPLES_PER_DECADE..7 * SAMPLES_PER_DECADE).map(size).chain([9 * MILLION]);
    let (mut held, mut spent, mut points) = (0, [0.0; 3], [const { Vec::new() }; 3]);
    let mut note_sizes = |held: u64| {
        for (points, server) in points.iter_mut().zip(contenders) {
            points.extend(server.map(|server| (held as f64, bits_per_item(server, held))));
        }
    };
    let (new, absent) = (Expect::New(0.03), Expect::Strangers(0.015));
    for size in sizes {
        let taken = time(contenders, [BULKADD, MADD[1]], PIECE, new, &[members(held..size)]);
        for (spent, time) in spent.iter_mut().zip(taken) {
            *spent += time.unwrap_or(0.0) * (size - held) as f64;
        }
        held = size;
        note_sizes(held);
    }
    let mut table =
        Table::new("Grown to 10 M | V2, ns | V1, ns | Speed-up | RedisBloom, ns | Speed-up");
    speed_row(&mut table, "`BF.BULKADD`", spent.map(|it| (it > 0.0).then(|| it / held as f64)));
    let last = turns(members(held..TEN_MILLION));
    speed_row(&mut table, "`BF.MADD`", time(contenders, MADD, Packing::Batch, new, &last));
    note_sizes(TEN_MILLION);

    let spread = |len: u64| (0..10).map(move |turn| turn * MILLION..turn * MILLION + len);
    for (name, commands, packing, len) in [
        ("`BF.BULKEXISTS`", [BULKEXISTS, MEXISTS[1]], PIECE, MILLION / 5),
        ("`BF.MEXISTS`", MEXISTS, Packing::Batch, MILLION / 10),
    ] {
        let (hits, misses) = (spread(len).map(members), spread(len).map(strangers));
        let hits = time(contenders, commands, packing, Expect::Members, &Vec::from_iter(hits));
        speed_row(&mut table, &format!("{name}, hits"), hits);
        let misses = time(contenders, commands, packing, absent, &Vec::from_iter(misses));
        speed_row(&mut table, &format!("{name}, misses"), misses);
    }
    table.publish("growth-speed");

    let lines: Vec<_> = NAMES.into_iter().zip(points).filter(|line| !line.1.is_empty()).collect();
    chart::against_size("growth", "A filter that nobody sized, at 1%: bits an item", &lines);
    let mut table = Table::new("Bits an item, from 10,000 to 10 M items | Least | Most");
    for (name, points) in &lines {
        let bits = || points.iter().filter(|point| point.0 >= 10_000.0).map(|point| point.1);
        let (least, most) = (bits().fold(f64::MAX, f64::min), bits().fold(0.0, f64::max));
        table.row(format!("{name} | {least:.1} | {most:.1}"));
    }
    table.publish("growth-memory");
    largest([&servers.ours, &v1]);
}

/// Grows V2 and V1 on to 100 M items, and times what takes longer with the size.
fn largest(servers: [&Server; 2]) {
    let mut table = Table::new(
        "Grown to 100 M | Bits an item | The server's RSS, bits an item | Rate | `SAVE`, s | Load, s | `UNLINK`, ms",
    );
    for (name, server) in NAMES.into_iter().zip(servers) {
        wire::bulk(server, BULKADD, members(TEN_MILLION..LARGEST));
        let (mut client, bits) = (server.client(), bits_per_item(server, LARGEST));
        let resident = 8.0 * client.info_number("used_memory_rss") as f64 / LARGEST as f64;
        let rate = wire::bulk(server, BULKEXISTS, strangers(0..MILLION)) as f64 / MILLION as f64;
        let [save, load, unlink] = ["SAVE", "DEBUG RELOAD NOSAVE", "UNLINK k"].map(|command| {
            let start = Instant::now();
            client.run(command);
            start.elapsed().as_secs_f64()
        });
        let (percent, unlink) = (100.0 * rate, 1000.0 * unlink);
        table.row(format!("{name} | {bits:.1} | {resident:.1} | {percent:.2}% | {save:.2} | {load:.2} | {unlink:.2}"));
    }
    table.publish("growth-largest");
}
