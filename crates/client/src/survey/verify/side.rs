//! One of the two servers or clusters that are compared.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use crate::connection::{Address, Client, Info};
use crate::error::{Result, fail};
use crate::key_family::{is_module_type, is_native_type};
use crate::survey::nodes::{runs_bloomline, settings, walk};

pub struct Side {
    /// "old" or "new".
    pub name: &'static str,
    pub info: Info,
    pub settings: BTreeMap<String, String>,
    /// Whether any of the compared nodes runs Bloomline. Half way through a move, some do and some do not.
    pub has_bloomline: bool,
    /// Whether any of them does not.
    pub has_redisbloom: bool,
    /// Whether a format other than RedisBloom's is in force on any of them.
    pub makes_native_keys: bool,
    /// Counted by [`Self::walk`].
    pub native_keys: u64,
    client: Client,
    address: Address,
    nodes: Vec<Address>,
    databases: RefCell<HashMap<i64, Client>>,
}

impl Side {
    /// Surveys the old side and the new. Whole clusters are compared, except that a cluster's replica
    /// is compared with the one node that the other URL names.
    pub fn both(old: &Client, new: &Client) -> Result<[Self; 2]> {
        let mut sides = [Self::new("old", old)?, Self::new("new", new)?];
        let [old, new] = sides.each_ref().map(|side| side.info.get("run_id"));
        if !old.is_empty() && old == new {
            fail!(InvalidArgument, "both URLs lead to the same server");
        }
        if sides.iter().any(Self::is_cluster_replica) {
            let [old, new] = sides.each_ref().map(|side| side.info.get("master_replid"));
            if old != new {
                fail!(
                    InvalidArgument,
                    "a cluster's replica can be compared only within its own shard"
                );
            }
            sides.iter_mut().for_each(|side| side.nodes = vec![side.address.clone()]);
        }
        if sides[0].nodes.first() == sides[1].nodes.first() {
            fail!(
                InvalidArgument,
                "both URLs lead to the same cluster; name a primary and its replica"
            );
        }
        for side in &mut sides {
            let nodes = side.nodes.iter().map(|node| runs_bloomline(&side.connect(node, 0)));
            let nodes = nodes.collect::<Result<Vec<_>>>()?;
            (side.has_bloomline, side.has_redisbloom) =
                (nodes.contains(&true), nodes.contains(&false));
            for node in &side.nodes {
                let info: Info = side.connect(node, 0).ask("INFO", "bf")?;
                side.makes_native_keys |= !matches!(info.get("bf_format"), "" | "redisbloom");
            }
        }
        Ok(sides)
    }

    fn new(name: &'static str, client: &Client) -> Result<Self> {
        Ok(Self {
            name,
            info: client.ask("INFO", "default")?,
            settings: settings(client),
            has_bloomline: false,
            has_redisbloom: false,
            makes_native_keys: false,
            native_keys: 0,
            client: client.clone(),
            address: client.address()?,
            nodes: client.primaries()?,
            databases: RefCell::default(),
        })
    }

    fn is_cluster_replica(&self) -> bool {
        self.info.is_cluster() && self.info.is_replica()
    }

    fn connect(&self, node: &Address, database: i64) -> Client {
        self.client.for_node(node, database, self.is_cluster_replica())
    }

    /// Returns the client for one database.
    pub fn database(&self, number: i64) -> Client {
        let mut databases = self.databases.borrow_mut();
        databases.entry(number).or_insert_with(|| self.connect(&self.address, number)).clone()
    }

    /// Visits the names of the filters and sketches, and returns how many of them are native.
    pub fn walk(&self, mut visit: impl FnMut(i64, Vec<Vec<u8>>) -> Result<()>) -> Result<u64> {
        let mut native_keys = 0;
        let connect = |node: &Address, database| self.connect(node, database);
        walk(&self.nodes, connect, b"*", |_, database, keys| {
            native_keys += keys.iter().filter(|key| is_native_type(&key.type_name)).count() as u64;
            let ours = keys.into_iter().filter(|key| is_module_type(&key.type_name));
            let names: Vec<_> = ours.map(|key| key.name).collect();
            if names.is_empty() { Ok(()) } else { visit(database, names) }
        })?;
        Ok(native_keys)
    }
}
