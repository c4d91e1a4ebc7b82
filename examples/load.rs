//! Streams a list of any size into a Bloom filter, or checks it against one, a piece at a time.
//!
//! ```text
//! cargo run --release --example load -- phones phones.txt --capacity 10000000
//! cargo run --release --example load -- phones campaign.txt --check --print absent
//! ```

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::Parser;
use encoding_rs::{DecoderResult, Encoding};
use indicatif::{ProgressBar, ProgressStyle};
use redis::{ConnectionLike, Value, cmd};

/// Loads a list, one item a line, into a Bloom filter.
#[derive(Parser)]
struct Options {
    key: String,
    /// The list; standard input if omitted
    file: Option<PathBuf>,
    #[arg(long, default_value = "redis://127.0.0.1:6379/")]
    url: String,
    /// The server is a node of a Redis Cluster
    #[arg(long)]
    cluster: bool,
    /// Spread the set over the keys KEY:0 to KEY:N-1, by CRC-32 of the item modulo N
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    shards: Option<u32>,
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
    #[arg(long, default_value = "utf-8")]
    encoding: String,
    /// The server answers no one else while it works on a piece
    #[arg(long, default_value_t = 1 << 20, value_parser = clap::value_parser!(u64).range(1..))]
    piece_bytes: u64,
}

struct Set {
    connection: Box<dyn ConnectionLike>,
    keys: Vec<String>,
}

impl Set {
    fn connect(options: &Options) -> Result<Self> {
        let url = options.url.as_str();
        let connection: Box<dyn ConnectionLike> = match options.cluster {
            true => Box::new(redis::cluster::ClusterClient::new([url])?.get_connection()?),
            false => Box::new(redis::Client::open(url)?.get_connection()?),
        };
        let keys = match options.shards {
            Some(shards) => (0..shards).map(|shard| format!("{}:{shard}", options.key)).collect(),
            None => vec![options.key.clone()],
        };
        Ok(Self { connection, keys })
    }

    /// Adding nothing creates the keys that are missing, and leaves the others as they are.
    fn create(&mut self, capacity: u64, error: f64) -> Result<()> {
        let share = capacity.div_ceil(self.keys.len() as u64);
        for key in &self.keys {
            let settings = ("CAPACITY", share, "ERROR", error);
            cmd("BF.BULKADD").arg(key).arg(settings).arg("").exec(&mut *self.connection)?;
        }
        Ok(())
    }

    /// Returns the items of `text`, each with whether `command` answered true for it.
    fn send<'a>(&mut self, command: &[&str], text: &'a str) -> Result<Vec<(&'a str, bool)>> {
        // Tidied as the server would, since the shard must depend on the item alone.
        let lines =
            text.split(['\r', '\n']).map(|line| line.trim_start_matches([' ', '\t', '\u{feff}']));
        let items =
            lines.map(|line| line.trim_end_matches([' ', '\t'])).filter(|it| !it.is_empty());
        let shard_of = |item: &str| crc32fast::hash(item.as_bytes()) as usize % self.keys.len();
        let items: Vec<_> = items.map(|item| (item, shard_of(item))).collect();
        let mut pieces = vec![String::new(); self.keys.len()];
        items.iter().for_each(|&(item, shard)| pieces[shard].extend([item, "\n"]));

        let mut answers = Vec::new();
        for (key, piece) in self.keys.iter().zip(pieces) {
            let mut request = cmd(command[0]);
            request.arg(key).arg(&command[1..]).arg(("REPLY", "FLAGS", piece));
            let flags: Vec<u8> = request.query(&mut *self.connection).context(key.clone())?;
            answers.push(flags.into_iter());
        }
        Ok(items
            .into_iter()
            .map(|(item, shard)| (item, answers[shard].next() == Some(b'1')))
            .collect())
    }

    /// Each lookup goes to one shard, so the set's rate is their mean.
    fn error_now(&mut self) -> Result<f64> {
        let mut sum = 0.0;
        for key in &self.keys {
            let stats: HashMap<String, Value> =
                cmd("BF.STATS").arg(key).query(&mut *self.connection)?;
            sum += redis::from_redis_value_ref::<f64>(&stats["error_now"])?;
        }
        Ok(sum / self.keys.len() as f64)
    }
}

/// Calls `visit` with whole lines, about `piece_bytes` at a time.
fn for_each_piece(
    mut input: impl Read,
    options: &Options,
    mut visit: impl FnMut(&str) -> Result<()>,
) -> Result<()> {
    let encoding = Encoding::for_label_no_replacement(options.encoding.as_bytes());
    let mut decoder = encoding.context("unknown --encoding")?.new_decoder();
    let (mut bytes, mut text, mut offset) = (Vec::new(), String::new(), 0);
    loop {
        bytes.clear();
        let is_last = input.by_ref().take(options.piece_bytes).read_to_end(&mut bytes)? == 0;
        text.reserve(decoder.max_utf8_buffer_length(bytes.len()).context("too large a piece")?);
        let (result, read) =
            decoder.decode_to_string_without_replacement(&bytes, &mut text, is_last);
        offset += read;
        if result != DecoderResult::InputEmpty {
            bail!(
                "near byte {offset} the list is not {}; give --encoding",
                decoder.encoding().name()
            );
        }
        let end =
            if is_last { text.len() } else { text.rfind(['\r', '\n']).map_or(0, |at| at + 1) };
        visit(text.drain(..end).as_str())?;
        if is_last {
            return Ok(());
        }
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (input, progress): (Box<dyn Read>, _) = match &options.file {
        Some(path) => {
            let file = File::open(path).with_context(|| format!("cannot open {path:?}"))?;
            let bar = ProgressBar::new(file.metadata()?.len());
            (Box::new(file), bar.with_style(ProgressStyle::with_template("{bar:30} {msg}")?))
        }
        None => (Box::new(io::stdin()), ProgressBar::new_spinner()),
    };
    let mut set = Set::connect(&options)?;
    if !options.check {
        set.create(options.capacity, options.error)?;
    }
    // Without `NOCREATE`, a key evicted half-way would silently start again from empty.
    let command = if options.check { &["BF.BULKEXISTS"][..] } else { &["BF.BULKADD", "NOCREATE"] };

    let (start, mut items, mut trues, mut status) = (Instant::now(), 0, 0, String::new());
    let mut out = io::BufWriter::new(io::stdout());
    for_each_piece(progress.wrap_read(input), &options, |text| {
        for (item, answer) in set.send(command, text)? {
            items += 1;
            trues += u64::from(answer);
            if options.print.as_ref().is_some_and(|wanted| answer == (wanted == "present")) {
                writeln!(out, "{item}")?;
            }
        }
        let rate = items as f64 / start.elapsed().as_secs_f64() / 1e6;
        status = format!("{rate:.1} M items/s, error_now {:.2e}", set.error_now()?);
        progress.set_message(format!("{items} items, {status}"));
        Ok(())
    })?;
    progress.finish_and_clear();

    let summary = match options.check {
        true => format!("{trues} of {items} items are present"),
        false => format!("{items} items, {trues} of them new"),
    };
    let summary = format!("{summary}; {:.2} s, {status}", start.elapsed().as_secs_f64());
    match options.print {
        Some(_) => eprintln!("{summary}"),
        None => writeln!(out, "{summary}")?,
    }
    Ok(out.flush()?)
}
