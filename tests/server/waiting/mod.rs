//! A command whose client waits while memory is mapped still runs whole, once, or not at all.

mod checks;
pub mod held;
mod memory;

use std::thread::spawn;

use harness::{Launch, Need, Server, items, require, wait_until};

use self::held::Held;
use crate::kinds::lines;

/// Creates a filter of about 30 MB.
const RESERVE: &str = "BF.RESERVE k 0.01 25000000";
const ADD: &str = "BF.BULKADD k";
const CREATING_ADD: &str = "BF.BULKADD k CAPACITY 25000000";
const PIECE: usize = 20_000;

fn piece(prefix: &str) -> String {
    lines(&items(prefix, 0..PIECE))
}

/// Returns how many items of the piece that a [`Held`] command sends are in the key `k`.
fn found(server: &Server) -> usize {
    server.client().trues("BF.MEXISTS k", &items("item", 0..PIECE))
}

#[test]
fn every_command_that_may_wait_gives_the_same_as_in_a_transaction_and_on_a_replica() {
    let (mut server, replica, plain) =
        (Launch::bloomline().durable().start(), Server::start(), Server::start());
    replica.follow(&server);
    let (mut c, mut in_multi) = (server.client(), plain.client());
    let long_ago = c.now_ms() - 10_000_000;
    let steps = [
        ("BF.RESERVE fresh 0.01 8000000".to_owned(), None),
        ("BF.BULKADD fresh".to_owned(), Some("a")),
        ("BF.BULKADD created CAPACITY 8000000".to_owned(), Some("a")),
        ("BF.MERGE merged fresh created".to_owned(), None),
        ("BF.RESET fresh".to_owned(), None),
        ("BF.BULKEXISTS fresh".to_owned(), Some("a")),
        ("BF.BULKADD grows CAPACITY 5000 EXPANSION 2000".to_owned(), Some("a")),
        ("BF.BULKADD classic CAPACITY 5000 EXPANSION 2000 FORMAT REDISBLOOM".to_owned(), Some("a")),
        ("CF.RESERVE cuckoo 25000 ERROR 0.01 EXPANSION 300".to_owned(), None),
        ("CF.BULKADD cuckoo".to_owned(), Some("a")),
        ("CF.BULKADD cuckoo".to_owned(), Some("b")),
        ("WBF.RESERVE window 0.01 20000000 4000".to_owned(), None),
        (format!("WBF.BULKADD window AT {long_ago}"), Some("a")),
        (format!("WBF.BULKADD window AT {}", long_ago + 9_000_000), Some("a")),
    ];
    for (command, data) in steps {
        let words = || (command.as_str(), data.map(piece));
        in_multi.ok("MULTI");
        in_multi.run(words());
        assert_eq!(format!("[{}]", c.say(words())), in_multi.say("EXEC"), "{command}");
        assert_eq!(c.int("WAIT 1 0"), 1);
        let applied = replica.client().info_number("slave_repl_offset");
        assert!(c.info_number("master_repl_offset") - applied < 100, "WAIT missed {command}");
    }
    let digest = c.digest();
    assert_eq!([in_multi.digest(), replica.client().digest()], [&*digest, &digest]);
    server.restart();
    assert_eq!(server.client().digest(), digest);
}

#[test]
fn clients_that_wait_for_one_new_layer_share_it() {
    let server = Launch::bloomline().config("maxmemory 100mb").start();
    server.client().ok("BF.RESERVE k 0.01 10000 EXPANSION 4000");
    let send = |name| {
        let mut c = server.client();
        spawn(move || c.int(("BF.BULKADD k", piece(name))))
    };
    ["a", "b", "c", "d"].map(send).into_iter().for_each(|it| assert!(it.join().unwrap() > 19_000));
    let mut c = server.client();
    assert!(
        ["a", "b", "c", "d"]
            .iter()
            .all(|name| c.int(("BF.BULKEXISTS k", piece(name))) == PIECE as i64)
    );
}

#[test]
#[ignore = "needs Redis 7.2: make test-matrix"]
fn a_command_that_waited_runs_after_whatever_happened_meanwhile_and_nothing_leaks() {
    require(Need::Redis7_2);
    let (server, replica) = (Server::start(), Server::start());
    replica.follow(&server);
    let mut c = server.client();
    let idle = c.info_number("used_memory");
    let kill = "CLIENT KILL TYPE normal";
    for (setup, command) in [(RESERVE, ADD), ("PING", CREATING_ADD)] {
        for meanwhile in ["DEL k", "UNLINK k", "FLUSHALL ASYNC", "BGSAVE", "BF.RESET k", kill] {
            let reply = Held::new(&server, &[setup], command).release_after(meanwhile);
            assert_eq!(reply.parse::<usize>().is_ok(), meanwhile != kill, "{meanwhile}: {reply}");
            c = server.client();
            c.wait_for_children();
            replica.catch_up(&server);
            // A reset of a large filter waits too, and so runs after the add.
            let is_gone = meanwhile == kill || (command, meanwhile) == (ADD, "BF.RESET k");
            let expected = if is_gone { 0 } else { PIECE };
            assert_eq!([found(&server), found(&replica)], [expected; 2], "{meanwhile}");
        }
    }
    c.ok("FLUSHALL SYNC");
    wait_until("all is freed", || c.info_number("used_memory") < idle + (8 << 20));
    assert_eq!(c.info_number("blocked_clients"), 0);
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn a_shutdown_meanwhile_saves_the_filter_without_the_piece() {
    require(Need::Redis7_0);
    let mut server = Server::start();
    let held = Held::new(&server, &[RESERVE], ADD);
    server.restart_with_module_of(&Launch::bloomline());
    assert_eq!(held.reply(), "closed");
    assert_eq!((server.client().int("EXISTS k"), found(&server)), (1, 0));
}

#[test]
fn commands_behind_one_that_waits_keep_their_order() {
    let server = Server::start();
    let mut c = server.client();
    c.ok(RESERVE);
    c.send([(ADD, Some(piece("item"))), ("RENAME k done", None)]);
    assert_eq!([c.receive(), c.receive()], ["20000", "OK"]);
    assert_eq!(
        (c.int(("BF.BULKEXISTS done", piece("item"))), c.int("EXISTS k")),
        (PIECE as i64, 0)
    );
}

#[test]
fn huge_pages_change_no_bytes() {
    let digests = ["no", "yes"].map(|choice| {
        let server = Launch::bloomline().settings(&format!("bf-huge-pages {choice}")).start();
        let mut c = server.client();
        c.run(("BF.BULKADD k CAPACITY 10000000", piece("item")));
        c.ok("DEBUG RELOAD");
        c.run(("BF.BULKADD k", piece("more")));
        c.digest()
    });
    assert_eq!(digests[0], digests[1]);
}
