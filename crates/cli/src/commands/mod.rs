//! The command line, and a file for each command.

mod check;
mod files;
mod list;
mod load;
mod options;
mod preflight;
mod verify;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use options::ConnectOptions;

use crate::report;

/// Loads files into Bloomline, and builds, checks and moves filters
#[derive(Parser)]
#[command(
    name = "bloomline",
    version,
    after_help = "Examples:
  bloomline load blacklist phones.txt --error 0.0001
  bloomline load blacklist export.csv.gz --column phone --replace
  bloomline check blacklist campaign.csv --column phone --absent > allowed.csv
  bloomline --url rediss://user:password@host:6380/2 list

`bloomline COMMAND --help` has more."
)]
pub struct Cli {
    /// The server, or any node of a cluster: redis[s]://[USER:PASSWORD@]HOST[:PORT][/DB]. For Sentinels:
    /// redis[s]+sentinel://HOST:PORT[,HOST:PORT...]/SERVICE[/DB]
    #[arg(long, global = true, env = "BLOOMLINE_URL", hide_env_values = true)]
    #[arg(default_value = "redis://127.0.0.1:6379")]
    url: String,
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: ConnectOptions,
}

#[derive(Subcommand)]
enum Command {
    Load(load::Load),
    Check(check::Check),
    Build(files::Build),
    Query(check::Query),
    Pull(files::Pull),
    Push(files::Push),
    List(list::List),
    Preflight(preflight::Preflight),
    Verify(verify::Verify),
    /// Print a shell's completions
    #[command(after_help = "Example:\n  source <(bloomline completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Cli {
    pub fn run(self) -> Result<()> {
        let connect = |url: &str| self.connection.connect(url);
        match self.command {
            Command::Load(load) => load.run(&connect(&self.url)?),
            Command::Check(check) => check.run(&connect(&self.url)?),
            Command::Build(build) => build.run(),
            Command::Query(query) => query.run(),
            Command::Pull(pull) => pull.run(&connect(&self.url)?),
            Command::Push(push) => push.run(&connect(&self.url)?),
            Command::List(list) => list.run(&connect(&self.url)?),
            Command::Preflight(preflight) => preflight.run(&connect(&preflight.server_url)?),
            Command::Verify(verify) => {
                let [old, new] = self.connection.connect_both([&verify.old, &verify.new])?;
                verify::run(&old, &new)
            }
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "bloomline", &mut script);
                report::print(String::from_utf8(script)?.trim_end())
            }
        }
    }
}

#[test]
fn the_arguments_are_consistent() {
    Cli::command().debug_assert();
}
