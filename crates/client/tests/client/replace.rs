//! Replacing a list through the library.

use bloomline_client::{Client, ErrorKind, OpenOptions, ReplaceOptions, Settings};
use harness::items;
use harness::proxy::Proxy;

use crate::support::{kind, launch, sharded, start};

#[test]
fn a_list_that_was_lost_comes_back_with_its_rate_and_seed() {
    let (server, client) = start();
    let settings = Settings { seed: Some(7), ..Settings::bloom(1e-5) };
    for filter in [client.create("k", &settings).unwrap(), client.open("k").unwrap()] {
        server.client().run("DEL k");
        let mut fresh = filter.replace().unwrap();
        fresh.add("a").unwrap();
        fresh.commit().unwrap();
        assert!(client.create("k", &settings).unwrap().contains("a").unwrap());
    }
}

#[test]
fn a_loader_that_may_not_wait_for_mirrors_lets_their_leases_end() {
    let (server, client) = start();
    let (proxy, mut c) = (Proxy::to(&server), server.client());
    client.create("k", &Settings::bloom(1e-5)).unwrap().add("old").unwrap();
    let mirror = Client::connect(&proxy.url()).unwrap().open("k").unwrap().mirror().unwrap();
    c.ok("ACL SETUSER loader on >secret ~* +@all -bf.wait");
    let loader = Client::connect(&format!("redis://loader:secret@127.0.0.1:{}", server.port));
    let mut fresh = loader.unwrap().open("k").unwrap().replace().unwrap();
    fresh.add("new").unwrap();
    proxy.black_hole();
    fresh.commit().unwrap();
    assert_ne!(mirror.try_contains("new"), Some(false));
    proxy.resume();
}

#[test]
fn a_replacement_keeps_concurrent_adds_and_only_a_commit_changes_the_list() {
    let (_server, client) = start();
    let (set, options) = (OpenOptions { shards: Some(3), guard: false }, ReplaceOptions::default());
    let mut first = client.replace("new", &set, &options).unwrap();
    first.add_many(&items("", 0..100)).unwrap();
    assert_eq!(kind(first.filter().contains("1")), ErrorKind::NotReady);
    assert_eq!(first.commit().unwrap().old_items, 0);
    assert!(client.open_with("new", &set).unwrap().contains("1").unwrap());

    let settings = Settings { capacity: Some(5000), ..sharded(3) };
    let filter = client.create("k", &settings).unwrap();
    filter.add_many(&items("0:", 0..100)).unwrap();
    let mirror = filter.mirror().unwrap();
    for (round, frozen) in [(1, false), (2, true)] {
        let mut short = filter.replace().unwrap();
        assert_eq!(kind(filter.replace()), ErrorKind::InProgress);
        short.add("short").unwrap();
        assert_eq!(kind(short.commit()), ErrorKind::TooFew);
        filter.replace().unwrap().add("dropped").unwrap();

        let mut fresh = filter.replace_with(&ReplaceOptions { frozen, ..options.clone() }).unwrap();
        fresh.add_many(&items(&format!("{round}:"), 0..100)).unwrap();
        let (old, kept, new) =
            (format!("{}:1", round - 1), format!("{}:2", round - 1), format!("{round}:1"));
        assert!(!filter.add(&kept).unwrap());
        let asked = [&old, &kept, &new, "short", "dropped"];
        assert_eq!(mirror.contains_many(&asked).unwrap(), [true, true, false, false, false]);
        assert_eq!(fresh.commit().unwrap().new_items, 100);
        assert_eq!(mirror.contains_many(&asked).unwrap(), [false, true, true, false, false]);
        mirror.sync().unwrap();
        client.create("k", &settings).unwrap();
    }
}

#[test]
fn a_guard_answers_true_after_a_crash_until_it_is_replaced() {
    let mut server = launch().durable().start();
    let client = Client::connect(&server.url()).unwrap();
    let guard = client.create("k", &Settings { guard: true, ..sharded(2) }).unwrap();
    let mirror = guard.mirror().unwrap();
    guard.add("row").unwrap();
    assert_eq!(mirror.contains_many(&["row", "other"]).unwrap(), [true, false]);

    server.restart();
    guard.add("later").unwrap();
    assert!(guard.contains("other").unwrap() && mirror.contains("other").unwrap());
    assert!(!guard.stats().unwrap().is_ready);
    let mut fresh = guard.replace().unwrap();
    fresh.add_many(&["row", "later"]).unwrap();
    fresh.commit().unwrap();
    assert_eq!(mirror.contains_many(&["later", "other"]).unwrap(), [true, false]);
    assert!(guard.stats().unwrap().is_guard);
}
