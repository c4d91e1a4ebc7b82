//! The promises of mirrors, one situation at a time.

use std::thread;
use std::time::Duration;

use bloomline_client::{Client, ErrorKind, Mirror, MirrorOptions, OpenOptions, Settings};
use harness::proxy::{Direction, Fault, Proxy};
use harness::sentinel::Sentinel;
use harness::{cluster, items, move_slot, wait_until};

use crate::support::{calls, kind, launch, sharded, start};

/// Waits until the copy itself gives this answer.
#[track_caller]
fn copy_says(mirror: &Mirror, item: &str, expected: bool) {
    wait_until("the copy answers", || mirror.try_contains(item).is_some());
    assert_ne!(mirror.try_contains(item), Some(!expected), "{item}");
}

/// Checks that the copy has the server's false positives, and no others.
#[track_caller]
fn assert_exact(mirror: &Mirror) {
    mirror.sync().unwrap();
    let strangers = items("stranger", 0..20_000);
    let expected = mirror.filter().contains_many(&strangers).unwrap();
    assert!(expected.contains(&true));
    wait_until("the copy answers for all", || {
        let before = mirror.stats().server_lookups;
        assert!(mirror.contains_many(&strangers).unwrap() == expected);
        mirror.stats().server_lookups == before
    });
}

#[test]
fn every_format_is_mirrored_exactly_while_it_grows() {
    let (server, client) = start();
    let mut c = server.client();
    for (key, creation) in [
        ("default", "BF.INSERT default ERROR 0.05 ITEMS a"),
        ("sized", "BF.RESERVE sized 0.05 100"),
        ("v1", "BF.RESERVE v1 0.05 100 FORMAT V1 SEED 7"),
        ("classic", "BF.RESERVE classic 0.05 100 FORMAT REDISBLOOM"),
        ("large", "BF.RESERVE large 0.25 8000000"),
    ] {
        c.run(creation);
        let filter = client.open(key).unwrap();
        filter.add_many(&items("early", 0..if key == "large" { 200_000 } else { 500 })).unwrap();
        let mirror = filter.mirror().unwrap();
        for batch in items("late", 0..3000).chunks(500) {
            filter.add_many(batch).unwrap();
            assert!(batch.iter().all(|item| mirror.contains(item).unwrap()));
        }
        copy_says(&mirror, "early7", true);
        if key != "large" {
            assert_exact(&mirror);
        }
        assert_eq!(
            (mirror.stats().items, mirror.stats().reloads),
            (filter.stats().unwrap().items, 0)
        );
    }
    let cuckoo = client.create("cuckoo", &Settings::cuckoo(0.01)).unwrap();
    assert_eq!(kind(cuckoo.mirror()), ErrorKind::WrongType);
}

#[test]
fn a_copy_taken_under_adds_has_them_all_and_becomes_exact() {
    let server = launch().start();
    let (proxy, writer) = (Proxy::to(&server), Client::connect(&server.url()).unwrap());
    let settings = Settings { capacity: Some(300_000), ..Settings::bloom(0.05) };
    let filter = writer.create("k", &settings).unwrap();
    filter.add_many(&items("early", 0..250_000)).unwrap();
    let (remote, mut c) = (Client::connect(&proxy.url()).unwrap(), server.client());
    let hold_next_reply = || proxy.after(0, Direction::ToClient, Fault::Stall);
    hold_next_reply();
    let (mirror, added) = thread::scope(|scope| {
        let loader = scope.spawn(|| remote.open("k").unwrap().mirror().unwrap());
        let mut added = 0;
        // Adds come between any two steps of the download.
        loop {
            proxy.wait_for_stall();
            c.run(("BF.MADD k", items("late", added..added + 200)));
            added += 200;
            if loader.is_finished() {
                proxy.resume();
                break (loader.join().unwrap(), added);
            }
            hold_next_reply();
            proxy.resume();
        }
    });
    server.client().ok("BF.WAIT k");
    assert!(mirror.contains_many(&items("late", 0..added)).unwrap().iter().all(|&it| it));
    wait_until("the quiet key is loaded again", || mirror.stats().reloads > 0);
    assert_exact(&mirror);
    assert_eq!(mirror.stats().items, filter.stats().unwrap().items);
}

#[test]
fn a_mirror_follows_all_that_happens_to_its_key() {
    let (server, client) = start();
    let mut c = server.client();
    let mirror = client.create("k", &Settings::bloom(1e-5)).unwrap().mirror().unwrap();
    let other = |item| format!("BF.INSERT other CAPACITY 100 ERROR 0.00001 SEED 2 ITEMS {item}");
    for (commands, present, absent) in [
        (vec!["BF.ADD k a".to_owned()], "a", "b"),
        (vec!["BF.RESET k".into(), "BF.ADD k b".into()], "b", "a"),
        (vec!["BF.REBUILD k BEGIN SEED 1".into(), "BF.ADD k c".into()], "b", "a"),
        (vec!["BF.REBUILD k COMMIT".into()], "c", "b"),
        (vec![other("d"), "RENAME other k".into()], "d", "c"),
        (vec![other("e"), "BF.MERGE k other".into()], "e", "c"),
        (vec!["COPY other k REPLACE".into()], "e", "d"),
        (vec!["FLUSHALL".into(), "BF.ADD k f".into()], "f", "e"),
    ] {
        commands.iter().for_each(|command| c.run(command.as_str()));
        c.ok("BF.WAIT k");
        assert_eq!(mirror.contains_many(&[present, absent]).unwrap(), [true, false]);
        copy_says(&mirror, present, true);
        copy_says(&mirror, absent, false);
    }

    let guard = client.open_with("k", &OpenOptions { guard: true, shards: None }).unwrap();
    c.run("PEXPIRE k 1");
    wait_until("the key is missed", || mirror.contains("f").is_err());
    assert_eq!(kind(mirror.contains("f")), ErrorKind::NotFound);
    assert_eq!(kind(mirror.sync()), ErrorKind::NotFound);
    assert_eq!(kind(mirror.filter().mirror()), ErrorKind::NotFound);
    let guard = guard.mirror().unwrap();
    assert!(guard.contains("z").unwrap());
    assert_eq!(kind(guard.contains_local("z")), ErrorKind::Stale);
    c.run("BF.ADD k g");
    [&mirror, &guard].into_iter().for_each(|mirror| copy_says(mirror, "z", false));
}

#[test]
fn a_mirror_that_is_cut_off_is_stale_unless_the_application_allows_old_answers() {
    let server = launch().start();
    let (proxy, mut c) = (Proxy::to(&server), server.client());
    let filter = Client::connect(&proxy.url()).unwrap().create("k", &sharded(8)).unwrap();
    let strict = filter.mirror().unwrap();
    let lenient = filter.mirror_with(&MirrorOptions { max_stale: Duration::MAX }).unwrap();
    strict.add("a").unwrap();
    // The add also returns if a mirror's lease has lapsed.
    lenient.sync().unwrap();

    proxy.black_hole();
    let writer = Client::connect(&server.url()).unwrap().create("k", &sharded(8)).unwrap();
    writer.add("b").unwrap();
    assert_eq!(kind(strict.contains_local("b")), ErrorKind::Stale);
    assert_eq!(kind(strict.contains_many_local(&["a"])), ErrorKind::Stale);
    assert_eq!(lenient.contains_many(&["a", "b"]).unwrap(), [true, false]);
    proxy.refuse(true);
    proxy.cut();
    proxy.resume();
    assert_eq!(kind(strict.contains("b")), ErrorKind::Stale);
    assert_eq!(kind(strict.contains_many(&["b"])), ErrorKind::Stale);

    // The server has kept the journal, so no new snapshot is needed.
    let snapshots = calls(&mut c, "bf.schedule");
    proxy.refuse(false);
    for mirror in [strict, lenient] {
        mirror.sync().unwrap();
        copy_says(&mirror, "b", true);
    }
    assert_eq!(calls(&mut c, "bf.schedule"), snapshots);
}

#[test]
fn a_download_goes_on_after_a_lost_connection() {
    let server = launch().start();
    let (proxy, added) = (Proxy::to(&server), items("", 0..2000));
    let settings = Settings { capacity: Some(4_000_000), ..Settings::bloom(0.01) };
    let filter = Client::connect(&proxy.url()).unwrap().create("k", &settings).unwrap();
    filter.add_many(&added).unwrap();
    proxy.after(3 << 20, Direction::ToClient, Fault::Cut);
    let mirror = filter.mirror().unwrap();
    assert!(proxy.has_failed());
    added.iter().for_each(|item| copy_says(&mirror, item, true));
    assert_eq!(calls(&mut server.client(), "bf.schedule"), 1);
}

#[test]
fn read_access_is_enough_and_a_closed_mirror_holds_no_writer_up() {
    let (server, client) = start();
    let mut c = server.client();
    let filter = client.create("k", &Settings::bloom(1e-5)).unwrap();
    filter.add("a").unwrap();
    let commands =
        "+type +bf.stats +bf.check +bf.schedule +bf.follow +bf.scandump +bf.poll +bf.unfollow";
    c.ok(format!("ACL SETUSER reader on >secret ~k {commands}"));
    let reader = Client::connect(&format!("redis://reader:secret@127.0.0.1:{}", server.port));
    let mirror = reader.unwrap().open("k").unwrap().mirror().unwrap();
    copy_says(&mirror, "a", true);
    assert_eq!(kind(mirror.add("b")), ErrorKind::Permission);

    mirror.close();
    assert_eq!(c.info_number("bf_num_mirrors"), 0);
    assert_eq!((kind(mirror.contains("a")), mirror.stats().bytes), (ErrorKind::Closed, 0));
}

#[test]
fn a_sharded_mirror_uses_one_connection_for_each_node_and_follows_a_slot() {
    let nodes = cluster(vec![launch(), launch()], 2);
    let filter = Client::connect(&nodes[0].url()).unwrap().create("k", &sharded(24)).unwrap();
    let (mirror, numbers) = (filter.mirror().unwrap(), items("", 0..2000));
    filter.add_many(&numbers[..1000]).unwrap();
    assert!(nodes.iter().all(|node| node.client().info_number("connected_clients") <= 4));

    let key: String = nodes[0].client().get("RANDOMKEY");
    let slot = nodes[0].client().int(("CLUSTER KEYSLOT", key));
    assert_eq!(move_slot(slot, &nodes[0], &nodes[1]), "OK");
    filter.add_many(&numbers[1000..]).unwrap();
    assert_eq!(mirror.contains_many(&numbers).unwrap(), [true; 2000]);
    numbers.iter().for_each(|item| copy_says(&mirror, item, true));
}

#[test]
fn a_primary_that_sentinel_has_replaced_is_not_believed() {
    let (old, new) = (launch().start(), launch().start());
    new.follow(&old);
    let sentinel = Sentinel::watching(old.port);
    let client = Client::connect(&sentinel.url()).unwrap();
    let filter = client.create("k", &Settings::bloom(1e-5)).unwrap();
    let mirror = filter.mirror().unwrap();
    new.catch_up(&old);
    sentinel.wait_for_replica();
    sentinel.fail_over();

    let writer = Client::connect(&new.url()).unwrap().open("k").unwrap();
    writer.add("a").unwrap();
    assert!(!matches!(mirror.contains("a"), Ok(false)));
    copy_says(&mirror, "a", true);
    filter.add("b").unwrap();
    assert!(writer.contains("b").unwrap());
}

#[test]
fn a_server_that_has_become_a_replica_does_not_answer_for_a_mirror() {
    let (server, client) = start();
    let mirror = client.create("k", &Settings::default()).unwrap().mirror().unwrap();
    let primary = launch().start();
    let silent = Proxy::to(&primary);
    silent.black_hole();
    server.client().ok(format!("REPLICAOF 127.0.0.1 {}", silent.port));
    wait_until("the mirror is stale", || {
        mirror.contains("a").is_err_and(|why| why.kind() == ErrorKind::Stale)
    });
}
