//! A guard never turns an existing row away, whatever the server has lost.

use harness::proxy::Proxy;
use harness::{Client, Launch, Server, cluster, items, wait_for_agreement, wait_until};

fn rows() -> Vec<String> {
    items("row", 0..100)
}

fn load(c: &mut Client) {
    c.ok("BF.REBUILD guard BEGIN GUARD");
    c.trues("BF.MADD guard", &rows());
    c.ok("BF.REBUILD guard COMMIT");
}

#[track_caller]
fn assert_ready(c: &mut Client) {
    assert_eq!(c.say("BF.CHECK guard row1 stranger"), "[1 0]");
    assert_eq!(c.say("BF.MEXISTS guard row1 stranger"), "[1 0]");
    assert_eq!(c.info_number("bf_num_guards_in_doubt"), 0);
}

#[track_caller]
fn assert_not_ready(c: &mut Client) {
    c.fails("BF.CHECK guard stranger", "not ready");
    c.fails("BF.BULKEXISTS guard stranger", "not ready");
    assert_eq!(c.say("BF.MEXISTS guard row1 stranger"), "[1 1]");
    assert_eq!(c.int("BF.EXISTS guard stranger"), 1);
    assert_eq!(c.field("BF.STATS guard", "ready"), 0.0);
}

#[track_caller]
fn assert_in_doubt(c: &mut Client) {
    assert_not_ready(c);
    assert_eq!(c.info_number("bf_num_guards_in_doubt"), 1);
}

fn shut_down_and_restart(server: &mut Server, command: &str) {
    server.client().try_call(command).expect_err("a closed connection");
    server.restart();
}

#[test]
fn a_promotion_puts_guards_in_doubt_on_every_replica_until_a_rebuild() {
    let [primary, promoted, other] = [(); 3].map(|()| Server::start());
    promoted.follow(&primary);
    other.follow(&promoted);
    load(&mut primary.client());
    primary.client().run("BF.ADD plain a");
    promoted.catch_up(&primary);
    let mut c = promoted.client();
    assert_ready(&mut c);

    c.ok("REPLICAOF NO ONE");
    assert_in_doubt(&mut c);
    assert_eq!(c.say("BF.CHECK plain a stranger"), "[1 0]");
    wait_until("the replica agrees", || other.client().digest() == c.digest());
    assert_in_doubt(&mut other.client());

    c.ok("BF.REBUILD guard BEGIN");
    c.trues("BF.MADD guard", &rows());
    assert_in_doubt(&mut c);
    c.ok("DEBUG RELOAD");
    c.ok("BF.REBUILD guard COMMIT");
    assert_ready(&mut c);
    other.catch_up(&promoted);
    assert_eq!(other.client().digest(), c.digest());
}

#[test]
fn only_the_files_of_a_clean_shutdown_leave_a_guard_ready() {
    for (launch, shutdown) in
        [(Launch::bloomline(), "SHUTDOWN SAVE"), (Launch::bloomline().durable(), "SHUTDOWN NOSAVE")]
    {
        let mut server = launch.start();
        load(&mut server.client());
        shut_down_and_restart(&mut server, shutdown);
        assert_ready(&mut server.client());

        server.restart();
        assert_in_doubt(&mut server.client());
        shut_down_and_restart(&mut server, shutdown);
        assert_in_doubt(&mut server.client());
        load(&mut server.client());
        shut_down_and_restart(&mut server, shutdown);
        assert_ready(&mut server.client());
    }
}

#[test]
fn an_older_snapshot_or_an_unsaved_add_puts_a_guard_in_doubt() {
    let mut server = Server::start();
    load(&mut server.client());
    server.client().ok("SAVE");
    server.client().run("BF.ADD guard unsaved");
    shut_down_and_restart(&mut server, "SHUTDOWN NOSAVE");
    assert_in_doubt(&mut server.client());

    load(&mut server.client());
    server.client().ok("SAVE");
    let (snapshot, older) = (server.dir().join("dump.rdb"), server.dir().join("older.rdb"));
    std::fs::copy(&snapshot, &older).unwrap();
    server.client().run("BF.ADD guard later");
    server.client().try_call("SHUTDOWN SAVE").expect_err("a closed connection");
    std::fs::copy(&older, &snapshot).unwrap();
    server.restart();
    assert_in_doubt(&mut server.client());
}

#[test]
fn a_clean_shutdown_vouches_only_for_the_servers_own_snapshot() {
    let mut server = Server::start();
    load(&mut server.client());
    server.client().run("BGSAVE");
    server.client().wait_for_children();
    // The second shutdown vouches for the snapshot that the server has loaded.
    for _ in 0..2 {
        shut_down_and_restart(&mut server, "SHUTDOWN NOSAVE");
        assert_ready(&mut server.client());
    }
    let (snapshot, older) = (server.dir().join("dump.rdb"), server.dir().join("older.rdb"));
    std::fs::copy(&snapshot, &older).unwrap();
    server.client().run("BF.ADD guard later");
    server.client().ok("SAVE");
    std::fs::copy(&older, &snapshot).unwrap();
    server.client().rewrite_aof();
    shut_down_and_restart(&mut server, "SHUTDOWN NOSAVE");
    assert_in_doubt(&mut server.client());

    // A server that has started from its AOF knows nothing of the snapshot beside it.
    let mut server = Launch::bloomline().durable().start();
    load(&mut server.client());
    server.client().ok("SAVE");
    server.client().run("BF.ADD guard later");
    server.client().rewrite_aof();
    shut_down_and_restart(&mut server, "SHUTDOWN NOSAVE");
    server.launch = Launch::bloomline();
    shut_down_and_restart(&mut server, "SHUTDOWN NOSAVE");
    assert_in_doubt(&mut server.client());
}

#[test]
fn a_clean_shutdown_vouches_only_for_the_servers_own_aof() {
    let mut server = Launch::bloomline().durable().start();
    load(&mut server.client());
    // Redis 6.2 has no folder for its AOF.
    let folder = server.dir().join("appendonlydir");
    let files: Vec<_> = match std::fs::read_dir(folder) {
        Ok(entries) => entries.map(|entry| entry.unwrap().path()).collect(),
        Err(_) => vec![server.dir().join("appendonly.aof")],
    };
    let older: Vec<_> = files.iter().map(|path| std::fs::read(path).unwrap()).collect();
    server.client().run("BF.ADD guard later");
    for (path, bytes) in files.iter().zip(older) {
        std::fs::remove_file(path).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    shut_down_and_restart(&mut server, "SHUTDOWN NOSAVE");
    assert_in_doubt(&mut server.client());

    load(&mut server.client());
    server.client().rewrite_aof();
    shut_down_and_restart(&mut server, "SHUTDOWN NOSAVE");
    assert_ready(&mut server.client());
}

#[test]
fn a_shutdown_right_after_a_promotion_does_not_end_the_doubt() {
    let (primary, mut promoted) = (Server::start(), Launch::bloomline().durable().start());
    load(&mut primary.client());
    promoted.follow(&primary);
    let mut c = promoted.client();
    c.wait_for_children();
    // The pause keeps `BF.DOUBT` from reaching the AOF.
    c.ok("CLIENT PAUSE 60000 WRITE");
    c.ok("REPLICAOF NO ONE");
    shut_down_and_restart(&mut promoted, "SHUTDOWN NOSAVE");
    assert_in_doubt(&mut promoted.client());
}

#[test]
fn a_guard_is_not_ready_on_a_replica_that_has_lost_its_primary() {
    let (primary, replica) = (Server::start(), Server::start());
    let link = Proxy::to(&primary);
    load(&mut primary.client());
    primary.client().run("BF.ADD plain a");
    let mut c = replica.client();
    c.ok(format!("REPLICAOF 127.0.0.1 {}", link.port));
    replica.catch_up(&primary);
    assert_ready(&mut c);

    link.refuse(true);
    link.cut();
    wait_until("the link is down", || c.info("master_link_status") == "down");
    assert_not_ready(&mut c);
    assert_eq!(c.say("BF.CHECK plain a stranger"), "[1 0]");
    link.refuse(false);
    replica.catch_up(&primary);
    assert_ready(&mut c);
}

#[test]
fn a_new_union_of_guards_is_a_guard_and_a_claimed_key_is_not_made_one() {
    let server = Server::start();
    let mut c = server.client();
    c.run("BF.INSERT guard CAPACITY 100 GUARD ITEMS a");
    c.ok("BF.MERGE union guard");
    assert_eq!((c.field("BF.STATS union", "guard"), c.info_number("bf_num_guards")), (1.0, 2));

    c.run("BF.ADD k a");
    let token = c.fields("BF.REBUILD k CLAIM")["token"].clone();
    c.fails("BF.REBUILD k GUARD", "another loader");
    c.ok(format!("BF.REBUILD k RENEW {token}"));
}

#[test]
fn a_rebuild_that_a_promotion_interrupts_does_not_end_the_doubt() {
    let server = Server::start();
    let mut c = server.client();
    load(&mut c);
    c.ok("BF.REBUILD guard BEGIN");
    c.trues("BF.MADD guard", &rows());
    c.ok("REPLICAOF 127.0.0.1 1");
    c.ok("REPLICAOF NO ONE");
    c.ok("BF.REBUILD guard COMMIT");
    assert_in_doubt(&mut c);
    c.fails("BF.MERGE union guard", "not ready");
    c.run("COPY guard copy");
    c.fails("BF.CHECK copy stranger", "not ready");
    c.fails("BF.DOUBT", "only a primary or an AOF");
}

#[test]
fn a_replacement_keeps_a_guard_and_ends_its_doubt() {
    let (mut primary, replica) = (Launch::bloomline().durable().start(), Server::start());
    primary.client().ok("BF.RESERVE guard 0.0001 100 GUARD");
    primary.restart();
    replica.follow(&primary);
    let mut c = primary.client();
    assert_in_doubt(&mut c);
    let token = c.fields("BF.REBUILD guard CLAIM HASHED xxh3-64:0")["token"].clone();
    c.trues("BF.MADD upload", &rows());
    assert_eq!(c.int(format!("BF.REBUILD guard SWAP {token} FROM upload")), 0);
    assert_ready(&mut c);
    assert_eq!(c.field("BF.STATS guard", "guard"), 1.0);
    replica.catch_up(&primary);
    assert_eq!(replica.client().digest(), c.digest());
    c.fails("BF.RESERVE other 0.01 100 GUARD FORMAT REDISBLOOM", "GUARD means the native format");
}

#[test]
fn a_guards_first_load_turns_nothing_away() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.REBUILD guard BEGIN GUARD");
    assert_eq!(c.say("BF.MEXISTS guard stranger"), "[1]");
    c.fails("BF.CHECK guard stranger", "not ready");
}

#[test]
fn a_cluster_replica_is_in_doubt_after_a_failover_and_not_after_a_restart() {
    let mut nodes = cluster(vec![Launch::bloomline().durable(); 2], 1);
    load(&mut nodes[0].client());
    nodes[1].catch_up(&nodes[0]);
    nodes[1].restart();
    nodes[1].catch_up(&nodes[0]);
    assert_eq!(nodes[1].client().digest(), nodes[0].client().digest());
    assert!(!nodes[1].log().contains("may have lost adds"));

    wait_for_agreement(&nodes);
    let mut c = nodes[1].client();
    c.ok("CLUSTER FAILOVER TAKEOVER");
    wait_until("it serves the key", || c.say("EXISTS guard") == "1");
    assert_in_doubt(&mut c);
}
