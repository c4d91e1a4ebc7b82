//! How long a large filter takes to load.

use std::time::Instant;

use harness::{Launch, peer_path};

use crate::Servers;
use crate::items::{MILLION, slices};
use crate::manual::Table;
use crate::race::median;

/// Both filters take 500 MB and are full, so that nothing in their files compresses.
pub fn rdb(_: &Servers) {
    let fill = |launch: Launch, capacity: u64, format: &str| {
        let server = launch.start();
        let mut client = server.client();
        client.ok(format!("BF.RESERVE k 0.01 {capacity} NONSCALING FORMAT {format}"));
        for numbers in slices(0..capacity, MILLION) {
            let records: Vec<u8> = numbers.flat_map(u64::to_le_bytes).collect();
            client.run(("BF.BULKADD k WIDTH 8", records));
        }
        let size = client.field("BF.STATS k", "bytes");
        client.ok("SAVE");
        (server, size)
    };
    let mut contenders = vec![("Bloomline", fill(Launch::bloomline(), 400 * MILLION, "V1"))];
    if peer_path().is_some() {
        let (mut server, size) = fill(Launch::bloomline(), 417 * MILLION, "REDISBLOOM");
        server.launch = Launch::peer();
        contenders.push(("RedisBloom", (server, size)));
    }
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..7 {
        for ((_, (server, _)), times) in contenders.iter_mut().zip(&mut times) {
            server.kill();
            let start = Instant::now();
            server.restart();
            times.push(start.elapsed().as_secs_f64());
            assert_eq!(server.client().int(("BF.EXISTS k", &7u64.to_le_bytes())), 1);
        }
    }
    let mut table = Table::new(" | Filter, MB | Start to ready, s | Peak memory over filter");
    for ((name, (server, size)), times) in contenders.into_iter().zip(times) {
        let peak = server.memory("VmHWM") as f64 / size;
        table.row(format!("{name} | {:.0} | {:.2} | {peak:.3}×", size / 1e6, median(times)));
    }
    table.publish("load");
}
