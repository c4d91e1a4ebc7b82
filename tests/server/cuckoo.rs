//! The `CF` family.

use harness::{Launch, Server, items};

use crate::kinds::{lines, measured_rate};

#[test]
fn copies_are_counted_and_removed_in_both_formats() {
    let server = Server::start();
    let mut c = server.client();
    for options in ["FORMAT REDISBLOOM", ""] {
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
fn a_missing_key_takes_every_item_within_the_default_or_configured_rate() {
    for (settings, rate) in [("", 0.01), ("cf-error-rate 0.002 cf-max-expansions 2", 0.002)] {
        let server = Launch::bloomline().settings(settings).start();
        let mut c = server.client();
        c.run("CF.ADD k first");
        let all = items("item", 0..100_000);
        assert_eq!(c.trues("CF.INSERT k ITEMS", &all), all.len());
        assert_eq!(c.trues("CF.MEXISTS k", &all), all.len());
        assert_eq!(c.field("CF.STATS k", "error_target"), rate);
        assert!(measured_rate(&mut c, "CF", "k", 500_000) <= rate);
    }
}

#[test]
fn options_and_then_the_format_in_force_choose_the_format() {
    const NATIVE: &str = "BLcuckoo-";
    const REDISBLOOM: &str = "MBbloomCF";
    for (settings, default) in [
        ("", NATIVE),
        ("bf-format v1", NATIVE),
        ("cf-bucket-size 4 cf-max-iterations 50", NATIVE),
        ("bf-format redisbloom", REDISBLOOM),
        ("bf-format redisbloom cf-error-rate 0.001", REDISBLOOM),
    ] {
        let server = Launch::bloomline().settings(settings).start();
        let mut c = server.client();
        for (create, expected) in [
            ("CF.ADD k a", default),
            ("CF.BULKADD k a", default),
            ("CF.RESERVE k 100 EXPANSION 1", default),
            ("CF.RESERVE k 100 BUCKETSIZE 4", REDISBLOOM),
            ("CF.RESERVE k 100 MAXITERATIONS 20", REDISBLOOM),
            ("CF.INSERT k FORMAT REDISBLOOM ITEMS a", REDISBLOOM),
            ("CF.RESERVE k 1 ERROR 0.1", NATIVE),
            ("CF.RESERVE k 100 SEED 1", NATIVE),
            ("CF.INSERT k FORMAT V1 ITEMS a", NATIVE),
        ] {
            c.run(create);
            assert_eq!(c.say("TYPE k"), expected, "{create} with {settings:?}");
            c.run("DEL k");
        }
    }
}

#[test]
fn a_new_default_filter_is_no_larger_than_one_in_redisblooms_format() {
    let server = Server::start();
    let mut c = server.client();
    c.run("CF.ADD native a");
    c.run("CF.INSERT redisbloom FORMAT REDISBLOOM ITEMS a");
    assert!(c.field("CF.INFO native", "Size") <= c.field("CF.INFO redisbloom", "Size"));

    let server = Launch::bloomline().settings("cf-expansion-factor 0").start();
    assert_eq!(server.client().trues("CF.INSERT fixed ITEMS", &items("", 0..2000)), 1024);
}

#[test]
fn a_native_filter_doubles_unless_the_expansion_is_given_or_configured() {
    for (settings, options, expansion) in [
        ("", "", 2.0),
        ("", "EXPANSION 1", 1.0),
        ("cf-expansion-factor 0", "", 0.0),
        ("cf-expansion-factor 4", "", 4.0),
    ] {
        let server = Launch::bloomline().settings(settings).start();
        let mut c = server.client();
        c.ok(format!("CF.RESERVE k 100 {options}"));
        assert_eq!(c.field("CF.INFO k", "Expansion rate"), expansion);
    }
}

#[test]
fn any_number_of_copies_is_counted_and_deleted_here_on_a_replica_and_after_a_restart() {
    const COPIES: usize = 3000;
    let (mut server, replica) = (Launch::bloomline().durable().start(), Server::start());
    replica.follow(&server);
    let mut c = server.client();
    c.ok("CF.RESERVE k 1000 ERROR 0.01");
    assert_eq!([(); 5].map(|()| c.int("CF.ADD k x")), [1; 5]);
    let size = c.int("MEMORY USAGE k");
    assert_eq!(c.trues("CF.INSERT k ITEMS", &["x"; 995]), 995);
    c.run(("CF.BULKADD k", "x\n".repeat(COPIES - 1000)));
    assert_eq!(c.say("CF.ADDNX k x"), "0");
    assert_eq!(c.int("MEMORY USAGE k"), size);
    assert_eq!(c.field("CF.INFO k", "Number of items inserted"), COPIES as f64);
    replica.catch_up(&server);
    assert_eq!(replica.client().digest(), c.digest());
    assert_eq!(replica.client().int("CF.COUNT k x"), COPIES as i64);

    server.restart();
    let mut c = server.client();
    c.ok("DEBUG RELOAD");
    assert_eq!(c.trues("CF.MDEL k", &["x"; COPIES - 1]), COPIES - 1);
    assert_eq!([c.int("CF.COUNT k x"), c.int("CF.DEL k x"), c.int("CF.EXISTS k x")], [1, 1, 0]);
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
    for create in ["CF.RESERVE k 100 FORMAT V2", "CF.INSERT k FORMAT V2 ITEMS a"] {
        c.fails(create, "a CF has no format V2");
    }
    c.fails("CF.RESERVE k 0", "Capacity must be in the range");
    c.fails("CF.RESERVE k 100 ERROR 2", "error rate must be");
    c.fails("CF.RESERVE k 100 BUCKET 2", "unknown option 'BUCKET'");
    assert_eq!(c.int("DBSIZE"), 0);
}

#[test]
fn the_table_limit_binds_redisblooms_format() {
    let server = Launch::bloomline().settings("cf-max-expansions 3").start();
    let mut c = server.client();
    c.ok("CF.RESERVE k 4 FORMAT REDISBLOOM");
    c.fails(
        ("CF.BULKADD k", lines(&items("item", 0..100))),
        "Maximum expansions reached; the first",
    );
    assert_eq!(c.field("CF.STATS k", "layers"), 3.0);
    assert_eq!(c.say("CF.ADD k more"), "-Maximum expansions reached");

    c.ok("CF.RESERVE long 4 FORMAT REDISBLOOM");
    assert!(c.trues("CF.INSERT long ITEMS", &vec!["same"; 5000]) < 5000);
    assert_eq!(c.field("CF.STATS long", "layers"), 3.0 + 1024.0);
    let dump = c.scandump("CF", "long");
    c.load("CF", "copy", &dump);
    assert_eq!(c.digest_of("copy"), c.digest_of("long"));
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
