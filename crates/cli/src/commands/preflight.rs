//! `preflight`: what a move from RedisBloom needs, and what would stop it (docs/migrating.md).

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use crate::report::{self, counted, names};
use crate::server::family::{self, Family};
use crate::server::survey::{Info, Key, Numbers};
use crate::server::{Request, Server, parse};

/// Report what a RedisBloom server holds, and what its move to Bloomline needs
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if something would stop the move. It changes nothing.

Example:
  bloomline preflight redis://old-host:6379")]
pub struct Preflight {
    /// The RedisBloom server, or any node of its cluster
    #[arg(value_name = "URL")]
    pub server_url: String,
}

const BUILT_IN_TYPES: [&str; 7] = ["none", "string", "list", "set", "zset", "hash", "stream"];
/// RedisBloom reads a key of such a name as an option of the commands that Bloomline propagates.
const OPTION_NAMES: [&str; 4] = ["nonscaling", "expansion", "bucketsize", "maxiterations"];
/// The default of `bf-max-filter-bytes`.
const LARGEST_FILTER: u64 = 4 << 30;
/// The default of `proto-max-bulk-len`, which bounds `MIGRATE`.
const LARGEST_MIGRATION: u64 = 512 << 20;
/// As `MODULE LIST` gives RedisBloom 2.2.0 and 2.2.11.
const CUCKOO_HASH_CHANGED: u64 = 20200;
const CUCKOO_DUMP_CHANGED: u64 = 20211;

#[derive(Default)]
struct Holdings {
    /// Keys and bytes, by type and database.
    ours: BTreeMap<(String, i64), (u64, u64)>,
    other_types: BTreeSet<String>,
    largest: u64,
    named_as_options: Vec<Vec<u8>>,
}

impl Holdings {
    fn note(&mut self, node: &mut Server, database: i64, keys: Vec<Key>) -> Result<()> {
        let (ours, others): (Vec<_>, _) =
            keys.into_iter().partition(|it| family::is_ours(&it.type_name));
        let other_types = others.into_iter().map(|key| key.type_name);
        self.other_types.extend(other_types.filter(|it| !BUILT_IN_TYPES.contains(&it.as_str())));
        let requests: Vec<_> =
            ours.iter().map(|key| Request::bare("MEMORY USAGE", &key.name)).collect();
        for (key, usage) in ours.into_iter().zip(node.each(&requests)?) {
            let Some(bytes) = parse::<Option<u64>>(usage)? else { continue };
            let total = self.ours.entry((key.type_name, database)).or_default();
            (*total, self.largest) = ((total.0 + 1, total.1 + bytes), self.largest.max(bytes));
            if OPTION_NAMES.iter().any(|name| key.name.eq_ignore_ascii_case(name.as_bytes())) {
                self.named_as_options.push(key.name);
            }
        }
        Ok(())
    }

    fn has(&self, type_name: &str) -> bool {
        self.ours.keys().any(|(held, _)| held == type_name)
    }

    fn lines(&self) -> Vec<String> {
        let row = |((type_name, database), (keys, bytes)): (&(String, i64), &(u64, u64))| {
            let family = Family::of_type(type_name).map_or("loading", Family::name);
            let (keys, bytes) = (counted(*keys, "key"), counted(*bytes, "byte"));
            vec![format!("db {database}"), family.to_owned(), type_name.clone(), keys, bytes]
        };
        report::table(&self.ours.iter().map(row).collect::<Vec<_>>(), 3).collect()
    }
}

/// All that is known of the old server.
struct Old {
    info: Info,
    /// Their versions, by name.
    modules: BTreeMap<String, u64>,
    settings: BTreeMap<String, String>,
    /// Users who may only read, or only write, some keys.
    one_way_users: Vec<String>,
    holdings: Holdings,
}

impl Old {
    fn survey(server: &mut Server) -> Result<Self> {
        let info = server.info("default")?;
        let modules = server.ask::<Vec<Numbers>>("MODULE", "LIST")?;
        let modules = modules.iter().filter_map(|it| it.get("name").zip(it.get("ver"))).collect();
        let rules: Vec<String> = server.ask("ACL", "LIST").unwrap_or_else(|why| {
            report::message(format!("the users were not looked at: {why}"));
            Vec::new()
        });
        let rules = rules.iter().filter(|rule| rule.contains(" %R~") || rule.contains(" %W~"));
        let one_way_users =
            rules.filter_map(|it| it.split(' ').nth(1)).map(str::to_owned).collect();
        let mut holdings = Holdings::default();
        Server::walk(&server.primaries()?, Server::connect, b"*", |node, database, keys| {
            holdings.note(node, database, keys)
        })?;
        Ok(Self { info, modules, settings: server.settings()?, one_way_users, holdings })
    }

    fn server(&self) -> String {
        match self.info.get("valkey_version") {
            "" => format!("Redis {}", self.info.get("redis_version")),
            version => format!("Valkey {version}"),
        }
    }

    fn is_before(&self, version: u64) -> bool {
        self.modules.get("bf").is_some_and(|&own| own < version)
    }

    fn steps(&self) -> Vec<String> {
        let mut steps = vec![format!(
            "Run {} or later (at least Redis 6.2), with Bloomline in RedisBloom's place. In the \
             official Redis 8 image, replace redisbloom.so in /usr/local/lib/redis/modules.",
            self.server()
        )];
        let mut settings = self.settings.clone();
        settings.insert("bf-format".into(), "redisbloom".into());
        if self.holdings.largest > LARGEST_FILTER / 4 {
            // Room for the next layer, which is at least twice as large.
            let bytes = self.holdings.largest.saturating_mul(4).next_multiple_of(1 << 30);
            settings.insert("bf-max-filter-bytes".into(), format!("{}gb", bytes >> 30));
        }
        let words: Vec<_> =
            settings.iter().map(|(name, value)| format!("{name} {value}")).collect();
        steps.push(format!("Load it so: loadmodule /path/to/libbloomline.so {}", words.join(" ")));
        if self.settings.is_empty() {
            steps.push("This server does not show its module's settings: add the arguments of its loadmodule line.".into());
        }
        steps.push("Keep bf-format redisbloom until the last RedisBloom node is gone.".into());
        let others: Vec<_> = self.modules.keys().filter(|name| *name != "bf").collect();
        if !others.is_empty() {
            let others = names(&others);
            steps.push(format!("Keep the other modules, even if they have no keys, since an RDB file can hold their own data: {others}."));
        }
        steps
    }

    fn cautions(&self) -> Vec<String> {
        let Holdings { largest, named_as_options, other_types, .. } = &self.holdings;
        let other_types = names(&other_types.iter().collect::<Vec<_>>());
        let cautions = [
            (!self.modules.contains_key("bf"), "RedisBloom is not loaded here.".to_owned()),
            (!other_types.is_empty(), format!("Keys of these types need their own modules: {other_types}.")),
            (
                self.info.is_cluster() && *largest > LARGEST_MIGRATION,
                "A key is over 512 MB, so resharding needs a higher proto-max-bulk-len.".to_owned(),
            ),
            (
                !named_as_options.is_empty(),
                format!(
                    "RedisBloom cannot follow Bloomline's creation of keys named as options: {}.",
                    names(named_as_options)
                ),
            ),
            (
                self.is_before(CUCKOO_DUMP_CHANGED) && self.holdings.has("MBbloomCF"),
                "This RedisBloom's cuckoo chunks are in an older layout: move by replication or an \
                 RDB file, not by SCANDUMP or an AOF without a preamble.".to_owned(),
            ),
            (
                !self.one_way_users.is_empty(),
                format!(
                    "Bloomline enforces %R~ and %W~ key patterns more strictly; try the commands of \
                     these users with ACL DRYRUN: {}.",
                    names(&self.one_way_users)
                ),
            ),
        ];
        applying(cautions)
    }

    fn obstacles(&self) -> Vec<String> {
        applying([
            (
                self.is_before(CUCKOO_HASH_CHANGED) && self.holdings.has("MBbloomCF"),
                "Cuckoo filters of RedisBloom 2.0 or earlier were hashed differently, and are \
                 refused. Delete them, and load their items again after the move."
                    .to_owned(),
            ),
            (
                self.holdings.other_types.contains("bloomfltr"),
                "valkey-bloom's keys (bloomfltr) cannot be opened, nor its replication stream \
                 followed. Load their items into the new server with `bloomline load`."
                    .to_owned(),
            ),
        ])
    }
}

fn applying(findings: impl IntoIterator<Item = (bool, String)>) -> Vec<String> {
    findings.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect()
}

impl Preflight {
    pub fn run(&self, mut server: Server) -> Result<()> {
        let old = Old::survey(&mut server)?;
        let (kind, obstacles) =
            (if old.info.is_cluster() { "cluster" } else { "server" }, old.obstacles());
        let mut text = format!("{}: a {kind} of {}\n", server.endpoint(), old.server());
        let holdings = Some(old.holdings.lines()).filter(|lines| !lines.is_empty());
        for (title, lines) in [
            ("It holds", holdings.unwrap_or(vec!["no filter or sketch".to_owned()])),
            ("On the new server", old.steps()),
            ("Take care", old.cautions()),
            ("What stops the move", obstacles.clone()),
        ] {
            if !lines.is_empty() {
                text += &format!("\n{title}:\n  {}\n", lines.join("\n  "));
            }
        }
        if obstacles.is_empty() {
            text += "\nNothing stops the move.";
        }
        let printed = report::print(text.trim_end());
        ensure!(obstacles.is_empty(), "the move is not possible as things are");
        printed
    }
}
