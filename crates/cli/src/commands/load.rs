//! `load`, in its three ways: adding, rebuilding and replacing.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use bloomline_core::base::sizing::MAX_RATE;

use crate::building::Recipe;
use crate::bulk::{Loaded, MIN_CAPACITY, Set};
use crate::input::{self, Input};
use crate::report::{self, counted, quoted};
use crate::server::family::Family;
use crate::server::survey::Numbers;
use crate::server::{Refusal, Request, Server};
use crate::shards::{self, Shards};
use crate::transfer::upload;

/// Add the items of files to a filter or a sketch
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bloomline load blacklist phones.txt --error 0.0001
  bloomline load blacklist export.csv.gz --column phone --replace --min-items 9000000
  bloomline load ads hosts --column 2 --delimiter blank --comment '#'
  bloomline load breached hashes.txt --column 1 --delimiter : --replace --frozen
  bloomline load users events.jsonl.gz --json user.id --family cf --error 0.001")]
#[command(mut_arg("frozen", |frozen| frozen.requires("replace").conflicts_with("rebuild")))]
pub struct Load {
    key: OsString,
    /// Plain, gzip or zstd [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// [default: the key's, else bf]
    #[arg(long, value_name = "F", ignore_case = true)]
    family: Option<Family>,
    /// Spread the set over the keys KEY:0 to KEY:N-1
    #[arg(long, value_name = "N", value_parser = shards::count)]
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
    recipe: Recipe,
    #[command(flatten)]
    input: input::Options,
}

impl Load {
    pub fn run(self, mut server: Server) -> Result<()> {
        let input = &mut Input::new(self.files.clone(), self.input.clone())?;
        let shards = Shards::new(self.key.as_encoded_bytes(), self.shards);
        let (found, existing) = shards.look_up(&mut server)?.unzip();
        let family = found.or(self.family).unwrap_or(Family::Bf);
        if let Some(wanted) = self.family.filter(|&wanted| wanted != family) {
            bail!("{} is a {family}, not a {wanted}", shards.name());
        }
        let (set, existing) = (&mut Set { server, shards, family }, existing.unwrap_or(0));
        if !self.replace && !self.rebuild {
            return self.add(set, input, existing);
        }
        ensure!(family == Family::Bf, "--replace and --rebuild are for a BF, not a {family}");
        if self.replace { self.replace(set, input) } else { self.rebuild(set, input, existing) }
    }

    fn min_items(&self) -> u64 {
        self.min_items.unwrap_or(u64::from(self.replace || self.rebuild))
    }

    fn require_enough(&self, items: u64) -> Result<u64> {
        let (found, least) = (counted(items, "item"), self.min_items());
        ensure!(items >= least, "the input has {found}, and --min-items is {least}");
        Ok(items)
    }

    /// The least count that a filter can show with `--min-items` distinct items in the whole set: an
    /// item that is a false positive when its turn comes is not counted.
    fn least_count(&self, error: f64) -> u64 {
        let missed = (self.min_items() as f64 * error).ceil() as u64;
        self.min_items().saturating_sub(missed).max(self.min_items().min(1))
    }

    fn add(&self, set: &mut Set, input: &mut Input, existing: usize) -> Result<()> {
        let Recipe { error, capacity, seed, .. } = self.recipe;
        let (name, family, keys) = (set.shards.name(), set.family, set.shards.keys.len());
        ensure!(
            existing == 0 || existing == keys,
            "only {existing} of the {keys} shards of {name} exist; check --shards, or give --replace"
        );
        if let Some(command) = creating_command(family).filter(|_| existing == 0) {
            bail!("{name} does not exist; create it first, with {family}.{command}");
        }
        let must_count = self.min_items() > 0 || (existing == 0 && capacity.is_none());
        let items = must_count.then(|| self.require_enough(input.count()?)).transpose()?;
        if existing == 0 && items == Some(0) {
            // After a failed export, an empty filter would answer "absent" where no key is an error.
            report::message(format!("the input is empty, so {name} was not created"));
            return report::print(summary(family, &Loaded::default()));
        } else if existing == 0 {
            let counted = items.map(|items| items.max(MIN_CAPACITY));
            let capacity = capacity.or(counted).expect("given or counted");
            set.create(set.shards.share(capacity), error, seed)?;
        } else if error.is_some() || capacity.is_some() || seed.is_some() {
            report::message(format!("{name} exists, and keeps its rate, capacity and seed"));
        }
        report::print(summary(family, &set.add(input)?))
    }

    fn rebuild(&self, set: &mut Set, input: &mut Input, existing: usize) -> Result<()> {
        // A query that feeds a pipe is already running, so `BEGIN` should not wait for its end.
        let is_self_sized = input.has_pipe() && existing == set.shards.keys.len();
        let mut capacity = self.recipe.capacity;
        if !input.has_pipe() || (capacity.is_none() && !is_self_sized) {
            let items = self.require_enough(input.count()?)?;
            // With room for the live writes.
            capacity = capacity.or(Some((items + items / 8).max(MIN_CAPACITY)));
        }
        let options = (
            capacity.map(|capacity| ("CAPACITY", set.shards.share(capacity))),
            self.recipe.error.map(|error| ("ERROR", error)),
            self.recipe.seed.map(|seed| ("SEED", seed)),
        );
        for key in &set.shards.keys {
            match set.server.call::<()>(Request::new("BF.REBUILD", key, ("BEGIN", options))) {
                Err(why) if Refusal::says(&why, "begun already") => {
                    report::message(format!("continuing the open rebuild of {}", quoted(key)));
                }
                begun => begun.with_context(|| quoted(key))?,
            }
        }
        let loaded = set.add(input).and_then(|loaded| self.commit(set, loaded));
        let advice = "The rebuild is still open, so no item is lost; run this again to finish it";
        report::print(summary(set.family, &loaded.or_else(|why| bail!("{why:#}. {advice}"))?))
    }

    /// Live writes count towards `MINITEMS` too, so the input is judged by itself as well.
    fn commit(&self, set: &mut Set, loaded: Loaded) -> Result<Loaded> {
        self.require_enough(loaded.items)?;
        let stats: Vec<Numbers> = set.to_each("STATS", None::<u8>)?;
        let counts = || stats.iter().map(|it| it.get("items").unwrap_or(0));
        self.require_distinct(counts().sum(), stats[0].get("error_target").unwrap_or(0.0))?;
        // The server refuses if a key has been emptied since.
        let commit = |(key, count): (&Vec<u8>, u64)| {
            Request::new("BF.REBUILD", key, ("COMMIT", "MINITEMS", count))
        };
        let requests: Vec<_> = set.shards.keys.iter().zip(counts()).map(commit).collect();
        set.send::<()>(&requests).map(|_| loaded)
    }

    fn require_distinct(&self, count: u64, error: f64) -> Result<()> {
        let (found, least) = (counted(count, "distinct item"), self.min_items());
        ensure!(count >= self.least_count(error), "there are {found}, and --min-items is {least}");
        Ok(())
    }

    fn replace(&self, set: &mut Set, input: &mut Input) -> Result<()> {
        let inherited = inherit(set, self.recipe)?;
        let (filters, items) = inherited.build(input, &set.shards)?;
        let stats: Vec<_> = filters.iter().map(|filter| filter.stats()).collect();
        self.require_enough(items)?;
        self.require_distinct(stats.iter().map(|it| it.items).sum(), stats[0].error_target)?;
        for (key, filter) in set.shards.keys.iter().zip(&filters) {
            upload(&mut set.server, key, filter, true).with_context(|| quoted(key))?;
        }
        report::print(super::files::described(items, &filters))
    }
}

/// For the families that need more than a rate and a capacity.
fn creating_command(family: Family) -> Option<&'static str> {
    match family {
        Family::Bf | Family::Cf | Family::Cbf => None,
        Family::Wbf => Some("RESERVE key error capacity seconds"),
        Family::Cms => Some("INITBYPROB key error probability"),
        Family::Topk => Some("RESERVE key k AUTO"),
        Family::Tdigest => Some("CREATE key"),
    }
}

/// The recipe, with the rate and seed of the first key that exists.
fn inherit(set: &mut Set, recipe: Recipe) -> Result<Recipe> {
    for key in &set.shards.keys {
        let stats = match set.server.call::<Numbers>(Request::bare("BF.STATS", key)) {
            Err(why) if Refusal::says(&why, "not found") => continue,
            stats => stats.with_context(|| quoted(key))?,
        };
        let error = recipe.error.or(stats.get("error_target").map(|it: f64| it.min(MAX_RATE)));
        return Ok(Recipe { error, seed: recipe.seed.or(stats.get("seed")), ..recipe });
    }
    Ok(recipe)
}

fn summary(family: Family, Loaded { items, new }: &Loaded) -> String {
    let items = counted(*items, "item");
    if family.is_filter() { format!("{items}, {new} of them new") } else { items }
}
