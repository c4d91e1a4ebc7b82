//! The `bloomline` program (docs/tool.md). Nothing here is an interface for other programs; they
//! have `bloomline-core`.

#![doc(hidden)]

mod building;
pub mod bulk;
mod commands;
pub mod input;
pub mod report;
pub mod server;
pub mod shards;
mod transfer;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use report::OutputClosed;
use server::{Certificates, Endpoint, Server};

pub fn main() -> ExitCode {
    match commands::Cli::try_parse() {
        Ok(cli) => exit_code(cli.run()),
        Err(misuse) if misuse.use_stderr() => {
            let text = report::without_passwords(misuse.to_string());
            let _nowhere_to_report = std::io::stderr().write_all(text.as_bytes());
            ExitCode::from(2)
        }
        Err(help) => help.exit(),
    }
}

/// `bloomline pull`, for an example that cannot count on the program being installed.
pub fn pull(url: &str, key: &str, file: &Path) -> anyhow::Result<()> {
    let mut server = Server::connect(Endpoint::new(url, &Certificates::default())?)?;
    commands::pull(&mut server, key.as_bytes(), file).map(drop)
}

pub fn exit_code(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Err(why) if !why.is::<OutputClosed>() => {
            report::message(format_args!("{why:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
