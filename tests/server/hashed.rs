//! Bulk data that carries hashes in place of items.

use bloomline_core::base::hashing::Hashing;
use harness::{Client, Server, items};

use crate::kinds::lines;

/// Returns the name of the key's hashing, and the hashes that it makes of `items`.
pub fn hashed(c: &mut Client, prefix: &str, key: &str, items: &[String]) -> (String, Vec<u8>) {
    let name: String = c.get(format!("{prefix}.STATS {key} HASHING"));
    let (items, mut hashes) = (Vec::from_iter(items.iter().map(String::as_bytes)), Vec::new());
    Hashing::parse(name.as_bytes()).unwrap().write(&items, &mut hashes);
    (name, hashes)
}

#[test]
fn hashes_give_the_bytes_and_answers_that_their_items_do() {
    let (primary, replica) = (Server::start(), Server::start());
    replica.follow(&primary);
    let (mut c, members, asked) = (primary.client(), items("a", 0..3000), items("a", 2000..6000));
    for (prefix, settings) in [
        ("BF", "0.01 100"),
        ("WBF", "0.01 100 86400000"),
        ("WBF", "1e-12 100 86400000"),
        ("BF", "0.01 5000 SEED 7"),
        ("BF", "0.001 100 FORMAT V1"),
        ("BF", "1e-9 100 SEED 7"),
        ("BF", "0.01 100 FORMAT REDISBLOOM"),
        ("CF", "100"),
        ("CF", "100 ERROR 1e-9 SEED 7"),
        ("CBF", "0.01 5000"),
        ("CBF", "1e-9 5000 SEED 7"),
    ] {
        c.ok("FLUSHALL");
        for key in ["plain", "hashed"] {
            c.ok(format!("{prefix}.RESERVE {key} {settings}"));
        }
        let (name, hashes) = hashed(&mut c, prefix, "hashed", &members);
        assert_eq!(
            c.say((format!("{prefix}.BULKADD hashed REPLY FLAGS HASHED {name}"), hashes)),
            c.say((format!("{prefix}.BULKADD plain REPLY FLAGS"), lines(&members)))
        );
        assert_eq!(c.digest_of("hashed"), c.digest_of("plain"), "{prefix} {settings}");
        let (_, hashes) = hashed(&mut c, prefix, "plain", &asked);
        assert_eq!(
            c.say((format!("{prefix}.BULKEXISTS plain REPLY FLAGS HASHED {name}"), hashes)),
            c.say((format!("{prefix}.BULKEXISTS plain REPLY FLAGS"), lines(&asked)))
        );
        replica.catch_up(&primary);
        assert_eq!(replica.client().digest(), c.digest());
    }
}

#[test]
fn a_hash_for_another_seed_or_format_is_never_stored_or_tested() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE k 0.01 100 SEED 1");
    let before = c.digest();
    for verb in ["BULKADD", "BULKEXISTS"] {
        c.fails(format!("BF.{verb} k HASHED xxh3-64:2 12345678"), "hashes by xxh3-64:1");
        c.fails(format!("BF.{verb} k HASHED xxh3-128:1 1234567812345678"), "WRONGHASH");
        c.fails(format!("BF.{verb} k HASHED xxh3-64:1 1234567"), "torn hash");
        c.fails(format!("BF.{verb} k HASHED xxh3-64:1 PACKED 12345678"), "drop PACKED");
        c.fails(format!("BF.{verb} k HASHED md5 12345678"), "unknown hashing 'md5'");
        c.fails(format!("BF.{verb} missing HASHED xxh3-64:0 12345678"), "not found");
    }
    assert_eq!(c.digest(), before);

    c.ok("CF.RESERVE classic 100 FORMAT REDISBLOOM");
    for verb in ["BULKADD", "BULKEXISTS"] {
        c.fails(format!("CF.{verb} classic HASHED xxh3-64:0 12345678"), "WRONGHASH");
    }

    c.ok("BF.REBUILD k BEGIN SEED 2");
    assert_eq!(c.say("BF.STATS k HASHING"), "nil");
    for name in ["xxh3-64:1", "xxh3-64:2"] {
        c.fails(format!("BF.BULKADD k HASHED {name} 12345678"), "WRONGHASH");
        c.fails(format!("BF.BULKEXISTS k HASHED {name} 12345678"), "WRONGHASH");
    }
}
