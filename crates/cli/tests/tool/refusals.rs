//! Replacements that would leave a wrong list, and so are refused or fail.

use std::io::Write;

use harness::proxy::{Direction, Fault, Proxy};
use harness::{Launch, Server, items, wait_until};

use crate::run::{Run, Tool, WAYS, lines};

#[test]
fn a_list_under_nine_tenths_of_the_old_one_is_refused() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    for shards in ["", "--shards 3"] {
        for way in WAYS.map(|way| format!("load k {shards} {way}")) {
            tool.pipe(lines("", 0..1000), &format!("{way} --error 0.00001")).ok();
            let before = c.digest();
            tool.pipe(lines("new", 0..899), &way).fails("899 items").fails("1000 in the old list");
            tool.pipe(lines("new", 0..899).repeat(2), &way).fails("899 distinct items");
            assert_eq!(c.digest(), before);
            let counts = tool.pipe(lines("new", 0..900), &way).ok();
            assert!(
                counts.ends_with("the old list had 1000, and the new one has 900\n"),
                "{counts}"
            );
            tool.pipe("a\n", &format!("{way} --min-items 1")).ok();
        }
    }
}

#[test]
fn a_short_file_is_neither_built_nor_pushed() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.run("build -o f").fails("has 0 items");
    assert!(!tool.path("f").exists());
    for family in ["BF", "CF", "CBF"] {
        tool.pipe(lines("", 0..1000), &format!("load k --family {family} --error 0.00001")).ok();
        tool.pipe(lines("", 0..899), &format!("load short --family {family} --error 0.00001")).ok();
        tool.run("pull short f").ok();
        let before = c.digest();
        tool.run("push k f --replace").fails("899 items").fails("1000 in the old list");
        assert_eq!(c.digest(), before);
        assert!(tool.run("push k f --replace --min-items 899").ok().contains("had 1000"));
        c.run("FLUSHALL");
    }
}

#[test]
fn repeats_do_not_pass_for_false_positives() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    c.ok("BF.REBUILD open BEGIN ERROR 0.25");
    for way in WAYS.map(|way| format!("k {way}")).into_iter().chain(["open --rebuild".into()]) {
        let words = format!("load {way} --error 0.25 --min-items 1000");
        tool.pipe(lines("", 0..750).repeat(2), &words).fails("750 distinct items");
        tool.pipe(lines("", 0..999).repeat(2), &words).fails("999 distinct items");
        tool.pipe(lines("", 0..1000), &words).ok();
    }
    let repeated = lines("", 0..750).repeat(2);
    tool.pipe(&repeated, "load added --min-items 1000").fails("750 distinct items");
    tool.pipe(&repeated, "load counted --family cbf --min-items 1000").ok();
}

#[test]
fn a_refresh_that_forgets_the_shards_is_refused() {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.pipe("a\n", "load k --shards 4").ok();
    for way in WAYS {
        tool.pipe("b\n", &format!("load k {way}")).fails("give the number of shards");
    }
    tool.pipe("b\n", "build -o f").ok();
    tool.run("push k f --replace").fails("give the number of shards");
    assert_eq!(server.client().int("EXISTS k"), 0);
    assert!(tool.pipe("b\n", "load k").stderr.contains("a separate set"));

    server.client().run("CF.ADD unrelated:0 a");
    tool.pipe("b\n", "load unrelated --replace").ok();
}

#[test]
fn a_filter_with_a_rebuild_open_is_as_long_as_its_old_list() {
    let server = Server::start();
    let tool = Tool::on(&server);
    for key in ["open", "other"] {
        tool.pipe(lines("", 0..100), &format!("load {key} --error 0.00001")).ok();
    }
    server.client().ok("BF.REBUILD open BEGIN");
    assert!(tool.run("pull open f").ok().starts_with("100 items"));
    tool.run("push other f --replace").ok();
}

#[test]
fn a_refusal_says_what_is_true_of_the_users_own_key() {
    let server = Server::start();
    let tool = Tool::on(&server);
    server.client().ok("TOPK.RESERVE top 10");
    let unread = tool.pipe("a.example\n", "load top --format adblock").fails("check --format");
    assert!(!unread.stderr.contains("not safe"), "{unread:?}");
    let full = tool.pipe(lines("", 0..100), "load k --family cbf --capacity 10").fails("capacity");
    assert!(!full.stderr.contains("upload") && !full.stderr.contains("went in"), "{full:?}");
}

#[test]
fn tls_options_are_refused_where_they_would_be_ignored() {
    let server = Server::start();
    let tool = Tool::on(&server);
    for option in ["--cacert ca.pem", "--sni a.example", "--cert c.pem --key k.pem"] {
        tool.run(&format!("list {option}")).fails("rediss://");
    }
    let unchecked = format!("rediss://127.0.0.1:{}/#insecure", server.port);
    Tool::at(unchecked).run("list --cacert ca.pem").fails("takes no authority");
}

#[test]
fn an_open_rebuild_gets_nothing_from_a_short_list() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.pipe(lines("old", 0..100), "load k --error 0.00001").ok();
    c.ok("BF.REBUILD k BEGIN");
    c.run("BF.ADD k live");
    let before = c.digest();
    tool.pipe(lines("cut", 0..89), "load k --rebuild")
        .fails("100 in the old list")
        .fails("still open");
    assert_eq!(c.digest(), before);
    let run = tool.pipe(lines("new", 0..90), "load k --rebuild");
    assert!(run.stderr.contains("continuing the open rebuild"), "{run:?}");
    assert!(run.ok().ends_with("the old list had 100, and the new one has 91\n"));
    assert_eq!(c.say("BF.CHECK k old0 cut0 live new0"), "[0 0 1 1]");
}

#[test]
fn another_number_of_shards_is_refused() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.write("list", lines("", 0..1000));
    tool.run("load k list --shards 4 --error 0.001").ok();
    let before = c.digest();
    for way in WAYS {
        tool.run(&format!("load k list --shards 8 {way}")).fails("only 4 of the 8 shards");
        tool.run(&format!("load k list --shards 2 {way}")).fails("more than 2 shards");
    }
    assert_eq!(c.digest(), before);
    c.run("DEL k:0");
    tool.run("load k list --shards 4 --replace").fails("create it with BF.REBUILD key BEGIN");
    c.ok("BF.REBUILD k:0 BEGIN");
    tool.run("load k list --shards 4 --replace").ok();
    assert_eq!(c.field("BF.STATS k:0", "error_target"), 0.001);
    c.run("DEL k:0 k:1");
    tool.run("load k list --shards 2").fails("more than 2 shards");
}

#[test]
fn a_second_loader_is_refused_at_its_start() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.pipe("b\n", "build -o f").ok();
    c.ok("BF.REBUILD k BEGIN ERROR 0.00001");
    for way in ["--rebuild", "--rebuild", "--replace"] {
        let first = tool.begin(&format!("load k {way}"));
        for second in ["load k --replace", "load k --rebuild", "push k f --replace"] {
            tool.pipe("b\n", second).fails("another loader is replacing this key");
        }
        first.finish("a\n").ok();
        assert_eq!(c.say("BF.CHECK k a b"), "[1 0]");
    }
}

#[test]
fn a_load_fails_if_the_server_may_have_missed_an_add() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    for is_open in [false, true] {
        for meanwhile in [["FLUSHALL", "PING"], ["DEL k", "BF.ADD k live"], ["BF.RESET k", "PING"]]
        {
            c.run("FLUSHALL");
            c.run("BF.ADD k old");
            if is_open {
                c.ok("BF.REBUILD k BEGIN");
            }
            let load = tool.begin("load k --rebuild");
            meanwhile.into_iter().for_each(|command| c.run(command));
            let run = load.finish("new\n").fails("the replacement cannot go on, because");
            assert!(!run.stderr.contains("still open"), "{run:?}");
            assert!(c.int("DBSIZE") == c.int("EXISTS k"), "{meanwhile:?}");
        }
    }
}

/// Only the renewal of its claim can tell the tool, since it sends nothing else while it reads.
#[test]
fn a_replacement_that_has_lost_its_claim_stops_reading() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    let load = tool.begin("load k --replace");
    c.run("FLUSHALL");
    let more = format!("{:0999}\n", 0).repeat(100);
    wait_until("the tool has ended", || {
        load.0.stdin.as_ref().unwrap().write_all(more.as_bytes()).is_err()
    });
    Run::of(load.0).fails("the replacement cannot go on");
}

#[test]
fn too_many_concurrent_adds_fail_the_load_and_leave_the_key() {
    let server = Launch::bloomline().settings("bf-max-replace-bytes 100000").start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    c.run("BF.INSERT k ERROR 0.00001 ITEMS old");
    let load = tool.begin("load k --replace");
    c.run(("BF.BULKADD k", lines("live", 0..30_000)));
    load.finish("new\n").fails("bf-max-replace-bytes").fails("has not changed the key");
    assert_eq!(c.trues("BF.CHECK k", &items("live", 0..30_000)), 30_000);
    assert_eq!((c.say("BF.CHECK k old new"), c.int("DBSIZE")), ("[1 0]".into(), 1));
}

#[test]
fn an_upload_never_evicts_the_live_filter() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.pipe(lines("", 0..100), "build -o f --capacity 12000000").ok();
    tool.run("push k f").ok();
    c.ok("CONFIG SET maxmemory 26mb");
    for (policy, expiry) in [("allkeys-lru", "PERSIST k"), ("volatile-ttl", "EXPIRE k 50")] {
        c.ok(("CONFIG SET maxmemory-policy", policy));
        c.run(expiry);
        tool.run("push k f --replace").fails("could evict the live filter");
        tool.pipe(lines("", 0..100), "load k --replace --capacity 12000000").fails("could evict");
        assert_eq!((c.info_number("evicted_keys"), c.int("BF.EXISTS k 7")), (0, 1));
    }
}

#[test]
fn an_upload_that_is_evicted_is_named_as_such() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    c.run("BF.ADD k old");
    tool.pipe("new\n", "build -o f --capacity 4000000").ok();
    (0..300).for_each(|key| c.ok((format!("SETEX {key} 9999"), "x".repeat(100_000))));
    let used = c.info_number("used_memory");
    c.ok("CONFIG SET maxmemory-policy volatile-ttl");
    c.ok("CONFIG SET maxmemory-samples 64");
    c.ok(("CONFIG SET maxmemory", used));
    tool.run("push k f --replace").fails("evicted").fails("has not changed the key");
    assert_eq!(c.say("BF.CHECK k old"), "[1]");
}

#[test]
fn a_failure_between_two_shards_says_which_have_the_new_list() {
    let server = Server::start();
    let (proxy, mut c) = (Proxy::to(&server), server.client());
    let (tool, mut swapped_counts) = (Tool::at(proxy.url()), Vec::new());
    tool.write("list", lines("new", 0..40));
    let words = "load k list --shards 4 --replace --min-items 1 --retry 0";
    // A swap takes more than this many bytes, so the connection is cut after each one.
    for bytes in (3000..).step_by(110) {
        c.run("FLUSHALL");
        (0..4).for_each(|shard| c.run(format!("BF.ADD k:{shard} old")));
        proxy.after(bytes, Direction::ToServer, Fault::Cut);
        let run = Run::of(tool.command(words).spawn().unwrap());
        let swapped = (0..4).filter(|shard| c.int(format!("BF.EXISTS k:{shard} old")) == 0).count();
        if swapped == 4 {
            break;
        } else if swapped > 0 {
            run.fails(&format!("The new list is in the {swapped} shard"));
            swapped_counts.push(swapped);
        }
    }
    swapped_counts.dedup();
    assert_eq!(swapped_counts, [1, 2, 3]);
}
