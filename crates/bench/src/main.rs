//! The benchmark behind the manual's figures. It starts its own servers. With `PEER` it runs
//! RedisBloom beside Bloomline, with `RELEASED` version 0.1, and with both it rewrites the manual's
//! tables. Arguments name the sections to run; the default is all.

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

use harness::{Launch, Server, peer_path, released_path, server_program};
use sections::SECTIONS;

/// The servers under test. Each section gets new ones.
pub struct Servers {
    pub ours: Server,
    /// RedisBloom.
    pub peer: Option<Server>,
    /// Version 0.1.
    pub released: Option<Server>,
}

impl Servers {
    fn start() -> Self {
        Self {
            ours: Server::start(),
            peer: peer_path().map(|_| Launch::peer().start()),
            released: released_path().map(|_| Launch::released().start()),
        }
    }

    /// Bloomline and RedisBloom.
    pub fn both(&self) -> impl Iterator<Item = &Server> {
        [&self.ours].into_iter().chain(&self.peer)
    }

    /// This version of Bloomline, and version 0.1.
    pub fn bloomlines(&self) -> impl Iterator<Item = &Server> {
        [&self.ours].into_iter().chain(&self.released)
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
