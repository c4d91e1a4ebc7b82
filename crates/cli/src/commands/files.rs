//! `build`, `pull` and `push`: making and moving filter files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bloomline_core::Filter;

use crate::building::Recipe;
use crate::input::{self, Input};
use crate::report::{self, counted, quoted};
use crate::server::family::{Family, filter_kind};
use crate::server::{Request, Server};
use crate::shards::Shards;
use crate::transfer::{download, family_of, upload};

/// Build a filter file from the items of files, with no server
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bloomline build phones.txt -o blacklist.filter --error 0.0001
  bloomline build top.csv --column 2 -o domains.filter --frozen")]
pub struct Build {
    /// Plain, gzip or zstd [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "FILTER")]
    output: PathBuf,
    #[command(flatten)]
    recipe: Recipe,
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
        let (filters, items) = self.recipe.build(input, &Shards::new("", None))?;
        save(&filters[0], &self.output)?;
        report::print(described(items, &filters))
    }
}

pub fn pull(server: &mut Server, key: &[u8], file: &Path) -> Result<Filter> {
    let type_name: String = server.call(Request::bare("TYPE", key))?;
    let kind = match (Family::of_key(key, &type_name)?, filter_kind(&type_name)) {
        (_, Some(kind)) => kind,
        (Some(sketch), _) => bail!("{} is a {sketch}, which DUMP and RESTORE move", quoted(key)),
        (None, _) => bail!("{} does not exist", quoted(key)),
    };
    let filter = download(server, key, kind).with_context(|| quoted(key))?;
    save(&filter, file).map(|()| filter)
}

impl Pull {
    pub fn run(self, mut server: Server) -> Result<()> {
        print_moved(pull(&mut server, self.key.as_encoded_bytes(), &self.filter)?)
    }
}

impl Push {
    pub fn run(self, mut server: Server) -> Result<()> {
        let (key, filter) = (self.key.as_encoded_bytes(), open(&self.filter)?);
        let type_name: String = server.call(Request::bare("TYPE", key))?;
        if let Some(held) = Family::of_key(key, &type_name)? {
            let (name, family) = (quoted(key), family_of(&filter));
            ensure!(held == family, "{name} is a {held}, and the file holds a {family}");
            ensure!(self.replace, "{name} exists; give --replace to overwrite it");
        }
        upload(&mut server, key, &filter, self.replace).with_context(|| quoted(key))?;
        print_moved(filter)
    }
}
