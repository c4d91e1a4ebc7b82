//! An SMS blacklist, checked against a campaign, beside a Redis set (docs/jobs/blacklist.md).

use std::time::Instant;

use anyhow::{Result, ensure};
use bloomline_client::{Client, Family, Settings, SharedFilter};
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

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

fn report(con: &mut Connection, name: &str, key: &str, load: f64, check: f64) -> Result<()> {
    let megabytes = cmd("MEMORY").arg(("USAGE", key)).query::<f64>(con)? / 1e6;
    println!("{name:<14} {megabytes:>7.1} MB, loaded in {load:.2} s, checked in {check:.2} s");
    Ok(())
}

/// Checks each number just before it is messaged, as a sender would, so that even an opt-out during
/// the campaign is obeyed. A mirror makes that affordable.
fn check_one_by_one(filter: &SharedFilter, campaign: &[String], expected: &[bool]) -> Result<()> {
    let local = filter.mirror()?;
    let (blocked, check) = timed(|| {
        Ok(campaign.iter().map(|number| local.contains(number)).collect::<Result<Vec<_>, _>>()?)
    })?;
    ensure!(blocked == expected, "the mirror and the server disagree");
    let opting_out = number(1);
    filter.add(&opting_out)?;
    ensure!(local.contains(&opting_out)?, "the mirror missed an opt-out");
    println!("{:<14} checked one by one through a mirror in {check:.2} s", "");
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    let con = &mut redis::Client::open(options.url.as_str())?.get_connection()?;
    let client = Client::connect(&options.url)?;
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

    // A Bloom filter is the fastest, and has mirrors. A cuckoo filter lets numbers leave the list.
    let kinds =
        [("Bloom filter", Settings::bloom(0.0001)), ("cuckoo filter", Settings::cuckoo(0.0001))];
    for (name, settings) in kinds {
        cmd("DEL").arg(FILTER).exec(con)?;
        let filter =
            client.create(FILTER, &Settings { capacity: Some(options.numbers), ..settings })?;
        let (_, load) = timed(|| Ok(filter.add_many(&blacklist)?))?;
        let (blocked, check) = timed(|| Ok(filter.contains_many(&campaign)?))?;
        report(con, name, FILTER, load, check)?;
        let count = |pair| exact.iter().zip(&blocked).filter(|&(&a, &b)| (a, b) == pair).count();
        let (missed, wronged) = (count((true, false)), count((false, true)));
        println!("{:<14} let through: {missed}, blocked by mistake: {wronged}", "");
        ensure!(missed == 0, "a blacklisted number got through");
        if filter.family() == Family::Bloom {
            check_one_by_one(&filter, &campaign, &blocked)?;
        }
    }

    // Delete only what was added, and only once: anything else can remove another number.
    let (leaving, staying) = blacklist.split_at(blacklist.len() / 100);
    let filter = client.open(FILTER)?;
    filter.delete_many(leaving)?;
    let lingering = filter.contains_many(leaving)?.into_iter().filter(|&it| it).count();
    ensure!(!filter.contains_many(staying)?.contains(&false), "a removal took another number");
    println!("removed {} numbers: {lingering} still blocked, all others kept", leaving.len());
    Ok(cmd("UNLINK").arg((FILTER, SET)).exec(con)?)
}
