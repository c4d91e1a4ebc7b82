//! Server CPU time for an item of a bulk command.

use super::speed::{MADD, MEXISTS, RESERVE, TEN_MILLION, range_of_speed_ups};
use crate::items::{MILLION, Shape, members, strangers};
use crate::manual::{Table, cell, publish};
use crate::race::{Expect, floor, race, turns};
use crate::rivals::{Commands, Rivals, Row, table};
use crate::wire::{self, Lane, PIECE, Packing};
use crate::{Servers, chart};

const ADD: Commands = ["BF.BULKADD k", MADD[1]];
const EXISTS: Commands = ["BF.BULKEXISTS k", MEXISTS[1]];

pub fn rates(servers: &Servers) {
    let groups = [("10 M at 1%", 0.01), ("10 M at 0.1%", 0.001)].map(|(title, rate)| {
        let reserve = format!("BF.RESERVE k {rate} {TEN_MILLION}");
        let rivals = Rivals::new(servers, title, rate, [&reserve, &reserve]);
        rivals.add(ADD, PIECE, 0..TEN_MILLION).read(EXISTS, PIECE, TEN_MILLION)
    });
    table(&groups).publish("bulk");

    let mut table = Table::new("Lines in one `BF.BULKEXISTS` | ns | Floor, ns");
    for (name, lines) in [("10,000", 10_000), ("100,000", 100_000), ("1,000,000", MILLION)] {
        let lane = Lane::new(&servers.ours, EXISTS[0], Packing::Bulk(lines));
        let lanes = [(lane, Expect::Members), floor(lane)].map(Some);
        let [time, floor] = race(lanes, &vec![members(0..2 * MILLION); 7])
            .map(|time| cell(time, |it| format!("{it:.1}")));
        table.row(format!("{name} | {time} | {floor}"));
    }
    table.publish("pieces");
}

/// Compares shapes of item. Each filter gets enough items to touch all its lines several times.
pub fn shapes(servers: &Servers) {
    const ITEMS: u64 = 3 * MILLION;
    let shapes = [
        ("Numbers", Shape::Number),
        ("Numbers with CRLF", Shape::NumberWithCrlf),
        ("E-mail addresses", Shape::Email),
        ("UUIDs", Shape::Uuid),
        ("URLs", Shape::Url),
    ];
    let mut bars = Vec::new();
    let groups = shapes.map(|(name, shape)| {
        let line = shape.lines(members(0..1000)).len() as u64 / 1000;
        let (title, piece) =
            (format!("{name}, {line} bytes a line"), Packing::Bulk(MILLION / line));
        let rivals = Rivals::new(servers, &title, 0.01, [RESERVE; 2]).shaped(shape);
        let rivals = rivals.add(ADD, piece, 0..ITEMS).read(EXISTS, piece, ITEMS);
        for (what, row) in ["add", "test"].iter().zip(&rivals.rows) {
            bars.push(Row { name: format!("{name}, {what}"), ..row.clone() });
        }
        rivals
    });
    table(&groups).publish("shapes");
    publish("bulk-range", &range_of_speed_ups(groups.iter().flat_map(|it| &it.rows), 0));
    chart::bars("headline", "Bulk commands: server CPU time for an item", &bars);
}

/// Times bulk commands that carry hashes, as the client library sends them, beside RedisBloom's batches of
/// the items themselves.
pub fn hashed(servers: &Servers) {
    const ADD: Commands = ["BF.BULKADD k HASHED xxh3-64:0", MADD[1]];
    const EXISTS: Commands = ["BF.BULKEXISTS k HASHED xxh3-64:0", MEXISTS[1]];
    let (piece, mut groups) = (Packing::Hashed(MILLION / 10), Vec::new());
    // A grown RedisBloom filter can err at twice its rate.
    for (filter, reserve, rate, items) in [
        ("sized for 10 M", [RESERVE; 2], 0.01, 3 * MILLION),
        ("grown to 10 M", ["BF.RESERVE k 0.01 AUTO", ""], 0.02, TEN_MILLION),
    ] {
        for (name, shape) in
            [("Numbers", Shape::Number), ("UUIDs", Shape::Uuid), ("URLs", Shape::Url)]
        {
            let rivals = Rivals::new(servers, &format!("{name}, {filter}"), rate, reserve);
            groups.push(rivals.shaped(shape).add(ADD, piece, 0..items).read(EXISTS, piece, items));
        }
    }
    table(&groups).publish("hashed");
    publish("hashed-range", &range_of_speed_ups(groups[..3].iter().flat_map(|it| &it.rows), 0));
}

/// Times a filter that does not fit in the last-level cache.
pub fn scale(servers: &Servers) {
    const HELD: u64 = 100 * MILLION;
    let server = &servers.ours;
    server.client().ok(format!("BF.RESERVE k 0.01 {HELD}"));
    wire::bulk(server, ADD[0], members(15 * MILLION..HELD));
    let mut table = Table::new("100 M at 1% | Bloomline, ns");
    let (new, absent) = (Expect::New(0.01), Expect::Strangers(0.01));
    for (command, what, packing, expect, items) in [
        (ADD[0], "", PIECE, new, members(0..12 * MILLION)),
        (EXISTS[0], ", hits", PIECE, Expect::Members, members(0..TEN_MILLION)),
        (EXISTS[0], ", misses", PIECE, absent, strangers(0..TEN_MILLION)),
        (MADD[0], "", Packing::Batch, new, members(12 * MILLION..15 * MILLION)),
        (MEXISTS[0], ", hits", Packing::Batch, Expect::Members, members(0..2 * MILLION)),
    ] {
        let [time] = race([Some((Lane::new(server, command, packing), expect))], &turns(items));
        let (name, time) = (command.trim_end_matches(" k"), time.expect("a lane"));
        table.row(format!("`{name}`{what} | {time:.1}"));
    }
    table.publish("scale");
}
