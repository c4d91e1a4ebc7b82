//! `BF.REBUILD`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use harness::{Launch, Server, items};

#[test]
fn old_contents_answer_until_the_commit() {
    let server = Server::start();
    let mut c = server.client();
    for format in ["V1", "REDISBLOOM"] {
        c.run("DEL k");
        c.ok(format!("BF.RESERVE k 1e-7 500 NONSCALING TTL 1000 FORMAT {format}"));
        c.run("BF.MADD k stale live");
        c.fails("BF.REBUILD k COMMIT", "no rebuild has begun");
        c.ok("BF.REBUILD k begin");
        c.fails("BF.REBUILD k BEGIN", "begun already");
        assert_eq!(c.say("BF.MADD k live new new"), "[0 1 0]");
        assert_eq!(c.say("BF.CHECK k stale live new other"), "[1 1 1 0]");
        assert_eq!(c.field("BF.STATS k", "rebuilding"), 1.0);

        c.run("COPY k copy REPLACE");
        let dump = c.scandump("BF", "k");
        c.run("DEL loaded");
        c.load("BF", "loaded", &dump);
        c.ok("DEBUG RELOAD");
        for key in ["k", "copy", "loaded"] {
            assert_eq!(c.say(format!("BF.CHECK {key} stale live new")), "[1 1 1]");
            c.ok(format!("BF.REBUILD {key} COMMIT"));
            assert_eq!(c.say(format!("BF.CHECK {key} stale live new")), "[0 1 1]");
        }
        let stats = c.fields("BF.STATS k");
        let settings = ["format", "capacity", "expansion", "rebuilding"].map(|it| &*stats[it]);
        assert_eq!(settings, ["v1", "500", "2", "0"]);
        assert!(c.field("BF.STATS k", "error_target") == 1e-7 && c.int("TTL k") > 900);
    }
}

#[test]
fn a_first_load_is_not_trusted_until_the_commit() {
    let server = Server::start();
    let mut c = server.client();
    c.fails("BF.REBUILD k COMMIT", "ERR not found");
    c.fails("BF.REBUILD k START", "BEGIN or COMMIT");
    c.fails("BF.REBUILD k BEGIN CAPACITY 0", "capacity must be");
    c.ok("BF.REBUILD k BEGIN CAPACITY 5000 ERROR 0.001");
    c.ok("BF.RESET k");
    assert_eq!(c.say("BF.INSERT k NOCREATE ITEMS a"), "[1]");
    assert_eq!([c.say("BF.CHECK k a"), c.say("BF.BULKEXISTS k a")], ["-ERR not ready"; 2]);
    c.ok("BF.REBUILD k COMMIT");
    assert_eq!([c.say("BF.CHECK k a b"), c.say("BF.INFO k CAPACITY")], ["[1 0]", "[5000]"]);
}

#[test]
fn reset_clears_both_sides_and_leaves_the_rebuild_open() {
    let server = Server::start();
    let mut c = server.client();
    c.run("BF.ADD k old");
    c.ok("BF.REBUILD k BEGIN");
    c.run("BF.ADD k new");
    c.ok("BF.RESET k");
    assert_eq!(c.say("BF.CHECK k old new"), "[0 0]");
    c.ok("BF.REBUILD k COMMIT");
}

/// Runs `job` while two writers add items and check members, and returns what they added.
fn under_writes(server: &Server, phase: &str, live: &[String], job: impl FnOnce()) -> Vec<String> {
    let done = AtomicBool::new(false);
    let write = |writer: usize| {
        let (mut c, mut added) = (server.client(), Vec::new());
        while added.len() < 100 || !done.load(Relaxed) {
            added.push(format!("{phase}:{writer}:{}", added.len()));
            c.run(("BF.INSERT k NOCREATE ITEMS", added.last()));
            let known = [&live[added.len() * 7 % live.len()], &added[added.len() / 2]];
            assert_eq!(c.say(("BF.CHECK k", &known)), "[1 1]");
        }
        added
    };
    std::thread::scope(|scope| {
        let writers = [0, 1].map(|writer| scope.spawn(move || write(writer)));
        job();
        done.store(true, Relaxed);
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    })
}

#[test]
fn no_write_is_lost_across_a_restart_and_a_failover() {
    for format in ["V1", "REDISBLOOM"] {
        let (mut primary, replica) = (Launch::bloomline().durable().start(), Server::start());
        replica.follow(&primary);
        let (live, stale) = (items("live", 0..9000), items("stale", 0..5000));
        let mut c = primary.client();
        c.ok(format!("BF.RESERVE k 0.001 1000 FORMAT {format}"));
        c.trues("BF.MADD k", &[&live[..], &stale].concat());
        let add_again = |server: &Server, part: &[String]| {
            let mut c = server.client();
            part.chunks(50).for_each(|batch| c.run(("BF.MADD k", batch)));
        };

        c.ok("BF.REBUILD k BEGIN");
        let mut written = under_writes(&primary, "a", &live, || add_again(&primary, &live[..3000]));
        primary.restart();
        written
            .extend(under_writes(&primary, "b", &live, || add_again(&primary, &live[3000..6000])));
        replica.catch_up(&primary);
        primary.kill();
        let mut c = replica.client();
        c.ok("REPLICAOF NO ONE");
        written.extend(under_writes(&replica, "c", &live, || {
            add_again(&replica, &live[6000..]);
            c.ok("BF.REBUILD k COMMIT");
        }));

        written.extend(live);
        assert_eq!(c.trues("BF.CHECK k", &written), written.len());
        assert!(c.trues("BF.CHECK k", &stale) < 20);
    }
}

#[test]
fn a_rebuild_has_room_for_all_that_the_filter_grew_to() {
    let server = Server::start();
    let mut c = server.client();
    let all = crate::kinds::lines(&items("item", 0..100_000));
    for format in ["V1", "REDISBLOOM"] {
        c.ok(format!("BF.RESERVE {format} 0.01 100 FORMAT {format}"));
        let counted = c.int((format!("BF.BULKADD {format}"), &all));
        c.ok(format!("BF.REBUILD {format} BEGIN"));
        assert_eq!(c.field(format!("BF.STATS {format}"), "previous_items"), counted as f64);
        c.run((format!("BF.BULKADD {format}"), &all));
        c.ok(format!("BF.REBUILD {format} COMMIT"));
        let stats = c.fields(format!("BF.STATS {format}"));
        assert_eq!((&*stats["layers"], &*stats["previous_items"]), ("1", "0"));
        assert!(stats["capacity"].parse::<u64>().unwrap() < 120_000);
    }
    c.ok("BF.RESERVE roomy 0.01 5000");
    c.ok("BF.REBUILD roomy BEGIN");
    assert_eq!(c.field("BF.STATS roomy", "capacity"), 5000.0);
}

#[test]
fn a_commit_of_too_few_items_keeps_the_old_ones_and_a_new_seed_reaches_the_replica() {
    let (server, replica) = (Server::start(), Server::start());
    replica.follow(&server);
    let mut c = server.client();
    c.run("BF.MADD k old1 old2");
    c.ok("BF.REBUILD k BEGIN SEED 7");
    c.run("BF.ADD k new1");
    c.fails("BF.REBUILD k COMMIT MINITEMS 2", "counts 1 items, fewer than MINITEMS 2");
    c.fails("BF.REBUILD k COMMIT MINITEMS few", "MINITEMS must be a whole number");
    assert_eq!(c.say("BF.CHECK k old1 old2 new1"), "[1 1 1]");
    c.run("BF.ADD k new2");
    c.ok("BF.REBUILD k COMMIT MINITEMS 2");
    assert_eq!(
        (c.say("BF.CHECK k old1 new1"), c.field("BF.STATS k", "seed")),
        ("[0 1]".into(), 7.0)
    );
    replica.catch_up(&server);
    assert_eq!(replica.client().digest(), c.digest());
}
