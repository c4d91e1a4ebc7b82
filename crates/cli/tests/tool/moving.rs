//! `preflight` and `verify`.

use harness::{Client, Launch, Server, items};

use crate::run::{Run, Tool, lines};

fn verify(old: &Server, new: &Server) -> Run {
    new.catch_up(old);
    Tool::on(old).run(&format!("verify {} {}", old.url(), new.url()))
}

/// Ten keys of RedisBloom's types in two databases, two of them too large for `DUMP`.
fn fill(c: &mut Client) {
    let mut random = fastrand::Rng::with_seed(1);
    let zipf: Vec<_> = (0..20_000).map(|_| 10_000_f64.powf(random.f64()) as u32).collect();
    for command in [
        "SET text value",
        "SELECT 5",
        "BF.RESERVE large 0.01 2000000",
        "CF.RESERVE large-and-empty 2000000",
        "CMS.INITBYDIM cms 1000 3",
        "TDIGEST.CREATE digest",
        "TDIGEST.CREATE empty",
        "TOPK.RESERVE top 50",
        "TOPK.RESERVE wide 20 2000 4 0.9",
        "CMS.INCRBY cms a 1",
        "BF.ADD large a",
    ] {
        c.run(command);
    }
    for values in zipf.chunks(333) {
        for add in ["TOPK.ADD top", "TOPK.ADD wide", "TDIGEST.ADD digest"] {
            c.run((add, values));
        }
        // Folds the primary's digest alone.
        c.run("TDIGEST.QUANTILE digest 0.5");
    }
    c.run(("CF.INSERT cuckoo ITEMS", items("", 0..2000)));
    c.ok("SELECT 0");
    c.run(("BF.MADD grown", items("", 0..2000)));
    c.run("BF.ADD small a");
}

fn follows_and_then_differs(old: &Server) {
    let launch = Launch::bloomline().settings("bf-format redisbloom");
    let new = launch.config("replica-read-only no").config("rdbcompression no").start();
    new.follow(old);
    fill(&mut old.client());
    assert_eq!(verify(old, &new).ok(), "10 keys compared, and none differs\n");

    let mut c = new.client();
    c.run(("BF.ADD", (&b"new\n\xff"[..], "a")));
    for change in [
        "DEL small",
        "EXPIRE grown 1000",
        "SET text another",
        "SELECT 5",
        "BF.ADD large b",
        "CMS.INCRBY cms b 1",
        "SET cuckoo value",
        "TDIGEST.ADD digest 5",
        "TOPK.INCRBY wide intruder 900",
    ] {
        c.run(change);
    }
    let expected = r#"db 0 "grown": the expiries differ
db 0 "new\n\xff": only on the new server
db 0 "small": missing on the new server
db 5 "cms": the contents differ
db 5 "cuckoo": MBbloomCF on the old server and string on the new
db 5 "digest": the contents differ
db 5 "large": the contents differ
db 5 "wide": the contents differ
"#;
    assert_eq!(verify(old, &new).fails("differ in 8 keys").stdout, expected);
}

#[test]
fn verify_names_each_key_that_was_changed_lost_or_added() {
    follows_and_then_differs(&Launch::bloomline().settings("bf-format redisbloom").start());
}

#[test]
fn verify_compares_native_filters_whatever_their_stamps() {
    let (old, new) = (Server::start(), Launch::bloomline().settings("bf-initial-size 7").start());
    let mut c = old.client();
    c.ok("CF.RESERVE k 2000000 ERROR 0.001");
    c.ok("CF.RESET k");
    c.run(("CF.BULKADD k", lines("", 0..1000)));
    new.follow(&old);
    let run = verify(&old, &new);
    let has_settings = c.is_at_least(7, 0);
    let warning = if has_settings { "bf-initial-size is 100 on the old" } else { "does not show" };
    assert!(run.stderr.contains(warning), "{run:?}");
    run.ok();
    Tool::on(&old).run(&format!("verify {0} {0}", old.url())).fails("the same server");
}

#[test]
fn windowed_sketches_and_elastic_filters_are_loaded_listed_and_compared() {
    let (old, new) = (Server::start(), Launch::bloomline().config("replica-read-only no").start());
    let (tool, mut c) = (Tool::on(&old), old.client());
    c.ok("TOPK.RESERVE top 3 WINDOW 9999");
    c.ok("TDIGEST.CREATE digest WINDOW 9999");
    c.ok("BF.RESERVE elastic 0.00001 AUTO");
    tool.pipe(lines("", 0..200_000), "load elastic").ok();
    // The replica gets most of the filter from a snapshot, and the rest from commands.
    new.follow(&old);
    for key in ["top", "digest", "elastic"] {
        tool.pipe(lines("", 200_000..400_000), &format!("load {key}")).ok();
    }
    assert!(c.int("MEMORY USAGE elastic") > 1 << 20, "it is compared in chunks");
    assert_eq!(verify(&old, &new).ok(), "3 keys compared, and none differs\n");
    for words in ["list".to_owned(), format!("preflight {}", old.url())] {
        let report = tool.run(&words).ok();
        assert!(report.contains(" topk ") && report.contains(" tdigest "), "{report}");
        assert!(!report.contains("their own modules"), "{report}");
    }
    tool.run("pull top f").fails("is a TOPK");
    tool.run("pull elastic f").ok();
    tool.run("push copy f").ok();
    assert_eq!(c.digest_of("copy"), c.digest_of("elastic"));

    for change in ["TOPK.ADD top a", "TDIGEST.ADD digest 5", "BF.ADD elastic a"] {
        new.client().run(change);
    }
    verify(&old, &new).fails("differ in 3 keys");
}

#[test]
fn verify_ignores_the_expansion_only_of_a_filter_that_cannot_grow() {
    let (old, new) = (Server::start(), Server::start());
    let (tool, mut a, mut b) = (Tool::on(&old), old.client(), new.client());
    let verify = || tool.run(&format!("verify {} {}", old.url(), new.url()));
    let mut reserve = |key, growth: [&str; 2]| {
        // The larger filter is compared in chunks.
        for capacity in [100, 2_000_000] {
            for (c, growth) in [&mut a, &mut b].into_iter().zip(growth) {
                c.ok(format!(
                    "BF.RESERVE {key}{capacity} 0.01 {capacity} {growth} FORMAT REDISBLOOM"
                ));
            }
        }
    };
    reserve("fixed", ["EXPANSION 0", "NONSCALING"]);
    verify().ok();
    reserve("growing", ["EXPANSION 2", "EXPANSION 3"]);
    verify().fails("differ in 2 keys");
    for key in ["fixed100", "fixed2000000"] {
        a.run(format!("BF.ADD {key} one"));
        b.run(format!("BF.ADD {key} another"));
    }
    verify().fails("differ in 4 keys");
}

#[test]
fn verify_takes_digests_of_tied_values_as_equal_however_they_were_folded() {
    let (old, new) = (Server::start(), Server::start());
    let (tool, mut a, mut b) = (Tool::on(&old), old.client(), new.client());
    let verify = || tool.run(&format!("verify {} {}", old.url(), new.url()));
    for (distinct, batch) in [(4, 5), (4, 333), (2, 50), (7, 50), (30, 333)] {
        let (key, values) =
            (format!("{distinct}-{batch}"), (1..=6000).map(|it| it % distinct).collect::<Vec<_>>());
        for (c, batch) in [(&mut a, batch), (&mut b, 6000)] {
            c.ok(("TDIGEST.CREATE", &key));
            for values in values.chunks(batch) {
                c.ok((("TDIGEST.ADD", &key), values));
                c.run((("TDIGEST.QUANTILE", &key), 0.5));
            }
        }
    }
    verify().ok();
    // These have the same count, minimum and maximum, and other shares of each value.
    for (c, ones) in [(&mut a, 1000), (&mut b, 2500)] {
        let values = (0..6000).map(|it| if it < ones { 1 } else { 2 + it % 2 });
        c.ok("TDIGEST.CREATE shifted");
        c.ok(("TDIGEST.ADD shifted", values.collect::<Vec<_>>()));
    }
    verify().fails("differ in 1 key");
}

#[test]
fn verify_warns_of_a_transaction_that_the_replica_dropped() {
    let old = Server::start();
    let new = Launch::bloomline().config("rename-command SADD \"\"").expecting_refusal("").start();
    new.follow(&old);
    let mut c = old.client();
    ["MULTI", "SET a 1", "SADD b 1", "EXEC"].into_iter().for_each(|command| c.run(command));
    let stderr = verify(&old, &new).stderr;
    assert!(stderr.contains("the new server has dropped 1 transaction"), "{stderr}");
}

#[test]
fn preflight_counts_every_database_and_gives_the_settings() {
    let server = Launch::bloomline().settings("bf-format redisbloom bf-error-rate 0.002").start();
    let mut c = server.client();
    fill(&mut c);
    (0..3000).for_each(|number| c.ok(format!("SET {number} value")));
    c.run("BF.ADD Expansion a");
    let report = Tool::on(&server).run(&format!("preflight {}", server.url())).ok();
    let words = report.split_whitespace().collect::<Vec<_>>().join(" ");
    let setting = if c.is_at_least(7, 0) { "bf-error-rate 0.002" } else { "does not show" };
    for expected in [
        "db 0 bf MBbloom-- 3 keys",
        "db 5 topk TopK-TYPE 2 keys",
        "bf-format redisbloom",
        setting,
        "named as options: \"Expansion\"",
        "Nothing stops the move",
    ] {
        assert!(words.contains(expected), "wanted {expected:?} in {report}");
    }
}

#[test]
fn preflight_takes_none_of_the_servers_own_types_for_a_modules() {
    let server = Server::start();
    let mut c = server.client();
    c.run("XADD stream * a 1");
    // Only Redis 8.8 and later have arrays.
    c.call("ARSET array 0 a");
    let report = Tool::on(&server).run(&format!("preflight {}", server.url())).ok();
    assert!(!report.contains("need their own modules"), "{report}");
}

#[test]
#[ignore = "needs RedisBloom: make test-peer"]
fn peer_is_moved_from_and_back_to() {
    let peer = Launch::peer().settings("ERROR_RATE 0.01").start();
    follows_and_then_differs(&peer);
    let tool = Tool::on(&peer);
    assert!(tool.run(&format!("preflight {}", peer.url())).ok().contains("bf-error-rate 0.01 "));
    assert_eq!(tool.run("list").ok().lines().count(), 11);

    let (ours, follower) = (Server::start(), Launch::peer().expecting_refusal("").start());
    follower.follow(&ours);
    ours.client().ok("BF.RESERVE fixed 0.01 100 EXPANSION 0 FORMAT REDISBLOOM");
    verify(&ours, &follower).ok();
    ours.client().ok("BF.RESERVE native 0.001 5000");
    verify(&ours, &follower).fails("set bf-format to redisbloom").fails("has 1 native key");
}
