//! The sketches: speed and memory beside RedisBloom, and measured errors.

mod accuracy;
mod duel;
mod speed;
mod windows;

use fastrand::Rng;
use harness::Server;

use super::footprint::{bytes_added, send_all};
use crate::Servers;
use crate::manual::{Table, cell};
use crate::rivals::times;

pub fn speed(servers: &Servers) {
    speed::batches(servers);
    speed::single_commands(servers);
    windows::speed(&servers.ours);
}

pub fn sizes(servers: &Servers) {
    small_digests(servers);
    accuracy::count_min();
    accuracy::top_k();
    accuracy::digest();
    windows::errors(&servers.ours);
}

/// Returns ranks from 0, drawn from a million by Zipf's law with exponent 1.
fn zipf(seed: u64, len: usize) -> Vec<u32> {
    let mut sum = 0.0;
    let sums = (1..=1_000_000).map(|rank| {
        sum += 1.0 / f64::from(rank);
        sum
    });
    let (sums, mut random) = (sums.collect::<Vec<f64>>(), Rng::with_seed(seed));
    let points = std::iter::repeat_with(|| random.f64() * sum).take(len);
    points.map(|point| sums.partition_point(|&it| it < point) as u32).collect()
}

fn name(rank: u32) -> String {
    format!("item:{rank}")
}

fn phone_numbers(len: usize) -> Vec<String> {
    let mut random = Rng::with_seed(1);
    (0..len).map(|_| random.u64(13_000_000_000..19_000_000_000).to_string()).collect()
}

/// Returns latencies as text, with so many digits after the point.
fn decimals(seed: u64, len: usize, digits: usize) -> Vec<String> {
    latencies(seed, len).iter().map(|value| format!("{value:.digits$}")).collect()
}

/// Returns log-normal numbers with a median of 20 and a 99th percentile of about 200.
fn latencies(seed: u64, len: usize) -> Vec<f64> {
    let mut random = Rng::with_seed(seed);
    let mut normal = || {
        let (radius, angle) = (1.0 - random.f64(), random.f64() * std::f64::consts::TAU);
        (-2.0 * radius.ln()).sqrt() * angle.cos()
    };
    (0..len).map(|_| 20.0 * normal().exp()).collect()
}

fn small_digests(servers: &Servers) {
    const KEYS: u32 = 5000;
    let mut table =
        Table::new("A digest, with its key | Bloomline, bytes | RedisBloom, bytes | Ratio");
    for values in [10, 100, 1000] {
        let added = (0..values).map(|value| format!(" {value}")).collect::<String>();
        let measure = |server: &Server| {
            let make = |key| [format!("TDIGEST.CREATE {key}"), format!("TDIGEST.ADD {key}{added}")];
            let keys = KEYS.min(500_000 / values);
            server.client().ok("FLUSHALL");
            bytes_added(server, || send_all(server, (0..keys).flat_map(make))) / f64::from(keys)
        };
        let ours = measure(&servers.ours);
        let peer = servers.peer.as_ref().map(measure);
        let (bytes, ratio) =
            (cell(peer, |it| format!("{it:.0}")), cell(peer, |it| times(it / ours)));
        table.row(format!("{values} values | {ours:.0} | {bytes} | {ratio}"));
    }
    table.publish("digest-memory");
}
