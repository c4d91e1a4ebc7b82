//! Sharded sets through the library.

use bloomline_client::{Client, Error, ErrorKind, OpenOptions, Settings};
use harness::{cluster, items, wait_until};

use crate::support::{kind, launch, sharded, start};

#[test]
fn shards_follow_the_rule_that_other_clients_use() {
    let (server, client) = start();
    client.create("set", &sharded(7)).unwrap().add_many(&["123456789"]).unwrap();
    assert_eq!(server.client().int(format!("BF.EXISTS set:{} 123456789", 0xcbf4_3926_u32 % 7)), 1);

    let open = |shards, guard| client.open_with("set", &OpenOptions { shards, guard });
    assert_eq!(kind(open(Some(4), false)), ErrorKind::ShardCount);
    assert_eq!(kind(open(Some(9), true)), ErrorKind::MissingShards);
    assert_eq!(kind(open(Some(0), false)), ErrorKind::InvalidArgument);
    assert_eq!(kind(open(None, false)), ErrorKind::NotFound);
}

#[test]
fn a_handle_notices_a_set_that_has_come_back_with_other_shards() {
    let (server, client) = start();
    let numbers = items("", 0..100);
    let guard_with = |shards| {
        client.open_with("set", &OpenOptions { shards: Some(shards), guard: true }).unwrap()
    };
    let [too_few, right, too_many] = [2, 3, 4].map(guard_with);
    assert!(too_few.contains("7").unwrap() && !too_many.add("7").unwrap());
    let mut fresh = right.replace().unwrap();
    fresh.add_many(&numbers).unwrap();
    fresh.commit().unwrap();
    assert_eq!(kind(too_few.contains("7")), ErrorKind::ShardCount);
    assert_eq!(kind(too_few.contains_many(&numbers)), ErrorKind::ShardCount);
    assert_eq!(kind(too_many.add("x")), ErrorKind::MissingShards);
    assert_eq!(right.contains_many(&numbers).unwrap(), [true; 100]);
    let as_one_key = client.open_with("set", &OpenOptions { shards: None, guard: true });
    assert_eq!(kind(as_one_key), ErrorKind::ShardCount);

    // A guard whose number is known to be right carries on without a shard.
    let mirror = right.mirror().unwrap();
    server.client().run("DEL set:2");
    right.add_many(&numbers).unwrap();
    assert_eq!(mirror.contains_many(&numbers).unwrap(), [true; 100]);

    server.client().ok("FLUSHALL");
    client.create("set", &sharded(5)).unwrap().add_many(&numbers).unwrap();
    let is_refused =
        |answers: Result<_, Error>| answers.is_err_and(|why| why.kind() == ErrorKind::ShardCount);
    wait_until("the handle notices", || is_refused(right.contains_many(&numbers)));
    assert!(is_refused(right.add_many(&numbers)));
    wait_until("the mirror notices", || is_refused(mirror.contains_many(&numbers)));
    assert_eq!(mirror.stats().reloads, 0);
}

#[test]
fn a_cluster_serves_sharded_sets_and_tells_which_filters_hold_an_item() {
    let nodes = cluster(vec![launch(), launch()], 2);
    let client = Client::connect(&nodes[0].url()).unwrap();
    let evens = client.create("evens", &sharded(12)).unwrap();
    let small = client.create("small", &Settings::cuckoo(1e-5)).unwrap();
    let numbers = items("", 0..200);
    evens.add_many(&numbers.iter().step_by(2).collect::<Vec<_>>()).unwrap();
    small.add_many(&numbers[..10]).unwrap();
    assert!(nodes.iter().all(|node| node.client().int("DBSIZE") > 1));

    let holders = client.which_hold(&[&evens, &small], &numbers).unwrap();
    for (number, holders) in holders.iter().enumerate() {
        let expected = [(number % 2 == 0).then_some(0), (number < 10).then_some(1)];
        assert_eq!(*holders, expected.into_iter().flatten().collect::<Vec<_>>());
    }
    let other = Client::connect(&nodes[0].url()).unwrap();
    assert_eq!(kind(other.which_hold(&[&evens], &numbers)), ErrorKind::InvalidArgument);
}

#[test]
fn a_set_that_has_come_back_with_fewer_shards_gives_no_absent() {
    let (server, client) = start();
    let (mut c, numbers) = (server.client(), items("", 0..100));
    let filter = client.create("set", &sharded(4)).unwrap();
    let guard = client.open_with("set", &OpenOptions { shards: Some(4), guard: true }).unwrap();
    c.ok("FLUSHALL");
    client.create("set", &sharded(3)).unwrap().add_many(&numbers).unwrap();
    wait_until("both notice", || {
        numbers.iter().all(|it| filter.contains(it).is_err() && guard.contains(it).unwrap())
    });
    assert_eq!(guard.mirror().unwrap().contains_many(&numbers).unwrap(), [true; 100]);
    assert_eq!(client.which_hold(&[&guard], &numbers).unwrap(), vec![vec![0]; 100]);
}

#[test]
fn a_handle_with_the_wrong_number_does_not_go_on_when_the_server_is_slow() {
    let (server, client) = start();
    let early = client.open_with("set", &OpenOptions { shards: Some(2), guard: true }).unwrap();
    client.create("set", &sharded(3)).unwrap();
    server.client().ok("CLIENT PAUSE 1500 ALL");
    assert_eq!(kind(early.contains("a")), ErrorKind::ShardCount);
}

#[test]
fn a_guard_notices_another_layout_and_carries_on_after_a_load_that_was_given_up() {
    let (server, client) = start();
    let guard = |name, shards| client.open_with(name, &OpenOptions { shards, guard: true });
    let [one_key, four] = [guard("many", None).unwrap(), guard("one", Some(4)).unwrap()];
    client.create("many", &sharded(2)).unwrap();
    client.create("one", &Settings::default()).unwrap();
    assert_eq!([one_key, four].map(|it| kind(it.add("a"))), [ErrorKind::ShardCount; 2]);

    let early = guard("unfinished", Some(4)).unwrap();
    server.client().ok("BF.REBUILD unfinished:0 BEGIN GUARD");
    for guard in [early, guard("unfinished", Some(4)).unwrap()] {
        guard.add_many(&items("", 0..100)).unwrap();
        assert!(guard.contains("stranger").unwrap());
    }
}
