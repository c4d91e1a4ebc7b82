//! A filter that spares a database the lookups of keys that don't exist (docs/jobs/guard.md).

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use bloomline_core::Filter;
use clap::Parser;
use redis::{RedisError, cmd};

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
    redis: redis::Connection,
    /// A copy of the filter in this process, and the ids that it knows about.
    snapshot: Option<(Filter, RangeInclusive<i64>)>,
    queries: u32,
}

/// The filter is missing, or is being filled for the first time.
fn is_unusable(error: &RedisError) -> bool {
    matches!(error.detail(), Some("not found" | "not ready"))
}

impl Users {
    fn in_database(&self, id: i64) -> Result<bool> {
        Ok(self.database.prepare_cached("SELECT 1 FROM users WHERE id = ?")?.exists([id])?)
    }

    /// `BF.EXISTS` would take an evicted filter for an empty one and turn everybody away.
    fn exists(&mut self, id: i64) -> Result<bool> {
        if let Some((filter, _)) = self.snapshot.as_ref().filter(|(_, known)| known.contains(&id)) {
            let may_exist = filter.contains(id.to_string());
            self.queries += u32::from(may_exist);
            return Ok(may_exist && self.in_database(id)?);
        }
        match cmd("BF.CHECK").arg((KEY, id)).query(&mut self.redis) {
            Ok((false,)) => return Ok(false),
            Err(error) if !is_unusable(&error) => return Err(error.into()),
            _ => {}
        }
        self.queries += 1;
        self.in_database(id)
    }

    /// The filter hears of a row after it is committed: a rebuild that began before has the add,
    /// and one that begins later reads the row.
    fn insert(&mut self, id: i64) -> Result<()> {
        self.database.execute("INSERT INTO users VALUES (?)", [id])?;
        // Without `NOCREATE` this would turn an evicted filter into one that knows a single row.
        match cmd("BF.INSERT").arg((KEY, "NOCREATE", "ITEMS", id)).exec(&mut self.redis) {
            Err(error) if !is_unusable(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// The first load, the recovery from an eviction and the periodic clean-up are all this.
    fn rebuild(&mut self, meanwhile: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let rows: i64 =
            self.database.query_row("SELECT count(*) FROM users", [], |row| row.get(0))?;
        let begin = ("BEGIN", "CAPACITY", rows + rows / 4 + 1, "ERROR", 0.01);
        match cmd("BF.REBUILD").arg(KEY).arg(begin).exec(&mut self.redis) {
            // A job that crashed has left its rebuild open; adding everything again finishes it.
            Err(error) if error.detail().is_some_and(|it| it.contains("begun already")) => {}
            begun => begun?,
        }
        let ids: Vec<String> = (self.database.prepare("SELECT CAST(id AS TEXT) FROM users")?)
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        meanwhile(self)?;
        for piece in ids.chunks(80_000) {
            // Unlike lines, records are taken exactly, whatever an id holds.
            let record = |id: &String| [&(id.len() as u32).to_le_bytes(), id.as_bytes()].concat();
            let records: Vec<u8> = piece.iter().flat_map(record).collect();
            cmd("BF.BULKADD").arg((KEY, "NOCREATE", "PACKED", records)).exec(&mut self.redis)?;
        }
        let commit = ("COMMIT", "MINITEMS", ids.len() * 9 / 10);
        Ok(cmd("BF.REBUILD").arg(KEY).arg(commit).exec(&mut self.redis)?)
    }

    /// A snapshot lacks later adds, so it answers only for the ids that were in use before it.
    fn take_snapshot(&mut self, url: &str) -> Result<()> {
        let ends = "SELECT min(id), max(id) FROM users";
        let known = self.database.query_row(ends, [], |row| Ok(row.get(0)?..=row.get(1)?))?;
        self.snapshot = Some((bloomline_client::Client::connect(url)?.pull(KEY)?, known));
        Ok(())
    }

    /// Nine lookups in ten are for ids that never existed. Every answer is compared with the truth.
    fn serve(&mut self, phase: &str, options: &Options) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut wrong = 0;
        self.queries = 0;
        let traffic = (0..options.lookups).map(|_| random.i64(0..10 * options.rows));
        let later = self.snapshot.as_ref().map(|_| options.rows);
        for id in traffic.chain(-3..0).chain(later) {
            wrong += u32::from(self.exists(id)? != self.in_database(id)?);
        }
        let saved = 100.0 * (1.0 - f64::from(self.queries) / f64::from(options.lookups + 3));
        println!(
            "{phase:<32} {:>6} queries, {saved:>4.1}% saved, wrong answers: {wrong}",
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
    let redis = redis::Client::open(options.url.as_str())?.get_connection()?;
    let mut users = Users { database, redis, snapshot: None, queries: 0 };
    let evict = |users: &mut Users| cmd("DEL").arg(KEY).exec(&mut users.redis);

    evict(&mut users)?;
    users.rebuild(|users| {
        users.insert(-1).and_then(|()| users.serve("during the first load", &options))
    })?;
    users.serve("guarded", &options)?;

    evict(&mut users)?;
    users.insert(-2)?;
    users.serve("after an eviction", &options)?;
    users.rebuild(|_| Ok(()))?;
    users.serve("recovered", &options)?;

    users.database.execute("DELETE FROM users WHERE id > 0 AND id % 2 = 0", [])?;
    users.rebuild(|users| {
        users.insert(-3).and_then(|()| users.serve("half deleted, during a rebuild", &options))
    })?;
    users.serve("rebuilt", &options)?;

    users.take_snapshot(&options.url)?;
    users.insert(options.rows)?;
    users.serve("from a snapshot in the process", &options)?;
    Ok(evict(&mut users)?)
}
