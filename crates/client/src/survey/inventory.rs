//! The facts about a server or a cluster that matter for its move to Bloomline.

use std::collections::{BTreeMap, BTreeSet};

use super::nodes::{Key, settings, walk_primaries};
use crate::connection::{Client, Info, Operation, ReplyMap, parse};
use crate::error::Result;
use crate::key_family::is_module_type;
use crate::progress::{Event, Progress};

/// The server makes every module name its types with this many characters. None of its own has as many.
const MODULE_TYPE_NAME_LEN: usize = 9;
/// RedisBloom reads a key of such a name as an option of the commands that Bloomline propagates.
const OPTION_NAMES: [&str; 4] = ["nonscaling", "expansion", "bucketsize", "maxiterations"];

/// What a server or a cluster runs and holds.
#[derive(Default)]
pub struct Inventory {
    /// Such as "Redis 7.2.4".
    pub server: String,
    pub is_cluster: bool,
    /// Each module's version by its name. Where nodes differ, it is the oldest.
    pub modules: BTreeMap<String, u64>,
    /// The settings of the module named `bf`.
    pub settings: BTreeMap<String, String>,
    /// The users who may only read, or only write, some keys.
    pub one_way_users: Vec<String>,
    pub holdings: Holdings,
}

/// A summary of the keys.
#[derive(Default)]
pub struct Holdings {
    /// The number of filters and sketches, and their bytes, by type and database.
    pub by_type: BTreeMap<(String, i64), (u64, u64)>,
    /// The types that belong to other modules.
    pub foreign_types: BTreeSet<String>,
    /// The bytes of the largest filter or sketch.
    pub largest: u64,
    /// The filters and sketches whose names RedisBloom would take for options.
    pub named_as_options: Vec<Vec<u8>>,
}

impl Inventory {
    /// Surveys every primary. It changes nothing.
    pub fn take(client: &Client, progress: Progress) -> Result<Self> {
        let info: Info = client.ask("INFO", "default")?;
        let server = match info.get("valkey_version") {
            "" => format!("Redis {}", info.get("redis_version")),
            version => format!("Valkey {version}"),
        };
        let mut inventory = Self {
            server,
            is_cluster: info.is_cluster(),
            settings: settings(client),
            one_way_users: one_way_users(client, progress),
            ..Self::default()
        };
        for node in client.primaries()? {
            let modules: Vec<ReplyMap> = client.for_node(&node, 0, false).ask("MODULE", "LIST")?;
            for (name, version) in modules.iter().filter_map(|it| it.get("name").zip(it.get("ver")))
            {
                let oldest = inventory.modules.entry(name).or_insert(version);
                *oldest = version.min(*oldest);
            }
        }
        walk_primaries(client, b"*", |node, database, keys| {
            inventory.holdings.note(node, database, keys)
        })?;
        Ok(inventory)
    }
}

fn one_way_users(client: &Client, progress: Progress) -> Vec<String> {
    let rules: Vec<String> = client.ask("ACL", "LIST").unwrap_or_else(|why| {
        progress(Event::Notice(&format!("the users were not looked at: {why}")));
        Vec::new()
    });
    let rules = rules.iter().filter(|rule| rule.contains(" %R~") || rule.contains(" %W~"));
    rules.filter_map(|rule| rule.split(' ').nth(1)).map(str::to_owned).collect()
}

impl Holdings {
    fn note(&mut self, node: &Client, database: i64, keys: Vec<Key>) -> Result<()> {
        let (ours, others): (Vec<_>, _) =
            keys.into_iter().partition(|it| is_module_type(&it.type_name));
        let other_types = others.into_iter().map(|key| key.type_name);
        self.foreign_types.extend(other_types.filter(|name| name.len() == MODULE_TYPE_NAME_LEN));
        let batch: Vec<_> =
            ours.iter().map(|key| Operation::read_key("MEMORY USAGE", &key.name)).collect();
        for (key, usage) in ours.into_iter().zip(node.send(&batch)) {
            let Some(bytes) = parse::<Option<u64>>(usage)? else { continue };
            let total = self.by_type.entry((key.type_name, database)).or_default();
            (*total, self.largest) = ((total.0 + 1, total.1 + bytes), self.largest.max(bytes));
            if OPTION_NAMES.iter().any(|name| key.name.eq_ignore_ascii_case(name.as_bytes())) {
                self.named_as_options.push(key.name);
            }
        }
        Ok(())
    }

    /// Returns whether there is a filter or sketch of this type.
    pub fn has(&self, type_name: &str) -> bool {
        self.by_type.keys().any(|(held, _)| held == type_name)
    }
}
