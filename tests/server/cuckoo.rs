//! The `CF` family.

use harness::{Launch, Server, items};

use crate::kinds::{lines, measured_rate};

#[test]
fn copies_are_counted_and_removed_in_both_formats() {
    let server = Server::start();
    let mut c = server.client();
    for options in ["", "ERROR 0.0001"] {
        c.ok(format!("CF.RESERVE k 1000 {options}"));
        assert_eq!(c.say("CF.INSERT k ITEMS a a b"), "[1 1 1]");
        assert_eq!(c.say("CF.INSERTNX k ITEMS a c c"), "[0 1 0]");
        assert_eq!([c.say("CF.ADD k b"), c.say("CF.ADDNX k b")], ["1", "0"]);
        assert_eq!(c.int("CF.COUNT k a"), 2);
        assert_eq!(c.say("CF.MDEL k a z a a"), "[1 0 1 0]");
        assert_eq!(c.say("CF.DEL k b"), "1");
        assert_eq!(c.say("CF.CHECK k a b c"), "[0 1 1]");
        let info = c.fields("CF.INFO k");
        assert_eq!((info.len(), &*info["Number of items inserted"]), (8, "2"));
        assert_eq!(info["Number of items deleted"], "3");
        c.run("DEL k");
        assert_eq!(c.say("CF.MDEL k a"), "-Not found");
    }
}

#[test]
fn a_fixed_native_filter_takes_its_whole_capacity_at_its_rate() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CF.RESERVE k 1000000 ERROR 0.0001 EXPANSION 0");
    let all = lines(&items("item", 0..1_000_000));
    c.run(("CF.BULKADD k", &all));
    assert!(measured_rate(&mut c, "CF", "k", 4_000_000) <= 0.0001);
    assert!(c.int("MEMORY USAGE k") * 8 <= 18_500_000);

    let before = c.digest();
    assert_eq!(c.say("CF.ADD k more"), "-Filter is full");
    assert_eq!(c.say("CF.INSERT k ITEMS more and"), "[-1 -1]");
    assert_eq!((c.digest(), c.int(("CF.BULKEXISTS k", &all))), (before, 1_000_000));
}

#[test]
fn with_a_configured_rate_a_missing_key_grows_within_it() {
    let server = Launch::bloomline().settings("cf-error-rate 0.01 cf-max-expansions 2").start();
    let mut c = server.client();
    c.run("CF.ADD k first");
    let all = items("item", 0..100_000);
    assert_eq!(c.trues("CF.INSERT k ITEMS", &all), all.len());
    assert_eq!(c.trues("CF.MEXISTS k", &all), all.len());
    assert!(measured_rate(&mut c, "CF", "k", 1_000_000) <= 0.01);
    c.ok("CF.RESERVE classic 100 BUCKETSIZE 2");
    assert_eq!([c.say("TYPE k"), c.say("TYPE classic")], ["BLcuckoo-", "MBbloomCF"]);
}

/// RedisBloom's format sweeps whole tables once a tenth is deleted. Here a delete touches one slot.
#[test]
fn a_native_delete_changes_one_slot_however_large_the_filter() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CF.RESERVE k 100 ERROR 0.001");
    let all = items("item", 0..5000);
    c.trues("CF.INSERT k ITEMS", &all);
    let data = |c: &mut harness::Client| -> Vec<u8> {
        let chunks = c.scandump("CF", "k").into_iter().skip(1);
        chunks.flat_map(|(_, chunk)| chunk[..chunk.len() - 12].to_vec()).collect()
    };
    for item in &all[..1000] {
        let before = data(&mut c);
        assert_eq!(c.say(("CF.DEL k", item)), "1");
        let changed = before.iter().zip(data(&mut c)).filter(|(a, b)| *a != b).count();
        assert!((1..=4).contains(&changed));
    }
    assert_eq!(c.trues("CF.MDEL k", &all[1000..]), 4000);
    c.ok("CF.COMPACT k");
    assert_eq!(c.field("CF.STATS k", "layers"), 1.0);
}

#[test]
fn refusals_name_their_cause() {
    let server = Server::start();
    let mut c = server.client();
    c.fails(
        "CF.RESERVE k 100 ERROR 0.01 BUCKETSIZE 4",
        "ERROR means the native format and BUCKETSIZE",
    );
    c.fails("CF.RESERVE k 100 FORMAT V1 MAXITERATIONS 9", "MAXITERATIONS means RedisBloom's");
    c.fails("CF.INSERT k ERROR 0.01 FORMAT REDISBLOOM ITEMS a", "drop one");
    c.fails("CF.RESERVE k 100 SEED 1", "needs an error rate");
    c.fails("CF.RESERVE k 100 ERROR 2", "error rate must be");
    c.fails("CF.RESERVE k 100 BUCKET 2", "unknown option 'BUCKET'");
    assert_eq!(c.int("DBSIZE"), 0);

    assert_eq!(c.say("CF.INSERT k ERROR 0.001 ITEMS a a a a a b"), "[1 1 1 1 -1 1]");
    c.fails("CF.ADD k a", "too many copies");
    assert_eq!((c.int("CF.COUNT k a"), c.field("CF.STATS k", "layers")), (4, 1.0));
}

#[test]
fn the_table_limit_binds_redisblooms_format() {
    let server = Launch::bloomline().settings("cf-max-expansions 3").start();
    let mut c = server.client();
    c.ok("CF.RESERVE k 4");
    c.fails(
        ("CF.BULKADD k", lines(&items("item", 0..100))),
        "Maximum expansions reached; the first",
    );
    assert_eq!(c.field("CF.STATS k", "layers"), 3.0);
    assert_eq!(c.say("CF.ADD k more"), "-Maximum expansions reached");

    c.ok("CF.RESERVE long 4");
    assert!(c.trues("CF.INSERT long ITEMS", &vec!["same"; 5000]) < 5000);
    assert_eq!(c.field("CF.STATS long", "layers"), 3.0 + 1024.0);
}

#[test]
fn look_alikes_do_not_stop_a_growing_filter() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CF.RESERVE k 1000 ERROR 0.1");
    let lines: String = (0..3_000_000).map(|number| format!("{number}\n")).collect();
    c.run(("CF.BULKADD k", lines));
    assert_eq!(c.field("CF.STATS k", "items"), 3e6);
}
