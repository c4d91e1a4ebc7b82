//! One filter in each contender, timed on the same items, row by row.

use std::ops::Range;

use crate::Servers;
use crate::items::{MILLION, Shape, members, strangers};
use crate::manual::{Table, cell};
use crate::race::{Expect, floor, race, turns};
use crate::wire::{Lane, Packing};

/// The server's CPU time for an item, in nanoseconds.
#[derive(Clone)]
pub struct Row {
    pub name: String,
    pub ours: f64,
    pub floor: f64,
    pub peer: Option<f64>,
}

impl Row {
    pub fn speed_up(&self) -> Option<f64> {
        self.peer.map(|peer| peer / self.ours)
    }
}

/// Bloomline's words, and RedisBloom's.
pub type Commands<'a> = [&'a str; 2];

/// Filters that hold the same items under the key `k`.
pub struct Rivals<'a> {
    servers: &'a Servers,
    pub title: String,
    /// The loosest of their error rates.
    rate: f64,
    shape: Shape,
    pub rows: Vec<Row>,
}

impl<'a> Rivals<'a> {
    /// Runs the command that creates each filter, if there is one.
    pub fn new(servers: &'a Servers, title: &str, rate: f64, [ours, peer]: Commands) -> Self {
        let peer = servers.peer.iter().map(|server| (server, peer));
        for (server, reserve) in [(&servers.ours, ours)].into_iter().chain(peer) {
            server.client().ok("FLUSHALL");
            if !reserve.is_empty() {
                server.client().ok(reserve);
            }
        }
        Self { servers, title: title.to_owned(), rate, shape: Shape::Number, rows: Vec::new() }
    }

    pub fn shaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    pub fn add(mut self, commands: Commands, packing: Packing, positions: Range<u64>) -> Self {
        self.time("", commands, packing, Expect::New(self.rate), &turns(members(positions)));
        self
    }

    /// Times hits and misses on filters that hold the first `held` members.
    pub fn read(mut self, commands: Commands, packing: Packing, held: u64) -> Self {
        const TURNS: u64 = 11;
        let len = match packing {
            Packing::Pipeline => MILLION / 50,
            Packing::Batch => MILLION / 10,
            Packing::Bulk(_) | Packing::Hashed(_) => MILLION / 2,
        };
        // The hits come from all over the filter's life, since layers differ in cost.
        let starts = || (0..TURNS).map(|turn| held.saturating_sub(len) * turn / (TURNS - 1));
        let hits: Vec<_> = starts().map(|start| members(start..held.min(start + len))).collect();
        self.time(", hits", commands, packing, Expect::Members, &hits);
        let misses: Vec<_> = (0..TURNS).map(|it| strangers(it * len..(it + 1) * len)).collect();
        self.time(", misses", commands, packing, Expect::Strangers(self.rate * 1.5), &misses);
        self
    }

    /// Times one row. Against a bulk command RedisBloom gets batches, which are its fastest form.
    fn time(
        &mut self,
        what: &str,
        [command, peer_command]: Commands,
        packing: Packing,
        expect: Expect,
        turns: &[Range<u64>],
    ) {
        let Servers { ours, peer } = self.servers;
        let ours = Lane { server: ours, command, packing, shape: self.shape };
        let packing = if let Packing::Bulk(_) | Packing::Hashed(_) = packing {
            Packing::Batch
        } else {
            packing
        };
        let peer =
            peer.as_ref().map(|server| Lane { server, command: peer_command, packing, ..ours });
        let expecting = |lane| (lane, expect);
        let lanes = [Some((ours, expect)), Some(floor(ours)), peer.map(expecting)];
        let [Some(ours), Some(floor), peer] = race(lanes, turns) else { unreachable!() };
        let name = format!("`{}`{what}", command.split(' ').next().expect("a command"));
        self.rows.push(Row { name, ours, floor, peer });
    }
}

/// Formats a ratio with two decimals, or with one from ten on.
pub fn times(ratio: f64) -> String {
    format!("{ratio:.*}×", if ratio < 10.0 { 2 } else { 1 })
}

pub fn table<'a>(groups: impl IntoIterator<Item = &'a Rivals<'a>>) -> Table {
    let mut table = Table::new(" | Bloomline, ns | RedisBloom, ns | Speed-up | Floor, ns");
    let time = |time: f64| format!("{time:.*}", usize::from(time < 100.0));
    for rivals in groups {
        table.group(&rivals.title);
        for row in &rivals.rows {
            let (peer, gain) = (cell(row.peer, time), cell(row.speed_up(), times));
            let (ours, floor) = (time(row.ours), time(row.floor));
            table.row(format!("{} | {ours} | {peer} | {gain} | {floor}", row.name));
        }
    }
    table
}
