//! t-digests.

use harness::{Client, Server, items};

use crate::kinds::lines;

#[test]
fn ranks_of_few_values_are_exact_and_take_little_memory() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("TDIGEST.CREATE k");
    c.ok(("TDIGEST.ADD k", items("", 0..10)));
    assert!(c.int("MEMORY USAGE k") < 10_240 / 30);
    c.ok(("TDIGEST.ADD k", items("", 10..22)));
    let asked = ["BYRANK k 15", "RANK k 12", "REVRANK k 7", "QUANTILE k 0 1"];
    assert_eq!(asked.map(|it| c.say(format!("TDIGEST.{it}"))), ["[15]", "[12]", "[14]", "[0 21]"]);
}

#[test]
fn a_bad_number_anywhere_adds_nothing() {
    let server = Server::start();
    let (mut c, many) = (server.client(), items("", 0..300_000));
    c.ok("TDIGEST.CREATE k");
    for bad in ["nan", "inf", "1,5", "1e999", "12 ms"] {
        c.fails(
            ("TDIGEST.BULKADD k", format!("{}\n{bad}", lines(&many))),
            "item 300001 of the data",
        );
        c.fails(("TDIGEST.ADD k 1", bad), "val parameter");
    }
    assert_eq!(c.field("TDIGEST.INFO k", "Observations"), 0.0);

    c.run(("TDIGEST.BULKADD k", lines(&many)));
    c.ok("TDIGEST.CREATE batches");
    many.chunks(10_000).for_each(|batch| c.ok(("TDIGEST.ADD batches", batch)));
    assert_eq!(c.digest_of("k"), c.digest_of("batches"));
}

#[test]
fn a_merge_keeps_the_expiry_and_takes_no_unknown_word() {
    let server = Server::start();
    let mut c = server.client();
    for command in [
        "TDIGEST.CREATE a",
        "TDIGEST.ADD a 1e308 -1e308 1e308",
        "TDIGEST.MERGE b 2 a a",
        "EXPIRE b 99",
    ] {
        c.run(command);
    }
    c.fails("TDIGEST.MERGE b 1 a a OVERRIDE", "wrong keyword");
    c.ok("TDIGEST.MERGE b 1 a COMPRESSION 1");
    assert!(c.int("TTL b") > 0 && c.get::<f64>("TDIGEST.TRIMMED_MEAN b 0 1").is_finite());
    assert_eq!(c.field("TDIGEST.INFO b", "Observations"), 9.0);
}

#[test]
fn a_rank_counts_half_of_the_equal_values() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("TDIGEST.CREATE k");
    c.ok("TDIGEST.ADD k 1 2 2 2 2 3 3");
    assert_eq!([c.say("TDIGEST.RANK k 2"), c.say("TDIGEST.REVRANK k 2")], ["[3]", "[4]"]);
}

fn observations(c: &mut Client) -> u64 {
    c.fields("TDIGEST.INFO k")["Observations"].parse().unwrap()
}

#[test]
fn a_huge_digest_survives_a_restart_with_its_exact_count() {
    for (compression, doublings) in [(1, 62), (100, 54)] {
        let mut server = Server::start();
        let mut c = server.client();
        c.ok(format!("TDIGEST.CREATE k COMPRESSION {compression}"));
        c.ok("TDIGEST.ADD k 1");
        (0..doublings).for_each(|_| c.ok("TDIGEST.MERGE k 1 k"));
        c.ok(("TDIGEST.ADD k", items("", 2..103)));
        c.ok("SAVE");
        server.restart();
        assert_eq!(observations(&mut server.client()), (1 << doublings) + 101);
    }
}
