//! What can happen to the mirrors, their connections, their key and their servers.

use std::time::Duration;

use bloomline_client::ReplaceOptions;
use bloomline_client::connection::Operation;
use fastrand::Rng;
use harness::{items, move_slot, wait_for_agreement, wait_until};

use super::world::{Topology, World};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Cut,
    Delay,
    BlackHole,
    /// The server closes every connection.
    Kill,
    /// A reader is stopped with `SIGSTOP`.
    Stop,
    Overflow,
    Replace,
    Rebuild,
    RenameOver,
    Delete,
    Expire,
    Restart,
    SentinelFailover,
    ClusterFailover,
    MoveSlot,
}

/// A key that is created again gets one of these, so that every format and size of snapshot is met.
const SHAPES: [&str; 4] = ["AUTO", "100000", "50 FORMAT V1 SEED 3", "100000 FORMAT REDISBLOOM"];

/// Runs a command on the node of its key. `words` are those after the key.
fn run(world: &World, command: &str, key: &str, words: &str) {
    let words: Vec<_> = words.split_whitespace().collect();
    let operation = Operation::write(command, key.as_bytes(), words);
    world.filter.client().call::<()>(operation).unwrap();
}

impl Fault {
    pub fn possible_in(topology: Topology) -> &'static [Self] {
        use Fault::*;
        match topology {
            Topology::Alone => &[
                Cut, Delay, BlackHole, Stop, Overflow, Replace, Rebuild, RenameOver, Delete,
                Expire, Restart,
            ],
            Topology::Sentinel => &[Kill, Stop, SentinelFailover],
            Topology::Cluster => &[Kill, Stop, Replace, Delete, MoveSlot, ClusterFailover],
        }
    }

    pub fn apply(self, world: &mut World, random: &mut Rng) {
        let key = &random.choice(&world.keys).unwrap().clone();
        let (reader, shape) = (random.usize(..world.readers.len()), random.choice(SHAPES).unwrap());
        let create_again = |world| run(world, "BF.RESERVE", key, &format!("0.000001 {shape}"));
        match self {
            Self::Cut => world.proxies.iter().for_each(|proxy| proxy.cut()),
            Self::Delay => {
                world.proxies[reader].delay(Duration::from_millis(random.u64(10..150)));
                world.filter.add("waits for the slow mirror").unwrap();
                world.proxies[reader].delay(Duration::ZERO);
            }
            Self::BlackHole => {
                world.proxies[reader].black_hole();
                world.wait_for_adds();
                world.proxies[reader].resume();
            }
            Self::Kill => {
                world.servers.iter().for_each(|it| it.client().run("CLIENT KILL TYPE normal"));
            }
            Self::Stop | Self::Overflow => {
                world.readers[reader].signal("STOP");
                world.wait_for_adds();
                if matches!(self, Self::Overflow) {
                    overflow(world);
                }
                world.readers[reader].signal("CONT");
            }
            Self::Replace => {
                let options =
                    ReplaceOptions { frozen: random.bool(), min_items: Some(0), error: None };
                let mut fresh = world.filter.replace_with(&options).unwrap();
                fresh.add_many(&world.live_items()).unwrap();
                fresh.commit().unwrap();
            }
            Self::Rebuild => {
                // A frozen filter cannot be rebuilt.
                if world.servers[0].client().say(("TYPE", key)) == "BLfrozen-" {
                    run(world, "DEL", key, "");
                    create_again(world);
                }
                run(world, "BF.REBUILD", key, &format!("BEGIN SEED {}", random.u8(..2)));
                world.wait_for_recovery();
                world.filter.add_many(&world.live_items()).unwrap();
                run(world, "BF.REBUILD", key, "COMMIT MINITEMS 0");
            }
            Self::RenameOver => {
                let copy = format!("{{{key}}}copy");
                run(world, "COPY", key, &copy);
                world.wait_for_adds();
                run(world, "RENAME", &copy, key);
            }
            Self::Delete => {
                run(world, "DEL", key, "");
                create_again(world);
            }
            Self::Expire => {
                run(world, "PEXPIRE", key, "20");
                wait_until("the key has expired", || world.filter.stats().is_err());
                create_again(world);
            }
            Self::Restart => world.servers[0].restart(),
            Self::SentinelFailover => sentinel_failover(world),
            Self::ClusterFailover => {
                wait_for_agreement(&world.servers);
                world.servers[2].catch_up(&world.servers[0]);
                let mut old = world.servers[0].client();
                // The cluster may undo a failover that comes right after another.
                wait_until("the primary has stepped down", || {
                    world.servers[2].take_over();
                    old.info("role") == "slave"
                });
                world.servers.swap(0, 2);
            }
            Self::MoveSlot => {
                wait_for_agreement(&world.servers);
                let slot = world.servers[0].client().int(("CLUSTER KEYSLOT", key));
                let from = usize::from(world.servers[0].client().say(("EXISTS", key)) != "1");
                assert_eq!(move_slot(slot, &world.servers[from], &world.servers[1 - from]), "OK");
            }
        }
    }
}

/// Adds more than the journal holds, while a reader is stopped.
fn overflow(world: &World) {
    let mut c = world.servers[0].client();
    let reloads = c.info_number("bf_mirror_reloads");
    world.filter.add_many(&items("filler", 0..20_000)).unwrap();
    assert!(c.info_number("bf_mirror_reloads") > reloads);
}

/// Promotes the replica. The old primary stays a primary until the mirrors have moved.
fn sentinel_failover(world: &mut World) {
    let sentinel = world.sentinel.as_ref().unwrap();
    sentinel.wait_for_replica();
    sentinel.fail_over();
    world.servers.swap(0, 1);
    world.wait_for_adds();
    world.wait_for_recovery();
    // The Sentinel does this too, but only after several seconds.
    world.servers[1].client().run(format!("REPLICAOF 127.0.0.1 {}", world.servers[0].port));
    world.servers[1].catch_up(&world.servers[0]);
}
