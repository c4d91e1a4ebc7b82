//! `check` and `query`: testing a file's rows, on a server or against a filter file.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bloomline_client::Client;
use bloomline_client::set::{Lookup, Set, Shards};

use super::files::open;
use super::options::parse_shards;
use crate::input::{self, Input, Piece};
use crate::report::Output;

/// Test the items of a file against a key
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bloomline check blacklist campaign.csv --column phone --absent > allowed.csv
  bloomline check ids ids.txt --shards 12 --count")]
pub struct Check {
    key: OsString,
    /// Plain, gzip or zstd [default: standard input]
    #[arg(conflicts_with = "exec")]
    file: Option<PathBuf>,
    /// The set is spread over the keys KEY:0 to KEY:N-1
    #[arg(long, value_name = "N", value_parser = parse_shards)]
    shards: Option<NonZeroU32>,
    #[command(flatten)]
    wanted: Wanted,
    #[command(flatten)]
    input: input::Options,
}

/// Test the items of a file against a filter file, with no server
#[derive(clap::Args)]
#[command(after_help = "Example:
  bloomline query blacklist.filter campaign.csv --column phone --absent > allowed.csv")]
pub struct Query {
    /// From `build` or `pull`
    filter: PathBuf,
    /// Plain, gzip or zstd [default: standard input]
    #[arg(conflicts_with = "exec")]
    file: Option<PathBuf>,
    #[command(flatten)]
    wanted: Wanted,
    #[command(flatten)]
    input: input::Options,
}

#[derive(clap::Args, Clone, Copy)]
#[group(required = true, multiple = false)]
struct Wanted {
    /// Print the rows whose item is probably in the filter
    #[arg(long)]
    present: bool,
    /// Print the rows whose item is certainly not
    #[arg(long)]
    absent: bool,
    /// Print how many items are present
    #[arg(long)]
    count: bool,
}

/// What one piece adds to the result.
struct Findings {
    rows: Vec<u8>,
    present: usize,
}

impl Wanted {
    fn findings(self, piece: &Piece, answers: &[bool]) -> Findings {
        let rows = if self.count { Vec::new() } else { piece.rows_with(answers, self.present) };
        Findings { rows, present: answers.iter().filter(|&&it| it).count() }
    }

    /// Prints all the findings that `search` reports.
    fn print(
        self,
        search: impl FnOnce(&mut dyn FnMut(Findings) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (mut output, mut present) = (Output::open(), 0);
        search(&mut |findings| {
            present += findings.present;
            output.write(&findings.rows)
        })?;
        if self.count {
            output.line(present)?;
        }
        output.close()
    }
}

impl Check {
    pub fn run(self, client: &Client) -> Result<()> {
        let input = &mut Input::new(self.file, self.input)?;
        let shards = Shards::new(self.key.as_encoded_bytes(), self.shards);
        let found = shards.look_up(client)?;
        let (family, _) =
            found.with_context(|| format!("{} does not exist", shards.quoted_name()))?;
        ensure!(
            family.is_filter(),
            "{} is a {family}, and only filters can be checked",
            shards.quoted_name()
        );
        let (set, wanted) = (Set { client: client.clone(), shards, family }, self.wanted);
        let mut lookup = Lookup::begin(&set)?;
        wanted.print(|report| {
            input.read(lookup.packer(), |piece, packed| {
                report(wanted.findings(piece, &lookup.test(piece, packed)?))
            })
        })
    }
}

impl Query {
    pub fn run(self) -> Result<()> {
        let input = &mut Input::new(self.file, self.input)?;
        let (filter, wanted) = (open(&self.filter)?, self.wanted);
        let search = move |piece: &Piece| {
            let mut answers = Vec::new();
            piece.data().for_each_batch(|batch| answers.extend(filter.contains_each(batch.items)));
            wanted.findings(piece, &answers)
        };
        wanted.print(|report| input.read(search, |_, findings| report(findings)))
    }
}
