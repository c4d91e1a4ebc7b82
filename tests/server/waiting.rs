//! A command whose client waits while memory is mapped still runs whole, once, or not at all.

use std::io::Write;
use std::net::TcpStream;
use std::thread::{JoinHandle, spawn};

use harness::{Client, Launch, Server, Words, cluster, items, move_slot, wait_until};

use crate::kinds::lines;

/// Some 60 MB.
const LARGE: &str = "0.01 50000000";
const PIECE: usize = 20_000;

fn piece(prefix: &str) -> String {
    lines(&items(prefix, 0..PIECE))
}

fn lets_clients_wait(c: &mut Client) -> bool {
    c.is_at_least(7, 2)
}

/// Sends a command with a piece, and returns once it waits or is done.
fn held(server: &Server, command: &str) -> JoinHandle<String> {
    let (mut c, mut sender, command) = (server.client(), server.client(), command.to_owned());
    let pending = spawn(move || {
        sender.try_call((command, piece("item"))).map_or("closed".into(), |it| harness::text(&it))
    });
    while !pending.is_finished() && c.info_number("blocked_clients") == 0 {}
    pending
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
fn whatever_happens_meanwhile_an_acknowledged_piece_is_there_and_nothing_leaks() {
    let (server, replica) = (Server::start(), Server::start());
    replica.follow(&server);
    let mut c = server.client();
    let idle = c.info_number("used_memory");
    for command in ["BF.BULKADD k", "BF.BULKADD new CAPACITY 50000000"] {
        for meanwhile in [
            "DEL k",
            "UNLINK k",
            "FLUSHALL ASYNC",
            "BGSAVE",
            "BF.RESET k",
            "CLIENT PAUSE 300 WRITE",
            "CLIENT KILL TYPE normal",
        ] {
            c.ok(format!("BF.RESERVE k {LARGE}"));
            let pending = held(&server, command);
            let had_run = c.info_number("blocked_clients") == 0;
            c.run(meanwhile);
            let (reply, key) = (pending.join().unwrap(), command.split(' ').nth(1).unwrap());
            let found = c.say((format!("BF.BULKEXISTS {key}"), piece("item")));
            let is_whole_or_nothing = ["20000", "0", "-ERR not found"].contains(&found.as_str());
            let may_be_gone = had_run
                || reply.parse::<i64>().is_err()
                || !["BGSAVE", "CLIENT PAUSE 300 WRITE"].contains(&meanwhile);
            assert!(
                is_whole_or_nothing && (found == "20000" || may_be_gone),
                "{meanwhile}: {reply}, {found}"
            );
            c.wait_for_children();
            replica.catch_up(&server);
            assert_eq!(
                replica.client().say((format!("BF.BULKEXISTS {key}"), piece("item"))),
                found
            );
            c.ok("FLUSHALL SYNC");
        }
    }
    wait_until("all is freed", || c.info_number("used_memory") < idle + (8 << 20));
    assert_eq!(c.info_number("blocked_clients"), 0);
}

#[test]
fn a_failover_meanwhile_refuses_the_piece_or_carries_it() {
    let (server, replica) = (Server::start(), Server::start());
    replica.follow(&server);
    let mut c = server.client();
    c.ok(format!("BF.RESERVE k {LARGE}"));
    replica.catch_up(&server);
    let pending = held(&server, "BF.BULKADD k");
    c.ok("FAILOVER");
    let is_acknowledged = pending.join().unwrap().parse::<i64>().is_ok();
    wait_until("the roles are swapped", || replica.client().info("role") == "master");
    server.catch_up(&replica);
    for side in [&server, &replica] {
        let found = side.client().int(("BF.BULKEXISTS k", piece("item")));
        assert_eq!(found, if is_acknowledged { PIECE as i64 } else { 0 });
    }
}

#[test]
fn a_shutdown_meanwhile_saves_a_whole_filter() {
    let mut server = Server::start();
    server.client().ok(format!("BF.RESERVE k {LARGE}"));
    let pending = held(&server, "BF.BULKADD k");
    server.restart_with_module_of(&Launch::bloomline());
    let is_acknowledged = pending.join().unwrap().parse::<i64>().is_ok();
    let found = server.client().int(("BF.BULKEXISTS k", piece("item")));
    assert!(found == PIECE as i64 || (found == 0 && !is_acknowledged));
}

#[test]
fn a_piece_is_not_written_to_a_node_that_has_given_its_slot_away() {
    let nodes = cluster(vec![Launch::bloomline(); 2], 2);
    let (from, to) = match nodes[0].client().say("EXISTS k").starts_with('-') {
        true => (&nodes[1], &nodes[0]),
        false => (&nodes[0], &nodes[1]),
    };
    let mut c = from.client();
    if !lets_clients_wait(&mut c) {
        return;
    }
    let slot = c.int("CLUSTER KEYSLOT k");
    let pending = held(from, "BF.BULKADD k CAPACITY 400000000");
    move_slot(slot, from, to);
    let reply = pending.join().unwrap();
    assert_eq!(c.int(format!("CLUSTER COUNTKEYSINSLOT {slot}")), 0, "{reply}");
    assert_eq!(
        to.client().int(format!("CLUSTER COUNTKEYSINSLOT {slot}")) == 1,
        !reply.starts_with("-TRYAGAIN")
    );
}

#[test]
fn commands_behind_one_that_waits_keep_their_order() {
    let server = Server::start();
    let mut c = server.client();
    c.ok(format!("BF.RESERVE k {LARGE}"));
    let mut socket = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    let commands = [("BF.BULKADD k", piece("item")).command(), "RENAME k done".command()];
    socket.write_all(&commands.map(|it| it.get_packed_command()).concat()).unwrap();
    wait_until("both have run", || c.int("EXISTS done") == 1);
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
