//! `build`, `pull` and `push`: making and moving filter files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bloomline_client::set::Shards;
use bloomline_client::{Client, load, pull};
use bloomline_core::Filter;

use super::options::FilterOptions;
use crate::input::{self, Input};
use crate::report::{self, counted};

/// Build a filter file from the items of files, with no server
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bloomline build phones.txt -o blacklist.filter --error 0.0001
  bloomline build top.csv --column 2 -o domains.filter --frozen")]
pub struct Build {
    /// Plain, gzip or zstd [default: standard input]
    #[arg(value_name = "FILE", conflicts_with = "exec")]
    files: Vec<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "FILTER")]
    output: PathBuf,
    #[command(flatten)]
    filter: FilterOptions,
    #[command(flatten)]
    input: input::Options,
}

/// Save a key's filter to a file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bloomline pull blacklist blacklist.filter")]
pub struct Pull {
    key: OsString,
    /// The file to write
    filter: PathBuf,
}

/// Put a filter file in a key
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bloomline push blacklist blacklist.filter --replace")]
pub struct Push {
    key: OsString,
    /// From `build` or `pull`
    filter: PathBuf,
    /// Swap out the filter that the key holds, keeping its expiry
    #[arg(long)]
    replace: bool,
}

pub fn open(path: &Path) -> Result<Filter> {
    Filter::open(path).with_context(|| path.display().to_string())
}

fn save(filter: &Filter, path: &Path) -> Result<()> {
    filter.save(path).with_context(|| format!("cannot write {}", path.display()))
}

/// Summarises the filters of a set that were made from this many items.
pub fn described(items: u64, filters: &[Filter]) -> String {
    let bytes: u64 = filters.iter().map(|filter| filter.stored().bytes()).sum();
    let error = filters[0].stats().error_target;
    format!("{} in {bytes} bytes, at a rate of {}", counted(items, "item"), report::rate(error))
}

fn print_moved(filter: Filter) -> Result<()> {
    report::print(described(filter.stats().items, &[filter]))
}

impl Build {
    pub fn run(self) -> Result<()> {
        let input = &mut Input::new(self.files, self.input)?;
        let built = self.filter.recipe().build(input, &Shards::new(b"", None))?;
        save(&built.filters[0], &self.output)?;
        report::print(described(built.items, &built.filters))
    }
}

impl Pull {
    pub fn run(self, client: &Client) -> Result<()> {
        let filter = pull::pull(client, self.key.as_encoded_bytes(), &report::events())?;
        save(&filter, &self.filter)?;
        print_moved(filter)
    }
}

impl Push {
    pub fn run(self, client: &Client) -> Result<()> {
        let (key, filter) = (self.key.as_encoded_bytes(), open(&self.filter)?);
        load::push(client, key, &filter, self.replace, &report::events())?;
        print_moved(filter)
    }
}
