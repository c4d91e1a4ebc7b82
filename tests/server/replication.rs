//! A replica ends with the same bytes.

use harness::{Launch, Server, Words, items};

use crate::kinds::{KINDS, fill_all, lines};

/// Defaults and limits under which nothing would come out as on the primary, or at all.
pub const HOSTILE_SETTINGS: &str = "bf-initial-size 7 bf-expansion-factor 0 bf-error-rate 0.2 \
    bf-format redisbloom cf-error-rate 0.1 cf-initial-size 64 cf-bucket-size 32 cf-max-iterations 1 \
    cf-expansion-factor 0 cf-max-expansions 1 bf-max-capacity 1 bf-max-filter-bytes 1 \
    bf-max-bulk-bytes 1";

fn pair(primary: Launch) -> (Server, Server) {
    let (primary, replica) =
        (primary.start(), Launch::bloomline().settings(HOSTILE_SETTINGS).start());
    replica.follow(&primary);
    (primary, replica)
}

#[track_caller]
fn assert_same(primary: &Server, replica: &Server) {
    replica.catch_up(primary);
    let (mut ours, mut theirs) = (primary.client(), replica.client());
    for key in ours.get::<Vec<String>>("KEYS *") {
        assert_eq!(ours.digest_of(&key), theirs.digest_of(&key), "{key}");
        assert_eq!(ours.expiry(&key), theirs.expiry(&key), "{key}");
    }
    assert_eq!(ours.digest(), theirs.digest());
}

#[test]
fn every_write_reaches_a_replica_whatever_its_settings() {
    let (primary, replica) = pair(Launch::bloomline());
    let mut c = primary.client();
    fill_all(&mut c);
    c.trues("BF.MADD default", &items("item", 0..10_000));
    c.trues("CF.INSERT default-cuckoo ITEMS", &items("item", 0..5000));
    let hour_ago = c.now_ms() - 3_600_000;
    for command in [
        "BF.INSERT expiring TTL 1000 SEED 9 ITEMS a b",
        "BF.INSERT rb-bloom TTL 5 FORMAT V1 CAPACITY 1000 ITEMS c",
        "BF.RESERVE nonscaling 0.01 10 FORMAT REDISBLOOM",
        "BF.RESERVE expansion 0.01 10 NONSCALING FORMAT REDISBLOOM",
        "BF.RESERVE zero 0.01 10 EXPANSION 0 FORMAT REDISBLOOM",
        "CF.RESERVE bucketsize 100 FORMAT REDISBLOOM",
        "CF.INSERTNX default-cuckoo CAPACITY 4 ITEMS x item1 y",
        "CF.INSERT cuckoo SEED 1 ERROR 0.1 ITEMS z",
        "CF.MDEL rb-cuckoo member1 absent member2",
        "CF.DEL cuckoo member1",
        "CF.COMPACT rb-cuckoo",
        "CBF.MDEL counting member1 member2",
        &format!("WBF.INSERT feed WINDOW 7200 AT {hour_ago} ITEMS a b"),
        "WBF.INSERT feed NX ITEMS a c",
        "WBF.BULKADD feed NX ENCODING gbk b",
        "WBF.BULKADD feed WIDTH 1 abd",
        "WBF.BULKADD bulk-window WINDOW 100 a",
        "BF.BULKADD bulk TTL 1000 a",
        "CF.BULKADD bulk-cuckoo a",
        "BF.MERGE merged expiring",
        "BF.REBUILD rb-bloom BEGIN",
        "BF.ADD rb-bloom member1",
        "BF.REBUILD default BEGIN",
        "BF.REBUILD first BEGIN",
        "BF.REBUILD default COMMIT MINITEMS 0",
        "BF.RESET bloom",
        "COPY counting copied",
    ] {
        c.run(command);
    }
    c.run((("EVAL", "return redis.call('BF.MADD', KEYS[1], 'a', 'b')"), (1, "scripted")));
    let dump = c.scandump("CF", "rb-cuckoo");
    c.load("CF", "loaded", &dump);
    c.load("CF", "half-loaded", &dump[..2]);
    assert_same(&primary, &replica);
}

#[test]
fn an_expiry_is_the_same_moment_on_a_replica_that_lags() {
    let (primary, replica) = pair(Launch::bloomline());
    let (mut c, mut sleeper) = (primary.client(), replica.client());
    sleeper.0.send_packed_command(&"DEBUG SLEEP 0.3".command().get_packed_command()).unwrap();
    for (key, command) in [
        ("a", "BF.RESERVE a 0.01 100 TTL 1000"),
        ("b", "BF.INSERT b TTL 1000 FORMAT REDISBLOOM ITEMS x"),
        ("c", "CF.BULKADD c TTL 1000 x"),
        ("d", "CBF.RESERVE d 0.01 100 TTL 1000"),
    ] {
        let earliest = c.now_ms() + 1_000_000;
        c.run(command);
        assert!((earliest..=c.now_ms() + 1_000_000).contains(&c.expiry(key).unwrap()), "{key}");
    }
    c.run("WBF.INSERT w WINDOW 1000 ITEMS x");
    assert_same(&primary, &replica);
}

#[test]
fn a_refused_item_is_not_stored_by_the_replica_either() {
    let (primary, replica) = pair(Launch::bloomline().settings("bf-max-filter-bytes 4000"));
    let mut c = primary.client();
    let all = items("项目", 0..9000);
    let gbk = encoding_rs::GBK.encode(&lines(&all)).0.into_owned();
    for kind in &KINDS {
        let settings = kind.settings.replace("50000", "100");
        for (key, words) in [
            ("list", (kind.madd("list"), &all).command()),
            ("text", (kind.on("BULKADD", "text") + " ENCODING gbk", &gbk).command()),
            ("raw", (kind.on("BULKADD", "raw") + " WIDTH 9", &gbk[..gbk.len() / 9 * 9]).command()),
        ] {
            c.run(("DEL", key));
            c.ok(format!("{} {settings}", kind.on("RESERVE", key)));
            let reply =
                harness::text(&redis::ConnectionLike::req_command(&mut c.0, &words).unwrap());
            assert!(reply.contains('-') && c.field(kind.on("STATS", key), "items") > 0.0);
        }
        assert_same(&primary, &replica);
    }
}

#[test]
fn an_add_that_changes_nothing_is_not_replicated_and_does_not_trip_watch() {
    let (primary, _replica) = pair(Launch::bloomline().config("repl-ping-replica-period 3600"));
    let (mut c, mut watcher) = (primary.client(), primary.client());
    fill_all(&mut c);
    let mut survives = |commands: &[&str]| {
        watcher.ok(("WATCH", KINDS.each_ref().map(|kind| kind.name).to_vec()));
        let offset = c.info_number("master_repl_offset");
        commands.iter().for_each(|&command| c.run(command));
        watcher.ok("MULTI");
        let untouched = watcher.say("EXEC") != "nil";
        assert_eq!(c.info_number("master_repl_offset") == offset, untouched);
        untouched
    };
    assert!(survives(&[
        "BF.ADD bloom member1",
        "BF.MADD rb-bloom member1 member2",
        "BF.BULKADD bloom member3",
        "CF.ADDNX cuckoo member1",
        "CF.INSERTNX rb-cuckoo ITEMS member1",
        "CBF.DEL counting absent",
        "WBF.INSERT window NX ITEMS member1",
    ]));
    for command in [
        "BF.ADD bloom new",
        "CF.ADD cuckoo member1",
        "CBF.DEL counting member1",
        "WBF.RESET window",
    ] {
        assert!(!survives(&[command]), "{command}");
    }
}
