//! `preflight`: what a move from RedisBloom needs, and what would stop it (docs/migrating.md).

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use bloomline_client::Client;
use bloomline_client::key_family::KeyFamily;
use bloomline_client::survey::{Holdings, Inventory};

use crate::report::{self, counted, names};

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

/// The default of `bf-max-filter-bytes`.
const LARGEST_FILTER: u64 = 4 << 30;
/// The default of `proto-max-bulk-len`, which bounds `MIGRATE`.
const LARGEST_MIGRATION: u64 = 512 << 20;
/// RedisBloom 2.2.0 and 2.2.11, as `MODULE LIST` numbers them.
const CUCKOO_HASH_CHANGED: u64 = 20200;
const CUCKOO_DUMP_CHANGED: u64 = 20211;
/// The settings of valkey-bloom that mean the same as one of Bloomline's.
const VALKEY_BLOOM_SETTINGS: [(&str, &str); 3] = [
    ("bloom-fp-rate", "bf-error-rate"),
    ("bloom-capacity", "bf-initial-size"),
    ("bloom-expansion", "bf-expansion-factor"),
];

/// The advice for moving away from the server that an inventory describes.
struct Advice(Inventory);

impl Advice {
    fn holdings(&self) -> Vec<String> {
        let row = |((type_name, database), (keys, bytes)): (&(String, i64), &(u64, u64))| {
            let family = KeyFamily::of_type(type_name).map_or("loading", KeyFamily::name);
            let (keys, bytes) = (counted(*keys, "key"), counted(*bytes, "byte"));
            vec![format!("db {database}"), family.to_owned(), type_name.clone(), keys, bytes]
        };
        match self.0.holdings.by_type.iter().map(row).collect::<Vec<_>>() {
            rows if rows.is_empty() => vec!["no filter or sketch".to_owned()],
            rows => report::table(&rows, 3).collect(),
        }
    }

    /// valkey-bloom has the same name as RedisBloom in `MODULE LIST`, but other settings.
    fn is_valkey_bloom(&self) -> bool {
        self.0.settings.keys().any(|name| name.starts_with("bloom-"))
    }

    /// Returns the old server's settings as Bloomline takes them.
    fn settings(&self) -> BTreeMap<String, String> {
        if self.is_valkey_bloom() {
            let renamed =
                |(old, new): (&str, &str)| Some((new.into(), self.0.settings.get(old)?.clone()));
            return VALKEY_BLOOM_SETTINGS.into_iter().filter_map(renamed).collect();
        }
        let mut settings = self.0.settings.clone();
        settings.insert("bf-format".into(), "redisbloom".into());
        settings
    }

    /// Returns whether the old server's RedisBloom is older than `version`.
    fn is_before(&self, version: u64) -> bool {
        self.0.modules.get("bf").is_some_and(|&own| own < version)
    }

    fn steps(&self) -> Vec<String> {
        let place = match self.is_valkey_bloom() {
            true => "valkey-bloom's place.",
            false => {
                "RedisBloom's place. In the official Redis 8 image, replace redisbloom.so in \
                 /usr/local/lib/redis/modules."
            }
        };
        let server = &self.0.server;
        let mut steps =
            vec![format!("Run {server} or later (at least Redis 6.2), with Bloomline in {place}")];
        let mut settings = self.settings();
        if self.0.holdings.largest > LARGEST_FILTER / 4 {
            // Room for the next layer, which is at least twice as large.
            let bytes = self.0.holdings.largest.saturating_mul(4).next_multiple_of(1 << 30);
            settings.insert("bf-max-filter-bytes".into(), format!("{}gb", bytes >> 30));
        }
        let words: Vec<_> =
            settings.iter().map(|(name, value)| format!("{name} {value}")).collect();
        steps.push(format!("Load it so: loadmodule /path/to/libbloomline.so {}", words.join(" ")));
        if self.0.settings.is_empty() {
            steps.push("This server does not show its module's settings: add the arguments of its loadmodule line.".into());
        }
        if !self.is_valkey_bloom() {
            steps.push("Keep bf-format redisbloom until the last RedisBloom node is gone.".into());
        }
        let others: Vec<_> = self.0.modules.keys().filter(|name| *name != "bf").collect();
        if !others.is_empty() {
            let others = names(&others);
            steps.push(format!("Keep the other modules, even if they have no keys, since an RDB file can hold their own data: {others}."));
        }
        steps
    }

    fn cautions(&self) -> Vec<String> {
        let Holdings { largest, named_as_options, foreign_types, .. } = &self.0.holdings;
        // valkey-bloom cannot be loaded beside Bloomline, so its type is an obstacle instead.
        let foreign_types = foreign_types.iter().filter(|name| *name != "bloomfltr");
        let foreign_types = names(&foreign_types.collect::<Vec<_>>());
        let cautions = [
            (!self.0.modules.contains_key("bf"), "RedisBloom is not loaded here.".to_owned()),
            (!foreign_types.is_empty(), format!("Keys of these types need their own modules: {foreign_types}.")),
            (
                self.0.is_cluster && *largest > LARGEST_MIGRATION,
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
                self.is_before(CUCKOO_DUMP_CHANGED) && self.0.holdings.has("MBbloomCF"),
                "This RedisBloom's cuckoo chunks are in an older layout: move by replication or an \
                 RDB file, not by SCANDUMP or an AOF without a preamble.".to_owned(),
            ),
            (
                !self.0.one_way_users.is_empty(),
                format!(
                    "Bloomline enforces %R~ and %W~ key patterns more strictly; try the commands of \
                     these users with ACL DRYRUN: {}.",
                    names(&self.0.one_way_users)
                ),
            ),
        ];
        applying(cautions)
    }

    fn obstacles(&self) -> Vec<String> {
        applying([
            (
                self.is_before(CUCKOO_HASH_CHANGED) && self.0.holdings.has("MBbloomCF"),
                "Cuckoo filters of RedisBloom 2.0 or earlier were hashed differently, and are \
                 refused. Delete them, and load their items again after the move."
                    .to_owned(),
            ),
            (
                self.0.holdings.foreign_types.contains("bloomfltr"),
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
    pub fn run(&self, client: &Client) -> Result<()> {
        let old = Advice(Inventory::take(client, &report::events())?);
        let (kind, obstacles) =
            (if old.0.is_cluster { "cluster" } else { "server" }, old.obstacles());
        let mut text = format!("{}: a {kind} of {}\n", client.address()?, old.0.server);
        for (title, lines) in [
            ("It holds", old.holdings()),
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

#[test]
fn valkey_bloom_gets_only_settings_that_bloomline_takes() {
    let settings =
        [("bloom-fp-rate", "0.002"), ("bloom-capacity", "500"), ("bloom-use-random-seed", "yes")];
    let settings = settings.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let steps = Advice(Inventory { settings, ..Inventory::default() }).steps().join("\n");
    assert!(steps.ends_with("libbloomline.so bf-error-rate 0.002 bf-initial-size 500"), "{steps}");
    assert!(!steps.contains("RedisBloom"), "{steps}");
}
