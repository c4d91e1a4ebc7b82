//! `build`, `pull` and `push`: making and moving filter files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bloomline_client::{Client, ErrorKind, load, pull};
use bloomline_core::Filter;

use super::options::{FilterOptions, min_items};
use crate::input::{self, Input};
use crate::report::{self, counted};
use crate::signals;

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
    /// Refuse an input with fewer distinct items [default: 1]
    #[arg(long, value_name = "N")]
    min_items: Option<u64>,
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
    /// Refuse a filter with fewer items [default: 90% of the key's]
    #[arg(long, value_name = "N")]
    min_items: Option<u64>,
}

pub fn open(path: &Path) -> Result<Filter> {
    Filter::open(path).with_context(|| path.display().to_string())
}

fn save(filter: &Filter, path: &Path) -> Result<()> {
    // A pipe needs no temporary file, and a write to it may wait for ever.
    let saved = match path.metadata().is_ok_and(|file| !file.is_file()) {
        true => filter.save(path),
        false => signals::postponed(|| filter.save(path)),
    };
    saved.with_context(|| format!("cannot write {}", path.display()))
}

/// Summarises the filters of a set that were made from this many items.
pub fn described(items: u64, filters: &[Filter]) -> String {
    let bytes: u64 = filters.iter().map(|filter| filter.stored().bytes()).sum();
    let error = filters[0].stats().error_target;
    format!("{} in {bytes} bytes, at a rate of {}", counted(items, "item"), report::rate(error))
}

/// Adds to the summary of a replacement what the old and the new filters count.
pub fn with_counts(summary: String, old_items: u64, new_items: u64) -> String {
    format!("{summary}; the old list had {old_items}, and the new one has {new_items}")
}

impl Build {
    pub fn run(self) -> Result<()> {
        let input = &mut Input::new(self.files, self.input)?;
        signals::watch()?;
        let built = load::build(self.filter.recipe(), min_items(self.min_items), input)?;
        save(&built.filters[0], &self.output)?;
        report::print(described(built.items, &built.filters))
    }
}

impl Pull {
    pub fn run(self, client: &Client) -> Result<()> {
        signals::watch()?;
        let filter = pull::pull(client, self.key.as_encoded_bytes(), &report::events())?;
        save(&filter, &self.filter)?;
        report::print(described(load::list_length(&filter), &[filter]))
    }
}

impl Push {
    pub fn run(self, client: &Client) -> Result<()> {
        let filter = open(&self.filter)?;
        let push = load::Push {
            client,
            key: self.key.as_encoded_bytes(),
            filter: &filter,
            replace: self.replace,
            min_items: min_items(self.min_items),
            progress: &report::events(),
            canceller: &signals::watch()?,
        };
        let old_items = match push.run() {
            Err(why) if why.kind() == ErrorKind::AlreadyExists => {
                bail!("{why}; give --replace to overwrite it")
            }
            pushed => pushed?,
        };
        let items = load::list_length(&filter);
        let summary = described(items, &[filter]);
        report::print(if self.replace { with_counts(summary, old_items, items) } else { summary })
    }
}
