//! Errors against exact answers. The sketches are the server's own, run here for speed.

use bloomline_core::base::budget::Unlimited;
use bloomline_core::codec::value::Value;
use bloomline_core::sketch::cms::{self, CellSize, CountMin};
use bloomline_core::sketch::tdigest::{Compression, TDigest};
use bloomline_core::sketch::topk::{self, TopK};

use super::{latencies, name, zipf};
use crate::manual::Table;

const STREAM: usize = 2_000_000;

/// A Zipf stream, and how often each rank is in it.
struct Stream {
    names: Vec<String>,
    ranks: Vec<u32>,
    counts: Vec<u64>,
}

impl Stream {
    fn new() -> Self {
        let ranks = zipf(3, STREAM);
        let mut counts = vec![0; 1 + *ranks.iter().max().expect("ranks") as usize];
        ranks.iter().for_each(|&rank| counts[rank as usize] += 1);
        Self { names: (0..counts.len() as u32).map(name).collect(), ranks, counts }
    }

    fn items(&self) -> Vec<&[u8]> {
        self.ranks.iter().map(|&rank| self.names[rank as usize].as_bytes()).collect()
    }
}

fn kilobytes(value: &dyn Value) -> String {
    format!("{:.1}", value.bytes() as f64 / 1e3)
}

pub fn count_min() {
    let mut table = Table::new(
        "`CMS.INITBYPROB`, 2 M items | KB | Bound on the excess | Mean excess | Largest",
    );
    let stream = Stream::new();
    let (items, names) = (stream.items(), stream.names.iter().map(String::as_bytes));
    let names: Vec<_> = names.collect();
    for error in [0.001, 0.0001, 0.00001] {
        let shape = cms::Shape::for_error(error, 0.01, CellSize::Four).expect("a shape");
        let mut sketch = CountMin::new(shape, &Unlimited).expect("memory");
        sketch.add(&items).expect("no overflow");
        let (mut counts, mut sum, mut largest) = (stream.counts.iter(), 0, 0);
        sketch.query(&names, |estimate| {
            let excess = estimate.checked_sub(*counts.next().expect("a count")).expect("too low");
            (sum, largest) = (sum + excess, excess.max(largest));
        });
        let (size, bound) = (kilobytes(&sketch), error * STREAM as f64);
        let mean = sum as f64 / names.len() as f64;
        table.row(format!("{error} 0.01 | {size} | {bound:.0} | {mean:.1} | {largest}"));
    }
    table.publish("cms-error");
}

pub fn top_k() {
    let mut table = Table::new(
        "`TOPK.RESERVE`, 2 M items | KB | True top k found | Mean error of their counts",
    );
    let stream = Stream::new();
    let (items, mut falling) = (stream.items(), stream.counts.clone());
    falling.sort_unstable_by(|a, b| b.cmp(a));
    for k in [10, 100, 1000] {
        let shapes = [("", topk::Shape::auto(k)), (" 8 7 0.9", topk::Shape::with_defaults(k))];
        for (option, shape) in shapes {
            let mut sketch = TopK::new(shape, &Unlimited).expect("memory");
            sketch.add(&items, &Unlimited).expect("memory");
            let errors = sketch.list().expect("memory").filter_map(|(name, count)| {
                let rank = str::from_utf8(name).ok()?.split_once(':')?.1.parse::<usize>().ok()?;
                let truth = stream.counts[rank];
                let error = truth.abs_diff(count.into()) as f64 / truth as f64;
                (truth >= falling[k as usize - 1]).then_some(error)
            });
            let errors: Vec<_> = errors.collect();
            let (found, error) = (errors.len(), errors.iter().sum::<f64>() / errors.len() as f64);
            table.row(format!(
                "{k}{option} | {} | {found} | {:.2}%",
                kilobytes(&sketch),
                error * 100.0
            ));
        }
    }
    table.publish("topk-error");
}

pub fn digest() {
    const QUANTILES: [f64; 4] = [0.5, 0.9, 0.99, 0.999];
    const COMPRESSIONS: [u64; 3] = [100, 300, 1000];
    let mut table =
        Table::new("`COMPRESSION`, 1 M latencies, worst of 5 | KB | p50 | p90 | p99 | p99.9");
    let mut rows = COMPRESSIONS.map(|_| (String::new(), [0f64; QUANTILES.len()]));
    for seed in 0..5 {
        let values = latencies(seed, 1_000_000);
        let mut sorted = values.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        for (compression, (size, worst)) in COMPRESSIONS.into_iter().zip(&mut rows) {
            let mut digest = TDigest::new(Compression::new(compression).expect("in range"));
            digest.add(&values, &Unlimited).expect("memory");
            *size = kilobytes(&digest);
            let mut estimator = digest.estimator().expect("memory");
            for (quantile, worst) in QUANTILES.into_iter().zip(worst) {
                let truth = sorted[(quantile * sorted.len() as f64) as usize];
                *worst = worst.max((estimator.quantile(quantile) / truth - 1.0).abs());
            }
        }
    }
    for (compression, (size, worst)) in COMPRESSIONS.into_iter().zip(rows) {
        let errors = worst.map(|error| format!("{:.2}%", error * 100.0)).join(" | ");
        table.row(format!("{compression} | {size} | {errors}"));
    }
    table.publish("digest-error");
}
