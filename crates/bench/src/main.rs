//! The benchmark behind docs/benchmarks.md. It starts its own servers, and with `PEER` runs
//! RedisBloom beside Bloomline. Arguments name the sections to run; the default is all.

mod chart;
mod footprint;
mod latency;
mod race;
mod speed;
mod wire;

use std::process::Command;

use harness::{Launch, Server, peer_path, server_program};

/// The servers under test.
pub struct Servers {
    pub ours: Server,
    pub peer: Option<Server>,
}

impl Servers {
    fn start() -> Self {
        Self { ours: Server::start(), peer: peer_path().map(|_| Launch::peer().start()) }
    }
}

type Section = fn(&Servers) -> Vec<race::Row>;

const SECTIONS: [(&str, Section); 12] = [
    ("bloom", speed::bloom),
    ("sizes", speed::sizes),
    ("bulk", speed::bulk),
    ("redisbloom-format", speed::redisbloom_format),
    ("deletion", speed::deletion),
    ("window", speed::window),
    ("scale", speed::scale),
    ("memory", footprint::memory),
    ("accuracy", footprint::accuracy),
    ("families", footprint::families),
    ("latency", latency::longest_calls),
    ("load", latency::rdb_load),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names = SECTIONS.map(|(name, _)| name);
    assert!(wanted.iter().all(|it| names.contains(&it.as_str())), "the sections are {names:?}");

    let version = Command::new(server_program()).arg("--version").output().expect("a server");
    print!("{}", String::from_utf8_lossy(&version.stdout));
    let mut charts = chart::Charts::default();
    for (name, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            println!("\n## {name}\n");
            let rows = section(&Servers::start());
            race::print(&rows);
            charts.add(name, rows);
        }
    }
    charts.draw();
}
