//! Clusters, Sentinels, users and databases.

use harness::sentinel::Sentinel;
use harness::{Launch, Server, cluster, items, move_slot};

use crate::run::{Tool, lines};

#[test]
fn a_cluster_is_recognised_from_any_node() {
    let nodes = cluster(vec![Launch::bloomline(); 4], 2);
    let tool = Tool::on(&nodes[3]);
    tool.write("list", lines("", 0..3000));
    tool.run("load ids list --shards 8").ok();
    assert_eq!(tool.run("check ids list --shards 8 --count").ok(), "3000\n");
    assert!(nodes[..2].iter().all(|node| node.client().int("DBSIZE") > 0));
    for key in ["a", "b", "{a}b", "a{}b", "a}b{", "{}"] {
        tool.run(&format!("load {key} list --replace")).ok();
        tool.run(&format!("pull {key} f")).ok();
        assert_eq!(tool.run("query f list --count").ok(), "3000\n");
    }
    assert_eq!(tool.run("list").ok().lines().count(), 1 + 8 + 6);

    nodes[2].catch_up(&nodes[0]);
    let verify = |new: &Server| tool.run(&format!("verify {} {}", nodes[0].url(), new.url()));
    let own_keys = nodes[0].client().int("DBSIZE");
    assert!(verify(&nodes[2]).ok().starts_with(&format!("{own_keys} keys compared")));
    verify(&nodes[1]).fails("the same cluster");
    verify(&nodes[3]).fails("its own shard");

    // While the slot of "b" moves, a new key in it belongs to the other node already.
    let (slot, [from, to]) = (nodes[0].client().int("CLUSTER KEYSLOT b"), [&nodes[0], &nodes[1]]);
    to.client().ok(format!("CLUSTER SETSLOT {slot} IMPORTING {}", from.node_id()));
    from.client().ok(format!("CLUSTER SETSLOT {slot} MIGRATING {}", to.node_id()));
    tool.run("load {b}new list").ok();
    assert_eq!(move_slot(slot, from, to), "OK");
    assert_eq!(tool.run("check {b}new list --count").ok(), "3000\n");
}

#[test]
fn the_url_carries_the_user_and_the_database_and_no_message_shows_the_password() {
    let server = Server::start();
    let (mut tool, mut c) = (Tool::on(&server), server.client());
    let manual = include_str!("../../../../docs/tool.md");
    let rules =
        manual.lines().find_map(|it| it.strip_prefix("ACL SETUSER loader on >password ")).unwrap();
    c.ok("ACL SETUSER loader on >hunter/2 +select");
    // Older servers lack some of the commands and categories.
    let refused =
        rules.split(' ').filter(|rule| c.say(("ACL SETUSER loader", rule)) != "OK").count();
    if refused > 0 {
        c.ok("ACL SETUSER loader +@all -@dangerous");
    }
    c.ok("ACL SETUSER default resetpass >other");

    let url = |user: &str| format!("redis://{user}@127.0.0.1:{}/2", server.port);
    tool.url = url("loader:hunter%2F2");
    tool.write("list", "a\n");
    for way in ["", "--rebuild", "--replace"] {
        tool.run(&format!("load blacklist list {way}")).ok();
    }
    tool.run("pull blacklist f").ok();
    tool.run("push blacklist f --replace").ok();
    assert_eq!(tool.run("check blacklist list --count").ok(), "1\n");
    c.ok("SELECT 2");
    assert_eq!(c.say("KEYS *"), "[blacklist]");

    for (words, cause) in [
        ("load other list".to_owned(), "NOPERM"),
        (format!("list --url {}", url("loader:hunter3")), "refused the URL's user or password"),
        (format!("list --url {}", url("loader:hunter/2")), "bad URL"),
        (format!("list --url {}", server.url()), "needs a password"),
        (format!("load blacklist {}", tool.url), "No such file"),
        (format!("pull blacklist f {}", tool.url), "unexpected argument"),
    ] {
        let stderr = tool.run(&words).fails(cause).stderr;
        assert!(!stderr.contains("hunter"), "{stderr}");
    }
    assert!(!tool.run("--help").ok().contains("hunter"));
}

#[test]
fn a_database_or_a_user_in_any_part_of_the_url_is_obeyed() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    tool.pipe("a\n", &format!("load k --url {}?db=2", server.url())).ok();
    assert!(c.info("db2").starts_with("keys=1") && c.info("db0").is_empty());
    tool.run(&format!("list --url {}1?db=2", server.url())).fails("two values for db");
    tool.run(&format!("list --url {}?database=2", server.url()))
        .fails("its parameters can only be");

    c.ok("ACL SETUSER guest on nopass ~guest* +@all");
    let as_guest = format!("--url redis://guest@127.0.0.1:{}", server.port);
    tool.pipe("a\n", &format!("load guests {as_guest}")).ok();
    tool.pipe("a\n", &format!("load other {as_guest}")).fails("NOPERM");
}

#[test]
fn a_sentinels_address_is_refused_with_the_url_that_works() {
    let server = Server::start();
    let sentinel = Sentinel::watching(server.port);
    let tool = Tool::at(format!("redis://127.0.0.1:{}", sentinel.port));
    for words in ["list", "load k"] {
        tool.pipe("a\n", words)
            .fails(&format!("is a Sentinel, which holds no data; write {}", sentinel.url()));
    }
    let tool = Tool::at(sentinel.url());
    tool.pipe("a\n", "load k").ok();
    assert!(tool.run("list").ok().contains("\"k\""));
    tool.run(&format!("list --url {}x", sentinel.url())).fails("it watches: main");
    tool.run(&format!("list --url redis+sentinel://127.0.0.1:{}/main", server.port))
        .fails("not a Sentinel");

    let guarded = Sentinel::with_config(server.port, &["requirepass hunter2"]);
    tool.run(&format!("list --url {}", guarded.url())).fails("sentinel_pass");
    tool.run(&format!("list --url {}?sentinel_pass=hunter2", guarded.url())).ok();
}

#[test]
#[ignore = "needs RedisBloom: make test-peer"]
fn peer_nodes_in_a_cluster_that_is_half_moved_are_each_asked_what_they_run() {
    let ours = Launch::bloomline().settings("bf-format redisbloom");
    let nodes = cluster(vec![Launch::peer(), ours.clone(), ours], 2);
    let (tool, mut c) = (Tool::on(&nodes[2]), nodes[0].client());
    c.run(("CF.INSERT b ITEMS", items("", 0..500)));
    nodes[1].client().run("BF.ADD a item");
    // RedisBloom's chunks cannot show that an add has moved an item, so only `DUMP` is safe there.
    tool.run("pull b f").ok();
    let calls: String = c.get("INFO commandstats");
    assert!(
        calls.contains("cmdstat_dump") && !calls.to_lowercase().contains("scandump"),
        "{calls}"
    );
    assert_eq!(tool.pipe(lines("", 0..500), "query f --count").ok(), "500\n");
    for node in &nodes {
        assert_eq!(Tool::on(node).run("list").ok().lines().count(), 3);
    }
}
