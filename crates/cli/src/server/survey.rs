//! What a server is, how it is set, and all the keys that it holds.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use redis::{FromRedisValue, ParsingError, Value};

use super::{Endpoint, Request, Server, parse};

/// A call that looks at so many keys takes well under a millisecond.
const SCAN_COUNT: usize = 1000;

/// The default sections of `INFO`.
pub struct Info(HashMap<String, String>);

impl Info {
    /// Empty if there is no such field.
    pub fn get(&self, field: &str) -> &str {
        self.0.get(field).map_or("", String::as_str)
    }

    pub fn is_cluster(&self) -> bool {
        self.get("cluster_enabled") == "1"
    }

    pub fn is_replica(&self) -> bool {
        matches!(self.get("role"), "slave" | "replica")
    }

    /// Those that have keys.
    fn databases(&self) -> Vec<i64> {
        let numbers = self.0.keys().filter_map(|field| field.strip_prefix("db")?.parse().ok());
        let mut numbers: Vec<_> = numbers.collect();
        numbers.sort_unstable();
        numbers
    }
}

pub struct Key {
    pub name: Vec<u8>,
    pub type_name: String,
}

impl Server {
    pub fn info(&mut self, section: &str) -> Result<Info> {
        let text: String = self.ask("INFO", section)?;
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Ok(Info(fields.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()))
    }

    /// RedisBloom has the same name in `MODULE LIST`, and no bulk commands.
    pub fn is_bloomline(&mut self) -> Result<bool> {
        let reply = self.each(&[Request::keyless("BF.BULKEXISTS", None::<u8>)])?.remove(0);
        Ok(!reply.is_err_and(|refusal| refusal.is_unknown_command()))
    }

    /// The module's settings under their plain names. Redis 6.2 and early RedisBlooms show none.
    pub fn settings(&mut self) -> Result<BTreeMap<String, String>> {
        let mut settings = BTreeMap::new();
        for reply in self.each(&["[bc]f-*", "bf.*"].map(|it| Request::keyless("CONFIG GET", it)))? {
            for (name, value) in parse::<BTreeMap<String, String>>(reply).unwrap_or_default() {
                // The two modules pad a rate differently.
                let value = value.parse::<f64>().map_or(value, |number| number.to_string());
                settings.insert(name.trim_start_matches("bf.").to_owned(), value);
            }
        }
        Ok(settings)
    }

    /// Every primary of a cluster, or else this server.
    pub fn primaries(&mut self) -> Result<Vec<Endpoint>> {
        if !self.info("cluster")?.is_cluster() {
            return Ok(vec![self.endpoint().clone()]);
        }
        let mut primaries = BTreeMap::new();
        for range in self.ask::<Vec<Vec<Value>>>("CLUSTER", "SLOTS")? {
            let node: Vec<Value> = parse(Ok(range.into_iter().nth(2).unwrap_or(Value::Nil)))?;
            let address = Value::Array(node.into_iter().take(2).collect());
            let (host, port): (Option<String>, u16) = parse(Ok(address))?;
            let endpoint = self.endpoint().at(&host.unwrap_or_default(), port);
            primaries.insert(endpoint.to_string(), endpoint);
        }
        Ok(primaries.into_values().collect())
    }

    pub fn types(&mut self, keys: &[impl AsRef<[u8]>]) -> Result<Vec<String>> {
        let requests: Vec<_> = keys.iter().map(|key| Request::bare("TYPE", key.as_ref())).collect();
        self.each(&requests)?.into_iter().map(parse).collect()
    }

    /// Visits the keys of every database on some nodes, a batch at a time. As with `SCAN`, a key can
    /// come twice. `connect` makes the connection that `visit` is given.
    pub fn walk(
        nodes: &[Endpoint],
        connect: impl Fn(Endpoint) -> Result<Self>,
        pattern: &[u8],
        mut visit: impl FnMut(&mut Self, i64, Vec<Key>) -> Result<()>,
    ) -> Result<()> {
        for node in nodes {
            for database in connect(node.clone())?.info("keyspace")?.databases() {
                let (mut server, mut cursor) = (connect(node.in_database(database))?, 0_u64);
                loop {
                    let names: Vec<Vec<u8>>;
                    let words = (cursor, "MATCH", pattern, "COUNT", SCAN_COUNT);
                    (cursor, names) = server.ask("SCAN", words)?;
                    let types = server.types(&names)?;
                    let keys = names.into_iter().zip(types);
                    let keys = keys.map(|(name, type_name)| Key { name, type_name }).collect();
                    visit(&mut server, database, keys)?;
                    if cursor == 0 {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}

/// A reply that is a map, such as that of `BF.STATS`.
pub struct Numbers(HashMap<String, Value>);

impl FromRedisValue for Numbers {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        FromRedisValue::from_redis_value(value).map(Self)
    }
}

impl Numbers {
    pub fn get<T: FromRedisValue>(&self, name: &str) -> Option<T> {
        T::from_redis_value_ref(self.0.get(name)?).ok()
    }
}
