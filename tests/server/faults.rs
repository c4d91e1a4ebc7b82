//! Every family against a plain model, on a primary and a replica that suffer one fault after another.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use harness::{Client, Launch, Server, wait_until};
use redis::{RedisResult, Value};

use crate::frozen::dump_of;
use crate::kinds::{KINDS, Kind, lines};
use crate::sketches::{SKETCHES, Sketch, WINDOWED};

const FROZEN: &str = "frozen";

/// What a key is known to hold: acknowledged adds, less any delete that was so much as sent.
struct Model {
    kind: &'static Kind,
    key: String,
    /// Whether the key is left for an add to create, with whatever the defaults are then.
    implicit: bool,
    items: Vec<u64>,
}

impl Model {
    fn all() -> Vec<Self> {
        let model = |kind: &'static Kind, implicit| Self {
            kind,
            key: format!("{}-{implicit}", kind.name),
            implicit,
            items: Vec::new(),
        };
        let explicit = KINDS.iter().map(|kind| model(kind, false));
        let frozen = Self { key: FROZEN.to_owned(), ..model(&KINDS[0], true) };
        explicit.chain(KINDS[..2].iter().map(|kind| model(kind, true))).chain([frozen]).collect()
    }

    /// An `Err` is a lost connection. Error replies are refusals, which the model must survive.
    fn step(&mut self, c: &mut Client, random: &mut Rng) -> RedisResult<()> {
        let (kind, key) = (self.kind, self.key.as_str());
        let fresh: Vec<u64> = (0..random.usize(1..60)).map(|_| random.u64(..)).collect();
        if self.items.len() > 6000 {
            self.items.clear();
            c.try_call(if random.bool() || key == FROZEN {
                kind.on("RESET", key)
            } else {
                format!("UNLINK {key}")
            })?;
        }
        if !self.implicit && self.items.is_empty() {
            let reserved = c.try_call(format!("{} {}", kind.on("RESERVE", key), kind.settings))?;
            if !["OK", "-ERR item exists"].contains(&harness::text(&reserved).as_str()) {
                return Ok(());
            }
        }
        match random.u8(..100) {
            0..15 if kind.can_delete() => {
                let doomed = self.items.split_off(self.items.len().saturating_sub(fresh.len()));
                c.try_call((kind.on("MDEL", key), doomed))?;
            }
            15 if kind.prefix == "CF" => _ = c.try_call(kind.on("COMPACT", key))?,
            // A rebuild may have been begun, and interrupted, any number of faults ago.
            16 if kind.prefix == "BF" && kind.is_native() => {
                let begun = harness::text(&c.try_call(format!("BF.REBUILD {key} BEGIN"))?);
                if (begun == "OK" || begun.contains("begun already")) && random.bool() {
                    let again = c.try_call(bulk(kind, key, &self.items))?;
                    if matches!(again, Value::Int(_)) {
                        c.try_call(format!("BF.REBUILD {key} COMMIT MINITEMS 0"))?;
                    }
                }
            }
            17..40 => {
                if let Value::Int(_) = c.try_call(bulk(kind, key, &fresh))? {
                    self.items.extend(fresh);
                }
            }
            _ => {
                if let Value::Array(replies) = c.try_call((kind.madd(key), &fresh))? {
                    let stored = |(_, reply): &(_, _)| matches!(reply, Value::Int(0 | 1));
                    self.items.extend(fresh.into_iter().zip(replies).filter(stored).map(|it| it.0));
                }
            }
        }
        Ok(())
    }
}

/// A sketch, and how often it has acknowledged the one item that it is sent. It may have counted more.
struct Counter(&'static Sketch, i64);

impl Counter {
    fn step(&mut self, c: &mut Client, random: &mut Rng) -> RedisResult<()> {
        let (sketch, items) = (self.0, vec!["7".to_owned(); random.usize(1..4)]);
        let reply = match random.bool() {
            true => c.try_call(sketch.add(sketch.name, &items))?,
            false => {
                c.try_call((format!("{}.BULKADD {}", sketch.prefix, sketch.name), lines(&items)))?
            }
        };
        self.1 += if harness::text(&reply).contains('-') { 0 } else { items.len() as i64 };
        Ok(())
    }

    fn counted(&self, c: &mut Client) -> i64 {
        let read = match self.0.prefix {
            "CMS" => "CMS.QUERY @ 7",
            "TOPK" => "TOPK.COUNT @ 7",
            _ => "TDIGEST.RANK @ inf",
        };
        c.get::<(i64,)>(read.replace('@', self.0.name)).0.max(0)
    }
}

/// Copies each filter by a dump while it is written to. What was there first must be in a copy that loads.
fn dump_under_writes(c: &mut Client) {
    for kind in &KINDS {
        let (key, marker) = (format!("{}-false", kind.name), c.now_ms());
        let is_marked =
            |c: &mut Client| c.say(format!("{} {marker}", kind.on("CHECK", &key))) == "[1]";
        c.run("DEL copy");
        let is_there = c.int(("EXISTS", &key)) == 1;
        let insert = format!("{} NOCREATE {marker}", kind.on("BULKADD", &key));
        if !(is_there && matches!(c.call(insert), Value::Int(_))) {
            continue;
        }
        let mut iterator = 0;
        while let Ok((next @ 1.., bytes)) =
            redis::from_redis_value(c.call((kind.on("SCANDUMP", &key), iterator)))
            && c.loadchunk(kind.prefix, "copy", &(next, bytes)) == "OK"
        {
            iterator = next;
        }
        // The writer may have emptied the key meanwhile.
        if is_marked(c) {
            assert_ne!(c.say(format!("{} {marker}", kind.on("CHECK", "copy"))), "[0]", "{key}");
        }
    }
}

fn bulk(kind: &Kind, key: &str, items: &[u64]) -> (String, String) {
    (kind.on("BULKADD", key), items.iter().map(|item| format!("{item}\n")).collect())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillPrimary,
    KillReplica,
    Rewrite { preamble: bool },
    KillDuringRewrite,
    BackgroundSave,
    Resync { diskless: bool },
    Failover,
    ChangeSettings,
    Maxmemory,
    DumpUnderWrites,
    DefragmentDuringSave,
    FailedAllocations,
}

const FAULTS: [Fault; 16] = [
    Fault::Rewrite { preamble: false },
    Fault::KillPrimary,
    Fault::Rewrite { preamble: true },
    Fault::KillPrimary,
    Fault::KillReplica,
    Fault::KillDuringRewrite,
    Fault::BackgroundSave,
    Fault::Resync { diskless: false },
    Fault::Resync { diskless: true },
    Fault::Failover,
    Fault::ChangeSettings,
    Fault::Maxmemory,
    Fault::DumpUnderWrites,
    Fault::DefragmentDuringSave,
    Fault::FailedAllocations,
    Fault::KillPrimary,
];

fn random_settings(random: &mut Rng) -> [(&'static str, String); 6] {
    [
        ("bf-initial-size", random.u32(1..2000).to_string()),
        ("bf-expansion-factor", random.u32(1..4).to_string()),
        ("bf-format", ["v1", "redisbloom"][random.usize(..2)].to_owned()),
        ("cf-error-rate", ["0", "0.01"][random.usize(..2)].to_owned()),
        ("cf-bucket-size", random.u32(1..5).to_string()),
        ("bf-max-filter-bytes", ["4000", "4gb", "4gb"][random.usize(..3)].to_owned()),
    ]
}

fn restart_with_other_settings(server: &mut Server, random: &mut Rng) {
    let settings = random_settings(random).map(|(name, value)| format!("{name} {value}"));
    server.launch = server.launch.clone().settings(&settings.join(" "));
    server.restart();
}

fn inject(fault: Fault, primary: &mut Server, replica: &mut Server, random: &mut Rng) {
    let yes_no = |yes| if yes { "yes" } else { "no" };
    let mut c = primary.client();
    match fault {
        Fault::KillPrimary => restart_with_other_settings(primary, random),
        Fault::KillReplica => {
            restart_with_other_settings(replica, random);
            replica.follow(primary);
        }
        Fault::Rewrite { preamble } => {
            c.ok(format!("CONFIG SET aof-use-rdb-preamble {}", yes_no(preamble)));
            c.rewrite_aof();
        }
        Fault::KillDuringRewrite => {
            c.wait_for_children();
            c.run("BGREWRITEAOF");
            restart_with_other_settings(primary, random);
        }
        Fault::BackgroundSave => {
            c.wait_for_children();
            c.run("BGSAVE");
            c.wait_for_children();
            assert_eq!(c.info("rdb_last_bgsave_status"), "ok");
        }
        Fault::Resync { diskless } => {
            c.ok(format!("CONFIG SET repl-diskless-sync {}", yes_no(diskless)));
            let load = if diskless { "swapdb" } else { "disabled" };
            replica.client().ok(format!("CONFIG SET repl-diskless-load {load}"));
            let full_syncs = c.info_number("sync_full");
            c.ok("DEBUG CHANGE-REPL-ID");
            c.run("CLIENT KILL TYPE replica");
            wait_until("a full resync", || c.info_number("sync_full") > full_syncs);
        }
        Fault::Failover => {
            wait_until("the failover starts", || c.say("FAILOVER") == "OK");
            wait_until("the roles are swapped", || {
                c.info("master_failover_state") == "no-failover" && c.info("role") == "slave"
            });
            std::mem::swap(primary, replica);
        }
        Fault::ChangeSettings => {
            for (name, value) in random_settings(random) {
                match c.setting(name) {
                    Some(name) => c.ok(format!("CONFIG SET {name} {value}")),
                    None => return restart_with_other_settings(primary, random),
                }
            }
        }
        Fault::Maxmemory => {
            c.ok("CONFIG RESETSTAT");
            c.ok("CONFIG SET maxmemory 100kb");
            wait_until("a write is refused", || c.say("INFO errorstats").contains("errorstat_OOM"));
            c.ok("CONFIG SET maxmemory 0");
        }
        Fault::DumpUnderWrites => dump_under_writes(&mut c),
        Fault::DefragmentDuringSave => {
            let eager = ["ignore-bytes 1", "threshold-lower 0", "cycle-min 50", "cycle-max 50"];
            eager.iter().for_each(|setting| c.ok(format!("CONFIG SET active-defrag-{setting}")));
            if c.say("CONFIG SET activedefrag yes") == "OK" {
                for _ in ["before the save", "after it"] {
                    let visits = |c: &mut Client| {
                        ["hits", "misses"].map(|it| c.info(&format!("active_defrag_{it}")))
                    };
                    let before = visits(&mut c);
                    wait_until("defragmentation runs", || visits(&mut c) != before);
                    inject(Fault::BackgroundSave, primary, replica, random);
                }
                c.ok("CONFIG SET activedefrag no");
            }
        }
        // Redis 6.2 has no allocation that may fail.
        Fault::FailedAllocations if c.is_at_least(7, 0) && primary.cap_address_space(300 << 20) => {
            c.call("BF.RESERVE steep 1e-9 10000 EXPANSION 30000");
            for absurd in ["BF.RESERVE huge 1e-9 1000000000", "CMS.INITBYDIM huge 200000000 4"] {
                c.fails(absurd, "");
            }
            c.fails(("BF.BULKADD steep NOCREATE", lines(&harness::items("", 0..11_000))), "");
            c.run("DEL steep");
            primary.cap_address_space(1 << 50);
        }
        Fault::FailedAllocations => {}
    }
}

fn endure(seed: u64, faults: usize) {
    let mut random = Rng::with_seed(seed);
    let launch = Launch::bloomline().durable().config("repl-ping-replica-period 1");
    let (mut primary, mut replica) = (launch.clone().start(), launch.start());
    replica.follow(&primary);
    primary.client().load("BF", FROZEN, &dump_of(0.001, 0, &harness::items("listed", 0..1000)));
    let mut counters: Vec<_> = SKETCHES
        .iter()
        .chain(&WINDOWED)
        .filter(|it| it.name != "narrow-cms")
        .map(|it| Counter(it, 0))
        .collect();
    counters.iter().for_each(|it| it.0.create(&mut primary.client(), it.0.name));
    let (mut models, mut gauges, mut checked) = (Model::all(), BTreeMap::new(), 0);
    for round in 0..faults {
        // Each fault once, then at random.
        let fault = FAULTS.get(round).copied().unwrap_or_else(|| random.choice(FAULTS).unwrap());
        let (mut writer, mut writer_random, done) =
            (primary.client(), random.fork(), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    let index = writer_random.usize(..models.len());
                    let counter = writer_random.choice(&mut counters).unwrap();
                    let counted = counter.step(&mut writer, &mut writer_random);
                    if counted
                        .and_then(|()| models[index].step(&mut writer, &mut writer_random))
                        .is_err()
                    {
                        break;
                    }
                }
            });
            std::thread::sleep(Duration::from_millis(random.u64(50..250)));
            let injection = || inject(fault, &mut primary, &mut replica, &mut random);
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(injection));
            done.store(true, Relaxed);
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        });

        let context = format!("seed {seed}, round {round}, after {fault:?}");
        let mut c = primary.client();
        for Model { kind, key, items, .. } in &models {
            assert_eq!(c.trues(&kind.on("MEXISTS", key), items), items.len(), "{key}: {context}");
            checked += items.len();
        }
        wait_until("the replica is back", || c.info_number("connected_slaves") == 1);
        replica.catch_up(&primary);
        let mut copy = replica.client();
        for counter in &counters {
            assert!(counter.counted(&mut c) >= counter.1, "{}: {context}", counter.0.name);
            assert_eq!(counter.counted(&mut copy), counter.counted(&mut c), "{context}");
        }
        // A snapshot holds a digest folded, so a replica's nodes may differ.
        for key in c.get::<Vec<String>>("KEYS *").iter().filter(|&key| key != "tdigest") {
            assert_eq!(copy.digest_of(key), c.digest_of(key), "{key}: {context}");
        }
        assert_eq!(copy.int("DBSIZE"), c.int("DBSIZE"), "{context}");
        *gauges.entry(fault).or_insert(0) += 1;
    }
    assert!(checked > 100 * faults, "the writer hardly ran");
    println!("seed {seed}: {faults} faults, {checked} checks of acknowledged items, none missing");
    println!("{gauges:?}");
}

#[test]
fn no_acknowledged_item_is_lost_to_any_fault() {
    endure(1, FAULTS.len());
}

#[test]
#[ignore = "takes minutes: make soak"]
fn soak() {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    endure(number("SEED", 2), number("FAULTS", 250) as usize);
}
