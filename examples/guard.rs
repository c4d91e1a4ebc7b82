//! A filter that spares a database the lookups of keys that don't exist (docs/jobs/guard.md).

use anyhow::{Result, ensure};
use bloomline_client::{Client, Mirror, OpenOptions, ReplaceOptions};
use clap::Parser;

#[derive(Parser)]
struct Options {
    #[arg(long, default_value = "redis://127.0.0.1:6379/")]
    url: String,
    #[arg(long, default_value_t = 100_000)]
    rows: i64,
    #[arg(long, default_value_t = 50_000)]
    lookups: u32,
}

const KEY: &str = "example:guard";

struct Users {
    database: rusqlite::Connection,
    /// It answers true while its key is missing or not ready, so the database is then asked.
    guard: Mirror,
    queries: u32,
}

impl Users {
    fn in_database(&self, id: i64) -> Result<bool> {
        Ok(self.database.prepare_cached("SELECT 1 FROM users WHERE id = ?")?.exists([id])?)
    }

    fn exists(&mut self, id: i64) -> Result<bool> {
        if !self.guard.contains(id.to_string())? {
            return Ok(false);
        }
        self.queries += 1;
        self.in_database(id)
    }

    /// The filter hears of a row after it is committed. A load that began before then keeps the add,
    /// and one that begins later reads the row.
    fn insert(&mut self, id: i64) -> Result<()> {
        self.database.execute("INSERT INTO users VALUES (?)", [id])?;
        self.guard.add(id.to_string())?;
        Ok(())
    }

    /// Does the first load, the recovery from an eviction or a failover, and the periodic clean-up.
    fn load(&mut self, meanwhile: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        // The table is known to be whole, so the list may shrink by any amount.
        let options = ReplaceOptions { min_items: Some(1), ..ReplaceOptions::default() };
        let mut fresh = self.guard.filter().replace_with(&options)?;
        let ids: Vec<String> = (self.database.prepare("SELECT CAST(id AS TEXT) FROM users")?)
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        meanwhile(self)?;
        fresh.add_many(&ids)?;
        fresh.commit()?;
        // The answers are right without this. It only waits until they come from the copy again.
        Ok(self.guard.sync()?)
    }

    /// Nine lookups in ten are for ids that never existed. Every answer is compared with the truth.
    fn serve(&mut self, phase: &str, options: &Options) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut wrong = 0;
        self.queries = 0;
        let traffic = (0..options.lookups).map(|_| random.i64(0..10 * options.rows));
        let asked_before = self.guard.stats().server_lookups;
        for id in traffic.chain(-3..0) {
            wrong += u32::from(self.exists(id)? != self.in_database(id)?);
        }
        let saved = 100.0 * (1.0 - f64::from(self.queries) / f64::from(options.lookups + 3));
        let asked = self.guard.stats().server_lookups - asked_before;
        println!(
            "{phase:<30} {:>6} queries, {saved:>4.1}% saved, {asked:>6} calls to Redis, wrong answers: {wrong}",
            self.queries
        );
        ensure!(wrong == 0, "the guard turned away a row that exists");
        Ok(())
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let folder = tempfile::tempdir()?;
    let database = rusqlite::Connection::open(folder.path().join("users.db"))?;
    database.execute("CREATE TABLE users (id INTEGER PRIMARY KEY)", [])?;
    database.execute(
        "WITH RECURSIVE ids(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids LIMIT ?)
         INSERT INTO users SELECT id FROM ids",
        [options.rows],
    )?;
    let mut redis = redis::Client::open(options.url.as_str())?.get_connection()?;
    let mut evict = || redis::cmd("DEL").arg(KEY).exec(&mut redis);
    evict()?;

    let as_guard = OpenOptions { guard: true, ..OpenOptions::default() };
    let guard = Client::connect(&options.url)?.open_with(KEY, &as_guard)?.mirror()?;
    let mut users = Users { database, guard, queries: 0 };
    users.load(|users| {
        users.insert(-1).and_then(|()| users.serve("during the first load", &options))
    })?;
    users.serve("guarded", &options)?;

    evict()?;
    users.insert(-2)?;
    users.serve("after an eviction", &options)?;
    users.load(|_| Ok(()))?;
    users.serve("recovered", &options)?;

    users.database.execute("DELETE FROM users WHERE id > 0 AND id % 2 = 0", [])?;
    users.load(|users| {
        users.insert(-3).and_then(|()| users.serve("half deleted, during a reload", &options))
    })?;
    users.serve("reloaded", &options)?;
    Ok(evict()?)
}
