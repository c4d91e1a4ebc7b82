//! `load --replace` and `load --rebuild`.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use harness::{Client, Server, items, wait_until};

use crate::run::{Tool, lines};

#[test]
fn a_replacement_keeps_the_expiry_rate_and_seed() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    c.ok("BF.RESERVE k 0.00001 10 SEED 9007199254740993 TTL 5000");
    let expiry = c.expiry("k").unwrap();
    let slack = if c.is_at_least(7, 0) { 0 } else { 1000 };
    for (way, type_name) in
        [("", "BLbloom--"), ("--frozen", "BLfrozen-"), ("--capacity 7", "BLbloom--")]
    {
        c.run("BF.ADD k old");
        tool.pipe(lines("new", 0..2000), &format!("load k --replace {way}")).ok();
        assert_eq!(c.trues("BF.MEXISTS k", &items("new", 0..2000)), 2000);
        assert_eq!((c.int("BF.EXISTS k old"), c.say("TYPE k")), (0, type_name.to_owned()));
        let stats = c.fields("BF.STATS k");
        assert_eq!(stats["seed"], "9007199254740993");
        assert_eq!(stats["error_target"].parse(), Ok(0.00001));
        assert!(c.expiry("k").unwrap().abs_diff(expiry) <= slack);
    }
    c.run("PERSIST k");
    tool.pipe("a\n", "load k --replace --error 0.02").ok();
    assert_eq!((c.expiry("k"), c.field("BF.STATS k", "error_target")), (None, 0.02));
    assert_eq!(c.int("DBSIZE"), 1);
}

#[test]
fn a_bad_export_leaves_the_old_list() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.pipe(lines("old", 0..1000), "load k").ok();
    let before = c.digest();
    for way in ["--replace", "--replace --frozen", "--rebuild"] {
        for (name, contents, flags, cause) in [
            ("empty", "", "", "has 0 items, and --min-items is 1"),
            ("header.csv", "a,b\n", "--column a", "has 0 items"),
            ("short", "1\n2\n", "--min-items 3", "has 2 items, and --min-items is 3"),
            ("cut.csv", "a,b\n1,2\n3", "--column a", "line 3"),
        ] {
            tool.write(name, contents);
            tool.run(&format!("load k {name} {flags} {way}")).fails(cause);
        }
    }
    tool.pipe("1\n".repeat(100), "load k --replace --min-items 100").fails("1 distinct item");
    assert_eq!(c.digest(), before);
    // A few of these are false positives when their turn comes, and are not counted.
    tool.pipe(lines("", 0..1000), "load k --replace --error 0.1 --min-items 1000").ok();

    c.ok("CONFIG SET maxmemory 20mb");
    tool.pipe("a\n", "load k --replace --capacity 50000000").fails("The key is as it was");
    assert_eq!((c.int("DBSIZE"), c.trues("BF.MEXISTS k", &items("", 0..1000))), (1, 1000));
}

/// Whatever else there is must expire. Returns whether the key holds the new list.
#[track_caller]
fn is_whole_and_new(c: &mut Client) -> bool {
    let keys: Vec<String> = c.get("KEYS *");
    assert!(keys.iter().all(|key| c.expiry(key).is_some() == (key != "k")), "{keys:?}");
    let found = ["old", "new"].map(|list| c.trues("BF.CHECK k", &items(list, 0..100)));
    assert!(matches!(found, [100, 0] | [0, 100]), "{found:?}");
    found[1] > 0
}

#[test]
fn a_replacement_can_stop_at_any_byte() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.pipe(lines("old", 0..100), "load k --error 1e-6").ok();
    tool.write("new", lines("new", 0..100));
    // The shortest command has fourteen bytes, so this stops after each.
    for bytes in (0..).step_by(14) {
        let run = tool.run_until(&server, bytes, "load k new --replace");
        if is_whole_and_new(&mut c) {
            assert!(c.int("DBSIZE") > 10, "some uploads were cut short");
            return;
        }
        run.fails("lost the connection");
    }
}

#[test]
fn a_killed_replacement_leaves_only_a_key_that_expires() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.pipe(lines("old", 0..100), "load k --error 1e-6").ok();
    tool.write("new", lines("new", 0..100));
    let mut child = tool.command("load k new --replace --capacity 50000000").spawn().unwrap();
    wait_until("the upload has begun", || {
        c.int("DBSIZE") == 2 || child.try_wait().unwrap().is_some()
    });
    child.kill().and(child.wait()).unwrap();
    is_whole_and_new(&mut c);
}

#[test]
fn readers_never_miss_a_member_of_both_lists() {
    let server = Server::start();
    let (tool, done) = (Tool::on(&server), AtomicBool::new(false));
    tool.write("list", lines("", 0..2000));
    tool.run("load k list").ok();
    thread::scope(|scope| {
        scope.spawn(|| {
            let (mut c, members) = (server.client(), items("", 1950..2000));
            while !done.load(Relaxed) {
                assert_eq!(c.trues("BF.CHECK k", &members), 50);
            }
        });
        let ways = ["--replace --capacity 5000000", "--rebuild", "--replace --frozen", "--replace"];
        let runs = ways.map(|way| tool.run(&format!("load k list {way}")));
        done.store(true, Relaxed);
        runs.into_iter().for_each(|run| _ = run.ok());
    });
}

#[test]
fn a_rebuild_keeps_live_writes_and_can_be_run_again() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.pipe("old\n", "load k --error 1e-6").ok();
    let mut child = tool.command("load k --rebuild").spawn().unwrap();
    wait_until("the rebuild has begun", || c.field("BF.STATS k", "rebuilding") == 1.0);
    c.run("BF.ADD k live");
    child.stdin.take().unwrap().write_all(b"\n").unwrap();
    let stderr = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(stderr.contains("has 0 items") && stderr.contains("still open"), "{stderr}");
    assert_eq!(c.say("BF.CHECK k old live new"), "[1 1 0]");

    assert!(tool.pipe("new\n", "load k --rebuild").stderr.contains("continuing the open rebuild"));
    assert_eq!(c.say("BF.CHECK k old live new"), "[0 1 1]");
}
