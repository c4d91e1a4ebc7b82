//! `load`, in its three ways: adding, rebuilding and replacing.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use bloomline_client::Client;
use bloomline_client::key_family::KeyFamily;
use bloomline_client::load::{self, Loaded, MinItems};
use bloomline_client::set::{Set, Shards};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::files::described;
use super::options::{FilterOptions, parse_shards};
use crate::input::{self, Input};
use crate::report::{self, counted};

/// Add the items of files to a filter or a sketch
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bloomline load blacklist phones.txt --error 0.0001
  bloomline load blacklist export.csv.gz --column phone --replace --min-items 9000000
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
    /// Build a Bloom filter here and swap it in; the server never sees the items
    #[arg(long)]
    replace: bool,
    /// Replace the contents of a Bloom filter that takes live writes, and lose none of them
    #[arg(long, conflicts_with = "replace")]
    rebuild: bool,
    /// Refuse an input with fewer items [default: 1 with --replace or --rebuild]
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
        let (found, existing) = shards.look_up(client)?.unzip();
        let family = found.or(self.family).unwrap_or(KeyFamily::Bf);
        if let Some(wanted) = self.family.filter(|&wanted| wanted != family) {
            bail!("{} is a {family}, not a {wanted}", shards.quoted_name());
        }
        input.holds_values = family == KeyFamily::Tdigest;
        let drops_old_items = self.replace || self.rebuild;
        ensure!(
            family == KeyFamily::Bf || !drops_old_items,
            "--replace and --rebuild are for a BF, not a {family}"
        );
        let min_items = self.min_items.unwrap_or(drops_old_items.into());
        let load = load::Load {
            set: &Set { client: client.clone(), shards, family },
            existing: existing.unwrap_or(0),
            recipe: self.filter.recipe(),
            min_items: MinItems { count: min_items, name: "--min-items" },
            progress: &report::events(),
        };
        report::print(if self.replace {
            let built = load.replace(input)?;
            described(built.items, &built.filters)
        } else if self.rebuild {
            summary(family, load.rebuild(input)?)
        } else {
            summary(family, load.add(input)?)
        })
    }
}

fn summary(family: KeyFamily, Loaded { items, new }: Loaded) -> String {
    let items = counted(items, "item");
    if family.is_filter() { format!("{items}, {new} of them new") } else { items }
}
