//! The kinds of filter, for tests that hold for all of them.

use harness::{Client, items};

pub struct Kind {
    /// Also the key that tests give it.
    pub name: &'static str,
    pub prefix: &'static str,
    pub type_name: &'static str,
    /// What follows `RESERVE key`. Those that can grow do so within [`FILL`] items.
    pub settings: &'static str,
}

pub const FILL: usize = 3000;

#[rustfmt::skip]
pub const KINDS: [Kind; 8] = [
    Kind { name: "bloom", prefix: "BF", type_name: "BLbloom--", settings: "0.001 100" },
    Kind { name: "cuckoo", prefix: "CF", type_name: "BLcuckoo-", settings: "100 ERROR 0.001" },
    Kind { name: "counting", prefix: "CBF", type_name: "BLcount--", settings: "0.001 50000" },
    Kind { name: "window", prefix: "WBF", type_name: "BLwindow-", settings: "0.001 1000 86400" },
    Kind { name: "rb-bloom", prefix: "BF", type_name: "MBbloom--", settings: "0.001 100 FORMAT REDISBLOOM" },
    Kind { name: "rb-cuckoo", prefix: "CF", type_name: "MBbloomCF", settings: "256 BUCKETSIZE 4 EXPANSION 2" },
    Kind { name: "v1-bloom", prefix: "BF", type_name: "BLbloom--", settings: "0.001 100 FORMAT V1" },
    Kind { name: "v1-window", prefix: "WBF", type_name: "BLwindow-", settings: "0.001 1000 86400 FORMAT V1" },
];

impl Kind {
    pub fn is_native(&self) -> bool {
        self.type_name.starts_with("BL")
    }

    /// Tells whether the kind grows in an elastic table, and not by whole layers.
    pub fn is_elastic(&self) -> bool {
        ["bloom", "window"].contains(&self.name)
    }

    pub fn can_delete(&self) -> bool {
        ["CF", "CBF"].contains(&self.prefix)
    }

    /// `X.verb key`.
    pub fn on(&self, verb: &str, key: &str) -> String {
        format!("{}.{verb} {key}", self.prefix)
    }

    /// `X.verb` on the kind's own key.
    pub fn verb(&self, verb: &str) -> String {
        self.on(verb, self.name)
    }

    /// The command that takes a list of items to add.
    pub fn madd(&self, key: &str) -> String {
        if self.prefix == "CF" { self.on("INSERT", key) + " ITEMS" } else { self.on("MADD", key) }
    }

    pub fn reserve(&self, client: &mut Client) {
        client.ok(format!("{} {}", self.verb("RESERVE"), self.settings));
    }

    pub fn fill(&self, client: &mut Client) {
        self.reserve(client);
        client.trues(&self.madd(self.name), &members());
    }

    #[track_caller]
    pub fn assert_filled(&self, client: &mut Client, key: &str) {
        assert_eq!(client.say(("TYPE", key)), self.type_name);
        assert_eq!(client.trues(&self.on("CHECK", key), &members()), FILL, "{}", self.name);
    }
}

pub fn members() -> Vec<String> {
    items("member", 0..FILL)
}

pub fn fill_all(client: &mut Client) {
    KINDS.iter().for_each(|kind| kind.fill(client));
}

/// The share of `count` items, never added, that test positive.
pub fn measured_rate(client: &mut Client, prefix: &str, key: &str, count: u64) -> f64 {
    let records: Vec<u8> = (0..count).flat_map(|number| (!number).to_le_bytes()).collect();
    client.int((format!("{prefix}.BULKEXISTS {key} WIDTH 8"), records)) as f64 / count as f64
}

pub fn lines(items: &[String]) -> String {
    items.join("\n")
}
