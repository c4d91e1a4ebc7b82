//! The library's calls on filters.

use std::cell::Cell;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use bloomline_client::{Client, ErrorKind, Family, OpenOptions, Outcome, Settings, interruptible};
use harness::proxy::{Direction, Fault, Proxy};
use harness::{items, wait_until};

use crate::support::{calls, kind, launch, sharded, start};

const HOUR: Duration = Duration::from_secs(3600);

fn each_family() -> [Settings; 4] {
    let error = 1e-5;
    [
        Settings::bloom(error),
        Settings::cuckoo(error),
        Settings::counting(error, 10_000),
        Settings::window(error, HOUR),
    ]
}

#[test]
fn every_family_answers_as_a_set_does_with_and_without_shards() {
    let (_server, client) = start();
    let mut odd: Vec<Vec<u8>> = [&b""[..], b" a ", b"a\nb", b"\xff\0"].map(Vec::from).into();
    odd.push(vec![7; 5000]);
    let (added, others) = (items("in", 0..300), items("out", 0..300));
    let mixed: Vec<_> = added.iter().zip(&others).flat_map(|(one, other)| [one, other]).collect();
    for (settings, shards) in each_family().iter().flat_map(|it| [(it, None), (it, Some(5))]) {
        let name = format!("{}{shards:?}", settings.family);
        let filter = client.create(&name, &Settings { shards, ..settings.clone() }).unwrap();
        assert_eq!(filter.add_many(&added).unwrap(), [true; 300]);
        assert_eq!(filter.add_many(&["x", "in7", "x"]).unwrap(), [true, false, false]);
        assert!(odd.iter().all(|item| filter.add(item).unwrap()));

        let opened = client.open_with(&name, &OpenOptions { shards, guard: false }).unwrap();
        assert_eq!(opened.family(), settings.family);
        assert_eq!(opened.contains_many(&mixed).unwrap(), [true, false].repeat(300));
        assert_eq!(opened.contains_many(&mixed[..14]).unwrap(), [true, false].repeat(7));
        assert_eq!(opened.contains_many(&odd).unwrap(), [true; 5]);
        assert!(odd.iter().all(|item| opened.contains(item).unwrap()));
        assert!(!opened.contains("a").unwrap());
        assert!(opened.contains_many(&[""; 0]).unwrap().is_empty());
        assert!(opened.stats().unwrap().items >= 306);

        if matches!(settings.family, Family::Cuckoo | Family::Counting) {
            assert_eq!(opened.delete_many(&mixed[..6]).unwrap(), [true, false].repeat(3));
            assert_eq!(opened.delete_many(&["x"; 3]).unwrap(), [true, true, false]);
            assert!(!opened.contains("in0").unwrap());
        } else {
            assert_eq!(kind(opened.delete("x")), ErrorKind::WrongType);
        }
    }
}

#[test]
fn create_opens_a_key_with_the_same_settings_and_refuses_others() {
    let (server, client) = start();
    let sized = Settings { capacity: Some(1000), seed: Some(3), ..Settings::bloom(0.001) };
    client.create("k", &sized).unwrap().add("a").unwrap();
    for same in [&sized, &Settings::default()] {
        assert!(client.create("k", same).unwrap().contains("a").unwrap());
    }
    for other in [
        Settings::bloom(0.01),
        Settings::cuckoo(0.001),
        Settings { capacity: Some(100_000), ..sized.clone() },
        Settings { seed: Some(4), ..sized.clone() },
        Settings { guard: true, ..sized.clone() },
    ] {
        assert_eq!(kind(client.create("k", &other)), ErrorKind::AlreadyExists, "{other:?}");
    }
    for invalid in [
        Settings::bloom(f64::NAN),
        Settings::window(0.01, Duration::from_millis(1500)),
        Settings { capacity: None, ..Settings::counting(0.01, 1) },
        Settings { window: Some(HOUR), ..Settings::default() },
    ] {
        assert_eq!(kind(client.create("new", &invalid)), ErrorKind::InvalidArgument);
    }

    let mut c = server.client();
    c.ok("SET text 1");
    assert_eq!(kind(client.create("text", &sized)), ErrorKind::WrongType);
    for settings in each_family() {
        let (name, settings) = (settings.family.name(), Settings { ttl: Some(HOUR), ..settings });
        thread::scope(|scope| {
            (0..3).for_each(|_| _ = scope.spawn(|| client.create(name, &settings).unwrap()));
        });
        assert!(c.int(("TTL", name)) > 3500);
    }
    assert_eq!(
        kind(client.create("window", &Settings::window(1e-5, 2 * HOUR))),
        ErrorKind::AlreadyExists
    );
}

#[test]
fn a_missing_or_unready_key_is_an_error_and_a_guard_answers_true() {
    let (server, client) = start();
    let (mut c, as_guard) = (server.client(), OpenOptions { guard: true, shards: None });
    for settings in each_family() {
        let filter = client.create("k", &settings).unwrap();
        let guard = client.open_with("k", &as_guard).unwrap();
        c.run("DEL k");
        assert_eq!(kind(filter.contains("a")), ErrorKind::NotFound);
        assert_eq!(kind(filter.contains_many(&["a"])), ErrorKind::NotFound);
        assert_eq!(kind(filter.contains_many(&["a"; 9])), ErrorKind::NotFound);
        assert_eq!(guard.contains_many(&["a"; 9]).unwrap(), [true; 9]);
        assert_eq!(kind(filter.add("a")), ErrorKind::NotFound);
        assert_eq!(kind(filter.add_many(&["a"])), ErrorKind::NotFound);
        assert!(guard.contains("a").unwrap() && !guard.add("a").unwrap());
        assert_eq!(guard.contains_many(&["a", "b"]).unwrap(), [true; 2]);
        assert_eq!(c.int("EXISTS k"), 0);
    }
    let guard = client.open_with("k", &as_guard).unwrap();
    c.ok("BF.REBUILD k BEGIN");
    let filter = client.open("k").unwrap();
    assert!(filter.add("a").unwrap() && guard.contains("b").unwrap());
    assert_eq!(kind(filter.contains("b")), ErrorKind::NotReady);
    assert_eq!(kind(filter.contains_many(&["b"])), ErrorKind::NotReady);
    c.ok("BF.REBUILD k COMMIT");
    assert_eq!(guard.contains_many(&["a", "b"]).unwrap(), [true, false]);
}

#[test]
fn batches_send_hashes_in_pieces_and_survive_a_change_of_seed() {
    let (server, client) = start();
    let (mut c, filter) = (server.client(), client.create("k", &Settings::bloom(1e-5)).unwrap());
    let long = items(&"x".repeat(100), 0..30_000);
    let before = (c.info_number("total_net_input_bytes"), calls(&mut c, "bf.bulkadd"));
    filter.add_many(&long).unwrap();
    assert!(c.info_number("total_net_input_bytes") - before.0 < 9 * 30_000);
    assert_eq!(calls(&mut c, "bf.bulkadd") - before.1, 3);

    c.ok("BF.REBUILD k BEGIN SEED 9");
    assert_eq!(filter.add_many(&["a", &long[0]]).unwrap(), [true, false]);
    let asked = ["a", "b", &long[1], "c"];
    assert_eq!(filter.contains_many(&asked).unwrap(), [true, false, true, false]);
    c.run("DEL k");
    c.ok("BF.RESERVE k 0.0000001 100 SEED 5");
    wait_until("hashes are sent again", || {
        let before = c.info_number("total_net_input_bytes");
        filter.add_many(&long[..100]).unwrap();
        c.info_number("total_net_input_bytes") - before < 3000
    });
    assert_eq!(c.trues("BF.MEXISTS k", &long[..200]), 100);
}

#[test]
fn an_add_is_repeated_only_where_that_is_safe() {
    let server = launch().start();
    let (proxy, mut c) = (Proxy::to(&server), server.client());
    let client = Client::connect(&proxy.url()).unwrap();
    let bloom = client.create("bloom", &Settings::bloom(0.001)).unwrap();
    let cuckoo = client.create("cuckoo", &Settings::cuckoo(0.001)).unwrap();

    proxy.after(0, Direction::ToServer, Fault::LoseReply);
    assert_eq!(cuckoo.add("a").unwrap_err().outcome(), Outcome::Unknown);
    assert_eq!(c.int("CF.COUNT cuckoo a"), 1);
    // The first attempt is lost, so the second has the true answer.
    proxy.after(10, Direction::ToServer, Fault::Cut);
    assert!(bloom.add("a").unwrap());
    // The first attempt is applied, and "not new" would be a wrong answer.
    proxy.after(0, Direction::ToServer, Fault::LoseReply);
    assert_eq!(bloom.add("b").unwrap_err().outcome(), Outcome::Unknown);
    proxy.after(0, Direction::ToServer, Fault::LoseReply);
    assert!(bloom.contains("b").unwrap());

    let full = client.create("full", &Settings::counting(0.001, 10)).unwrap();
    assert_eq!(full.add_many(&items("", 0..100)).unwrap_err().outcome(), Outcome::PartlyApplied);
}

#[test]
fn single_calls_share_batches_and_each_gets_its_own_answer() {
    let server = launch().start();
    let (proxy, mut c) = (Proxy::to(&server), server.client());
    let client = Client::connect(&proxy.url()).unwrap();
    let filter = client.create("k", &Settings::bloom(1e-6)).unwrap();
    let gone = client.create("gone", &Settings::default()).unwrap();
    c.run("DEL gone");
    proxy.delay(Duration::from_millis(2));
    let work = |round: usize, thread: usize| {
        for item in items(&format!("{round}:{thread}:"), 0..5) {
            assert!(!filter.contains(&item).unwrap() && filter.add(&item).unwrap());
            assert!(filter.contains(&item).unwrap());
            assert_eq!(kind(gone.add(&item)), ErrorKind::NotFound);
        }
    };
    // A busy machine can keep the threads of one round apart.
    let shares = |round| {
        let before = calls(&mut c, "bf.check");
        thread::scope(|scope| (0..40).for_each(|it| _ = scope.spawn(move || work(round, it))));
        calls(&mut c, "bf.check") - before < 200
    };
    assert!((0..5).any(shares), "400 lookups never took under 200 commands");
}

#[test]
fn simultaneous_picks_never_share_an_item() {
    let (_server, client) = start();
    let shown = client.create("k", &Settings::window(1e-6, HOUR)).unwrap();
    let stories = items("", 0..5000);
    let picks: Vec<_> = thread::scope(|scope| {
        let pick = || shown.pick_new(&stories, 1500).unwrap();
        [(); 3].map(|()| scope.spawn(pick)).map(|picker| picker.join().unwrap()).into()
    });
    assert!(picks.iter().all(|picked| picked.iter().filter(|&&it| it).count() == 1500));
    let held = shown.contains_many(&stories).unwrap();
    assert!((0..5000).all(|at| picks.iter().filter(|it| it[at]).count() == usize::from(held[at])));
    assert_eq!(shown.pick_new(&["new"], 0).unwrap(), [false]);
}

#[test]
fn a_call_can_be_interrupted_between_pieces_and_during_an_outage() {
    let mut server = launch().start();
    let proxy = Proxy::to(&server);
    let filter = Client::connect(&proxy.url()).unwrap().create("k", &sharded(1)).unwrap();
    proxy.delay(Duration::from_millis(30));
    let asked = Rc::new(Cell::new(0));
    let second_time = move || asked.replace(asked.get() + 1) == 1;
    let error = interruptible(second_time, || filter.add_many(&items("", 0..100_000))).unwrap_err();
    assert_eq!((error.kind(), error.outcome()), (ErrorKind::Interrupted, Outcome::PartlyApplied));

    server.kill();
    assert_eq!(kind(interruptible(|| true, || filter.contains("a"))), ErrorKind::Interrupted);
}

#[test]
fn closing_a_client_that_is_in_use_ends_its_calls_and_connections() {
    let (server, client) = start();
    let (mut c, filter) = (server.client(), client.create("k", &Settings::default()).unwrap());
    let mirror = filter.mirror().unwrap();
    thread::scope(|scope| {
        let first_error = || (0..).find_map(|_| filter.add("a").and(mirror.contains("a")).err());
        let users: Vec<_> = (0..4).map(|_| scope.spawn(first_error)).collect();
        wait_until("the client is in use", || calls(&mut c, "bf.wait") > 20);
        client.close();
        for user in users {
            assert_eq!(user.join().unwrap().unwrap().kind(), ErrorKind::Closed);
        }
    });
    assert_eq!(kind(mirror.contains_local("a")), ErrorKind::Closed);
    wait_until("the connections have gone", || c.info_number("connected_clients") == 1);
}
