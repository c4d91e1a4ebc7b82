//! The benchmark behind the manual's figures. It starts its own servers. With `PEER` it runs
//! RedisBloom beside Bloomline, and rewrites the manual's tables.
//! Arguments name the sections to run; the default is all.

mod chart;
mod items;
mod manual;
mod program;
mod race;
mod rivals;
mod sections;
mod wire;

use std::process::Command;
use std::time::Instant;

use harness::{Launch, Server, peer_path, server_program};
use sections::SECTIONS;

/// The servers under test. Each section gets new ones.
pub struct Servers {
    pub ours: Server,
    /// A server with RedisBloom, if `PEER` is set.
    pub peer: Option<Server>,
}

impl Servers {
    fn start() -> Self {
        Self { ours: Server::start(), peer: peer_path().map(|_| Launch::peer().start()) }
    }

    /// Returns Bloomline's server, and RedisBloom's if there is one.
    pub fn both(&self) -> impl Iterator<Item = &Server> {
        [&self.ours].into_iter().chain(&self.peer)
    }
}

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let names: Vec<_> = SECTIONS.iter().map(|(name, _)| *name).collect();
    assert!(wanted.iter().all(|it| names.contains(&it.as_str())), "the sections are {names:?}");

    let version = Command::new(server_program()).arg("--version").output().expect("a server");
    print!("{}", String::from_utf8_lossy(&version.stdout));
    for (name, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|it| it == name) {
            println!("\n## {name}\n");
            let start = Instant::now();
            section(&Servers::start());
            println!("({:.0} s)", start.elapsed().as_secs_f64());
        }
    }
}
