//! The duplicates in a list of phone numbers, in one command (docs/jobs/duplicates.md).

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, ensure};
use clap::Parser;
use redis::cmd;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "redis://127.0.0.1:6379/")]
    url: String,
    #[arg(long, default_value_t = 1_000_000)]
    numbers: u64,
}

const KEY: &str = "example:duplicates";

fn main() -> Result<()> {
    let options = Options::parse();
    let con = &mut redis::Client::open(options.url)?.get_connection()?;
    let mut random = fastrand::Rng::with_seed(1);
    let number_at = |place: u64| match (place % 1000, place % 1500) {
        (0, _) => 11_111_721_234,
        (_, 0) => 11_111_721_235,
        _ => random.u64(13_000_000_000..20_000_000_000),
    };
    let numbers: Vec<_> = (1..=options.numbers).map(number_at).map(|it| it.to_string()).collect();

    let mut seen = HashSet::new();
    let exact: BTreeSet<&str> =
        numbers.iter().map(String::as_str).filter(|it| !seen.insert(*it)).collect();
    let first: Vec<_> = exact.iter().take(2).collect();
    println!("exactly {} numbers occur more than once, among them {first:?}", exact.len());

    for error in [1e-2, 1e-4, 1e-9] {
        // Each number is tested and then added, so those that were present have come before.
        let repeats: String = cmd("BF.BULKADD")
            .arg((KEY, "ERROR", error, "NONSCALING", "TTL", 60, "REPLY", "PRESENT"))
            .arg(numbers.join("\n"))
            .query(con)?;
        let bytes: f64 = cmd("MEMORY").arg(("USAGE", KEY)).query(con)?;
        cmd("DEL").arg(KEY).exec(con)?;

        let reported: BTreeSet<_> = repeats.lines().collect();
        ensure!(reported.is_superset(&exact), "a duplicate was missed");
        let wrong = reported.len() - exact.len();
        println!("at {error:e}: all found, {wrong} reported by mistake, {:.1} MB", bytes / 1e6);
    }
    Ok(())
}
