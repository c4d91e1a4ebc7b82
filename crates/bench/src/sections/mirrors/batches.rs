//! Lookups on the server: batches over many shards, and single calls from many threads.

use std::thread;
use std::time::{Duration, Instant};

use bloomline_client::{Settings, SharedFilter};
use harness::{Launch, Server, cluster};

use super::{connect, filled, spelled};
use crate::items::{MILLION, members};
use crate::manual::Table;
use crate::race::medians;
use crate::rivals::times;

const TURN: Duration = Duration::from_millis(300);
const ROUNDS: u64 = 7;

/// Has each worker make calls for one turn, on a thread of its own. Returns the calls in a second.
fn rate<W: Send>(workers: &mut [W], call: impl Fn(&mut W, usize) + Sync) -> f64 {
    let (start, call) = (Instant::now(), &call);
    let calls: usize = thread::scope(|scope| {
        let work = workers.iter_mut().map(|worker| {
            let in_time = (0..).take_while(move |_| start.elapsed() < TURN);
            scope.spawn(move || in_time.inspect(|&number| call(worker, number)).count())
        });
        let threads: Vec<_> = work.collect();
        threads.into_iter().map(|thread| thread.join().expect("no panic")).sum()
    });
    calls as f64 / start.elapsed().as_secs_f64()
}

pub fn shards(table: &mut Table) {
    let nodes = cluster((0..3).map(|_| Launch::bloomline()).collect(), 3);
    let (client, items) = (connect(&nodes[0]), spelled(members(0..MILLION)));
    let filters = [("set", Some(96)), ("key", None)].map(|(name, shards)| {
        let settings = Settings { shards, capacity: Some(MILLION), ..Settings::bloom(0.01) };
        let filter = client.create(name, &settings).expect("a filter");
        filter.add_many(&items).expect("adds");
        filter
    });
    let batches: Vec<_> = items.chunks(100).collect();
    let look_up = |filter: &mut &SharedFilter, number: usize| {
        let found = filter.contains_many(batches[number % batches.len()]).expect("answers");
        assert!(!found.contains(&false));
    };
    let rates = medians(&filters, ROUNDS, |filter, _| rate(&mut [filter], look_up) * 100.0 / 1e6);
    table.row(format!(
        "Batches of 100 over 96 shards on three nodes | {:.2} M items a second | One key: {:.2} M | {}",
        rates[0],
        rates[1],
        times(rates[0] / rates[1])
    ));
}

pub fn threads(table: &mut Table) {
    const THREADS: usize = 200;
    let server = &Server::start();
    let (filter, items) = (filled(server, MILLION, MILLION), spelled(members(0..MILLION)));
    let mut connections: Vec<_> = (0..THREADS).map(|_| server.client()).collect();
    let measure = |&is_library: &bool, _| match is_library {
        true => rate(&mut [&filter; THREADS], |filter, number| {
            assert!(filter.contains(items[number]).expect("an answer"));
        }),
        false => rate(&mut connections, |connection, number| {
            let mut command = redis::cmd("BF.EXISTS");
            command.arg("k").arg(&items[number][..]);
            assert!(command.query::<bool>(&mut connection.0).expect("an answer"));
        }),
    };
    let rates = medians(&[true, false], ROUNDS, measure);
    table.row(format!(
        "Single lookups on the server from {THREADS} threads | {:.0} k a second | A connection for \
         each: {:.0} k | {}",
        rates[0] / 1e3,
        rates[1] / 1e3,
        times(rates[0] / rates[1])
    ));
}
