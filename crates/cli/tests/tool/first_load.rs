//! `load` of a missing key, which answers only once it is whole.

use harness::proxy::{Direction, Fault, Proxy};
use harness::{Launch, Server, items};

use crate::run::{Tool, lines};

/// Returns three pieces of input, in lines of sixty-four bytes.
fn long_list() -> String {
    (0..40_000).map(|number| format!("{number:063}\n")).collect()
}

#[test]
fn a_new_bloom_filter_takes_adds_from_the_start_and_answers_at_the_end() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    for way in ["", "--capacity 1000", "--replace", "--replace --frozen", "--rebuild"] {
        let load = tool.begin(&format!("load k --error 0.00001 {way}"));
        c.fails("BF.CHECK k new0", "not ready");
        c.run("BF.INSERT k NOCREATE ITEMS live");
        load.finish(lines("new", 0..1000)).ok();
        assert_eq!(c.trues("BF.CHECK k", &items("new", 0..1000)), 1000, "{way}");
        assert_eq!((c.say("BF.CHECK k live other"), c.expiry("k")), ("[1 0]".into(), None));
        assert_eq!((c.int("DEL k"), c.int("DBSIZE")), (1, 0));
    }
}

#[test]
fn a_load_that_is_killed_half_way_leaves_no_key_that_answers() {
    let server = Server::start();
    let (proxy, mut c) = (Proxy::to(&server), server.client());
    let (tool, direct) = (Tool::at(proxy.url()), Tool::on(&server));
    tool.write("list", long_list());
    for (family, way) in [("BF", ""), ("BF", "--capacity 50000"), ("CF", ""), ("CBF", "")] {
        // A piece of 16,384 wide hashes takes 262,144 bytes.
        proxy.after(400_000, Direction::ToServer, Fault::Stall);
        let words = format!("load k --family {family} --error 1e-7 {way}");
        let mut child = tool.command(&format!("{words} list")).spawn().unwrap();
        proxy.wait_for_stall();
        let cause = if family == "BF" { "not ready" } else { "not found" };
        c.fails(format!("{family}.CHECK k a"), cause);
        if family == "BF" {
            c.run("BF.INSERT k NOCREATE ITEMS live");
        }
        child.kill().and(child.wait()).unwrap();
        proxy.cut();
        proxy.resume();
        c.fails(format!("{family}.CHECK k a"), cause);

        harness::wait_until("the loader's connections are closed", || {
            c.info_number("connected_clients") == 1
        });
        direct.pipe(long_list(), &words).ok();
        assert_eq!(c.int((format!("{family}.BULKEXISTS k"), long_list())), 40_000);
        assert_eq!(c.say(format!("{family}.CHECK k live")) == "[1]", family == "BF");
        c.run("FLUSHALL");
    }
}

#[test]
fn a_first_load_that_stops_between_two_shards_can_be_run_again() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.write("list", lines("", 0..40));
    let words = "load k list --shards 2 --replace";
    // A swap takes more bytes than one of these steps.
    let stops_between = (1500..9000).step_by(110).any(|bytes| {
        c.run("FLUSHALL");
        tool.run_until(&server, bytes, words).stderr.contains("is in the 1 shard before it")
    });
    assert!(stops_between);
    tool.run(words.replace("list", "").as_str()).fails("has 0 items");
    c.fails("BF.CHECK k:1 0", "not ready");
    tool.run("load k list --shards 2").ok();
    assert_eq!(tool.run("check k list --shards 2 --count").ok(), "40\n");
}

#[test]
fn a_first_load_that_fails_leaves_nothing() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    for way in ["", "--shards 3", "--capacity 10", "--family cf", "--replace", "--rebuild"] {
        tool.pipe(b"a\n\xff\n", &format!("load k {way}")).fails("not UTF-8");
        tool.pipe("a\n", &format!("load k --min-items 2 {way}")).fails("--min-items is 2");
        tool.pipe("", &format!("load k {way}"));
        assert_eq!(c.int("DBSIZE"), 0, "{way}");
    }
}

#[test]
fn a_new_key_gets_the_format_and_the_defaults_of_its_server() {
    for settings in
        ["bf-format redisbloom bf-error-rate 0.002", "bf-format v1", "bf-expansion-factor 4"]
    {
        let server = Launch::bloomline().settings(settings).start();
        let (tool, mut c) = (Tool::on(&server), server.client());
        let list = lines("", 0..999) + "live\n";
        c.run(("BF.BULKADD expected CAPACITY 1000", &list));
        for way in ["", "--capacity 1000"] {
            tool.pipe(&list, &format!("load k {way}")).ok();
            assert_eq!(c.digest_of("k"), c.digest_of("expected"), "{settings} {way}");
            c.run("DEL k");
        }
        let load = tool.begin("load k");
        c.run("BF.INSERT k NOCREATE ITEMS live");
        load.finish("a\n").ok();
        assert_eq!(c.say("BF.CHECK k a live"), "[1 1]");
        assert_eq!(c.fields("BF.STATS k")["format"], c.fields("BF.STATS expected")["format"]);
    }
}

#[test]
fn a_plain_load_never_commits_what_another_has_begun() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    c.ok("BF.REBUILD k BEGIN");
    let run = tool.pipe("a\n", "load k");
    assert!(run.stderr.contains("not ready until"), "{run:?}");
    run.ok();
    c.fails("BF.CHECK k a", "not ready");
    c.ok("BF.REBUILD k COMMIT");
    assert_eq!(c.say("BF.CHECK k a"), "[1]");

    let first = tool.begin("load parts");
    tool.pipe("b\n", "load parts").ok();
    c.fails("BF.CHECK parts b", "not ready");
    first.finish("a\n").ok();
    assert_eq!(c.say("BF.CHECK parts a b"), "[1 1]");
}

#[test]
fn an_option_is_obeyed_or_refused() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    let same = "--error 0.001 --seed 5 --capacity 500";
    for family in ["bf", "cf", "cbf"] {
        (0..2).for_each(|_| {
            _ = tool.pipe("a\n", &format!("load {family} --family {family} {same}")).ok()
        });
    }
    c.ok("WBF.RESERVE wbf 0.001 500 60");
    c.ok("CMS.INITBYDIM cms 10 2");
    c.ok("BF.REBUILD open BEGIN");
    let before = c.digest();
    for key in ["bf", "cf", "cbf", "wbf", "cms", "open", "open --rebuild"] {
        for (option, cause) in
            [("--error 0.0001", "rate"), ("--seed 6", "seed"), ("--capacity 9000", "capacity")]
        {
            let run = tool.pipe("b\n", &format!("load {key} {option}"));
            run.fails(cause).fails("leave the option out");
        }
    }
    assert_eq!(c.digest(), before);
}
