//! Streams a list of any size into a Bloom filter, or checks it against one, a piece at a time. It is
//! an earlier command line for what `bloomline load` and `bloomline check` do (docs/tool.md).
//!
//! ```text
//! cargo run --release --example load -- phones phones.txt --capacity 10000000
//! cargo run --release --example load -- phones campaign.txt --check --print absent
//! ```

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use bloomline_cli::bulk::Set;
use bloomline_cli::input::{self, Input};
use bloomline_cli::report::Output;
use bloomline_cli::server::family::Family;
use bloomline_cli::server::survey::Numbers;
use bloomline_cli::server::{Certificates, Endpoint, Server};
use bloomline_cli::shards::Shards;
use clap::Parser;
use encoding_rs::Encoding;

/// Loads a list, one item a line, into a Bloom filter.
#[derive(Parser)]
struct Options {
    key: String,
    /// The list; standard input if omitted
    file: Option<PathBuf>,
    #[arg(long, default_value = "redis://127.0.0.1:6379/")]
    url: String,
    /// The server is a node of a Redis Cluster, which is recognised without this too
    #[arg(long)]
    cluster: bool,
    /// Spread the set over the keys KEY:0 to KEY:N-1, by CRC-32 of the item modulo N
    #[arg(long, value_name = "N")]
    shards: Option<NonZeroU32>,
    /// Test the items instead of adding them
    #[arg(long)]
    check: bool,
    /// With --check, print the items that are present, or absent
    #[arg(long, requires = "check", value_parser = ["present", "absent"])]
    print: Option<String>,
    /// Of the whole set, if it is created. It grows past this, but is slower then
    #[arg(long, default_value_t = 1_000_000)]
    capacity: u64,
    /// Of the set, if it is created
    #[arg(long, default_value_t = 0.01)]
    error: f64,
    /// Of a file that has no byte-order mark
    #[arg(long, default_value = "utf-8", value_parser = input::Options::encoding_named)]
    encoding: &'static Encoding,
    /// The server answers no one else while it works on a piece
    #[arg(long, default_value = "1048576")]
    piece_bytes: NonZeroUsize,
}

/// Returns how many items there are, and how many of them are present.
fn check(set: &mut Set, input: &mut Input, wanted: Option<bool>) -> Result<(u64, u64)> {
    let (mut output, mut items, mut present) = (Output::open(), 0, 0);
    set.test(input, |piece, answers| {
        items += answers.len() as u64;
        present += answers.iter().filter(|&&it| it).count() as u64;
        let mut answers = answers.iter();
        piece.data().try_for_each_batch(|batch| {
            let mut chosen = batch.items.iter().filter(|_| answers.next() == wanted.as_ref());
            chosen.try_for_each(|item| output.write(item).and_then(|()| output.write(b"\n")))
        })
    })?;
    output.close().map(|()| (items, present))
}

fn run(options: Options) -> Result<()> {
    let encoding = Some(options.encoding);
    let mut input = Input::new(options.file, input::Options { encoding, ..Default::default() })?;
    input.piece_bytes = options.piece_bytes.get();
    input.refuses_tables = false;
    let server = Server::connect(Endpoint::new(&options.url, &Certificates::default())?)?;
    let mut set =
        Set { server, shards: Shards::new(options.key, options.shards), family: Family::Bf };

    let start = Instant::now();
    let (items, summary) = if options.check {
        let wanted = options.print.as_deref().map(|print| print == "present");
        let (items, present) = check(&mut set, &mut input, wanted)?;
        (items, format!("{present} of {items} items are present"))
    } else {
        let share = options.capacity.div_ceil(set.shards.keys.len() as u64);
        set.create(share, Some(options.error), None)?;
        let loaded = set.add(&mut input)?;
        (loaded.items, format!("{} items, {} of them new", loaded.items, loaded.new))
    };
    let seconds = start.elapsed().as_secs_f64();
    let rate = items as f64 / seconds / 1e6;

    // Each lookup goes to one shard, so the set's rate is their mean.
    let stats: Vec<Numbers> = set.to_each("STATS", None::<u8>)?;
    let sum: f64 = stats.iter().filter_map(|it| it.get::<f64>("error_now")).sum();
    let error_now = sum / stats.len() as f64;
    let summary =
        format!("{summary}; {seconds:.2} s, {rate:.1} M items/s, error_now {error_now:.2e}");
    match options.print {
        Some(_) => eprintln!("{summary}"),
        None => bloomline_cli::report::print(summary)?,
    }
    Ok(())
}

fn main() -> ExitCode {
    bloomline_cli::exit_code(run(Options::parse()))
}
