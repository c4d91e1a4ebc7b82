//! A news feed that never shows a user the same story twice in seven days (docs/jobs/feed.md).

use std::collections::HashMap;

use anyhow::{Result, ensure};
use clap::Parser;
use redis::{Connection, cmd};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "redis://127.0.0.1:6379/")]
    url: String,
    #[arg(long, default_value_t = 1000)]
    users: u64,
}

const DAY_MS: u64 = 86_400_000;
const WEEK_SECONDS: u64 = 7 * 86_400;
const PAGE: usize = 10;

/// Picks the first candidates that the user has not seen and marks them, in one step.
///
/// A live service leaves `AT` out. Here it lets one run cover three weeks.
fn next_page(con: &mut Connection, key: &str, candidates: &[u64], at: u64) -> Result<Vec<u64>> {
    let options = ("NX", "LIMIT", PAGE, "AT", at);
    let picked: Vec<bool> =
        cmd("WBF.INSERT").arg((key, options, "ITEMS", candidates)).query(con)?;
    Ok(candidates
        .iter()
        .zip(picked)
        .filter(|(_, picked)| *picked)
        .map(|(story, _)| *story)
        .collect())
}

fn main() -> Result<()> {
    let options = Options::parse();
    let con = &mut redis::Client::open(options.url)?.get_connection()?;
    let (now, _): (u64, u64) = cmd("TIME").query(con)?;
    let mut random = fastrand::Rng::with_seed(1);
    let (mut shown, mut repeats, mut returns, mut bytes) = (0, 0, 0, 0);

    for user in 0..options.users {
        let key = format!("example:feed:{user}");
        cmd("DEL").arg(&key).exec(con)?;
        // A key that an add in the past created would have expired by now.
        cmd("WBF.RESERVE").arg((&key, 0.01, 1, WEEK_SECONDS)).exec(con)?;
        let mut last_shown = HashMap::new();
        // Five visits a day for three weeks, from a stock of a thousand stories.
        for visit in (0..21 * 5).rev() {
            let at = now * 1000 - visit * DAY_MS / 5;
            let candidates: Vec<_> = (0..60).map(|_| random.u64(..1000)).collect();
            for story in next_page(con, &key, &candidates, at)? {
                shown += 1;
                match last_shown.insert(story, at) {
                    Some(before) if at - before <= 7 * DAY_MS => repeats += 1,
                    Some(_) => returns += 1,
                    None => {}
                }
            }
        }
        bytes += cmd("MEMORY").arg(("USAGE", &key)).query::<u64>(con)?;
        cmd("DEL").arg(&key).exec(con)?;
    }

    println!(
        "{shown} stories shown, repeats within seven days: {repeats}, later returns: {returns}"
    );
    println!("{} bytes a user", bytes / options.users.max(1));
    ensure!(repeats == 0, "a story was repeated");
    Ok(())
}
