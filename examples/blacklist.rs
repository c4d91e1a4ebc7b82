//! An SMS blacklist, checked against a campaign, beside a Redis set (docs/jobs/blacklist.md).

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use redis::{Connection, cmd};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "redis://127.0.0.1:6379/")]
    url: String,
    #[arg(long, default_value_t = 10_000_000)]
    numbers: u64,
    #[arg(long, default_value_t = 1_000_000)]
    campaign: u64,
}

const FILTER: &str = "example:blacklist";
const SET: &str = "example:blacklist-set";

/// The blacklist holds even numbers only, so the right answers are known.
fn number(index: u64) -> String {
    (13_000_000_000 + index).to_string()
}

/// Sends about a megabyte at a time, so that the server stays responsive.
fn bulk(con: &mut Connection, verb: &str, numbers: &[String]) -> Result<Vec<bool>> {
    let mut answers = Vec::new();
    for piece in numbers.chunks(80_000) {
        let flags: Vec<u8> =
            cmd(verb).arg((FILTER, "REPLY", "FLAGS", piece.join("\n"))).query(con)?;
        answers.extend(flags.iter().map(|&flag| flag == b'1'));
    }
    Ok(answers)
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

fn report(con: &mut Connection, name: &str, key: &str, load: f64, check: f64) -> Result<()> {
    let megabytes = cmd("MEMORY").arg(("USAGE", key)).query::<f64>(con)? / 1e6;
    println!("{name:<14} {megabytes:>7.1} MB, loaded in {load:.2} s, checked in {check:.2} s");
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    let con = &mut redis::Client::open(options.url)?.get_connection()?;
    let blacklist: Vec<_> = (0..options.numbers).map(|index| number(2 * index)).collect();
    // One recipient in twenty is on the list.
    let recipient =
        |index: u64| number(2 * (index % options.numbers) + u64::from(!index.is_multiple_of(20)));
    let campaign: Vec<_> = (0..options.campaign).map(recipient).collect();
    cmd("DEL").arg((FILTER, SET)).exec(con)?;

    let ((), load) = timed(|| {
        Ok(blacklist.chunks(1000).try_for_each(|batch| cmd("SADD").arg((SET, batch)).exec(con))?)
    })?;
    let (exact, check) = timed(|| {
        let batches =
            campaign.chunks(1000).map(|batch| cmd("SMISMEMBER").arg((SET, batch)).query(con));
        Ok(batches.collect::<Result<Vec<Vec<bool>>, _>>()?.concat())
    })?;
    report(con, "Redis set", SET, load, check)?;
    cmd("UNLINK").arg(SET).exec(con)?;

    // A Bloom filter is the fastest. A cuckoo filter lets numbers leave the list again.
    for (name, prefix) in [("Bloom filter", "BF"), ("cuckoo filter", "CF")] {
        cmd("DEL").arg(FILTER).exec(con)?;
        match prefix {
            "BF" => cmd("BF.RESERVE").arg((FILTER, 0.0001, options.numbers)).exec(con)?,
            _ => cmd("CF.RESERVE").arg((FILTER, options.numbers, "ERROR", 0.0001)).exec(con)?,
        }
        let (_, load) = timed(|| bulk(con, &format!("{prefix}.BULKADD"), &blacklist))?;
        let (blocked, check) = timed(|| bulk(con, &format!("{prefix}.BULKEXISTS"), &campaign))?;
        report(con, name, FILTER, load, check)?;
        let count = |pair| exact.iter().zip(&blocked).filter(|&(&a, &b)| (a, b) == pair).count();
        let (missed, wronged) = (count((true, false)), count((false, true)));
        println!("{:<14} let through: {missed}, blocked by mistake: {wronged}", "");
        ensure!(missed == 0, "a blacklisted number got through");
    }

    // Delete only what was added, and only once: anything else can remove another number.
    let (leaving, staying) = blacklist.split_at(blacklist.len() / 100);
    leaving.chunks(1000).try_for_each(|batch| cmd("CF.MDEL").arg((FILTER, batch)).exec(con))?;
    let lingering = bulk(con, "CF.BULKEXISTS", leaving)?.into_iter().filter(|&it| it).count();
    ensure!(
        !bulk(con, "CF.BULKEXISTS", staying)?.contains(&false),
        "a removal took another number"
    );
    println!("removed {} numbers: {lingering} still blocked, all others kept", leaving.len());
    Ok(cmd("DEL").arg(FILTER).exec(con)?)
}
