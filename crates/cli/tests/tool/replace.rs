//! `load --replace` and `load --rebuild`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use harness::proxy::{Direction, Fault, Proxy};
use harness::{Client, Launch, Server, items, wait_until};

use crate::run::{Run, Tool, WAYS, lines};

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
    tool.pipe("a\n", "load k --replace --error 0.02 --min-items 1").ok();
    assert_eq!((c.expiry("k"), c.field("BF.STATS k", "error_target")), (None, 0.02));
    assert_eq!(c.int("DBSIZE"), 1);
}

#[test]
fn a_bad_export_leaves_the_old_list() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.pipe(lines("old", 0..1000), "load k").ok();
    let before = c.digest();
    for way in WAYS {
        for (name, contents, flags, cause) in [
            ("empty", "", "", "has 0 items"),
            ("error", "<!DOCTYPE html>\n<html>\n", "", "HTML"),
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
    let too_large = tool.pipe(lines("", 0..1000), "load k --replace --capacity 50000000");
    too_large.fails("maxmemory").fails("has not changed the key");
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
    // Every command that writes has more bytes than this, so the load stops after each.
    for bytes in (0..).step_by(40) {
        let run = tool.run_until(&server, bytes, "load k new --replace");
        if is_whole_and_new(&mut c) {
            assert!(bytes > 500, "some uploads were cut short");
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
fn adds_during_a_replacement_are_kept_whether_it_succeeds_or_not() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    for format in ["REDISBLOOM", "V1", "V2"] {
        for (way, settings) in WAYS.into_iter().zip(["--error 1e-8", "--seed 3", ""]) {
            c.run("DEL k");
            c.run(format!("BF.INSERT k ERROR 0.00001 FORMAT {format} ITEMS old again"));
            let words = format!("load k {way} {settings}");
            let load = tool.begin(&words);
            c.run("BF.ADD k first");
            load.finish("").fails("has 0 items").fails("has not changed the key");
            assert_eq!(c.say("BF.CHECK k old first"), "[1 1]");
            assert_eq!(c.field("BF.STATS k", "rebuilding"), 0.0);

            let load = tool.begin(&words);
            assert_eq!(c.say("BF.MADD k live again"), "[1 0]");
            load.finish("a\nb\nc\n").ok();
            assert_eq!(c.say("BF.CHECK k old first live again a"), "[0 0 1 1 1]", "{format} {way}");
        }
    }
}

#[test]
fn a_frozen_list_keeps_adds_at_every_rate() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.pipe("a\n", "load k").ok();
    for error in [1e-9, 1e-6, 2.1e-6, 5e-6, 1e-5, 3e-5, 1e-4, 1e-3] {
        let load = tool.begin(&format!("load k --replace --frozen --error {error}"));
        c.run("BF.ADD k live");
        load.finish(lines("", 0..5000)).ok();
        assert_eq!(c.say("BF.CHECK k live 7"), "[1 1]");
    }
}

#[test]
fn a_new_list_has_the_format_that_a_rebuild_would_give() {
    for settings in ["", "bf-format v1", "bf-format redisbloom", "bf-expansion-factor 4"] {
        let server = Launch::bloomline().settings(settings).start();
        let (tool, mut c) = (Tool::on(&server), server.client());
        for options in ["", "FORMAT V1", "FORMAT V1 EXPANSION 3", "FORMAT REDISBLOOM NONSCALING"] {
            c.run("FLUSHALL");
            ["k", "rebuilt"]
                .iter()
                .for_each(|key| c.ok(format!("BF.RESERVE {key} 0.01 9 {options}")));
            c.ok("BF.REBUILD rebuilt BEGIN");
            tool.pipe("a\n", "load k --replace").ok();
            let [own, expected] = ["k", "rebuilt"].map(|key| c.fields(("BF.STATS", key)));
            for field in ["format", "expansion"] {
                assert_eq!(own[field], expected[field], "{settings:?}, {options:?}");
            }
        }
    }
}

#[test]
fn adds_during_a_push_are_kept() {
    let server = Server::start();
    let (proxy, mut c) = (Proxy::to(&server), server.client());
    let tool = Tool::at(proxy.url());
    c.run("BF.ADD k old");
    tool.pipe("new\n", "build -o f --capacity 100000").ok();
    proxy.after(50_000, Direction::ToServer, Fault::Stall);
    let child = tool.command("push k f --replace").spawn().unwrap();
    proxy.wait_for_stall();
    c.run("BF.ADD k live");
    proxy.resume();
    Run::of(child).ok();
    assert_eq!(c.say("BF.CHECK k old live new"), "[0 1 1]");
}

/// These are the users that the manual of 0.2 shows.
#[test]
fn a_loader_needs_no_more_rights_than_it_used_to() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.write("list", lines("", 0..100));
    tool.run("build list -o f").ok();
    for rules in [
        "~k ~k:* ~{k}:* +@connection +@transaction +type +cluster|slots +exists +pttl +pexpire \
         +pexpireat +persist +rename +renamenx +unlink +bf.reserve +bf.bulkadd +bf.stats \
         +bf.rebuild +bf.loadchunk",
        "~k* +type +dump +multi +exec +rename +renamenx +unlink +persist +pexpire +pexpireat \
         +asking +@bloom",
    ] {
        // Before Redis 7.4 a module cannot add a category.
        let by_name = "+bf.bulkadd +bf.stats +bf.rebuild +bf.loadchunk +pttl";
        let rules =
            if c.is_at_least(7, 4) { rules.to_owned() } else { rules.replace("+@bloom", by_name) };
        c.ok(format!("ACL SETUSER loader reset on >secret {rules}"));
        let url = server.url().replace("//", "//loader:secret@");
        for way in ["", ""].into_iter().chain(WAYS) {
            tool.run(&format!("load k list {way} --url {url}")).ok();
            tool.run(&format!("load k list {way} --shards 2 --url {url}")).ok();
        }
        tool.run(&format!("push k f --replace --url {url}")).ok();
        assert_eq!((c.int("DEL k k:0 k:1"), c.int("DBSIZE")), (3, 0));
    }
}
