//! Each check that a server makes before a command also holds for a command that waited.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use harness::{Launch, Need, Server, Words, cluster, items, require, wait_until};

use super::held::{ATTEMPTS, Held, is_blocked, once_read};
use super::{ADD, CREATING_ADD, PIECE, RESERVE, found, piece};

/// The slot of the key `k`, which belongs to the first of two primaries.
const SLOT: u16 = 7629;

#[track_caller]
fn assert_refused(reply: &str, cause: &str) {
    assert!(reply.starts_with('-') && reply.contains(cause), "wanted {cause:?}, got {reply:?}");
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn a_write_waits_without_effect_while_other_clients_are_served() {
    require(Need::Redis7_0);
    let server = Server::start();
    let mut held = Held::new(&server, &[], CREATING_ADD);
    assert_eq!((held.admin.int("EXISTS k"), held.admin.info_number("blocked_clients")), (0, 1));
    assert_eq!(held.release(), "20000");
    assert_eq!(found(&server), PIECE);
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn rights_memory_and_replicas_are_checked_again() {
    require(Need::Redis7_0);
    for (change, cause) in [
        ("ACL SETUSER u -bf.bulkadd", "NOPERM"),
        ("ACL SETUSER u resetkeys ~other", "NOPERM"),
        ("CONFIG SET maxmemory 1mb", "OOM"),
        ("CONFIG SET maxmemory 1mb maxmemory-policy volatile-lru", "OOM"),
        ("CONFIG SET min-replicas-to-write 1", "NOREPLICAS"),
    ] {
        let server = Server::start();
        let setup = ["ACL SETUSER u on nopass ~* +@all", "AUTH u any", RESERVE];
        let mut held = Held::new(&server, &setup, ADD);
        held.admin.ok(change);
        assert_refused(&held.release(), cause);
        assert_eq!(server.client().int("BF.CARD k"), 0, "{change}");
    }
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn a_failed_save_stops_the_write() {
    require(Need::Redis7_0);
    let server = Server::start();
    let mut held = Held::new(&server, &[], CREATING_ADD);
    std::fs::create_dir(server.dir().join("dump.rdb")).unwrap();
    held.admin.ok(("CONFIG SET save", "3600 1"));
    held.admin.run("BGSAVE");
    held.admin.wait_for_children();
    assert_refused(&held.release(), "MISCONF");
    server.client().ok(("CONFIG SET save", ""));
}

/// Demotes the server while the command of a client with this `setup` waits.
fn assert_demotion_refuses(launch: Launch, setup: &str) {
    let (server, successor) = (launch.start(), Server::start());
    let mut held = Held::new(&server, &[setup], CREATING_ADD);
    held.admin.ok(format!("REPLICAOF 127.0.0.1 {}", successor.port));
    server.catch_up(&successor);
    assert_refused(&held.release(), "");
    assert_eq!(server.client().int("DBSIZE"), 0);
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn a_demoted_primary_refuses_the_write() {
    require(Need::Redis7_0);
    assert_demotion_refuses(Launch::bloomline(), "PING");
}

#[test]
#[ignore = "needs Valkey: make test-matrix"]
fn a_demoted_primary_refuses_the_write_of_a_client_that_takes_redirects() {
    require(Need::Valkey);
    for line in ["replica-read-only yes", "replica-read-only no"] {
        assert_demotion_refuses(Launch::bloomline().config(line), "CLIENT CAPA redirect");
    }
}

#[test]
#[ignore = "needs Redis 7.2: make test-matrix"]
fn a_demoted_cluster_node_refuses_the_write_of_a_readonly_client() {
    require(Need::Redis7_2);
    let nodes = cluster(vec![Launch::bloomline(); 2], 1);
    let mut held = Held::new(&nodes[0], &["READONLY"], CREATING_ADD);
    nodes[1].client().ok("CLUSTER FAILOVER TAKEOVER");
    wait_until("the node is demoted", || held.admin.info("role") == "slave");
    nodes[0].catch_up(&nodes[1]);
    assert_refused(&held.release(), "");
    assert!(nodes.iter().all(|node| node.client().int("DBSIZE") == 0));
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn the_slot_is_checked_again_and_asking_still_counts() {
    require(Need::Redis7_0);
    let nodes = cluster(vec![Launch::bloomline(); 2], 2);
    let [from, to] = [&nodes[0], &nodes[1]];
    // Valkey pauses this command like a write, so it has to be sent with the end of the pause.
    let set_slot =
        |state, other: &Server| format!("CLUSTER SETSLOT {SLOT} {state} {}", other.node_id());

    // A new key belongs on the target once the slot has begun to move.
    let held = Held::new(from, &[], CREATING_ADD);
    to.client().ok(set_slot("IMPORTING", from));
    assert_refused(&held.release_after(&set_slot("MIGRATING", to)), "TRYAGAIN");
    assert_eq!(Held::new(to, &["ASKING"], CREATING_ADD).release(), "20000");

    from.client().ok(format!("CLUSTER SETSLOT {SLOT} STABLE"));
    let held = Held::new(from, &[], CREATING_ADD);
    to.client().ok(set_slot("NODE", to));
    assert_refused(&held.release_after(&set_slot("NODE", to)), "TRYAGAIN");
    assert_eq!(from.client().int("DBSIZE"), 0);

    let mut held = Held::new(to, &[], CREATING_ADD);
    held.admin.ok("CLUSTER DELSLOTS 16383");
    wait_until("the cluster is down", || held.admin.say("CLUSTER INFO").contains("state:fail"));
    assert_refused(&held.release(), "CLUSTERDOWN");
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn the_write_does_not_run_in_the_middle_of_a_slow_script() {
    require(Need::Redis7_0);
    let server = Launch::bloomline().config("busy-reply-threshold 200").start();
    let (mut held, mut c) = (Held::new(&server, &[], CREATING_ADD), server.client());
    let script = "while redis.call('EXISTS', 'k') == 0 do end return 'the key appeared'";
    held.admin.send([("CLIENT UNPAUSE", None), ("EVAL", Some((script, 0)))]);
    wait_until("the script is too slow", || c.say("GET other").starts_with("-BUSY"));
    // Each of these gives the server's event loop a turn.
    (0..100).for_each(|_| c.fails("GET other", "BUSY"));
    c.ok("SCRIPT KILL");
    assert_eq!(held.admin.receive(), "OK");
    assert_refused(&held.admin.receive(), "killed");
    assert_eq!(held.reply(), "20000");
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn a_read_waits_for_memory_but_not_for_a_pause_of_writes() {
    require(Need::Redis7_0);
    let server = Server::start();
    let (mut reader, mut admin) = (server.client(), server.client());
    reader.0.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
    let mut has_waited = || {
        ["CLIENT UNPAUSE", "FLUSHALL SYNC", RESERVE].into_iter().for_each(|it| admin.ok(it));
        admin.ok("CLIENT PAUSE 600000 WRITE");
        let id = reader.int("CLIENT ID");
        reader.send([("BF.BULKEXISTS k", piece("item"))]);
        let line = once_read(&mut admin, id, "BF.BULKEXISTS");
        assert_eq!(reader.receive(), "0");
        is_blocked(&line)
    };
    assert!((0..ATTEMPTS).any(|_| has_waited()));
}

#[test]
fn a_cached_read_of_a_fresh_filter_is_invalidated_by_a_later_write() {
    let server = Server::start();
    let mut writer = server.client();
    writer.ok("BF.RESERVE k 0.01 50000000");
    // A plain socket shows the order of replies and invalidations.
    let mut socket = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    let mut lines = BufReader::new(socket.try_clone().unwrap()).lines().map(Result::unwrap);
    socket.write_all(b"CLIENT ID\r\nHELLO 3\r\nCLIENT TRACKING ON\r\n").unwrap();
    let id = lines.next().unwrap()[1..].parse().unwrap();

    let read = ("BF.MEXISTS k", items("item", 0..2000)).command();
    socket.write_all(&read.get_packed_command()).unwrap();
    once_read(&mut writer, id, "BF.MEXISTS");
    writer.run("BF.ADD k early");
    lines.find(|line| line == "*2000").unwrap();
    writer.run("BF.ADD k item1");
    socket.write_all(b"PING\r\n").unwrap();
    assert!(lines.take_while(|line| line != "+PONG").any(|line| line == "invalidate"));
}
