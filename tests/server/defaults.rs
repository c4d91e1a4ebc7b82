//! Commands without options give right results, and never lose a list.

use harness::{Client, Launch, Server, items, wait_until};

fn format_of_a_new_key(server: &Server) -> String {
    let mut c = server.client();
    c.run("DEL probe");
    c.run("BF.ADD probe a");
    let format = c.fields("BF.STATS probe")["format"].clone();
    assert_eq!(c.info("bf_format"), format);
    c.run("DEL probe");
    format
}

#[test]
fn a_server_that_inherits_only_redisblooms_format_keeps_creating_it() {
    let mut primary = Launch::bloomline().settings("bf-format redisbloom").start();
    assert_eq!(primary.client().info("bf_format_reason"), "setting");
    let replica = Server::start();
    let native = format_of_a_new_key(&replica);
    assert_ne!(native, "redisbloom");

    // From the stream of a primary.
    replica.follow(&primary);
    primary.client().run("BF.ADD old a");
    replica.catch_up(&primary);
    replica.client().ok("REPLICAOF NO ONE");
    assert_eq!(format_of_a_new_key(&replica), "redisbloom");
    assert_eq!(replica.client().info("bf_format_reason"), "inherited");
    assert!(replica.log().contains("has inherited filters"));
    // RedisBloom can hold a top-k of any shape, so only the setting asks for its small table.
    for (server, width) in [(&primary, 8.0), (&replica, 6400.0)] {
        server.client().ok("TOPK.RESERVE top 100");
        assert_eq!(server.client().field("TOPK.INFO top", "width"), width);
    }

    // From a file, until that has a native filter too.
    primary.restart_with_module_of(&Launch::bloomline());
    assert_eq!(format_of_a_new_key(&primary), "redisbloom");
    primary.client().ok("CBF.RESERVE native 0.01 100");
    assert_eq!(format_of_a_new_key(&primary), "redisbloom");
    primary.restart_with_module_of(&Launch::bloomline());
    assert_eq!(format_of_a_new_key(&primary), native);
    assert_eq!(primary.client().info("bf_format_reason"), "default");
}

#[test]
fn a_follower_that_comes_late_is_told_the_settings_of_every_new_key() {
    for start_following in ["replica", "AOF"] {
        let (mut primary, replica) = (Server::start(), Server::start());
        let mut c = primary.client();
        c.run("BF.ADD before a");
        c.run("BGSAVE");
        c.wait_for_children();
        match start_following {
            "replica" => replica.client().ok(format!("REPLICAOF 127.0.0.1 {}", primary.port)),
            _ => c.ok("CONFIG SET appendonly yes"),
        }
        // Keys are made before, during and after the snapshot that the follower starts from.
        let mut keys = 0..;
        let mut create = |c: &mut Client| c.run(format!("BF.ADD key{} a", keys.next().unwrap()));
        wait_until("the follower has its snapshot", || {
            create(&mut c);
            replica.client().int("DBSIZE") > 0 || c.info("aof_enabled") == "1"
        });
        c.wait_for_children();
        (0..100).for_each(|_| create(&mut c));
        let digest = c.digest();
        if start_following == "replica" {
            replica.catch_up(&primary);
            assert_eq!(replica.client().digest(), digest);
        } else {
            c.try_call("SHUTDOWN NOSAVE").expect_err("a closed connection");
            primary.launch = primary.launch.clone().durable();
            primary.restart();
            assert_eq!(primary.client().digest(), digest);
        }
    }
}

#[test]
fn a_key_that_a_client_restores_or_asks_for_is_not_inherited() {
    let server = Server::start();
    let mut c = server.client();
    c.ok("BF.RESERVE old 0.01 100 FORMAT REDISBLOOM");
    let payload: Vec<u8> = c.get("DUMP old");
    c.ok(("RESTORE copy 0", payload));
    assert_ne!(format_of_a_new_key(&server), "redisbloom");
}

#[test]
fn insert_takes_an_expansion_beside_nonscaling() {
    for settings in ["", "bf-format redisbloom"] {
        let (primary, replica) = (Launch::bloomline().settings(settings).start(), Server::start());
        replica.follow(&primary);
        let mut c = primary.client();
        assert_eq!(c.say("BF.INSERT k CAPACITY 100 EXPANSION 4 NONSCALING ITEMS a"), "[1]");
        assert_eq!(c.say("BF.INFO k EXPANSION"), "[nil]");
        c.fails("BF.RESERVE other 0.01 100 EXPANSION 4 NONSCALING", "cannot expand");
        replica.catch_up(&primary);
        assert_eq!(replica.client().digest(), c.digest());
    }
}

#[test]
fn a_rebuild_that_lost_half_of_the_list_is_not_committed() {
    let (primary, replica) = (Server::start(), Server::start());
    replica.follow(&primary);
    let (mut c, members) = (primary.client(), items("member", 0..1000));
    c.trues("BF.MADD list", &members);
    c.ok("BF.REBUILD list BEGIN");
    c.fails("BF.REBUILD list COMMIT", "counts 0 items, under half");
    c.trues("BF.MADD list", &members[..400]);
    c.fails("BF.REBUILD list COMMIT", "under half");
    assert_eq!(c.trues("BF.MEXISTS list", &members), 1000);

    c.ok("BF.REBUILD list COMMIT MINITEMS 0");
    assert!(c.trues("BF.MEXISTS list", &members) < 500);
    replica.catch_up(&primary);
    assert_eq!(replica.client().digest(), c.digest());
}

#[test]
fn a_second_dump_does_not_make_an_outdated_one_valid() {
    let server = Server::start();
    let (mut first, mut second) = (server.client(), server.client());
    first.ok("CF.RESERVE k 1000 FORMAT REDISBLOOM");
    first.run("CF.INSERT k ITEMS a b");
    first.run("CF.SCANDUMP k 0");
    first.run("CF.DEL k a");
    second.run("CF.SCANDUMP k 0");
    // A pool of connections may continue either dump on a third.
    server.client().fails("CF.SCANDUMP k 1", "changed during the dump");
    first.fails("CF.SCANDUMP k 1", "changed during the dump");

    first.run("CF.SCANDUMP k 0");
    first.run("CF.DEL k b");
    second.run("CF.SCANDUMP k 0");
    first.fails("CF.SCANDUMP k 1", "changed during the dump");
    second.run("CF.SCANDUMP k 1");
    server.client().run("CF.SCANDUMP k 1");
}

#[test]
fn dumps_that_share_a_connection_are_told_apart() {
    let server = Server::start();
    let step = |c: &mut Client, iterator: i64| {
        c.get::<(i64, Option<Vec<u8>>)>(("CF.SCANDUMP k", iterator)).0
    };
    for second_starts_on in [0, 1] {
        let mut pool = [server.client(), server.client()];
        pool[0].run("DEL k");
        pool[0].ok("CF.RESERVE k 4000 FORMAT REDISBLOOM");
        pool[0].trues("CF.INSERT k ITEMS", &items("item", 0..5000));
        let header = step(&mut pool[0], 0);
        let paused = step(&mut pool[0], header);
        pool[0].run("CF.DEL k item1");
        let c = &mut pool[second_starts_on];
        step(c, 0);
        c.fails(("CF.SCANDUMP k", paused), "changed during the dump");

        // A dump that is abandoned does not stop the next one.
        step(c, 0);
        step(c, header);
        c.run("CF.DEL k item2");
        let mut iterator = step(c, 0);
        while iterator != 0 {
            iterator = step(c, iterator);
        }
    }
}

#[test]
fn a_filters_identity_lasts_until_its_contents_are_replaced() {
    let server = Server::start();
    let mut c = server.client();
    for prefix in ["BF", "CF"] {
        c.fails(format!("{prefix}.STATS k IDENTITY"), "not found");
        let mut identity_after = |command: &str| {
            c.run(command.replace("X.", &format!("{prefix}.")));
            c.int(format!("{prefix}.STATS k IDENTITY"))
        };
        let first = identity_after("X.ADD k a");
        let many = format!("X.INSERT k ITEMS {}", items("item", 0..3000).join(" "));
        assert_eq!(identity_after(&many), first);
        let second = identity_after("X.RESET k");
        assert_ne!(second, first);
        assert_ne!(identity_after("DEBUG RELOAD"), second);
        c.run("DEL k");
    }
}
