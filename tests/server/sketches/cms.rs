//! Count-min sketches.

use harness::Server;

#[test]
fn a_pair_that_does_not_fit_its_cells_changes_nothing() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CMS.INITBYDIM k 1000 3 CELL_SIZE 1");
    assert_eq!(
        c.say("CMS.INCRBY k a 250 a 6 b -1 a -50 b 2"),
        "[250 -CMS: INCRBY overflow -CMS: INCRBY underflow 200 2]"
    );
    assert_eq!(c.say("CMS.INFO k"), "[width 1000 depth 3 count 202 cell_size 1]");
    c.fails(("CMS.BULKADD k", "a\n".repeat(60)), "the first 55 items went in");
    c.fails("CMS.INCRBY k b 1 b x", "Cannot parse number");
    assert_eq!(c.say("CMS.QUERY k a b"), "[255 2]");
    c.fails("CMS.INITBYDIM other 1 1 CELL_SIZE 3", "must be 1, 2, 4 or 8");
}

#[test]
fn a_saturated_cell_is_never_lowered() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CMS.INITBYDIM k 1000 3");
    assert_eq!(c.say("CMS.INCRBY k a 5000000000"), "[-CMS: INCRBY overflow]");
    c.call("CMS.INCRBY k a -100");
    assert_eq!(c.say("CMS.QUERY k a"), "[4294967295]");
    assert_eq!(c.say("CMS.INFO k"), "[width 1000 depth 3 count 4999999900]");
}

#[test]
fn a_refused_merge_changes_nothing() {
    let server = Server::start();
    let mut c = server.client();
    for create in ["a 100 2", "weights 100 2", "wide 200 2", "narrow 100 2 CELL_SIZE 2"] {
        c.ok(format!("CMS.INITBYDIM {create}"));
    }
    c.run("CMS.INCRBY weights x 3");
    c.ok("CMS.MERGE a 1 weights WEIGHTS 2");
    let before = c.digest();
    for (sources, cause) in [
        ("1 wide", "width/depth is not equal"),
        ("1 narrow", "cell size is not equal"),
        ("2 a missing", "key does not exist"),
        ("2 a weights WEIGHTS 1 -3", "MERGE overflow"),
        ("1 a WEIGHTS 4000000000", "MERGE overflow"),
        ("9223372036854775807 a", "wrong number of keys"),
    ] {
        c.fails(format!("CMS.MERGE a {sources}"), cause);
    }
    assert_eq!((c.digest(), c.say("CMS.QUERY a x")), (before, "[6]".to_owned()));
}

#[test]
fn the_total_count_saturates() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("CMS.INITBYDIM k 1000 3");
    let huge = format!("CMS.INCRBY k a {}", i64::MAX - 1);
    for command in [&huge, &huge, "CMS.INCRBY k b 7 b -2", "CMS.MERGE k 1 k", "DEBUG RELOAD"] {
        c.call(command);
    }
    assert_eq!(c.say("CMS.INFO k"), format!("[width 1000 depth 3 count {}]", i64::MAX));
    assert_eq!(c.say("CMS.QUERY k b"), "[5]");
}
