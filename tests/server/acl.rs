//! ACL users get exactly what their rights say.

use harness::{Client, Need, Server, require};

use crate::kinds::{KINDS, fill_all};

fn user(server: &Server, rights: &str) -> Client {
    server.client().ok(format!("ACL SETUSER u reset on nopass {rights}"));
    let mut client = server.client();
    client.ok("AUTH u any");
    client
}

fn is_allowed(client: &mut Client, command: &str) -> bool {
    !client.say(command).starts_with("-NOPERM")
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn read_only_users_can_read_and_nothing_else() {
    require(Need::Redis7_0);
    let server = Server::start();
    let mut admin = server.client();
    fill_all(&mut admin);
    let before = admin.digest();
    // Read-only keys came with Redis 7.0, and categories for modules with 7.2.
    let rights = [(0, "%R~* +@all"), (2, "~* +@read")];
    for (_, rights) in
        rights.into_iter().filter(|(minor, _)| server.client().is_at_least(7, *minor))
    {
        let mut c = user(&server, rights);
        for kind in &KINDS {
            for verb in ["EXISTS", "MEXISTS", "CHECK", "BULKEXISTS", "SCANDUMP"] {
                c.run(kind.verb(verb) + " 0");
            }
            for verb in ["STATS", "INFO"] {
                c.run(kind.verb(verb));
            }
            for write in ["ADD x", "BULKADD x", "RESET ", "LOADCHUNK 1 x", "RESERVE 1 1 1"] {
                let (verb, rest) = write.split_once(' ').unwrap();
                assert!(!is_allowed(&mut c, &format!("{} {rest}", kind.verb(verb))), "{write}");
            }
        }
        for write in
            ["CF.COMPACT cuckoo", "CBF.MDEL counting a", "BF.REBUILD bloom BEGIN", "BF.MERGE a b"]
        {
            assert!(!is_allowed(&mut c, write), "{write}");
        }
    }
    assert_eq!(admin.digest(), before);
}

#[test]
fn key_patterns_apply_to_every_key_of_a_merge() {
    let server = Server::start();
    for key in ["mine:a", "secret"] {
        server.client().run(format!("BF.ADD {key} x"));
    }
    let mut c = user(&server, "~mine:* +@all");
    c.ok("BF.MERGE mine:b mine:a");
    c.run("BF.PLAN 0.01 100");
    for command in ["BF.EXISTS secret x", "BF.MERGE mine:b mine:a secret", "BF.MERGE secret mine:a"]
    {
        assert!(!is_allowed(&mut c, command), "{command}");
    }
    if server.client().is_at_least(7, 0) {
        let mut c = user(&server, "~mine:* %R~secret +@all");
        c.ok("BF.MERGE mine:b secret");
        assert!(!is_allowed(&mut c, "BF.MERGE secret mine:a"));
        let mut c = user(&server, "%W~* +@all");
        assert!(is_allowed(&mut c, "BF.ADD secret y") && !is_allowed(&mut c, "BF.EXISTS secret x"));
        assert!(!is_allowed(&mut c, "BF.MERGE mine:b secret"));
    }
}

#[test]
fn key_patterns_apply_to_every_key_of_a_sketch_merge() {
    let server = Server::start();
    for (create, merge) in
        [("CMS.INITBYDIM K 10 2", "CMS.MERGE"), ("TDIGEST.CREATE K", "TDIGEST.MERGE")]
    {
        server.client().ok("FLUSHALL");
        for key in ["mine:a", "mine:b", "secret"] {
            server.client().ok(create.replace(" K", &format!(" {key}")));
        }
        let mut c = user(&server, "~mine:* +@all");
        c.ok(format!("{merge} mine:b 1 mine:a"));
        // Even with a wrong count, the error must not show whether the first key exists.
        let counts = ["1", "0", "2", "01", "many"].map(|count| format!("secret {count} mine:a"));
        for words in counts.iter().map(String::as_str).chain(["mine:b 2 mine:a secret"]) {
            c.fails(format!("{merge} {words}"), "NOPERM");
        }
    }
}

#[test]
fn key_patterns_apply_to_the_upload_of_a_swap() {
    let server = Server::start();
    let mut c = user(&server, "~mine:* ~FROM +@all");
    assert!(is_allowed(&mut c, "BF.REBUILD mine:a SWAP 1 FROM mine:upload"));
    // A token that reads like the keyword must not hide the key.
    for words in ["1 FROM secret", "1 from secret", "FROM FROM secret"] {
        c.fails(format!("BF.REBUILD mine:a SWAP {words}"), "NOPERM");
    }
    assert_eq!(c.say("COMMAND GETKEYS BF.REBUILD mine:a BEGIN"), "[mine:a]");
}

#[test]
fn families_have_categories_where_the_server_allows() {
    let server = Server::start();
    let mut admin = server.client();
    let has_categories = admin.is_at_least(7, 4) || admin.is_valkey();
    assert_eq!(admin.say("ACL CAT").contains("cuckoo"), has_categories);
    if has_categories {
        let mut c = user(&server, "~* +@bloom");
        assert!(is_allowed(&mut c, "BF.ADD k a") && is_allowed(&mut c, "WBF.EXISTS w a"));
        assert!(!is_allowed(&mut c, "CF.ADD c a"));
    }
}
