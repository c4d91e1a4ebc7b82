//! Gives each server its share of the same work in turns, and tells what that cost it.

use harness::{Server, Words};

use crate::Servers;
use crate::manual::{Table, cell};
use crate::race::median;
use crate::rivals::times;
use crate::wire::{Trip, exchange};

pub const TURNS: usize = 11;

/// Commands that were encoded beforehand.
pub struct Work {
    trips: Vec<Trip>,
    units: usize,
}

impl Work {
    /// Returns commands of 1,000 items, each of which may be several words.
    pub fn batches(command: &str, items: &[String]) -> Self {
        let trip = |batch: &[String]| (packed(format!("{command} {}", batch.join(" "))), 1);
        Self { trips: items.chunks(1000).map(trip).collect(), units: items.len() }
    }

    /// Returns commands of 100,000 lines.
    pub fn bulk(command: &str, items: &[String]) -> Self {
        let trip = |lines: &[String]| (packed((command, lines.join("\n"))), 1);
        Self { trips: items.chunks(100_000).map(trip).collect(), units: items.len() }
    }

    /// Returns up to 1,000 units for each round trip. A unit is some commands, with semicolons between.
    pub fn pipelined(units: usize, unit: impl Fn(usize) -> String) -> Self {
        let trip = |units: &[String]| {
            let commands = units.iter().flat_map(|unit| unit.split(';'));
            (commands.clone().flat_map(packed).collect(), commands.count())
        };
        Self {
            trips: (0..units).map(unit).collect::<Vec<_>>().chunks(1000).map(trip).collect(),
            units,
        }
    }

    /// Returns the server's CPU time for each unit. Panics on an error reply.
    pub fn nanoseconds(&self, server: &Server) -> f64 {
        exchange(server, &self.trips, self.units as u64).nanoseconds()
    }
}

fn packed(words: impl Words) -> Vec<u8> {
    words.command().get_packed_command()
}

pub fn table(unit: &str) -> Table {
    Table::new(&format!("For each {unit} | Bloomline, ns | RedisBloom, ns | Speed-up"))
}

/// Returns a row with the median turn of each server, and the median ratio of a turn to its neighbour.
pub fn duel(servers: &Servers, name: &str, work: [&Work; 2]) -> String {
    let turn = |_| servers.both().zip(work).map(|(it, work)| work.nanoseconds(it)).collect();
    // The first turn faults the memory in.
    let turns: Vec<Vec<f64>> = (0..=TURNS).map(turn).collect();
    let middle = |figure: fn(&Vec<f64>) -> f64| median(turns[1..].iter().map(figure));
    let peer = cell(servers.peer.as_ref(), |_| format!("{:.0}", middle(|it| it[1])));
    let gain = cell(servers.peer.as_ref(), |_| times(middle(|it| it[1] / it[0])));
    format!("{name} | {:.0} | {peer} | {gain}", middle(|it| it[0]))
}
