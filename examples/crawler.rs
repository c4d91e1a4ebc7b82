//! A crawler's frontier, which queues each URL once and loses none (docs/jobs/crawler.md).

use std::collections::HashSet;

use anyhow::{Result, ensure};
use bloomline_client::{Client, Settings};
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
    let con = &mut redis::Client::open(options.url.as_str())?.get_connection()?;
    cmd("DEL").arg((SEEN, QUEUE)).exec(con)?;
    // A false positive is a page never crawled, along with all that only it links to.
    let settings = Settings { capacity: Some(options.pages), ..Settings::bloom(1e-9) };
    let seen = Client::connect(&options.url)?.create(SEEN, &settings)?.mirror()?;
    let discover = Script::new(DISCOVER);
    discover.key((SEEN, QUEUE)).arg(url(0)).invoke::<()>(con)?;

    let (mut crawled, mut retries, mut random) = (HashSet::new(), 0, fastrand::Rng::with_seed(1));
    let (mut all_links, mut sent_links) = (0, 0);
    while let Some(address) = cmd("LPOP").arg(QUEUE).query::<Option<String>>(con)? {
        let found = links(&address, options.pages)?;
        // Most links are known, and the mirror drops those without a round trip. The script decides
        // about the others, because two crawlers may find the same new link at once.
        let known = seen.contains_many(&found)?;
        let unknown = found.iter().zip(known).filter(|(_, is_known)| !is_known);
        let unknown: Vec<_> = unknown.map(|(link, _)| link).collect();
        (all_links, sent_links) = (all_links + found.len(), sent_links + unknown.len());
        let mut is_done = unknown.is_empty();
        while !is_done {
            discover.key((SEEN, QUEUE)).arg(&unknown).invoke::<()>(con)?;
            // One reply in ten is taken as lost, after the server has done the work.
            is_done = random.u8(..10) != 0;
            retries += u32::from(!is_done);
        }
        ensure!(crawled.insert(address), "a page was queued twice");
    }

    println!(
        "crawled {} of {} pages, none twice, despite {retries} lost replies",
        crawled.len(),
        options.pages
    );
    println!("{sent_links} of {all_links} links had to go to the server");
    ensure!(crawled.len() as u64 == options.pages, "a page was lost");
    Ok(cmd("DEL").arg(SEEN).exec(con)?)
}
