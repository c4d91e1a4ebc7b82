//! The `bloomline` program (docs/tool.md): its arguments, input files, progress and messages. The
//! rest of its work is in `bloomline-client`. Nothing here is an interface for other programs.

#![doc(hidden)]

mod allocator;
mod commands;
pub mod input;
mod pieces;
pub mod report;
mod signals;

use std::io::Write;
use std::process::ExitCode;

pub use allocator::Allocator;
use bloomline_client::ErrorKind;
use clap::Parser;
use report::OutputClosed;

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

fn exit_code(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Err(why) if !why.is::<OutputClosed>() => {
            report::message(format_args!("{why:#}{}", advice(&why)));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Returns the options that may help after an error of the client, which knows nothing of them.
fn advice(why: &anyhow::Error) -> &'static str {
    match why.downcast_ref().map(bloomline_client::Error::kind) {
        Some(ErrorKind::Tls) => "; see --cacert, --sni, --cert and --key",
        Some(ErrorKind::ShardCount) => "; check --shards",
        Some(ErrorKind::MissingShards) => {
            "; check --shards. To change their number, load the list under another name. If a \
             shard was lost, create it with BF.REBUILD key BEGIN and load with --replace"
        }
        _ => "",
    }
}
