//! Beside the first release, which `RELEASED` names: either build can follow the other.

use harness::{Client, Launch, items};

use crate::kinds::{KINDS, lines, members};

/// Every write that the first release has, on keys whose names start with `tag`.
fn write(c: &mut Client, tag: &str) {
    for kind in &KINDS {
        let key = format!("{tag}{}", kind.name);
        c.ok(format!("{} {}", kind.on("RESERVE", &key), kind.settings));
        c.trues(&kind.madd(&key), &members());
        c.run(kind.on("ADD", &key) + " single");
        c.run((kind.on("BULKADD", &key), lines(&items("号码", 0..20_000)) + "\r\n\n padded \n"));
        c.run(kind.on("BULKADD", &key) + " WIDTH 2 aabbcc");
        let dump = c.scandump(kind.prefix, &key);
        c.load(kind.prefix, &format!("{key}-loaded"), &dump);
        c.load(kind.prefix, &format!("{key}-loading"), &dump[..dump.len() - 1]);
        c.run(format!("COPY {key} {key}-emptied"));
        c.ok(kind.on("RESET", &format!("{key}-emptied")));
    }
    let hour_ago = c.now_ms() - 3_600_000;
    for command in [
        "BF.ADD @default a",
        "CF.ADD @default-cuckoo a",
        "BF.INSERT @expiring TTL 1000 SEED 9 ITEMS a b",
        "BF.RESERVE @fixed 0.01 10 NONSCALING FORMAT REDISBLOOM",
        "BF.BULKADD @bulk ERROR 1e-9 ENCODING gbk a",
        "CF.INSERTNX @cuckoo ITEMS x member1 y",
        "CF.ADDNX @rb-cuckoo z",
        "CF.MDEL @rb-cuckoo member1 absent member2",
        "CF.DEL @cuckoo member1",
        "CF.COMPACT @rb-cuckoo",
        "CF.COMPACT @cuckoo",
        "CBF.MDEL @counting member1 member2",
        &format!("WBF.INSERT @feed WINDOW 7200 AT {hour_ago} ITEMS a b"),
        "WBF.INSERT @feed NX ITEMS a c",
        "BF.MERGE @merged @expiring",
        "BF.INSERT @other SEED 9 ITEMS b c d",
        "BF.MERGE @merged @other",
        "BF.REBUILD @rb-bloom BEGIN",
        "BF.ADD @rb-bloom member1",
        "BF.REBUILD @bloom BEGIN",
        "BF.MADD @bloom member1 member2",
        "BF.REBUILD @bloom COMMIT",
        "BF.REBUILD @expiring BEGIN CAPACITY 500 ERROR 0.001",
        "BF.REBUILD @first BEGIN",
    ] {
        c.run(command.replace('@', tag));
    }
}

fn assert_follows(primary: Launch, replica: Launch) {
    let (primary, replica) = (primary.start(), replica.start());
    let (mut c, mut copy) = (primary.client(), replica.client());
    write(&mut c, "synced-");
    replica.follow(&primary);
    write(&mut c, "streamed-");
    replica.catch_up(&primary);
    for key in c.get::<Vec<String>>("KEYS *") {
        assert_eq!(c.digest_of(&key), copy.digest_of(&key), "{key}");
    }
    assert_eq!(c.digest(), copy.digest());
    assert_eq!(c.info("sync_full"), "1", "a second snapshot would hide a difference");
}

#[test]
#[ignore = "needs RELEASED: make test-released"]
fn the_first_release_follows_this_build() {
    assert_follows(Launch::bloomline(), Launch::released());
}

#[test]
#[ignore = "needs RELEASED: make test-released"]
fn this_build_follows_the_first_release() {
    assert_follows(Launch::released(), Launch::bloomline());
}
