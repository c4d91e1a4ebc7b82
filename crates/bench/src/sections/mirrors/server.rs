//! What mirrors cost writers and the server.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use bloomline_client::{Client, Result, SharedFilter};
use harness::Server;
use harness::proxy::Proxy;

use super::{connect, filled, mirror, spelled};
use crate::items::{MILLION, members, strangers};
use crate::manual::Table;
use crate::race::{median, medians};
use crate::rivals::times;
use crate::sections::waits::longest_wait;
use crate::wire::{Lane, Packing, cpu_seconds};

const SAMPLES: u64 = 3000;

fn microseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e6
}

/// Measures how soon a mirror has an add, and how long an add waits for mirrors.
pub fn delays(table: &mut Table) {
    let server = &Server::start();
    let (filter, mut plain) = (filled(server, MILLION, MILLION / 2), server.client());
    let trips = strangers(0..SAMPLES).map(|item| microseconds(|| plain.run(("BF.EXISTS k", item))));
    let trip = median(trips);
    let mut row = |name: &str, time: f64| {
        let ratio = times(time / trip);
        table.row(format!("{name} | {time:.0} µs | A round trip: {trip:.0} µs | {ratio}"));
    };

    let mut mirrors = vec![mirror(server)];
    let delay = |item: u64| {
        let text = item.to_string();
        plain.run(("BF.ADD k", item));
        microseconds(|| {
            while !mirrors[0].contains(&text).expect("an answer") {
                thread::yield_now();
            }
        })
    };
    let mut delays: Vec<_> = members(MILLION..MILLION + SAMPLES).map(delay).collect();
    delays.sort_by(f64::total_cmp);
    row("From an add's reply until a mirror has it, p99", delays[delays.len() * 99 / 100]);

    for (count, name) in [(1, "one mirror"), (10, "ten mirrors")] {
        mirrors.resize_with(count, || mirror(server));
        let first = (1 + count as u64) * MILLION;
        let add = |item| microseconds(|| _ = filter.add(item).expect("an add"));
        let time = median(spelled(members(first..first + SAMPLES)).into_iter().map(add));
        row(&format!("The library's `add` with {name}"), time);
    }

    table.row(over_a_slow_link(server));

    let (before, start) = (plain.info_number("total_commands_processed"), Instant::now());
    thread::sleep(Duration::from_secs(2));
    let calls = (plain.info_number("total_commands_processed") - before) as f64;
    let rate = calls / start.elapsed().as_secs_f64() / mirrors.len() as f64;
    table.row(format!("An idle mirror | {rate:.1} calls a second | | "));
}

/// Measures an add with ten more mirrors, where a round trip is spent on the network. On loopback it
/// is all CPU time, for which ten mirrors have to take turns.
fn over_a_slow_link(server: &Server) -> String {
    let proxy = Proxy::to(server);
    let open = || Client::connect(&proxy.url()).and_then(|it| it.open("k")).expect("a filter");
    let _mirrors: Vec<_> = (0..10).map(|_| open().mirror().expect("a mirror")).collect();
    let (filter, items) = (open(), spelled(members(20 * MILLION..20 * MILLION + 200)));
    proxy.delay(Duration::from_micros(500));
    let time = |call: fn(&SharedFilter, &[u8]) -> Result<bool>| {
        median(items.iter().map(|item| microseconds(|| _ = call(&filter, item).expect("a reply"))))
    };
    let (trip, add) = (time(|it, item| it.contains(item)), time(|it, item| it.add(item)));
    format!(
        "The same over a link that adds 1 ms | {add:.0} µs | A round trip: {trip:.0} µs | {}",
        times(add / trip)
    )
}

/// Measures the server's CPU time for adds in batches of 1,000.
pub fn cost_of_adds(table: &mut Table) {
    const TURN: u64 = 200_000;
    const ROUNDS: u64 = 11;
    let servers = [(); 2].map(|()| Server::start());
    let filters = servers.each_ref().map(|server| filled(server, 10 * MILLION, MILLION));
    let mirrors: Vec<_> = (0..10).map(|_| mirror(&servers[0])).collect();
    let items = |turn: u64| members(MILLION + turn * TURN..MILLION + (turn + 1) * TURN);
    let plain = |&side: &usize, round| {
        Lane::new(&servers[side], "BF.MADD k", Packing::Batch).send(items(round)).nanoseconds()
    };
    let library = |&side: &usize, round| {
        let (items, mut control) = (spelled(items(ROUNDS + round)), servers[side].client());
        let before = cpu_seconds(&mut control);
        items.chunks(1000).for_each(|batch| _ = filters[side].add_many(batch).expect("adds"));
        (cpu_seconds(&mut control) - before) * 1e9 / TURN as f64
    };
    for (name, figures) in [
        ("`BF.MADD`", medians(&[0, 1], ROUNDS, plain)),
        ("`add_many`", medians(&[0, 1], ROUNDS, library)),
    ] {
        let (ten, none) = (figures[0], figures[1]);
        table.row(format!(
            "The server's CPU time for {name} × 1,000, with ten mirrors | {ten:.0} ns an item | \
             No mirror: {none:.0} ns | {}",
            times(ten / none)
        ));
    }
    assert!(mirrors.iter().all(|mirror| mirror.stats().reloads == 0));
}

/// Measures another client's longest wait while 100 mirrors start at once.
pub fn crowd(table: &mut Table) {
    const MIRRORS: usize = 100;
    let server = &Server::start();
    filled(server, 10 * MILLION, 10 * MILLION);
    let filters: Vec<_> = (0..MIRRORS).map(|_| connect(server).open("k").expect("a key")).collect();
    let (together, mut mirrors, start) = (&Barrier::new(MIRRORS), Vec::new(), Instant::now());
    let wait = longest_wait(server, || {
        thread::scope(|scope| {
            let begin = filters.iter().map(|filter| {
                scope.spawn(move || {
                    together.wait();
                    filter.mirror().expect("a mirror")
                })
            });
            let starting: Vec<_> = begin.collect();
            mirrors.extend(starting.into_iter().map(|it| it.join().expect("no panic")));
        });
    });
    let seconds = start.elapsed().as_secs_f64();
    table.row(format!(
        "Another client's longest wait while {MIRRORS} mirrors of 10 M start, in {seconds:.1} s | \
         {wait:.1} ms | | "
    ));
}
