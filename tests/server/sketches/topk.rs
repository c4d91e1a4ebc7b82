//! Top-k.

use std::collections::HashMap;

use harness::{Launch, Server, Words};

use super::skewed;
use crate::kinds::lines;

#[test]
fn the_default_shape_finds_the_true_top() {
    let server = Server::start();
    let (mut c, stream, mut counts) = (server.client(), skewed(1, 500_000), HashMap::new());
    c.ok("TOPK.RESERVE k 100");
    assert!(c.say("TOPK.INFO k").starts_with("[k 100 width 6400 depth 2 decay 0.9"));
    c.run(("TOPK.BULKADD k", lines(&stream)));
    stream.iter().for_each(|item| *counts.entry(item).or_insert(0) -= 1);
    let mut top: Vec<_> = counts.keys().collect();
    top.sort_by_key(|item| (counts[**item], **item));
    assert!(c.trues("TOPK.QUERY k", &top[..100]) >= 99);
}

#[test]
fn the_default_shape_follows_the_format_and_never_changes_in_a_replay() {
    let shape = |server: &Server, key: &str| {
        ["width", "depth"].map(|name| server.client().field(("TOPK.INFO", key), name))
    };
    let aof = "TOPK.RESERVE replayed 10".command().get_packed_command();
    let mut server = Launch::bloomline().durable().file("appendonly.aof", &aof).start();
    server.client().ok("TOPK.RESERVE default 10");
    server.launch = server.launch.clone().settings("bf-format redisbloom");
    server.restart();
    server.client().ok("TOPK.RESERVE compatible 10");
    server.client().ok("TOPK.RESERVE auto 10 AUTO");
    server.launch = server.launch.clone().settings("");
    server.restart();
    assert_eq!(
        ["replayed", "default", "compatible", "auto"].map(|key| shape(&server, key)),
        [[8.0, 7.0], [640.0, 2.0], [8.0, 7.0], [640.0, 2.0]]
    );
}

#[test]
fn a_bad_pair_refuses_a_clients_command_whole_and_a_primarys_from_there_on() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("TOPK.RESERVE k 3 100 3 0.9");
    let (before, command) = (c.digest(), "TOPK.INCRBY k a 5 b 200000 c x d 1");
    let reply = c.say(command);
    assert_eq!(
        (reply.matches("not applied").count(), reply.matches("TopK: increment").count()),
        (2, 2)
    );
    assert_eq!((c.say("PING"), c.digest()), ("PONG".to_owned(), before));

    let aof = ["TOPK.RESERVE k 3 100 3 0.9", command].map(|it| it.command().get_packed_command());
    let replayed = Launch::bloomline().durable().file("appendonly.aof", &aof.concat()).start();
    assert_eq!(replayed.client().say("TOPK.LIST k WITHCOUNT"), "[b 200000 a 5]");
}

#[test]
fn names_keep_every_byte() {
    let server = Server::start();
    let (mut c, names) = (server.client(), [&b"a\0b"[..], b"", b"\xff"]);
    c.ok("TOPK.RESERVE k 3 AUTO");
    names.iter().zip([3, 2, 1]).for_each(|pair| c.run(("TOPK.INCRBY k", pair)));
    c.ok("DEBUG RELOAD");
    assert_eq!(c.get::<Vec<Vec<u8>>>("TOPK.LIST k"), names);
    assert_eq!(c.trues("TOPK.QUERY k", &names), 3);
}
