//! Measured error rates.

use harness::Server;

use crate::Servers;
use crate::items::{MILLION, lines, members, slices, strangers};
use crate::manual::Table;

/// Publishes the measured rate divided by the requested one, averaged over enough filters to be stable.
pub fn bloom(servers: &Servers) {
    const CAPACITIES: [u64; 5] = [1, 100, 10_000, MILLION, 10 * MILLION];
    let (server, mut client) = (&servers.ours, servers.ours.client());
    let mut table = Table::new("Rate | 1 | 100 | 10,000 | 1 M | 10 M | 100, grown to 1 M");
    for rate in [0.25, 0.01, 0.001, 0.0001, 0.000001_f64] {
        // This is enough lookups to expect a thousand false positives or more.
        let lookups = ((1000.0 / rate) as u64).max(20 * MILLION);
        let probes = lines(strangers(0..MILLION / 10));
        let fixed = CAPACITIES.map(|capacity| (capacity, capacity * 2, "NONSCALING"));
        let cells =
            fixed.into_iter().chain([(100, MILLION, "")]).map(|(capacity, offered, option)| {
                let filters = if offered <= 20_000 { 200 } else { 1 };
                let mut false_positives = 0;
                for seed in 0..filters {
                    client.run("DEL k");
                    client.ok(format!("BF.RESERVE k {rate} {capacity} {option} SEED {seed}"));
                    // A fixed filter is filled until it refuses.
                    for items in slices(members(0..offered), MILLION) {
                        client.call(("BF.BULKADD k", lines(items)));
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
        table.row(format!("{rate} | {}", cells.collect::<Vec<_>>().join(" | ")));
    }
    table.publish("accuracy");
}

/// Returns how many of `count` strangers test positive. Binary records are far quicker to make than text.
fn count_strangers(server: &Server, count: u64) -> u64 {
    let mut client = server.client();
    let positives = slices(0..count, MILLION / 10).map(|numbers| {
        let records: Vec<u8> = numbers.flat_map(u64::to_le_bytes).collect();
        client.int(("BF.BULKEXISTS k WIDTH 8", records)) as u64
    });
    positives.sum()
}
