//! The server's part of a replacement: claims, the record of adds, and the swap.

use harness::{Client, Launch, Server, items, wait_until};

use crate::hashed::hashed;
use crate::kinds::lines;

fn claim(c: &mut Client, options: &str) -> (String, String) {
    let reply = c.fields(format!("BF.REBUILD k CLAIM {options}"));
    (reply["token"].clone(), reply["state"].clone())
}

fn upload(c: &mut Client, settings: &str, list: &[String]) {
    c.ok(format!("BF.RESERVE up {settings}"));
    c.run(("BF.BULKADD up", lines(list)));
    c.run("EXPIRE up 60");
}

#[test]
fn a_swap_keeps_every_add_since_the_claim() {
    let (mut primary, replica) = (Launch::bloomline().durable().start(), Server::start());
    replica.follow(&primary);
    let mut c = primary.client();
    let (old, list, live) = (items("old", 0..500), items("new", 0..500), items("live", 0..40_000));
    for (old_settings, new_settings, hashing) in [
        ("0.25 100", "0.0001 100 SEED 5", "xxh3-64:5"),
        ("0.01 100 FORMAT REDISBLOOM", "1e-9 100", "xxh3-128:0"),
        ("0.01 100 FORMAT V1", "0.0001 100 FORMAT REDISBLOOM", "murmur-64"),
    ] {
        c.ok("FLUSHALL");
        c.ok(format!("BF.RESERVE k {old_settings}"));
        c.trues("BF.MADD k", &old);
        c.run("PEXPIREAT k 99999999999999");
        let (token, state) = claim(&mut c, &format!("HASHED {hashing}"));
        assert_eq!(state, "whole");
        upload(&mut c, new_settings, &list);
        // The old filter already has these, so they change nothing in it.
        c.trues("BF.MADD k", &old[..10]);
        c.run(("BF.BULKADD k", lines(&live)));

        let swap = format!("BF.REBUILD k SWAP {token} FROM up MINITEMS 0");
        assert!(c.int(swap.as_str()) > 0, "a long record takes several steps");
        assert_eq!(c.trues("BF.CHECK k", &old), 500);
        c.run("BF.ADD k late");
        while c.int(swap.as_str()) > 0 {}
        assert_eq!(
            c.int(("BF.BULKEXISTS k", lines(&[&list[..], &live, &old[..10]].concat()))),
            40_510
        );
        assert_eq!(c.say("BF.CHECK k late"), "[1]");
        assert!(c.trues("BF.CHECK k", &old[10..]) < 5);
        assert_eq!((c.int("DBSIZE"), c.expiry("k")), (1, Some(99_999_999_999_999)));
        assert_eq!(
            (c.info_number("bf_num_replacements"), c.info_number("bf_replacement_bytes")),
            (0, 0)
        );
        wait_until("the old filter is freed", || c.info_number("bf_bloom_num_objects") == 1);
        replica.catch_up(&primary);
        assert_eq!(replica.client().digest(), c.digest());
    }
    let digest = c.digest();
    primary.restart();
    assert_eq!(primary.client().digest(), digest);
}

#[test]
fn a_missing_key_is_not_ready_until_its_swap_and_keeps_its_adds() {
    let (primary, replica) = (Server::start(), Server::start());
    replica.follow(&primary);
    let mut c = primary.client();
    let (token, state) = claim(&mut c, "HASHED xxh3-64:0");
    assert_eq!(state, "missing");
    c.fails("BF.CHECK k a", "not ready");
    c.ok(format!("BF.REBUILD k RELEASE {token}"));
    assert_eq!(c.int("EXISTS k"), 0);

    let (token, _) = claim(&mut c, "HASHED xxh3-64:0");
    c.run("BF.INSERT k NOCREATE ITEMS early");
    c.ok(format!("BF.REBUILD k RELEASE {token}"));
    c.fails("BF.CHECK k a", "not ready");
    assert_eq!(c.int("BF.EXISTS k early"), 1);
    replica.catch_up(&primary);
    assert_eq!(replica.client().digest(), c.digest());

    c.ok("DEBUG RELOAD");
    let (token, state) = claim(&mut c, "");
    assert_eq!(state, "unfinished");
    c.fails("BF.REBUILD k COMMIT", "CLAIMED");
    c.ok(format!("BF.REBUILD k COMMIT TOKEN {token}"));
    assert_eq!(c.say("BF.CHECK k early"), "[1]");
    assert_eq!(c.info_number("bf_num_replacements"), 0);
}

#[test]
fn a_second_loader_is_refused_until_the_first_has_gone() {
    let server = Server::start();
    let (mut first, mut second) = (server.client(), server.client());
    first.run("BF.ADD k a");
    let (token, _) = claim(&mut first, "HASHED xxh3-64:0");
    assert_eq!(second.field("BF.STATS k", "rebuilding"), 1.0);
    second.fails("BF.REBUILD k CLAIM", "CLAIMED");
    second.fails("BF.REBUILD k BEGIN", "CLAIMED");
    second.fails("BF.REBUILD k RENEW 1", "NOCLAIM");

    // A loader that reconnects keeps its claim.
    drop(first);
    let mut first = server.client();
    first.ok(format!("BF.REBUILD k RENEW {token}"));
    second.fails("BF.REBUILD k CLAIM", "CLAIMED");
    drop(first);
    wait_until("the claim is free", || !second.say("BF.REBUILD k CLAIM").contains("CLAIMED"));
    second.fails(format!("BF.REBUILD k RENEW {token}"), "another loader has claimed");
}

#[test]
fn a_swap_fails_if_the_record_may_lack_an_add() {
    let server = Launch::bloomline().settings("bf-max-replace-bytes 1kb").start();
    let mut c = server.client();
    let many = format!("BF.MADD k {}", items("live", 0..200).join(" "));
    for (commands, cause) in [
        ("FLUSHDB; BF.ADD k a", "flushed"),
        ("DEL k; BF.ADD k a", "deleted"),
        ("RENAME k other; BF.ADD other b; RENAME other k", "renamed"),
        ("SWAPDB 0 1; SWAPDB 0 1", "swapped"),
        ("BF.RESET k; BF.ADD k a", "reset"),
        ("COPY k other; BF.MERGE k other", "merged"),
        ("DEBUG RELOAD", "because the"),
        ("REPLICAOF 127.0.0.1 1; REPLICAOF NO ONE", "failed over"),
        (&many, "more than bf-max-replace-bytes"),
    ] {
        c.ok("FLUSHALL");
        c.run("BF.ADD k a");
        let (token, _) = claim(&mut c, "HASHED xxh3-64:0");
        commands.split(';').for_each(|command| c.run(command));
        c.run("DEL up");
        upload(&mut c, "0.01 100", &items("new", 0..500));
        let before = c.digest();
        c.fails(format!("BF.REBUILD k SWAP {token} FROM up"), cause);
        assert_eq!((c.digest(), c.info_number("bf_replacement_bytes")), (before, 0));
    }
}

#[test]
fn a_wrong_swap_is_refused_and_the_claim_holds() {
    let server = Server::start();
    let mut c = server.client();
    c.trues("BF.MADD k", &items("old", 0..100));
    let (token, _) = claim(&mut c, "HASHED xxh3-64:9");
    // The record could not be made from the key's own hashes.
    let (name, hashes) = hashed(&mut c, "BF", "k", &items("live", 0..1));
    c.fails((format!("BF.BULKADD k HASHED {name}"), hashes), "send the items");

    let swap = format!("BF.REBUILD k SWAP {token}");
    c.fails(swap.as_str(), "then FROM");
    c.fails(format!("{swap} FROM k"), "another key");
    c.fails(format!("{swap} FROM up"), "expired or was evicted");
    upload(&mut c, "0.01 100", &items("new", 0..100));
    c.fails(format!("{swap} FROM up"), "does not hash by xxh3-64:9");
    c.run("DEL up");
    upload(&mut c, "0.01 100 SEED 9", &items("new", 0..10));
    c.fails(format!("{swap} FROM up"), "under half");
    assert_eq!(c.int(format!("{swap} FROM up MINITEMS 10")), 0);
    assert_eq!(c.expiry("k"), None);
}

#[test]
fn a_short_upload_is_judged_against_the_old_list_of_an_open_rebuild() {
    let server = Server::start();
    let mut c = server.client();
    c.trues("BF.MADD k", &items("old", 0..1000));
    c.ok("BF.REBUILD k BEGIN");
    c.run("BF.ADD upload new");
    let token = c.fields("BF.REBUILD k CLAIM HASHED xxh3-64:0")["token"].clone();
    c.fails(format!("BF.REBUILD k SWAP {token} FROM upload"), "under half");
    assert_eq!(c.say("BF.CHECK k old7"), "[1]");
}
