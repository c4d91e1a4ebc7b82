//! The promise of mirrors, with writers and mirrors in separate processes, under random faults.
//!
//! A writer logs each add when it has returned. A reader takes an item from such a log and then looks
//! it up. If the answer is "absent", it logs that. No item is ever added again after it has been lost,
//! so such an answer was wrong if the primary holds the item afterwards.
//!
//! `SEED` and `FAULTS` vary the long run.

mod faults;
mod processes;
mod world;

use std::env;

use faults::Fault;
use world::{Topology, World};

/// Applies each fault of a topology once, in a seeded order, and then random ones up to `count`.
fn run(topology: Topology, seed: u64, count: usize) {
    processes::serve_if_child();
    let mut random = fastrand::Rng::with_seed(seed);
    let possible = Fault::possible_in(topology);
    let mut faults = possible.to_vec();
    random.shuffle(&mut faults);
    faults.extend((possible.len()..count).map(|_| possible[random.usize(..possible.len())]));

    let mut world = World::start(topology);
    for (step, fault) in faults.into_iter().enumerate() {
        println!("{topology:?}, seed {seed}, step {step}: {fault:?}");
        fault.apply(&mut world, &mut random);
        world.wait_for_recovery();
        assert_eq!(world.wrong_answers(), [""; 0], "after {fault:?} with seed {seed}");
    }
}

#[test]
fn no_mirror_of_one_server_gives_a_wrong_absent() {
    run(Topology::Alone, 1, 0);
}

#[test]
fn no_mirror_under_sentinel_gives_a_wrong_absent() {
    run(Topology::Sentinel, 2, 0);
}

#[test]
fn no_mirror_of_a_cluster_gives_a_wrong_absent() {
    run(Topology::Cluster, 3, 0);
}

#[test]
#[ignore = "takes minutes: make soak"]
fn soak_no_mirror_gives_a_wrong_absent() {
    let number = |name| env::var(name).ok().and_then(|it| it.parse::<u64>().ok());
    let (seed, faults) = (number("SEED").unwrap_or(4), number("FAULTS").unwrap_or(250) as usize);
    run(Topology::Alone, seed, faults);
    run(Topology::Cluster, seed, faults / 2);
    // A Sentinel takes ten seconds to notice each new replica.
    run(Topology::Sentinel, seed, faults / 10);
}
