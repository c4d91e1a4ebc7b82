//! What it costs to make a key, as a design with one for each user does all day.

use harness::Server;

use crate::Servers;
use crate::manual::{Table, cell};
use crate::race::medians;
use crate::rivals::times;
use crate::wire;

const KEYS: u64 = 20_000;
const ROUNDS: u64 = 11;

/// Returns one of many capacities, more than the server's cache of sizings can hold.
fn capacity(key: u64) -> u64 {
    100 + key * 7919 % KEYS / 10
}

pub fn keys(servers: &Servers) {
    type Command = fn(u64) -> String;
    let ways: [(&str, bool, Command); 6] = [
        ("`BF.ADD`", true, |key| format!("BF.ADD user:{key} item")),
        ("`BF.RESERVE`, all alike", true, |key| format!("BF.RESERVE user:{key} 0.001 1000")),
        ("`BF.RESERVE`, capacities of 100 to 2,100", true, |key| {
            format!("BF.RESERVE user:{key} 0.001 {}", capacity(key))
        }),
        ("`CF.ADD`", true, |key| format!("CF.ADD user:{key} item")),
        ("`CF.RESERVE`", true, |key| format!("CF.RESERVE user:{key} {}", capacity(key))),
        ("`WBF.INSERT`", false, |key| {
            format!("WBF.INSERT user:{key} ERROR 0.01 CAPACITY 350 WINDOW 604800 ITEMS item")
        }),
    ];
    let mut table = Table::new("A new key by | Bloomline, ns | RedisBloom, ns | Speed-up");
    for (name, peer_has_it, command) in ways {
        let peer = servers.peer.as_ref().filter(|_| peer_has_it);
        let contenders: Vec<_> = [&servers.ours].into_iter().chain(peer).collect();
        let costs = medians(&contenders, ROUNDS, |server, _| create(server, command));
        let (ours, peer) = (costs[0], costs.get(1));
        let (time, gain) = (cell(peer, |it| format!("{it:.0}")), cell(peer, |it| times(it / ours)));
        table.row(format!("{name} | {ours:.0} | {time} | {gain}"));
    }
    table.publish("creation");
}

fn create(server: &Server, command: fn(u64) -> String) -> f64 {
    let mut client = server.client();
    // The keys are deleted one by one, since `FLUSHALL` would return the memory to the system.
    wire::commands(server, 1000, (0..KEYS).map(|key| format!("DEL user:{key}")));
    let sample = wire::commands(server, 1000, (0..KEYS).map(command));
    assert_eq!(client.int("DBSIZE"), KEYS as i64);
    sample.nanoseconds()
}
