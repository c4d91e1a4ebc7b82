//! A crawler's frontier, which queues each URL once and loses none (docs/jobs/crawler.md).

use std::collections::HashSet;

use anyhow::{Result, ensure};
use clap::Parser;
use redis::{Script, cmd};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "redis://127.0.0.1:6379/")]
    url: String,
    #[arg(long, default_value_t = 100_000)]
    pages: u64,
}

/// The hash tag keeps both keys in one cluster slot.
const SEEN: &str = "example:{crawl}:seen";
const QUEUE: &str = "example:{crawl}:queue";

/// Queues each URL that is new and marks it as seen, or does neither. So the script can be sent
/// again after an error, or when its reply is lost.
const DISCOVER: &str = "
for _, url in ipairs(ARGV) do
    if redis.call('BF.CHECK', KEYS[1], url)[1] == 0 then
        redis.call('RPUSH', KEYS[2], url)
        local added = redis.pcall('BF.ADD', KEYS[1], url)
        if type(added) == 'table' then
            redis.call('RPOP', KEYS[2])
            return added
        end
    end
end
";

fn url(page: u64) -> String {
    format!("https://example.com/{page}")
}

/// Stands in for fetching a page. The links form a tree that reaches every page, and some lead back
/// to earlier pages.
fn links(address: &str, pages: u64) -> Result<Vec<String>> {
    let page: u64 = address.rsplit('/').next().unwrap_or_default().parse()?;
    Ok([2 * page + 1, 2 * page + 2, page / 3, 0].map(|target| url(target % pages)).into())
}

fn main() -> Result<()> {
    let options = Options::parse();
    let con = &mut redis::Client::open(options.url)?.get_connection()?;
    cmd("DEL").arg((SEEN, QUEUE)).exec(con)?;
    // A false positive is a page never crawled, along with all that only it links to.
    cmd("BF.RESERVE").arg((SEEN, 1e-9, options.pages)).exec(con)?;
    let discover = Script::new(DISCOVER);
    discover.key((SEEN, QUEUE)).arg(url(0)).invoke::<()>(con)?;

    let (mut crawled, mut retries, mut random) = (HashSet::new(), 0, fastrand::Rng::with_seed(1));
    while let Some(address) = cmd("LPOP").arg(QUEUE).query::<Option<String>>(con)? {
        let found = links(&address, options.pages)?;
        loop {
            discover.key((SEEN, QUEUE)).arg(&found).invoke::<()>(con)?;
            // One reply in ten is taken as lost, after the server has done the work.
            if random.u8(..10) != 0 {
                break;
            }
            retries += 1;
        }
        ensure!(crawled.insert(address), "a page was queued twice");
    }

    println!(
        "crawled {} of {} pages, none twice, despite {retries} lost replies",
        crawled.len(),
        options.pages
    );
    ensure!(crawled.len() as u64 == options.pages, "a page was lost");
    Ok(cmd("DEL").arg(SEEN).exec(con)?)
}
