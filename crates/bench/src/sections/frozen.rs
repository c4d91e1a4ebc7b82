//! Frozen filters: size, rate, lookups, and building beside the `xorf` crate.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Instant;

use bloomline_core::filter::bloom::frozen::Builder;
use harness::Server;
use xorf::BinaryFuse8;
use xxhash_rust::xxh3::xxh3_64;

use super::footprint::bytes_added;
use super::speed::{MADD, MEXISTS, RESERVE, TEN_MILLION};
use crate::items::{MILLION, lines, members, strangers};
use crate::manual::{Table, cell};
use crate::program::{run, tool, write_file};
use crate::race::medians;
use crate::rivals::{Rivals, table};
use crate::wire::{self, Lane, PIECE, Packing};
use crate::{Servers, chart};

const RATES: [f64; 4] = [1e-2, 1e-3, 1e-4, 1e-6];

fn freeze(server: &Server, list: &Path, rate: f64) {
    run(tool(&format!(
        "load k --replace --frozen --min-items 0 --error {rate} --url {}",
        server.url()
    ))
    .arg(list));
}

pub fn all(servers: &Servers) {
    let folder = tempfile::tempdir().expect("a folder");
    let lists = [MILLION, TEN_MILLION]
        .map(|len| write_file(folder.path(), &len.to_string(), ("", members(0..len)), lines));
    sizes(servers, &lists);
    rates(&servers.ours, &lists[0]);
    lookups(servers, &lists[1]);
    building();
}

fn sizes(servers: &Servers, [short, long]: &[std::path::PathBuf; 2]) {
    let mut table = Table::new(
        "Bits an item | log2(1/p) | Frozen, 1 M | Frozen, 10 M | Over the bound | Bloom | RedisBloom",
    );
    let mut series = ["log2(1/p)", "Frozen", "Bloom", "RedisBloom"].map(|name| (name, Vec::new()));
    for rate in RATES {
        let bits =
            |server, items: u64, fill: &dyn Fn()| bytes_added(server, fill) * 8.0 / items as f64;
        let ours = &servers.ours;
        let [small, large] = [(short, MILLION), (long, TEN_MILLION)]
            .map(|(list, len)| bits(ours, len, &|| freeze(ours, list, rate)));
        let reserve = format!("BF.RESERVE k {rate} {TEN_MILLION} NONSCALING");
        let plain = |server| bits(server, TEN_MILLION, &|| server.client().ok(reserve.as_str()));
        let (bound, bloom, peer) = (-rate.log2(), plain(ours), servers.peer.as_ref().map(plain));
        let (over, peers) =
            ((small.max(large) / bound - 1.0) * 100.0, cell(peer, |it| format!("{it:.2}")));
        table.row(format!(
            "{rate} | {bound:.2} | {small:.2} | {large:.2} | {over:.1}% | {bloom:.2} | {peers}"
        ));
        for ((_, points), bits) in
            series.iter_mut().zip([Some(bound), Some(large), Some(bloom), peer])
        {
            points.extend(bits.map(|bits| (rate, bits)));
        }
    }
    table.publish("frozen-size");
    chart::against_rate("frozen-bits", "Bits an item, for 10 M items", &series);
}

fn rates(server: &Server, list: &Path) {
    let mut table = Table::new("Measured over asked, 1 M items | As built | 1% added | 100% added");
    for rate in &RATES[..3] {
        freeze(server, list, *rate);
        let cells = [0, MILLION / 100, MILLION].map(|added| {
            wire::bulk(server, "BF.BULKADD k", members(MILLION..MILLION + added));
            assert_eq!(
                wire::bulk(server, "BF.BULKEXISTS k", members(0..MILLION + added)),
                MILLION + added
            );
            let positives = wire::bulk(server, "BF.BULKEXISTS k", strangers(0..30 * MILLION));
            format!("{:.3}", positives as f64 / 3e7 / rate)
        });
        table.row(format!("{rate} | {}", cells.join(" | ")));
    }
    table.publish("frozen-rate");
}

fn lookups(servers: &Servers, list: &Path) {
    let rivals = Rivals::new(servers, "10 M at 1%, beside Bloom filters", 0.01, [RESERVE; 2]);
    freeze(&servers.ours, list, 0.01);
    if let Some(server) = &servers.peer {
        Lane::new(server, MADD[1], Packing::Batch).send(members(0..TEN_MILLION));
    }
    let rivals = rivals.read(MEXISTS, Packing::Batch, TEN_MILLION);
    table([&rivals.read(["BF.BULKEXISTS k", MEXISTS[1]], PIECE, TEN_MILLION)])
        .publish("frozen-lookups");
}

fn building() {
    let hashes: Vec<_> = members(0..TEN_MILLION).map(|it| xxh3_64(&it.to_le_bytes())).collect();
    let all = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let contenders = [Some(NonZeroUsize::MIN), Some(all), None];
    let times = medians(&contenders, 5, |threads, _| {
        let start = Instant::now();
        match *threads {
            Some(threads) => {
                let builder = Builder::new(0.005, 0).expect("a rate");
                builder
                    .add_hashes(&hashes)
                    .and_then(|()| builder.finish(threads))
                    .expect("a filter");
            }
            None => drop(BinaryFuse8::try_from(&hashes).expect("a filter")),
        }
        start.elapsed().as_secs_f64()
    });
    let mut table = Table::new("Building from 10 M hashes, 8 bits each | s");
    let names =
        ["One thread".to_owned(), format!("{all} threads"), "`xorf`'s `BinaryFuse8`".to_owned()];
    names.iter().zip(times).for_each(|(name, time)| table.row(format!("{name} | {time:.2}")));
    table.publish("frozen-build");
}
