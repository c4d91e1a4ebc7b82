//! Replacements under writers and readers that never pause, with loaders that are killed and servers
//! that restart and fail over.
//!
//! The restarts keep an AOF and the failovers are coordinated, so the server keeps every add that it
//! acknowledged. Each of those must therefore be present at all times.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use bloomline_client::connection::Operation;
use bloomline_client::{Client, Options};
use fastrand::Rng;
use harness::{Launch, Server, cluster, items, wait_for_agreement, wait_until};

use crate::run::{Run, Tool, WAYS, lines};

/// The loads alternate between two lists, whose items have these prefixes.
const LISTS: [&str; 2] = ["a", "b"];
const LIST_LENGTH: usize = 2000;
const FIRST_STATES: [&str; 4] = ["missing", "REDISBLOOM", "V1", "V2"];

/// What the threads of one run share.
struct World {
    shards: usize,
    /// Threads hold this for each call, so that the keys can be created again between two calls.
    client: RwLock<Client>,
    /// Writers add `w0`, `w1` and so on. They take the number first, as they would store a row first.
    issued: AtomicUsize,
    acknowledged: Mutex<Vec<String>>,
    is_over: AtomicBool,
}

fn connect(server: &Server) -> Client {
    let mut options = Options::default();
    options.retry_for = Duration::ZERO;
    Client::connect_with(&server.url(), &options).unwrap()
}

impl World {
    fn key(&self, shard: usize) -> String {
        if self.shards == 1 { "k".to_owned() } else { format!("k:{shard}") }
    }

    fn shard_of(&self, item: &str) -> usize {
        crc32fast::hash(item.as_bytes()) as usize % self.shards
    }

    /// Returns how many items of each group one shard has at one moment, and how many it should have.
    fn found<const N: usize>(
        &self,
        client: &Client,
        shard: usize,
        groups: [&[String]; N],
    ) -> Option<[(usize, usize); N]> {
        let groups =
            groups.map(|all| Vec::from_iter(all.iter().filter(|it| self.shard_of(it) == shard)));
        let check = Operation::read("BF.CHECK", self.key(shard).as_bytes(), groups.concat());
        let mut answers = client.call::<Vec<bool>>(check).ok()?.into_iter();
        Some(
            groups
                .map(|own| (answers.by_ref().take(own.len()).filter(|&it| it).count(), own.len())),
        )
    }

    fn write(&self) {
        while !self.is_over.load(SeqCst) {
            let client = self.client.read().unwrap();
            let item = format!("w{}", self.issued.fetch_add(1, SeqCst));
            let key = self.key(self.shard_of(&item));
            let add = Operation::write("BF.INSERT", key.as_bytes(), ("NOCREATE", "ITEMS", &item));
            if client.call::<()>(add).is_ok() {
                self.acknowledged.lock().unwrap().push(item);
            }
        }
    }

    /// A shard that answers must have both ends of one list, and the latest adds.
    fn read(&self) {
        let ends = |list| [items(list, 0..30), items(list, LIST_LENGTH - 30..LIST_LENGTH)].concat();
        let [one, other] = LISTS.map(ends);
        for shard in (0..self.shards).cycle().take_while(|_| !self.is_over.load(SeqCst)) {
            let client = self.client.read().unwrap();
            let latest: Vec<_> =
                self.acknowledged.lock().unwrap().iter().rev().take(40).cloned().collect();
            if let Some(counts) = self.found(&client, shard, [&one, &other, &latest]) {
                let [one, other, latest] = counts.map(|(found, all)| found == all);
                assert!((one || other) && latest, "shard {shard} has {counts:?}");
            }
        }
    }

    /// Deletes the keys and, unless they are to be missing, creates them in a format.
    #[allow(clippy::readonly_write_lock, reason = "the lock keeps the other threads waiting")]
    fn start_again(&self, state: &str) {
        let client = self.client.write().unwrap();
        self.acknowledged.lock().unwrap().clear();
        for shard in 0..self.shards {
            let key = self.key(shard);
            client.call::<()>(Operation::write("DEL", key.as_bytes(), None::<u8>)).unwrap();
            if state != "missing" {
                let options =
                    ("ERROR", 0.00001, "FORMAT", state, "ITEMS", items(LISTS[0], 0..LIST_LENGTH));
                client.call::<()>(Operation::write("BF.INSERT", key.as_bytes(), options)).unwrap();
            }
        }
    }

    /// Returns whether every shard answers, and checks that those which do have every add.
    fn check_adds(&self) -> bool {
        let (client, adds) =
            (self.client.read().unwrap(), self.acknowledged.lock().unwrap().clone());
        let lists = LISTS.map(|list| items(list, 0..LIST_LENGTH));
        let found = (0..self.shards)
            .filter_map(|it| self.found(&client, it, [&adds, &lists[0], &lists[1]]));
        let answering = found.inspect(|counts| {
            let [adds, one, other] = counts.map(|(found, all)| found == all);
            assert!(adds && (one || other), "a shard has {counts:?}");
        });
        answering.count() == self.shards
    }
}

/// Ends the writers and the reader, also when an assertion fails.
struct EndOfRun<'a>(&'a World);

impl Drop for EndOfRun<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

/// Primaries and then their replicas, in the same order.
struct Servers(Vec<Server>);

impl Servers {
    fn start(is_cluster: bool) -> Self {
        if is_cluster {
            return Self(cluster(vec![Launch::bloomline(); 4], 2));
        }
        let pair = [(); 2].map(|()| Launch::bloomline().durable().start());
        pair[1].follow(&pair[0]);
        Self(pair.into())
    }

    fn is_cluster(&self) -> bool {
        self.0.len() > 2
    }

    fn fail_over(&mut self) {
        let replica = self.0.len() / 2;
        let (mut old, mut new) = (self.0[0].client(), self.0[replica].client());
        wait_until("the replica is online", || {
            old.info("slave0").contains("state=online") && new.info("master_link_status") == "up"
        });
        if self.is_cluster() {
            wait_for_agreement(&self.0);
            self.0[replica].take_over();
        } else {
            old.ok("FAILOVER");
        }
        wait_until("the roles have changed", || {
            new.info("role") == "master" && old.info("master_link_status") == "up"
        });
        self.0.swap(0, replica);
        if self.is_cluster() {
            wait_for_agreement(&self.0);
        }
    }

    fn restart(&mut self) {
        self.0[0].restart();
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    None,
    Kill,
    Restart,
    Failover,
}

/// Starts a load, and makes trouble at a random point of its usual duration. Returns how the load
/// ended and how long that took.
fn load(
    world: &World,
    servers: &mut Servers,
    words: &str,
    list: &str,
    trouble: Trouble,
    delay: Duration,
) -> (Run, Duration) {
    let tool = Tool::on(&servers.0[0]);
    let mut load = tool.begin(words);
    // The export has the rows that were stored before it began.
    let rows = world.issued.load(SeqCst);
    let oldest = world.acknowledged.lock().unwrap().iter().map(|it| it[1..].parse().unwrap()).min();
    let first = oldest.unwrap_or(rows).min(rows).saturating_sub(100);
    wait_until("more adds have come", || world.issued.load(SeqCst) > rows + 10);
    load.send_all(lines(list, 0..LIST_LENGTH) + &lines("w", first..rows));
    let start = Instant::now();
    thread::sleep(delay);
    match trouble {
        Trouble::None => {}
        Trouble::Kill => load.0.kill().unwrap(),
        Trouble::Restart => servers.restart(),
        Trouble::Failover => servers.fail_over(),
    }
    let run = Run::of(load.0);
    *world.client.write().unwrap() = connect(&servers.0[0]);
    (run, start.elapsed())
}

fn drive(world: &World, servers: &mut Servers, random: &mut Rng, rounds: usize) {
    let mut usual = Duration::from_millis(20);
    let troubles =
        [Trouble::Kill, Trouble::Restart, Trouble::Kill, Trouble::Failover, Trouble::Kill];
    for round in 0..rounds {
        let state = FIRST_STATES[round % FIRST_STATES.len()];
        world.start_again(state);
        let trouble = match troubles[round % troubles.len()] {
            Trouble::Restart if servers.is_cluster() => Trouble::Failover,
            trouble => trouble,
        };
        for (step, trouble) in
            [trouble, Trouble::None, Trouble::Kill, Trouble::None].into_iter().enumerate()
        {
            let is_whole = world.check_adds();
            let way = if is_whole || random.bool() { WAYS[random.usize(..WAYS.len())] } else { "" };
            // A key whose first load is open keeps its settings. The lower rate has a wider hash.
            let (error, seed) = if is_whole {
                ([1e-5, 1e-8][random.usize(..2)], random.u8(..2))
            } else {
                (1e-5, 0)
            };
            let shards = if world.shards == 1 {
                String::new()
            } else {
                format!("--shards {}", world.shards)
            };
            let words = format!(
                "load k {shards} {way} --error {error} --seed {seed} --min-items {LIST_LENGTH}"
            );
            let delay =
                if trouble == Trouble::None { Duration::ZERO } else { usual.mul_f64(random.f64()) };
            let (run, took) = load(world, servers, &words, LISTS[(step + 1) % 2], trouble, delay);
            let context = format!("round {round} from {state}, {trouble:?} in `{words}`: {run:?}");
            assert!(trouble != Trouble::None || run.code == Some(0), "{context}");
            assert!(world.check_adds() || run.code != Some(0), "{context}");
            if trouble == Trouble::None {
                usual = usual.min(took) + usual / 4;
            }
        }
    }
}

/// Returns the servers, which hold nothing but the set and keys that are about to expire.
fn run(seed: u64, shards: usize, is_cluster: bool, rounds: usize) -> Servers {
    let mut servers = Servers::start(is_cluster);
    let (issued, acknowledged, is_over) = Default::default();
    let world =
        World { shards, client: connect(&servers.0[0]).into(), issued, acknowledged, is_over };
    thread::scope(|scope| {
        let _end = EndOfRun(&world);
        (0..2).for_each(|_| _ = scope.spawn(|| world.write()));
        scope.spawn(|| world.read());
        drive(&world, &mut servers, &mut Rng::with_seed(seed), rounds);
    });
    assert!(world.check_adds() && !world.acknowledged.lock().unwrap().is_empty());
    let (primaries, replicas) = servers.0.split_at(servers.0.len() / 2);
    for (primary, replica) in primaries.iter().zip(replicas) {
        replica.catch_up(primary);
        let (mut primary, mut replica) = (primary.client(), replica.client());
        replica.say("READONLY");
        for key in primary.get::<Vec<String>>("KEYS *") {
            let lifetime = primary.int(("PTTL", &key));
            if key.contains(":upload:") {
                assert!(lifetime != -1 && lifetime <= 60_000, "{key} stays");
            } else {
                assert_eq!(
                    (lifetime, primary.digest_of(&key)),
                    (-1, replica.digest_of(&key)),
                    "{key}"
                );
            }
        }
    }
    servers
}

#[test]
fn one_key_keeps_every_add() {
    run(1, 1, false, 4);
}

#[test]
fn shards_on_a_cluster_keep_every_add() {
    run(2, 3, true, 2);
}

#[test]
#[ignore = "takes minutes: make soak"]
fn soak_replacements_under_writers() {
    let seed = std::env::var("SEED").map_or_else(|_| fastrand::u64(..), |it| it.parse().unwrap());
    println!("SEED={seed}");
    let setups = [(1, false), (4, false), (5, true)];
    for (shards, servers) in
        setups.map(|(shards, is_cluster)| (shards, run(seed, shards, is_cluster, 20)))
    {
        let mut primaries: Vec<_> =
            servers.0[..servers.0.len() / 2].iter().map(Server::client).collect();
        wait_until("only the set is left", || {
            primaries.iter_mut().map(|c| c.int("DBSIZE")).sum::<i64>() == shards as i64
        });
    }
}
