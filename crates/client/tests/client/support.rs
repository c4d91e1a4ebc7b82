//! What the tests of the library and of mirrors share.

use std::fmt::Debug;

use bloomline_client::{Client, ErrorKind, Result, Settings};
use harness::{Launch, Server};

/// A new server makes adds wait for one lease, so a short one keeps the tests quick.
pub fn launch() -> Launch {
    Launch::bloomline().settings("bf-mirror-lease 300")
}

pub fn start() -> (Server, Client) {
    let server = launch().start();
    let client = Client::connect(&server.url()).unwrap();
    (server, client)
}

pub fn sharded(shards: u32) -> Settings {
    Settings { shards: Some(shards), ..Settings::bloom(1e-5) }
}

#[track_caller]
pub fn kind<T: Debug>(result: Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

/// Returns how often the server has run a command.
pub fn calls(c: &mut harness::Client, command: &str) -> u64 {
    let (info, field) =
        (c.get::<String>("INFO commandstats").to_lowercase(), format!("_{command}:calls="));
    info.split_once(&field).map_or(0, |(_, rest)| rest.split(',').next().unwrap().parse().unwrap())
}
