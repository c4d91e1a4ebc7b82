//! A mirror's lookups beside those of the core's `Filter`, while adds arrive.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use harness::Server;

use super::{filled, mirror, spelled};
use crate::items::{MILLION, members, strangers};
use crate::manual::Table;
use crate::race::{median, medians};
use crate::rivals::times;

/// The lookups of one thread in one turn. Half of them are for members.
const LOOKUPS: u64 = 200_000;
const ROUNDS: u64 = 21;

/// Returns the wall time of a lookup in nanoseconds, while so many threads all make them.
fn time(threads: usize, items: &[[u8; 11]], contains: impl Fn(&[u8]) -> bool + Sync) -> f64 {
    let turn = || {
        let start = Instant::now();
        let found = items.iter().filter(|item| contains(black_box(&item[..]))).count();
        assert!((items.len() / 2..items.len() * 51 / 100).contains(&found));
        start.elapsed().as_secs_f64() * 1e9 / items.len() as f64
    };
    thread::scope(|scope| {
        let turns: Vec<_> = (0..threads).map(|_| scope.spawn(turn)).collect();
        median(turns.into_iter().map(|turn| turn.join().expect("no panic")))
    })
}

pub fn rows(table: &mut Table) {
    let cores = thread::available_parallelism().expect("a number of cores").get();
    let mut items = [spelled(members(0..LOOKUPS / 2)), spelled(strangers(0..LOOKUPS / 2))].concat();
    fastrand::Rng::with_seed(1).shuffle(&mut items);
    for millions in [1, 10] {
        let (server, held) = (&Server::start(), millions * MILLION * 9 / 10);
        let filter = filled(server, millions * MILLION, held);
        let (local, alone) = (mirror(server), filter.client().pull("k").expect("a filter"));
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                for item in members(held..2 * held).take_while(|_| !is_done.load(Relaxed)) {
                    filter.add(item.to_string()).expect("an add");
                    thread::sleep(Duration::from_millis(1));
                }
            });
            for (threads, name) in [(1, "one thread"), (cores, "all cores")] {
                let measure = |&is_mirror: &bool, _| match is_mirror {
                    true => time(threads, &items, |item| local.contains(item).expect("an answer")),
                    false => time(threads, &items, |item| alone.contains(item)),
                };
                let [ours, core] = medians(&[true, false], ROUNDS, measure)[..] else {
                    unreachable!()
                };
                table.row(format!(
                    "A lookup in {millions} M, from {name} | {ours:.1} ns | `Filter`: {core:.1} ns | {}",
                    times(ours / core)
                ));
            }
            is_done.store(true, Relaxed);
        });
    }
}
