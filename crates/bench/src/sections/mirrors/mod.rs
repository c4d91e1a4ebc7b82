//! The client library: what a mirror costs its application, the writers and the server, and what
//! shared batches gain.

mod batches;
mod lookups;
mod server;

use std::ops::Range;

use bloomline_client::{Client, Mirror, Settings, SharedFilter};
use harness::Server;

use crate::Servers;
use crate::items::members;
use crate::manual::Table;
use crate::wire;

pub fn all(_: &Servers) {
    let mut table = Table::new("Mirrors and the library | Measured | Compared with | Ratio");
    lookups::rows(&mut table);
    server::delays(&mut table);
    server::cost_of_adds(&mut table);
    server::crowd(&mut table);
    batches::shards(&mut table);
    batches::threads(&mut table);
    table.publish("mirrors");
}

fn connect(server: &Server) -> Client {
    Client::connect(&server.url()).expect("a client")
}

/// Creates the key `k` at 1% with this capacity, and adds the first `held` members.
fn filled(server: &Server, capacity: u64, held: u64) -> SharedFilter {
    let settings = Settings { capacity: Some(capacity), ..Settings::bloom(0.01) };
    let filter = connect(server).create("k", &settings).expect("a filter");
    wire::bulk(server, "BF.BULKADD k", members(0..held));
    // A new server makes writers wait for one lease.
    server.client().ok("BF.WAIT k");
    filter
}

/// Starts a mirror of `k` with a client of its own, as another process would.
fn mirror(server: &Server) -> Mirror {
    connect(server).open("k").and_then(|filter| filter.mirror()).expect("a mirror")
}

/// Returns the items with these numbers, side by side in memory.
fn spelled(items: Range<u64>) -> Vec<[u8; 11]> {
    let digits = |item| itoa::Buffer::new().format(item).as_bytes().try_into();
    items.map(|item| digits(item).expect("eleven digits")).collect()
}
