//! The most requested URLs of the last hour, and the latencies of the last five minutes
//! (docs/jobs/traffic.md).

use anyhow::Result;
use clap::Parser;
use redis::cmd;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "redis://127.0.0.1:6379/")]
    url: String,
    /// How many requests to make up, over two hours
    #[arg(long, default_value_t = 1_000_000)]
    requests: u64,
}

/// The hash tag keeps both keys in one cluster slot.
const URLS: &str = "example:{traffic}:urls";
const SECONDS: &str = "example:{traffic}:seconds";

fn main() -> Result<()> {
    let options = Options::parse();
    let con = &mut redis::Client::open(options.url)?.get_connection()?;
    cmd("DEL").arg((URLS, SECONDS)).exec(con)?;
    cmd("TOPK.RESERVE").arg((URLS, 5, "WINDOW", 3600)).exec(con)?;
    cmd("TDIGEST.CREATE").arg((SECONDS, "WINDOW", 300)).exec(con)?;

    let ((now, _), mut random) =
        (cmd("TIME").query::<(u64, u64)>(con)?, fastrand::Rng::with_seed(1));
    for minutes_ago in (0..120).rev() {
        // A sale slowed the site down tenfold, but that ended 90 minutes ago.
        let (section, fastest) = if minutes_ago >= 90 { ("sale", 0.2) } else { ("page", 0.02) };
        let (mut urls, mut seconds) = (String::new(), String::new());
        for _ in 0..options.requests / 120 {
            urls += &format!("/{section}/{}\n", 1e5f64.powf(random.f64()) as u32);
            seconds += &format!("{:.3}\n", fastest / (1.0 - random.f64()).sqrt());
        }
        // Live traffic needs no AT. It dates a backfill, which must come oldest first.
        let at = ("AT", (now - minutes_ago * 60) * 1000);
        cmd("TOPK.BULKADD").arg((URLS, at, urls)).exec(con)?;
        cmd("TDIGEST.BULKADD").arg((SECONDS, at, seconds)).exec(con)?;
    }

    let top: Vec<(String, u64)> = cmd("TOPK.LIST").arg((URLS, "WITHCOUNT")).query(con)?;
    top.iter().for_each(|(url, count)| println!("{count:>9} {url}"));
    let (p50, p99): (f64, f64) = cmd("TDIGEST.QUANTILE").arg((SECONDS, 0.5, 0.99)).query(con)?;
    println!("p50 {p50:.3} s, p99 {p99:.3} s");
    Ok(cmd("DEL").arg((URLS, SECONDS)).exec(con)?)
}
