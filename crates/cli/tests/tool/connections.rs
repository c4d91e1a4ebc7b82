//! Clusters, users, databases and TLS.

use std::process::Command;

use harness::{Launch, Server, cluster, free_port, move_slot};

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
fn tls_checks_the_server_and_shows_a_certificate() {
    let mut server = Server::start();
    let mut tool = Tool::on(&server);
    let openssl = |name: &str, options: &str| {
        let new = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        let words = format!("{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {options}");
        let made = Command::new("openssl")
            .args(words.split_whitespace())
            .current_dir(tool.path(""))
            .output();
        assert!(made.expect("the openssl program").status.success(), "{words}");
    };
    openssl("ca", "");
    let leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    openssl("node", &format!("-CA ca.pem -CAkey ca.key {leaf}"));

    let port = free_port();
    let files = [("cert", "node.pem"), ("key", "node.key"), ("ca-cert", "ca.pem")];
    server.launch = files.iter().fold(server.launch.clone(), |launch, (setting, name)| {
        launch.config(&format!("tls-{setting}-file {:?}", tool.path(name)))
    });
    server.launch = server.launch.clone().config(&format!("tls-port {port}"));
    server.restart();

    tool.url = format!("rediss://127.0.0.1:{port}");
    tool.write("list", lines("", 0..200_000));
    let own = "--cert node.pem --key node.key";
    tool.run(&format!("load k list --cacert ca.pem {own}")).ok();
    let insecure = format!("check k list --count {own} --url {}/#insecure", tool.url);
    assert_eq!(tool.run(&insecure).ok(), "200000\n");
    tool.run(&format!("list {own}")).fails("UnknownIssuer");
    tool.run("list --cacert ca.pem").fails("--cert");
    tool.run(&format!("list --url redis://127.0.0.1:{port}")).fails("rediss://");
}
