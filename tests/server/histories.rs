//! Any history that a filter accepts can be saved, loaded, dumped and restored, with the same answers.
//!
//! Two servers get the same seeded commands. One keeps the key in memory throughout. The other sends
//! it through a stored form every few commands. Every reply of the two must be equal.

use Start::Command;
use fastrand::Rng;
use harness::{Client, Dump, Launch, items};

use crate::frozen::dump_of;
use crate::kinds::lines;

const SEEDS: usize = 3;
const STEPS: usize = 40;
/// Items are the numbers below this, so that repeats and deletes of live items are common.
const ITEMS: usize = 600;

/// How a history's key `k` comes to exist.
#[derive(Clone, Copy, Debug)]
enum Start {
    /// The rest of a command after the prefix. `RATE`, `SIZE` and `FACTOR` stand for random values.
    Command(&'static str),
    Frozen,
}

struct History<'a> {
    prefix: &'a str,
    steady: Client,
    stored: Client,
    random: Rng,
    /// The chunks that an unfinished `LOADCHUNK` still lacks.
    unsent: Dump,
    /// The commands so far, for the message of a failure.
    log: Vec<String>,
}

impl History<'_> {
    /// Sends a command to both servers. It may be refused, as long as both refuse it alike.
    fn send(&mut self, rest: &str) -> String {
        let command = format!("{}.{rest}", self.prefix);
        self.log.push(command.chars().take(50).collect());
        let reply = self.steady.say(command.as_str());
        assert_eq!(self.stored.say(command), reply, "{:#?}", self.log);
        reply
    }

    fn begin(&mut self, start: Start) {
        let rate: f64 = self.random.choice([0.25, 0.01, 1e-7, 1e-24]).unwrap();
        let size = self.random.choice([8, 50, 2000]).unwrap();
        match start {
            Start::Command(template) => {
                let command = template
                    .replace("RATE", &format!("{rate:e}"))
                    .replace("SIZE", &size.to_string())
                    .replace("FACTOR", &self.random.u8(..4).to_string());
                assert!(!self.send(&command).starts_with('-'), "{command}");
            }
            Start::Frozen => {
                self.unsent = dump_of(rate.max(1e-9), 0, &items("", 0..size));
                self.load_chunks(usize::MAX);
            }
        }
    }

    fn some_items(&mut self) -> String {
        let (count, copies) =
            (self.random.usize(1..60), self.random.choice([1, 1, 1, 20]).unwrap());
        let item = |_| format!("{} ", self.random.usize(..ITEMS)).repeat(copies);
        (0..count / copies + 1).map(item).collect()
    }

    /// Deletes of items that were never added are accepted too, so they are part of a history.
    fn step(&mut self) {
        if !self.unsent.is_empty() && self.random.bool() {
            return self.load_chunks(1);
        }
        let items = self.some_items();
        let command = match (self.prefix, self.random.u8(..30)) {
            (_, 0) => "RESET k".to_owned(),
            (_, 1..3) if self.unsent.is_empty() => return self.begin_loading_again(),
            ("BF", 3..6) => "REBUILD k BEGIN".to_owned(),
            ("BF", 6..8) => "REBUILD k COMMIT MINITEMS 0".to_owned(),
            ("BF", 8) => "MERGE k k".to_owned(),
            ("CF", 3) => "COMPACT k".to_owned(),
            ("CF", 4..7) => format!("INSERTNX k ITEMS {items}"),
            ("CF" | "CBF", 7..15) => format!("MDEL k {items}"),
            // A generation of these windows lasts 24 years, so the adds fall into three of them.
            ("WBF", roll) => {
                format!("INSERT k AT {} ITEMS {items}", u64::from(roll) * 55_000_000_000)
            }
            _ => format!("INSERT k ITEMS {items}"),
        };
        self.send(&command);
    }

    /// Replaces the key by the first chunk of its own dump.
    fn begin_loading_again(&mut self) {
        self.unsent = self.steady.scandump(self.prefix, "k");
        self.steady.run("DEL k");
        self.stored.run("DEL k");
        self.load_chunks(1);
    }

    fn load_chunks(&mut self, count: usize) {
        self.log.push(format!("LOADCHUNK, {count} of {}", self.unsent.len()));
        let chunks: Dump = self.unsent.drain(..count.min(self.unsent.len())).collect();
        self.steady.load(self.prefix, "k", &chunks);
        self.stored.load(self.prefix, "k", &chunks);
    }

    /// Sends the second server's key through one of the stored forms.
    fn store_and_load(&mut self) {
        let (c, route) = (&mut self.stored, self.random.u8(..20));
        self.log.push(format!("route {route}"));
        match route {
            0 => {
                c.rewrite_aof();
                c.ok("DEBUG LOADAOF");
            }
            1..3 => c.ok("DEBUG LOADAOF"),
            3..7 => c.ok("DEBUG RELOAD"),
            7..13 if self.unsent.is_empty() => {
                let dump = c.scandump(self.prefix, "k");
                c.run("DEL k");
                c.load(self.prefix, "k", &dump);
            }
            13..15 => {
                assert_eq!(c.int("COPY k copy"), 1);
                c.ok("RENAME copy k");
            }
            _ => {
                let payload: Vec<u8> = c.get("DUMP k");
                c.ok(("RESTORE k 0", (payload, "REPLACE")));
            }
        }
    }

    fn compare_answers(&mut self) {
        self.send("STATS k");
        if ["CF", "CBF"].contains(&self.prefix) {
            let item = self.random.usize(..ITEMS);
            self.send(&format!("COUNT k {item}"));
        }
        let command = format!("{}.BULKEXISTS k REPLY FLAGS", self.prefix);
        let asked = lines(&items("", 0..2 * ITEMS));
        let [steady, stored] = [&mut self.steady, &mut self.stored]
            .map(|c| (c.say("TYPE k"), c.say((command.as_str(), &asked)), c.digest_of("k")));
        assert!(steady == stored, "{:#?}", self.log);
    }
}

/// Starts in RedisBloom's format must come last: a server that has loaded such a key goes on to
/// create that format by default.
fn check_histories(prefix: &str, starts: &[Start]) {
    let with_aof = ["appendonly yes", "appendfsync no", "aof-use-rdb-preamble no"];
    let stored = with_aof.into_iter().fold(Launch::bloomline(), Launch::config).start();
    let steady = Launch::bloomline().start();
    for (&start, seed) in starts.iter().flat_map(|it| [it; SEEDS]).zip(0..) {
        let mut history = History {
            prefix,
            steady: steady.client(),
            stored: stored.client(),
            random: Rng::with_seed(seed),
            unsent: Dump::new(),
            log: vec![format!("{start:?} with seed {seed}")],
        };
        history.steady.run("DEL k");
        history.stored.run("DEL k");
        history.begin(start);
        for _ in 0..STEPS {
            if history.random.bool() {
                history.store_and_load();
                history.compare_answers();
            }
            history.step();
        }
        history.load_chunks(usize::MAX);
        history.compare_answers();
    }
}

#[test]
fn native_bloom_filters() {
    let sized = Command("RESERVE k RATE SIZE EXPANSION FACTOR FORMAT V1");
    let first_load = Command("REBUILD k BEGIN ERROR RATE");
    check_histories("BF", &[Command("ADD k 0"), Command("RESERVE k RATE SIZE"), sized, first_load]);
}

#[test]
fn frozen_filters_and_redisblooms_bloom_filters() {
    let redisbloom = Command("RESERVE k RATE SIZE EXPANSION FACTOR FORMAT REDISBLOOM");
    check_histories("BF", &[Start::Frozen, redisbloom]);
}

#[test]
fn cuckoo_filters() {
    let native = Command("RESERVE k SIZE ERROR RATE EXPANSION FACTOR");
    let redisbloom = Command("RESERVE k SIZE EXPANSION 1 FORMAT REDISBLOOM");
    check_histories("CF", &[Command("ADD k 0"), native, native, redisbloom]);
}

#[test]
fn counting_filters() {
    check_histories("CBF", &[Command("RESERVE k RATE SIZE"); 2]);
}

#[test]
fn window_filters() {
    check_histories("WBF", &[Command("RESERVE k RATE SIZE 3000000000"); 2]);
}
