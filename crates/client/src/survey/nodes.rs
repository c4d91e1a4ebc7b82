//! Questions for one node, and a walk over all the keys of several.

use std::collections::BTreeMap;

use crate::connection::{Address, Client, Info, NO_ARGUMENTS, Operation, parse};
use crate::error::{ErrorKind, Result};

/// A `SCAN` that looks at this many keys takes well under a millisecond.
const SCAN_COUNT: usize = 1000;

/// A key that a walk has found.
pub struct Key {
    pub name: Vec<u8>,
    pub type_name: String,
}

/// Returns whether the server that the URL leads to runs Bloomline. RedisBloom has the same name in
/// `MODULE LIST`, but no bulk commands. During a move, the nodes of one cluster can differ.
pub fn runs_bloomline(node: &Client) -> Result<bool> {
    match node.ask::<()>("BF.BULKEXISTS", NO_ARGUMENTS) {
        Err(why) if why.kind() == ErrorKind::UnknownCommand => Ok(false),
        Err(why) if !matches!(why.kind(), ErrorKind::Refused | ErrorKind::Permission) => Err(why),
        _ => Ok(true),
    }
}

/// Returns the module's settings under their plain names. Redis 6.2 and early RedisBlooms show none.
pub fn settings(node: &Client) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    for reply in node.send(&["[bc]f-*", "bf.*"].map(|it| Operation::keyless("CONFIG GET", it))) {
        for (name, value) in parse::<BTreeMap<String, String>>(reply).unwrap_or_default() {
            // The two modules pad a rate differently.
            let value = value.parse::<f64>().map_or(value, |number| number.to_string());
            settings.insert(name.trim_start_matches("bf.").to_owned(), value);
        }
    }
    settings
}

/// Visits the keys of every database on some nodes, a batch at a time. As with `SCAN`, a key can
/// come twice. `visit` gets a client for the node and database, which `connect` makes.
pub fn walk(
    nodes: &[Address],
    connect: impl Fn(&Address, i64) -> Client,
    pattern: &[u8],
    mut visit: impl FnMut(&Client, i64, Vec<Key>) -> Result<()>,
) -> Result<()> {
    for node in nodes {
        for database in connect(node, 0).ask::<Info>("INFO", "keyspace")?.databases() {
            let (client, mut cursor) = (connect(node, database), 0_u64);
            loop {
                let names: Vec<Vec<u8>>;
                (cursor, names) =
                    client.ask("SCAN", (cursor, "MATCH", pattern, "COUNT", SCAN_COUNT))?;
                let types = client.types(&names)?;
                let keys =
                    names.into_iter().zip(types).map(|(name, type_name)| Key { name, type_name });
                visit(&client, database, keys.collect())?;
                if cursor == 0 {
                    break;
                }
            }
        }
    }
    Ok(())
}

/// Does what [`walk`] does, on every primary of a client.
pub fn walk_primaries(
    client: &Client,
    pattern: &[u8],
    visit: impl FnMut(&Client, i64, Vec<Key>) -> Result<()>,
) -> Result<()> {
    let connect = |node: &Address, database| client.for_node(node, database, false);
    walk(&client.primaries()?, connect, pattern, visit)
}
