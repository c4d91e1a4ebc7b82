//! Jobs that meet a lost connection, a failover, a slot migration or a key that changes under them.

use std::io::Write;
use std::process::Child;

use harness::proxy::{Direction, Fault, Proxy};
use harness::sentinel::Sentinel;
use harness::{Client, Launch, Server, cluster, move_slot, wait_until};

use crate::run::{Run, Tool};

/// The items in one piece of a [`list`].
const PIECE: usize = 16_384;
/// Three pieces, the last of them short.
const ITEMS: usize = 40_000;
/// This many bytes end in the middle of the second piece, if it is sent as hashes of eight bytes.
const IN_SECOND_PIECE: usize = 200_000;
/// The same for a sketch, which is sent the items.
const IN_SECOND_PIECE_OF_TEXT: usize = 750_000;

/// Returns lines of thirty-two bytes.
fn list(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("{number:031}\n")).collect()
}

fn tool_with_list(url: String) -> Tool {
    let tool = Tool::at(url);
    tool.write("list", list(0..ITEMS));
    tool
}

fn count(c: &mut Client, family: &str, key: &str) -> usize {
    match family {
        "CMS" => c.field(("CMS.INFO", key), "count") as usize,
        _ => c.field((format!("{family}.STATS"), key), "items") as usize,
    }
}

fn found(server: &Server) -> usize {
    server.client().int(("BF.BULKEXISTS k", list(0..ITEMS))) as usize
}

/// Runs the tool, stalls its connection part of the way, and does something meanwhile.
fn interrupted(
    tool: &Tool,
    proxy: &Proxy,
    direction: Direction,
    words: &str,
    meanwhile: impl FnOnce(),
) -> Run {
    let is_sketch = words.starts_with("load sketch");
    let bytes = if is_sketch { IN_SECOND_PIECE_OF_TEXT } else { IN_SECOND_PIECE };
    proxy.after(bytes, direction, Fault::Stall);
    let child = tool.command(words).spawn().unwrap();
    proxy.wait_for_stall();
    meanwhile();
    proxy.resume();
    Run::of(child)
}

/// Starts a load from a pipe, and gives it two pieces and a little more.
fn half_loaded(tool: &Tool, c: &mut Client, family: &str, key: &str) -> Child {
    let mut child = tool.command(&format!("load {key}")).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(list(0..2 * PIECE + 100).as_bytes()).unwrap();
    wait_until("a piece has arrived", || {
        count(c, family, key) > 0 || child.try_wait().unwrap().is_some()
    });
    child
}

fn finish(child: Child) -> Run {
    let _it_may_have_failed =
        child.stdin.as_ref().unwrap().write_all(list(2 * PIECE + 100..ITEMS).as_bytes());
    Run::of(child)
}

#[test]
fn a_connection_that_the_server_closes_as_idle_is_opened_again() {
    let server = Launch::bloomline().config("timeout 1").start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    c.ok("CBF.RESERVE k 0.01 100");
    let child = tool.command("load k").spawn().unwrap();
    let mut is_connected = || c.info_number("connected_clients") > 1;
    wait_until("the tool has connected", &mut is_connected);
    wait_until("the server has hung up", || !is_connected());
    child.stdin.as_ref().unwrap().write_all(b"a\nb\n").unwrap();
    assert_eq!(Run::of(child).ok(), "2 items, 2 of them new\n");
    assert_eq!(count(&mut server.client(), "CBF", "k"), 2);
}

#[test]
fn a_piece_whose_reply_is_lost_is_sent_again_only_where_that_is_safe() {
    let server = Server::start();
    let (proxy, mut c) = (Proxy::to(&server), server.client());
    let tool = tool_with_list(proxy.url());
    for fault in [Fault::Cut, Fault::LoseReply] {
        proxy.after(IN_SECOND_PIECE, Direction::ToServer, fault);
        assert!(tool.run("load k list").ok().starts_with("40000 items"));
        assert!(proxy.has_failed());
        assert_eq!(found(&server), ITEMS);
        proxy.after(IN_SECOND_PIECE, Direction::ToServer, fault);
        assert_eq!(tool.run("check k list --count").ok(), "40000\n");
        proxy.after(IN_SECOND_PIECE, Direction::ToServer, fault);
        tool.run("load k list --replace --capacity 2000000").ok();
        assert!(proxy.has_failed());
        assert_eq!((found(&server), c.int("DEL k"), c.int("DBSIZE")), (ITEMS, 1, 0));
    }
    for (family, create) in [
        ("CF", "RESERVE k 50000 ERROR 0.001"),
        ("CBF", "RESERVE k 0.01 50000"),
        ("CMS", "INITBYDIM k 99 1"),
    ] {
        c.ok(format!("{family}.{create}"));
        let bytes = if family == "CMS" { IN_SECOND_PIECE_OF_TEXT } else { IN_SECOND_PIECE };
        proxy.after(bytes, Direction::ToServer, Fault::LoseReply);
        tool.run("load k list").fails("first 16384 items, and may hold more").fails("not safe");
        assert_eq!(count(&mut c, family, "k"), 2 * PIECE);
        c.run("DEL k");
    }
}

/// Returns a primary, a proxy in front of it, its replica, and a Sentinel that watches the proxy.
fn watched_pair() -> (Server, Proxy, Server, Sentinel) {
    let (primary, replica) = (Server::start(), Server::start());
    primary.client().ok("BF.RESERVE k 0.000001 50000");
    primary.client().ok("CBF.RESERVE counting 0.01 50000");
    primary.client().ok("CMS.INITBYDIM sketch 99 1");
    replica.follow(&primary);
    let proxy = Proxy::to(&primary);
    let sentinel = Sentinel::watching(proxy.port);
    sentinel.wait_for_replica();
    (primary, proxy, replica, sentinel)
}

#[test]
fn a_bloom_load_that_a_sentinel_failover_overtakes_starts_again() {
    let (_primary, proxy, replica, sentinel) = watched_pair();
    let tool = tool_with_list(sentinel.url());
    // The old primary acknowledges the rest of the list, and no replica ever gets it.
    let run =
        interrupted(&tool, &proxy, Direction::ToServer, "load k list", || sentinel.fail_over());
    assert!(run.stderr.contains("Starting again"), "{run:?}");
    assert_eq!(run.ok(), "40000 items, 40000 of them new\n");
    assert_eq!(found(&replica), ITEMS);
}

#[test]
fn a_counting_load_that_a_sentinel_failover_overtakes_says_what_is_unknown() {
    let (primary, _proxy, replica, sentinel) = watched_pair();
    let tool = Tool::at(sentinel.url());
    let loads = [("CBF", "counting"), ("CMS", "sketch")]
        .map(|(family, key)| (family, key, half_loaded(&tool, &mut primary.client(), family, key)));
    sentinel.fail_over();
    for (family, key, child) in loads {
        finish(child).fails("it is unknown which of them the key has").fails("not safe");
        assert!(count(&mut replica.client(), family, key) < ITEMS);
    }
}

#[test]
fn a_load_follows_its_key_to_another_node_and_counts_each_item_once() {
    let nodes = cluster(vec![Launch::bloomline(); 2], 2);
    let (tool, mut c) = (Tool::on(&nodes[0]), nodes[0].client());
    let loads = [
        ("BF", "RESERVE {b}bloom 1e-9 50000"),
        ("CF", "RESERVE {b}cuckoo 50000 ERROR 0.001"),
        ("CBF", "RESERVE {b}counting 0.01 50000"),
        ("CMS", "INITBYDIM {b}sketch 99 1"),
    ]
    .map(|(family, create)| {
        let key = create.split(' ').nth(1).unwrap();
        c.ok(format!("{family}.{create}"));
        (family, key, half_loaded(&tool, &mut c, family, key))
    });
    assert_eq!(move_slot(c.int("CLUSTER KEYSLOT b"), &nodes[0], &nodes[1]), "OK");
    for (family, key, child) in loads {
        assert!(finish(child).ok().starts_with("40000 items"));
        assert_eq!(count(&mut nodes[1].client(), family, key), ITEMS, "{key}");
    }
}

#[test]
fn a_job_notices_that_its_key_was_created_again() {
    let server = Server::start();
    let (proxy, mut c) = (Proxy::to(&server), server.client());
    let tool = tool_with_list(proxy.url());
    let run = |direction, words, meanwhile: &[&str]| {
        let mut c = server.client();
        interrupted(&tool, &proxy, direction, words, || meanwhile.iter().for_each(|it| c.run(*it)))
    };
    let recreate = &["DEL k", "BF.ADD k a"];
    run(Direction::ToServer, "load k list --error 0.001", recreate).fails("has a rate of 0.01");
    c.ok("BF.RESERVE other 0.001 100");
    let recreate_other = &["DEL other", "BF.ADD other a"];
    run(Direction::ToServer, "load other list", recreate_other).fails("has changed meanwhile");
    c.ok("BF.RESERVE new 0.001 2000000");
    c.ok("RENAME new k");
    run(Direction::ToServer, "load k list", &["BF.RESET k"]).ok();
    assert_eq!(found(&server), ITEMS);

    run(Direction::ToClient, "pull k f", recreate).fails("reset or created again");
    assert!(!tool.path("f").exists());
    run(Direction::ToServer, "check k list --count", recreate).fails("has changed meanwhile");
    c.ok("BF.REBUILD k BEGIN");
    let another_rebuild = &["DEL k", "BF.REBUILD k BEGIN"];
    let rebuild = run(Direction::ToServer, "load k list --rebuild", another_rebuild);
    assert!(!rebuild.fails("cannot go on").stderr.contains("still open"));

    c.ok("CMS.INITBYDIM sketch 99 1");
    run(Direction::ToServer, "load sketch list", &["DEL sketch", "CMS.INITBYDIM sketch 99 1"])
        .fails("has changed");
}

#[test]
fn a_pull_starts_again_when_a_frozen_filter_replaces_the_key() {
    let server = Server::start();
    let (proxy, direct) = (Proxy::to(&server), tool_with_list(server.url()));
    let tool = tool_with_list(proxy.url());
    direct.run("load k list --capacity 2000000").ok();
    let replace = || _ = direct.run("load k list --replace --frozen").ok();
    interrupted(&tool, &proxy, Direction::ToClient, "pull k f", replace).ok();
    assert_eq!(tool.run("query f list --count").ok(), "40000\n");
}
