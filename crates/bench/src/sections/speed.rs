//! Server CPU time for an item of a batch or a single command.

use harness::Server;

use crate::Servers;
use crate::items::{MILLION, members, slices};
use crate::manual::{cell, publish};
use crate::rivals::{Commands, Rivals, Row, table};
use crate::wire::{self, Lane, Packing};

pub const TEN_MILLION: u64 = 10 * MILLION;
pub const WEEK: u64 = 604_800;
/// RedisBloom's cuckoo filter errs at up to 1.6% for each of its tables.
const CUCKOO_RATE: f64 = 0.04;

pub const MADD: Commands = ["BF.MADD k"; 2];
pub const MEXISTS: Commands = ["BF.MEXISTS k"; 2];
pub const RESERVE: &str = "BF.RESERVE k 0.01 10000000";

/// Fills a filter with batches and then single adds, and reads it both ways.
fn all_commands<'a>(rivals: Rivals<'a>, prefix: &str, batch_add: &str) -> Rivals<'a> {
    const BATCHED: u64 = TEN_MILLION - MILLION / 2;
    let [add, exists, mexists] = ["ADD", "EXISTS", "MEXISTS"].map(|it| format!("{prefix}.{it} k"));
    rivals
        .add([batch_add; 2], Packing::Batch, 0..BATCHED)
        .read([&mexists, &mexists], Packing::Batch, BATCHED)
        .add([&add, &add], Packing::Pipeline, BATCHED..TEN_MILLION)
        .read([&exists, &exists], Packing::Pipeline, TEN_MILLION)
}

/// Formats the lowest and highest speed-up of the rows, such as "7 to 25".
pub fn range_of_speed_ups<'a>(rows: impl IntoIterator<Item = &'a Row>, decimals: usize) -> String {
    let ratios: Vec<_> = rows.into_iter().filter_map(Row::speed_up).collect();
    let [least, most] = [f64::min, f64::max].map(|pick| ratios.iter().copied().reduce(pick));
    cell(least.zip(most), |(least, most)| format!("{least:.decimals$} to {most:.decimals$}"))
}

pub fn bloom(servers: &Servers) {
    let rivals =
        all_commands(Rivals::new(servers, "10 M at 1%", 0.01, [RESERVE; 2]), "BF", MADD[0]);
    table([&rivals]).publish("bloom");
    publish("batch-range", &range_of_speed_ups(&rivals.rows[..3], 1));
}

pub fn sizes(servers: &Servers) {
    let sizes = [
        ("Grown from the default size to 1 M", "", MILLION),
        ("100,000 at 1%, which fits in cache", "BF.RESERVE k 0.01 100000", 100_000),
    ];
    let groups = sizes.map(|(title, reserve, items)| {
        // RedisBloom's grown filter exceeds its rate.
        let rivals = Rivals::new(servers, title, 0.015, [reserve; 2]);
        rivals.add(MADD, Packing::Batch, 0..items).read(MEXISTS, Packing::Batch, items)
    });
    table(&groups).publish("sizes");
}

pub fn redisbloom_format(servers: &Servers) {
    let reserve = [&format!("{RESERVE} FORMAT REDISBLOOM"), RESERVE];
    let bloom =
        all_commands(Rivals::new(servers, "Bloom, 10 M at 1%", 0.01, reserve), "BF", MADD[0]);
    let cuckoo = Rivals::new(
        servers,
        "Cuckoo, 10 M",
        CUCKOO_RATE,
        ["CF.RESERVE k 10000000 FORMAT REDISBLOOM", "CF.RESERVE k 10000000"],
    );
    table([&bloom, &all_commands(cuckoo, "CF", "CF.INSERT k ITEMS")]).publish("redisbloom-format");
}

pub fn deletion(servers: &Servers) {
    let title = "Native cuckoo, 10 M at 0.01%, beside RedisBloom's cuckoo filter";
    let reserve = ["CF.RESERVE k 10000000 ERROR 0.0001", "CF.RESERVE k 10000000"];
    let cuckoo = Rivals::new(servers, title, CUCKOO_RATE, reserve)
        .add(["CF.INSERT k ITEMS"; 2], Packing::Batch, 0..TEN_MILLION)
        .read(["CF.MEXISTS k"; 2], Packing::Batch, TEN_MILLION);
    let title = "Counting, 10 M at 1%, beside RedisBloom's Bloom filter";
    let counting = Rivals::new(servers, title, 0.01, ["CBF.RESERVE k 0.01 10000000", RESERVE])
        .add(["CBF.MADD k", MADD[1]], Packing::Batch, 0..TEN_MILLION)
        .read(["CBF.MEXISTS k", MEXISTS[1]], Packing::Batch, TEN_MILLION);
    table([&cuckoo, &counting]).publish("deletion");
}

/// Adds a window's worth and a quarter, evenly up to now, so that all five generations are full.
/// The newest items come first in [`members`].
pub fn fill_window(server: &Server, key: &str, per_window: u64, seconds: u64) {
    let now = server.client().now_ms();
    let generations: Vec<_> = slices(members(0..per_window * 5 / 4), per_window / 4).collect();
    for (age, items) in generations.into_iter().enumerate().rev() {
        let at = now - age as u64 * seconds * 250;
        wire::bulk(server, &format!("WBF.BULKADD {key} AT {at}"), items);
    }
}

pub fn window(servers: &Servers) {
    let groups = [1, 10].map(|millions| {
        let title = format!(
            "{millions} M a window at 1% and full, beside one plain filter of {millions} M"
        );
        let items = millions * MILLION;
        let reserve =
            [format!("WBF.RESERVE k 0.01 {items} {WEEK}"), format!("BF.RESERVE k 0.01 {items}")];
        let rivals = Rivals::new(servers, &title, 0.01, [&reserve[0], &reserve[1]]);
        fill_window(&servers.ours, "k", items, WEEK);
        if let Some(peer) = &servers.peer {
            for items in slices(members(0..items), MILLION) {
                Lane::new(peer, MADD[1], Packing::Batch).send(items);
            }
        }
        rivals.read(["WBF.MEXISTS k", MEXISTS[1]], Packing::Batch, items)
    });
    table(&groups).publish("window");
}
