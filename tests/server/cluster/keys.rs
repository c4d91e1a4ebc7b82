//! Commands whose key positions depend on their arguments.

use harness::{Launch, Need, Server, cluster, require};

const MERGES: [(&str, &str); 2] =
    [("CMS.INITBYDIM K 10 2", "CMS.MERGE"), ("TDIGEST.CREATE K", "TDIGEST.MERGE")];

fn create(node: &Server, command: &str, keys: &[&str]) {
    keys.iter().for_each(|key| node.client().ok(command.replace(" K", &format!(" {key}"))));
}

#[test]
fn a_merge_takes_only_sources_in_its_own_slot() {
    let nodes = cluster(vec![Launch::bloomline()], 1);
    let keys = ["b", "{b}a", "x{b}{c}", "{c}b", "{}b", "{}{b}", "{{b}}", "{b", "}{b}", "{{b}x"];
    for (creation, merge) in MERGES {
        let mut c = nodes[0].client();
        c.ok("FLUSHALL");
        create(&nodes[0], creation, &keys);
        for (into, source) in keys.iter().flat_map(|into| keys.map(|source| (into, source))) {
            let command = format!("{merge} {into} 2 {into} {source}");
            match c.int(("CLUSTER KEYSLOT", into)) == c.int(("CLUSTER KEYSLOT", source)) {
                true => c.ok(command),
                false => c.fails(command, "CROSSSLOT"),
            }
        }
    }
}

#[test]
fn a_swap_takes_only_an_upload_in_its_own_slot() {
    let nodes = cluster(vec![Launch::bloomline()], 1);
    let mut c = nodes[0].client();
    c.fails("BF.REBUILD {b}list SWAP 1 FROM {c}upload", "CROSSSLOT");
    assert!(!c.say("BF.REBUILD {b}list SWAP 1 FROM {b}upload").contains("CROSSSLOT"));
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn a_merge_whose_source_has_moved_ahead_is_told_to_try_again() {
    require(Need::Redis7_0);
    let nodes = cluster(vec![Launch::bloomline(); 2], 2);
    for (creation, merge) in MERGES {
        create(&nodes[0], creation, &[&format!("{{b}}{merge}"), &format!("{{b}}{merge}:source")]);
    }
    let mut c = nodes[0].client();
    nodes[1].client().ok(format!("CLUSTER SETSLOT 3300 IMPORTING {}", nodes[0].node_id()));
    c.ok(format!("CLUSTER SETSLOT 3300 MIGRATING {}", nodes[1].node_id()));
    for (_, merge) in MERGES {
        let command = format!("{merge} {{b}}{merge} 1 {{b}}{merge}:source");
        c.ok(command.as_str());
        c.ok(format!("MIGRATE 127.0.0.1 {} {{b}}{merge}:source 0 60000", nodes[1].port));
        c.fails(command, "TRYAGAIN");
    }
}

#[test]
#[ignore = "needs Valkey: make test-matrix"]
fn merges_are_safe_when_io_threads_read_them() {
    require(Need::Valkey);
    let launch = Launch::bloomline().config("io-threads 2").config("appendonly yes");
    let nodes = cluster(vec![launch.config("io-threads-always-active yes")], 1);
    create(&nodes[0], MERGES[0].0, &["{f}a", "{f}b"]);
    create(&nodes[0], MERGES[1].0, &["{f}c", "{f}d"]);
    let commands = ["CMS.MERGE {f}a 1 {f}b", "TDIGEST.MERGE {f}c 1 {f}d", "INCR counter"];
    let mut clients: Vec<_> =
        (0..30).map(|index| (nodes[0].client(), commands[index % 3])).collect();
    for _ in 0..20 {
        clients.iter_mut().for_each(|(c, command)| c.send([*command; 20]));
        for (c, _) in &mut clients {
            (0..20)
                .map(|_| c.receive())
                .for_each(|it| assert!(it == "OK" || it.parse::<u32>().is_ok()));
        }
    }
    let mut c = nodes[0].client();
    assert_eq!(c.int("GET counter"), 10 * 20 * 20);
    assert!(c.info_number("io_threaded_reads_processed") > 0);
}
