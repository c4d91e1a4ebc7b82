//! Runs the same items through several commands in turns, so that noise falls on all alike.

use std::ops::Range;

use harness::Server;

use crate::wire::{self, MILLION, Packing, Sample};

/// Takes one large argument, and does not look at it.
pub const BULK_FLOOR: &str = "SISMEMBER missing";

/// One command on one server.
#[derive(Clone, Copy)]
pub struct Lane<'a> {
    pub server: &'a Server,
    pub command: &'a str,
    pub packing: Packing,
}

/// What the answers must be for a timing to count.
#[derive(Clone, Copy)]
pub enum Expect {
    Members,
    /// With at most this rate of false positives.
    Strangers(f64),
    /// Items that are added; at most this share may seem to be there already.
    New(f64),
}

impl Expect {
    fn check(self, sample: Sample, command: &str) {
        let share = sample.trues as f64 / sample.items as f64;
        let holds = match self {
            Self::Members => share == 1.0,
            Self::Strangers(rate) => share <= rate,
            Self::New(rate) => share >= 1.0 - rate,
        };
        assert!(holds, "{command} answered true for {share} of the items");
    }
}

#[derive(Clone, Copy)]
pub struct Cost {
    /// Server CPU time per item.
    pub nanoseconds: f64,
    pub items_per_second: f64,
}

impl Cost {
    /// Adds get dearer as a filter fills, so all turns count. For reads the median turn does.
    fn of(mut turns: Vec<Sample>, expect: Expect) -> Self {
        if !matches!(expect, Expect::New(_)) {
            turns.sort_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds));
            turns = vec![turns[turns.len() / 2]];
        }
        let sum = |part: fn(&Sample) -> f64| turns.iter().map(part).sum::<f64>();
        let items = sum(|turn| turn.items as f64);
        Self {
            nanoseconds: sum(|turn| turn.cpu_seconds) * 1e9 / items,
            items_per_second: items / sum(|turn| turn.wall_seconds),
        }
    }
}

pub struct Row {
    pub name: String,
    pub ours: Cost,
    pub peer: Option<Cost>,
    pub floor: Cost,
}

/// The cost of each lane, given the same turns of items. Every turn's answers are checked.
pub fn race(lanes: &[(Lane, Expect)], turns: &[Range<u64>]) -> Vec<Cost> {
    let mut samples = vec![Vec::new(); lanes.len()];
    for items in turns {
        for ((lane, expect), samples) in lanes.iter().zip(&mut samples) {
            let sample = wire::send(lane.server, lane.command, lane.packing, items.clone());
            expect.check(sample, lane.command);
            samples.push(sample);
        }
    }
    samples.into_iter().zip(lanes).map(|(samples, lane)| Cost::of(samples, lane.1)).collect()
}

/// Races Bloomline, the floor and RedisBloom. The floor is the same items, packed the same way, to a
/// command that finds no key and so does nothing but reply.
pub fn row(
    name: &str,
    ours: Lane,
    peer: Option<Lane>,
    expect: Expect,
    turns: &[Range<u64>],
) -> Row {
    let floor = match ours.packing {
        Packing::Batch => "BF.MEXISTS missing",
        Packing::Pipeline => "BF.EXISTS missing",
        Packing::Bulk(_) => BULK_FLOOR,
    };
    let mut lanes = vec![(ours, expect), (Lane { command: floor, ..ours }, Expect::Strangers(0.0))];
    lanes.extend(peer.map(|peer| (peer, expect)));
    if !matches!(expect, Expect::New(_)) {
        // Checks the answers, and warms the caches, before any timing counts.
        race(&lanes, &turns[..1]);
    }
    let costs = race(&lanes, turns);
    Row { name: name.to_owned(), ours: costs[0], floor: costs[1], peer: costs.get(2).copied() }
}

pub fn turns(items: Range<u64>) -> Vec<Range<u64>> {
    let len = ((items.end - items.start) / 10).clamp(MILLION / 20, MILLION / 2);
    wire::slices(items, len).collect()
}

pub fn print(rows: &[Row]) {
    if rows.is_empty() {
        return;
    }
    println!(
        "| | Bloomline, ns | M items/s | RedisBloom, ns | Speed-up | Floor, ns | Over floor |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for Row { name, ours, peer, floor } in rows {
        let (cost, floor) = (ours.nanoseconds, floor.nanoseconds);
        let peer = peer.map_or("- | -".to_owned(), |peer| {
            format!("{:.0} | {:.2}×", peer.nanoseconds, peer.nanoseconds / cost)
        });
        let (rate, over_floor) = (ours.items_per_second / 1e6, cost / floor);
        println!("| {name} | {cost:.1} | {rate:.1} | {peer} | {floor:.1} | {over_floor:.2}× |");
    }
}
