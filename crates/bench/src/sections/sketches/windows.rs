//! The windowed sketches: their speed beside the plain ones, and their errors and sizes.

use std::collections::HashMap;

use harness::{Client, Server};

use super::duel::{TURNS, Work};
use super::{decimals, latencies, name, phone_numbers, zipf};
use crate::manual::Table;
use crate::race::median;
use crate::rivals::times;

const MINUTE: u64 = 60_000;
const ITEMS: usize = 200_000;

type WorkForKey<'a> = &'a dyn Fn(&str) -> Work;

/// Times the same adds to a plain key and to a windowed one whose slices are all in use.
pub fn speed(server: &Server) {
    let mut adds = Table::new("For each item | Plain, ns | With `WINDOW`, ns | Relative speed");
    let mut reads = Table::new("A read of a full window | µs");
    let names = Vec::from_iter(zipf(1, ITEMS).into_iter().map(name));
    let top_k_reads = ["LIST windowed WITHCOUNT", "COUNT windowed item:5", "QUERY windowed item:5"];
    let digest_reads = ["QUANTILE windowed 0.5 0.99", "MERGE sum 1 windowed OVERRIDE"];
    for (prefix, creation, label, items, asked) in [
        ("TOPK", "RESERVE @ 10", "k of 10, Zipf", &names, &top_k_reads[..]),
        ("TOPK", "RESERVE @ 10", "k of 10, all distinct", &phone_numbers(ITEMS), &[]),
        ("TOPK", "RESERVE @ 1000", "k of 1,000, Zipf", &names, &top_k_reads[..1]),
        ("TDIGEST", "CREATE @", "compression 100", &decimals(1, ITEMS, 3), &digest_reads),
    ] {
        let mut client = server.client();
        client.ok("FLUSHALL");
        client.ok(format!("{prefix}.{}", creation.replace('@', "plain")));
        client.ok(format!("{prefix}.{} WINDOW 1728000", creation.replace('@', "windowed")));
        let now = client.now_ms();
        for days_ago in (0..21).rev() {
            let at = now - days_ago * 1440 * MINUTE;
            for _ in 0..5 {
                client.run((format!("{prefix}.BULKADD windowed AT {at}"), items.join("\n")));
            }
        }
        let works: [(_, WorkForKey); 3] = [
            ("BULKADD", &|key| Work::bulk(&format!("{prefix}.BULKADD {key}"), items)),
            ("ADD × 1000", &|key| Work::batches(&format!("{prefix}.ADD {key}"), items)),
            ("ADD", &|key| {
                Work::pipelined(20_000, |at| format!("{prefix}.ADD {key} {}", items[at]))
            }),
        ];
        for (verb, work) in works {
            let pair = ["plain", "windowed"].map(work);
            let turns = [(); TURNS].map(|()| pair.each_ref().map(|it| it.nanoseconds(server)));
            let [plain, windowed] = [0, 1].map(|side| median(turns.iter().map(|it| it[side])));
            let ratio = times(median(turns.iter().map(|[plain, windowed]| plain / windowed)));
            adds.row(format!("{prefix}.{verb}, {label} | {plain:.0} | {windowed:.0} | {ratio}"));
        }
        for read in asked {
            let work = Work::pipelined(100, |_| format!("{prefix}.{read}"));
            let micros = median((0..TURNS).map(|_| work.nanoseconds(server))) / 1000.0;
            let verb = read.split(' ').next().expect("a verb");
            reads.row(format!("{prefix}.{verb}, {label} | {micros:.1}"));
        }
    }
    adds.publish("window-sketch-adds");
    reads.publish("window-sketch-reads");
}

/// Compares the answers with those of exactly the window, after two windows of adds.
pub fn errors(server: &Server) {
    let mut table = Table::new("A windowed sketch, worst of 5 | Largest KB | Error");
    let client = &mut server.client();
    for leaders in [5, 50] {
        let runs = [1, 2, 3, 4, 5].map(|seed| trending(client, seed, leaders));
        let kilobytes = runs.iter().map(|run| run.0).max().expect("runs") / 1000;
        let found = runs.iter().map(|run| run.1).min().expect("runs");
        let error = 100.0 * runs.iter().map(|run| run.2).fold(0.0, f64::max);
        table.row(format!(
            "Top 10 of an hour, {leaders} new leaders each minute | {kilobytes} | {found} found, counts \
             within {error:.1}%"
        ));
    }
    let runs = [1, 2, 3, 4, 5].map(|seed| p99(client, seed));
    let kilobytes = runs.iter().map(|run| run.0).max().expect("runs") / 1000;
    let error = 100.0 * runs.iter().map(|run| run.1).fold(0.0, f64::max);
    table.row(format!("p99 of five minutes | {kilobytes} | {error:.2}% in rank"));
    table.publish("window-sketch-error");
}

/// Returns the bytes used, how many of the true top 10 are listed, and the worst error of their counts.
fn trending(client: &mut Client, seed: u64, leaders: u32) -> (i64, usize, f64) {
    const PER_MINUTE: usize = 20_000;
    client.ok("FLUSHALL");
    client.ok("TOPK.RESERVE k 10 WINDOW 3600");
    let (now, mut truth) = (client.now_ms(), HashMap::new());
    for (minutes_ago, ranks) in zipf(seed, 120 * PER_MINUTE).chunks(PER_MINUTE).enumerate().rev() {
        let named =
            |&rank| if rank < leaders { format!("{minutes_ago}:{rank}") } else { name(rank) };
        let names = Vec::from_iter(ranks.iter().map(named));
        let at = now - minutes_ago as u64 * MINUTE;
        client.run((format!("TOPK.BULKADD k AT {at}"), names.join("\n")));
        for name in names.into_iter().filter(|_| minutes_ago < 60) {
            *truth.entry(name).or_insert(0u64) += 1;
        }
    }
    let mut counts = Vec::from_iter(truth.values().copied());
    counts.sort_unstable_by(|a, b| b.cmp(a));
    let listed: Vec<(String, u64)> = client.get("TOPK.LIST k WITHCOUNT");
    let errors = listed.iter().filter_map(|(name, count)| {
        let truth = truth.get(name).filter(|&&truth| truth >= counts[9])?;
        Some(truth.abs_diff(*count) as f64 / *truth as f64)
    });
    (client.int("MEMORY USAGE k"), errors.clone().count(), errors.fold(0.0, f64::max))
}

/// Returns the most bytes used, and the error in the rank of the 99th percentile.
fn p99(client: &mut Client, seed: u64) -> (i64, f64) {
    const PER_SECOND: usize = 1000;
    client.ok("FLUSHALL");
    client.ok("TDIGEST.CREATE k WINDOW 300");
    let (values, mut bytes) = (latencies(seed, 600 * PER_SECOND), 0);
    let now = client.now_ms();
    for (seconds_ago, values) in values.chunks(PER_SECOND).enumerate().rev() {
        let lines = Vec::from_iter(values.iter().map(f64::to_string)).join("\n");
        client.run((format!("TDIGEST.BULKADD k AT {}", now - seconds_ago as u64 * 1000), lines));
        bytes = bytes.max(client.int("MEMORY USAGE k"));
    }
    let ((estimate,), window) =
        (client.get("TDIGEST.QUANTILE k 0.99"), &values[..300 * PER_SECOND]);
    let below = window.iter().filter(|&&value| value < estimate).count();
    (bytes, (below as f64 / window.len() as f64 - 0.99).abs())
}
