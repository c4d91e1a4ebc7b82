//! Runs the same items through several commands in turns, so that noise falls on all alike.

use std::ops::Range;

use crate::items::{MILLION, slices};
use crate::wire::{Lane, Packing, Sample};

/// What the answers must be for a timing to count.
#[derive(Clone, Copy)]
pub enum Expect {
    Members,
    /// The items were never added, and at most this share may test positive.
    Strangers(f64),
    /// The items are being added, and at most this share may seem to be there already.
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

    /// Combines the turns into one figure. Adds get slower as a filter fills, so all their turns
    /// count. For reads, the median turn is used.
    fn nanoseconds(self, turns: &[Sample]) -> f64 {
        let sum = |part: fn(&Sample) -> f64| turns.iter().map(part).sum::<f64>();
        match self {
            Self::New(_) => sum(|turn| turn.cpu_seconds) * 1e9 / sum(|turn| turn.items as f64),
            _ => median(turns.iter().map(|turn| turn.nanoseconds())),
        }
    }
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.into_iter().collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// Measures the contenders in turn, round after round, and gives the median of each.
pub fn medians<C>(
    contenders: &[C],
    rounds: u64,
    mut measure: impl FnMut(&C, u64) -> f64,
) -> Vec<f64> {
    let round = |round| contenders.iter().map(|it| measure(it, round)).collect::<Vec<_>>();
    let rounds: Vec<_> = (0..rounds).map(round).collect();
    (0..contenders.len()).map(|index| median(rounds.iter().map(|round| round[index]))).collect()
}

/// Sends the same turns of items to each lane that is present, and returns the server's CPU time for
/// an item in nanoseconds. Every turn's answers are checked.
pub fn race<const N: usize>(
    lanes: [Option<(Lane, Expect)>; N],
    turns: &[Range<u64>],
) -> [Option<f64>; N] {
    let mut runs = lanes.map(|lane| lane.map(|(lane, expect)| (lane, expect, Vec::new())));
    for items in turns {
        for (lane, expect, samples) in runs.iter_mut().flatten() {
            let sample = lane.send(items.clone());
            expect.check(sample, lane.command);
            samples.push(sample);
        }
    }
    runs.map(|run| run.map(|(_, expect, samples)| expect.nanoseconds(&samples)))
}

/// Returns a lane that measures the server's own overhead. It sends the same items, packed the same
/// way, to a command that finds no key and so only replies.
pub fn floor(like: Lane) -> (Lane, Expect) {
    let command = match like.packing {
        Packing::Batch => "BF.MEXISTS missing",
        Packing::Pipeline => "BF.EXISTS missing",
        Packing::Bulk(_) | Packing::Hashed(_) => "SISMEMBER missing",
    };
    (Lane { command, ..like }, Expect::Strangers(0.0))
}

pub fn turns(items: Range<u64>) -> Vec<Range<u64>> {
    let len = ((items.end - items.start) / 10).clamp(MILLION / 20, MILLION / 2);
    slices(items, len).collect()
}
