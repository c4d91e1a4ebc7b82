//! The most requested URLs and the latency percentiles of an access log (docs/jobs/traffic.md).

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use redis::{Connection, cmd, pipe};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "redis://127.0.0.1:6379/")]
    url: String,
    /// In the common or combined format, with the seconds taken as a last field; else one is made up
    log: Option<PathBuf>,
    /// The length of the made-up log
    #[arg(long, default_value_t = 1_000_000)]
    requests: u32,
    #[arg(long, default_value_t = 5)]
    top: u32,
}

/// The hash tag keeps both keys in one cluster slot.
const URLS: &str = "example:{traffic}:urls";
const SECONDS: &str = "example:{traffic}:seconds";
const PIECE_BYTES: usize = 1 << 20;

/// Page n is asked for about 1/n as often as page 1. One request in a hundred takes over 0.2 s.
fn made_up_log(requests: u32) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let line = |_| {
        let (page, seconds) =
            (1e5f64.powf(random.f64()) as u32, 0.02 / (1.0 - random.f64()).sqrt());
        format!(
            "::1 - - [01/Jan/2026:00:00:00 +0000] \"GET /page/{page} HTTP/1.1\" 200 9 {seconds:.3}\n"
        )
    };
    (0..requests).map(line).collect::<String>().into_bytes()
}

/// The URL without its query, and the seconds.
fn request(line: &str) -> Option<(&str, &str)> {
    let url = line.split('"').nth(1)?.split(' ').nth(1)?.split('?').next()?;
    let seconds = line.split_whitespace().next_back()?;
    seconds.parse::<f64>().is_ok_and(f64::is_finite).then_some((url, seconds))
}

/// Adds are counted each time, so a piece whose reply is lost must not be sent again.
fn send(con: &mut Connection, urls: &mut String, seconds: &mut String) -> Result<()> {
    let mut both = pipe();
    both.atomic().cmd("TOPK.BULKADD").arg((URLS, std::mem::take(urls)));
    Ok(both.cmd("TDIGEST.BULKADD").arg((SECONDS, std::mem::take(seconds))).exec(con)?)
}

fn main() -> Result<()> {
    let options = Options::parse();
    let log: Box<dyn BufRead> = match &options.log {
        Some(path) => Box::new(BufReader::new(
            File::open(path).with_context(|| format!("cannot open {}", path.display()))?,
        )),
        None => Box::new(Cursor::new(made_up_log(options.requests))),
    };
    let con = &mut redis::Client::open(options.url)?.get_connection()?;
    cmd("DEL").arg((URLS, SECONDS)).exec(con)?;
    cmd("TOPK.RESERVE").arg((URLS, options.top, "AUTO")).exec(con)?;
    cmd("TDIGEST.CREATE").arg((SECONDS, "COMPRESSION", 1000)).exec(con)?;

    let (mut urls, mut seconds, mut counted, mut skipped) = (String::new(), String::new(), 0, 0);
    for line in log.split(b'\n') {
        match request(&String::from_utf8_lossy(&line?)) {
            Some((url, taken)) => {
                urls.extend([url, "\n"]);
                seconds.extend([taken, "\n"]);
                counted += 1u64;
            }
            None => skipped += 1u64,
        }
        if urls.len() >= PIECE_BYTES {
            send(con, &mut urls, &mut seconds)?;
        }
    }
    send(con, &mut urls, &mut seconds)?;

    println!("{counted} requests; {skipped} other lines");
    let top: Vec<(String, u64)> = cmd("TOPK.LIST").arg((URLS, "WITHCOUNT")).query(con)?;
    top.iter().for_each(|(url, count)| println!("{count:>9} {}", url.escape_debug()));
    let (p50, p99): (f64, f64) = cmd("TDIGEST.QUANTILE").arg((SECONDS, 0.5, 0.99)).query(con)?;
    println!("p50 {p50:.3} s, p99 {p99:.3} s");
    Ok(cmd("DEL").arg((URLS, SECONDS)).exec(con)?)
}
