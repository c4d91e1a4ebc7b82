//! An atomic slot migration, while every write command runs on the slot.

use std::collections::BTreeSet;
use std::time::Duration;

use harness::{AtomicMigration, Client, Launch, Need, cluster, items, require, wait_until};

use crate::kinds::{KINDS, lines};
use crate::replication::HOSTILE_SETTINGS;

/// The slot of the hash tag `{b}`, which belongs to the first of two primaries.
const SLOT: i64 = 3300;

/// The writes that are not shared by all kinds of filter. `@` stands for the start of a key's name.
const WRITES: &[&str] = &[
    "BF.RESERVE @a 0.01 100",
    "BF.INSERT @a ITEMS x",
    "WBF.INSERT @window ITEMS x",
    "BF.MERGE @merged @a",
    "BF.REBUILD @a BEGIN",
    "BF.ADD @a y",
    "BF.REBUILD @a COMMIT",
    "CF.ADDNX @cuckoo x",
    "CF.INSERTNX @cuckoo ITEMS y z",
    "CF.COMPACT @cuckoo",
    "CMS.INITBYDIM @cms 100 3",
    "CMS.INITBYDIM @cms2 100 3",
    "CMS.INITBYPROB @cms3 0.01 0.01",
    "CMS.INCRBY @cms a 2",
    "CMS.BULKADD @cms b",
    "CMS.MERGE @cms2 1 @cms",
    "TOPK.RESERVE @topk 3",
    "TOPK.ADD @topk a b",
    "TOPK.INCRBY @topk c 5",
    "TOPK.BULKADD @topk d",
    "TDIGEST.CREATE @digest",
    "TDIGEST.ADD @digest 1 2 3",
    "TDIGEST.BULKADD @digest 4",
    "TDIGEST.MERGE @digest2 1 @digest",
    "TDIGEST.RESET @digest",
];

/// Runs every write command on keys whose names start with `start`.
fn write_everything(c: &mut Client, start: &str) {
    for kind in &KINDS {
        let key = format!("{start}{}", kind.name);
        c.ok(format!("{} {}", kind.on("RESERVE", &key), kind.settings));
        c.run((kind.on("ADD", &key), "forgotten"));
        c.ok(kind.on("RESET", &key));
        c.run((kind.on("ADD", &key), "a"));
        c.run((kind.madd(&key), ("b", "c")));
        c.run((kind.on("BULKADD", &key), lines(&items("item", 0..1500))));
        if kind.can_delete() {
            c.run((kind.on("DEL", &key), "a"));
            c.run((kind.on("MDEL", &key), ("b", "c")));
        }
        let dump = c.scandump(kind.prefix, &key);
        c.load(kind.prefix, &format!("{key}:copy"), &dump);
    }
    WRITES.iter().for_each(|command| c.run(command.replace('@', start)));
    let claim = c.fields(format!("BF.REBUILD {start}a CLAIM HASHED xxh3-64:0"));
    c.run(format!("BF.ADD {start}a recorded"));
    c.run(format!("BF.INSERT {start}upload CAPACITY 100 ITEMS p q r"));
    let swap = format!("BF.REBUILD {start}a SWAP {} FROM {start}upload", claim["token"]);
    while c.int(swap.as_str()) > 0 {}
    // This one waits for memory, so it is propagated from a callback.
    c.run((format!("BF.BULKADD {start}large CAPACITY 8000000"), lines(&items("", 0..2000))));
}

/// Returns the module's write commands that the server has not run.
fn writes_never_run(c: &mut Client) -> BTreeSet<String> {
    let statistics: String = c.get("INFO commandstats");
    let all: Vec<String> = c.get("COMMAND LIST FILTERBY MODULE bf");
    let writes: BTreeSet<String> = c.get("COMMAND LIST FILTERBY ACLCAT write");
    assert!(writes.contains("bf.add"));
    let was_run = |name: &String| statistics.contains(&format!("cmdstat_{name}:"));
    // No client may send `BF.DOUBT`. It follows a start or a promotion, and no migration outlives those.
    let is_a_clients_write = |name: &String| writes.contains(name) && name != "bf.doubt";
    all.into_iter().filter(|name| is_a_clients_write(name) && !was_run(name)).collect()
}

#[test]
#[ignore = "needs atomic slot migration: make test-matrix"]
fn every_write_command_follows_a_slot_that_is_moving() {
    require(Need::AtomicMigration);
    let nodes =
        cluster(vec![Launch::bloomline(), Launch::bloomline().settings(HOSTILE_SETTINGS)], 2);
    let (from, to) = (&nodes[0], &nodes[1]);
    let mut c = from.client();
    // If the source crashes, its forked child keeps the connection open.
    c.0.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    write_everything(&mut c, "{b}snapshot:");

    // These delay the handover until the target has been stopped, which prevents it altogether.
    let is_valkey = c.is_valkey();
    c.ok(if is_valkey {
        "DEBUG SLOTMIGRATION PREVENT-PAUSE 1"
    } else {
        "CONFIG SET rdb-key-save-delay 200000"
    });
    let migration = AtomicMigration::start(SLOT, from, to);
    wait_until("the snapshot has begun", || c.info_number("total_forks") > 0);
    to.signal("STOP");

    c.ok("CONFIG RESETSTAT");
    write_everything(&mut c, "{b}stream:");
    assert_eq!(writes_never_run(&mut c), BTreeSet::new(), "add these commands to WRITES");
    // The source also asks for the slot of each write that is not going to be sent.
    write_everything(&mut c, "{f}staying:");
    let keys: Vec<String> = c.get(format!("CLUSTER GETKEYSINSLOT {SLOT} 1000"));
    let digests =
        |c: &mut Client| -> Vec<_> { keys.iter().map(|it| (it, c.digest_of(it))).collect() };
    let expected = digests(&mut c);

    to.signal("CONT");
    if is_valkey {
        c.ok("DEBUG SLOTMIGRATION PREVENT-PAUSE 0");
    }
    migration.finish();
    let mut target = to.client();
    wait_until("the target serves the slot", || target.say("EXISTS b") == "0");
    assert_eq!(digests(&mut target), expected);
    assert_eq!(target.info_number("bf_upstream_failures"), 0);
}
