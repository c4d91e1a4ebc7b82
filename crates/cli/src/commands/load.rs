//! `load`, in its three ways: adding, rebuilding and replacing.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use bloomline_client::key_family::KeyFamily;
use bloomline_client::load::{self, Loaded, Rebuilt, Recipe, Replaced};
use bloomline_client::set::{Set, Shards};
use bloomline_client::{Client, ErrorKind};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::files::{described, with_counts};
use super::options::{FilterOptions, min_items, parse_shards};
use crate::input::{self, Input};
use crate::report::{self, counted};
use crate::signals;

/// Add the items of files to a filter or a sketch
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bloomline load blacklist phones.txt --error 0.0001
  bloomline load blacklist export.csv.gz --column phone --replace
  bloomline load users --guard --replace --exec ./export-users
  bloomline load ads hosts --format hosts
  bloomline load breached hashes.txt --column 1 --delimiter : --replace --frozen
  bloomline load users events.jsonl.gz --json user.id --family cf --error 0.001")]
#[command(mut_arg("frozen", |frozen| frozen.requires("replace").conflicts_with("rebuild")))]
pub struct Load {
    key: OsString,
    /// Plain, gzip or zstd [default: standard input]
    #[arg(value_name = "FILE", conflicts_with = "exec")]
    files: Vec<PathBuf>,
    /// [default: the key's, else bf]
    #[arg(long, value_name = "F", ignore_case = true, value_parser = family_parser())]
    family: Option<KeyFamily>,
    /// Spread the set over the keys KEY:0 to KEY:N-1
    #[arg(long, value_name = "N", value_parser = parse_shards)]
    shards: Option<NonZeroU32>,
    /// Replace the list in a Bloom filter, keeping the adds that come meanwhile
    #[arg(long)]
    replace: bool,
    /// As --replace, but finish a rebuild that is open, keeping the adds since its BEGIN
    #[arg(long, conflicts_with = "replace")]
    rebuild: bool,
    /// Make a Bloom filter that stops answering "absent" when it may have lost adds
    #[arg(long)]
    guard: bool,
    /// Refuse an input with fewer items [default: with --replace or --rebuild, 90% of the key's]
    #[arg(long, value_name = "N")]
    min_items: Option<u64>,
    #[command(flatten)]
    filter: FilterOptions,
    #[command(flatten)]
    input: input::Options,
}

fn family_parser() -> impl TypedValueParser<Value = KeyFamily> {
    PossibleValuesParser::new(KeyFamily::ALL.map(KeyFamily::name))
        .map(|name| KeyFamily::named(&name).expect("one of the possible values"))
}

impl Load {
    pub fn run(self, client: &Client) -> Result<()> {
        let input = &mut Input::new(self.files, self.input)?;
        let shards = Shards::new(self.key.as_encoded_bytes(), self.shards);
        let found = shards.look_up(client)?.map(|(family, _)| family);
        let family = found.or(self.family).unwrap_or(KeyFamily::Bf);
        if let Some(wanted) = self.family.filter(|&wanted| wanted != family) {
            bail!("{} is a {family}, not a {wanted}", shards.quoted_name());
        }
        input.holds_values = family == KeyFamily::Tdigest;
        ensure!(
            family == KeyFamily::Bf || !(self.replace || self.rebuild),
            "--replace and --rebuild are for a BF, not a {family}"
        );
        let load = load::Load {
            set: &Set { client: client.clone(), shards, family },
            recipe: Recipe { guard: self.guard, ..self.filter.recipe() },
            min_items: min_items(self.min_items),
            progress: &report::events(),
            canceller: &signals::watch()?,
        };
        let summary = if self.replace {
            load.replace(input).map(replaced)
        } else if self.rebuild {
            load.rebuild(input).map(rebuilt)
        } else {
            load.add(input).map(|loaded| added(family, loaded))
        };
        report::print(summary.map_err(|why| match (why.kind(), family) {
            (ErrorKind::AlreadyExists, KeyFamily::Bf) => {
                anyhow!("{why}; leave the option out, or give --replace to make a new filter")
            }
            (ErrorKind::AlreadyExists, _) => anyhow!("{why}; leave the option out"),
            _ => why.into(),
        })?)
    }
}

fn added(family: KeyFamily, Loaded { items, new }: Loaded) -> String {
    let items = counted(items, "item");
    if family.is_filter() { format!("{items}, {new} of them new") } else { items }
}

fn replaced(Replaced { built, old_items }: Replaced) -> String {
    with_counts(described(built.items, &built.filters), old_items, built.count())
}

fn rebuilt(rebuilt: Rebuilt) -> String {
    match rebuilt {
        Rebuilt::Replaced(replacement) => replaced(replacement),
        Rebuilt::InPlace { loaded, old_items, new_items } => {
            with_counts(added(KeyFamily::Bf, loaded), old_items, new_items)
        }
    }
}
