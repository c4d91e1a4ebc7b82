//! `build`, `query`, `pull` and `push`, and the library beside the server.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use bloomline_core::Filter;
use harness::{Launch, Server, items};

use crate::run::{Tool, lines};

#[test]
fn a_file_of_any_kind_gives_the_servers_answers_and_goes_back_unchanged() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.write("probes", lines("", 0..6000));
    tool.pipe(lines("", 0..500), "load frozen --replace --frozen --error 0.05").ok();
    c.run(("BF.BULKADD rebuilding FORMAT REDISBLOOM", lines("", 5000..5100)));
    for (family, create) in [
        ("BF", "RESERVE bloom 0.05 100 SEED 3"),
        ("BF", "RESERVE classic 0.05 100 FORMAT REDISBLOOM"),
        ("BF", "RESERVE layers 0.05 100 FORMAT V1"),
        ("BF", "RESERVE elastic 0.05 AUTO"),
        ("BF", "REBUILD rebuilding BEGIN"),
        ("BF", "ADD frozen later"),
        ("CF", "RESERVE cuckoo 400 ERROR 0.05"),
        ("CF", "RESERVE classic-cuckoo 400 FORMAT REDISBLOOM"),
        ("CBF", "RESERVE counting 0.05 1000"),
        ("WBF", "RESERVE window 0.05 1000 3600"),
    ] {
        let key = create.split(' ').nth(1).unwrap();
        c.run(format!("{family}.{create}"));
        c.run((format!("{family}.BULKADD {key}"), lines("", 0..1000)));
        tool.run(&format!("pull {key} f")).ok();

        let answers: Vec<bool> = c.get((format!("{family}.MEXISTS {key}"), items("", 0..6000)));
        assert!(answers[1000..5000].contains(&true), "{key} has false positives to agree on");
        let filter = Filter::open(tool.path("f")).unwrap();
        assert!(filter.contains_each(&items("", 0..6000)) == answers, "{key}");
        assert!(items("", 0..6000).iter().map(|item| filter.contains(item)).eq(answers), "{key}");
        let present = tool.run(&format!("check {key} probes --present")).ok();
        assert!(tool.run("query f probes --present").ok() == present, "{key}");

        tool.run("push copy f").ok();
        assert_eq!(c.digest_of("copy"), c.digest_of(key), "{key}");
        assert_eq!(c.expiry("copy"), None);
        c.run("DEL copy");
    }
}

#[test]
fn a_built_file_is_the_filter_that_the_server_would_make() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    let list = lines("", 0..200_000);
    tool.write("list", &list);
    for capacity in [200_000, 170_000] {
        tool.run(&format!("build list -o f --error 0.001 --capacity {capacity}")).ok();
        tool.run("push k f --replace").ok();
        c.run((format!("BF.BULKADD {capacity} ERROR 0.001 CAPACITY {capacity}"), &list));
        assert_eq!(c.digest_of("k"), c.digest_of(&capacity.to_string()));
    }
    tool.run("push k f").fails("give --replace");
    c.ok("SET text value");
    tool.run("push text f --replace").fails("holds a string");

    tool.pipe("a\nb\nc\n", "build -o one --frozen").ok();
    tool.pipe("c\nb\na\nb\n", "build -o other --frozen").ok();
    assert_eq!(tool.read("one"), tool.read("other"));
    assert_eq!(tool.pipe("a\nc\n", "query one --count").ok(), "2\n");
    tool.pipe("a\n", "build -o one --frozen --error 1e-12").fails("error rate must be from");
}

#[test]
fn a_released_file_opens_and_answers_as_a_new_build_does() {
    let released = include_bytes!("../../../../tests/fixtures/0.2.filter");
    let server = Server::start();
    let (tool, list) = (Tool::on(&server), lines("", 0..1000));
    tool.write("released", released);
    assert_eq!(tool.pipe(&list, "query released --count").ok(), "1000\n");
    tool.run("push k released").ok();
    assert_eq!(tool.pipe(&list, "check k --count").ok(), "1000\n");
    tool.pipe(&list, "build -o new --frozen --error 0.001").ok();
    tool.write("probes", lines("", 0..50_000));
    let [old, new] =
        ["released", "new"].map(|file| tool.run(&format!("query {file} probes --present")).ok());
    assert!(old.len() > list.len(), "there are false positives to agree on");
    assert!(old == new);
}

#[test]
fn a_damaged_file_is_refused_and_a_failure_leaves_the_old_one() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.pipe("a\n", "build -o f --capacity 100000").ok();
    let mut bytes = tool.read("f");
    c.ok("BF.REBUILD first BEGIN");
    tool.run("pull first f").fails("not ready");
    tool.run("pull missing f").fails("does not exist");
    tool.pipe(b"\xff\n", "build -o f").fails("not UTF-8");
    assert!(tool.read("f") == bytes);

    tool.write("cut", &bytes[..70_000]);
    bytes[70_000] ^= 1;
    tool.write("changed", bytes);
    tool.write("list", "a\n");
    for (name, cause) in [
        ("cut", "cut short at byte 70000"),
        ("changed", "byte 65560"),
        ("list", "not a filter file"),
    ] {
        tool.run(&format!("query {name} list --absent")).fails(cause);
        tool.run(&format!("push k {name}")).fails(cause);
    }
    assert_eq!(c.int("DBSIZE"), 1);
}

fn pull_under_adds(server: &Server, reserves: &[&str]) {
    let (tool, mut c) = (Tool::on(server), server.client());
    for reserve in reserves {
        let (family, members, done) = (&reserve[..2], items("", 0..15_000), AtomicBool::new(false));
        c.run("DEL k");
        c.ok(*reserve);
        c.run((format!("{family}.INSERT k ITEMS"), &members));
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut c = server.client();
                for start in (0..50_000).step_by(20).take_while(|_| !done.load(Relaxed)) {
                    c.run((format!("{family}.INSERT k ITEMS"), items("live", start..start + 20)));
                }
            });
            let runs = ["a", "b", "c"].map(|name| (name, tool.run(&format!("pull k {name}"))));
            done.store(true, Relaxed);
            for (name, run) in runs {
                run.ok();
                let filter = Filter::open(tool.path(name)).unwrap();
                assert!(!filter.contains_each(&members).contains(&false), "{reserve}");
            }
        });
    }
}

#[test]
fn a_filter_that_takes_adds_is_pulled_with_all_that_it_had() {
    let reserves = [
        "BF.RESERVE k 0.01 100",
        "BF.RESERVE k 0.01 100 FORMAT V1",
        "CF.RESERVE k 18000 ERROR 0.001",
        "CF.RESERVE k 20000 FORMAT REDISBLOOM",
    ];
    pull_under_adds(&Server::start(), &reserves);
}

#[test]
#[ignore = "needs RedisBloom: make test-peer"]
fn peer_filters_are_pulled_and_pushed() {
    let peer = Launch::peer().start();
    pull_under_adds(&peer, &["BF.RESERVE k 0.01 100", "CF.RESERVE k 20000"]);
    let (tool, mut c) = (Tool::on(&peer), peer.client());
    c.ok("CF.RESERVE empty 100");
    c.run("BF.ADD bloom a");
    tool.run("pull empty f").ok();
    tool.run("pull bloom f").ok();
    tool.run("push copy f").ok();
    assert_eq!(c.say("BF.MEXISTS copy a b"), "[1 0]");
    tool.pipe("a\n", "load new").fails("is Bloomline loaded");
}
