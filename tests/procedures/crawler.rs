//! The script of docs/jobs/crawler.md queues each URL once and loses none, also when it fails.

use harness::{Client, Launch, Server, cluster, items};

use crate::manual::{blocks, read};

const SEEN: &str = "{crawl}:seen";
const QUEUE: &str = "{crawl}:queue";

fn script() -> String {
    let [script, _output] = blocks("jobs/crawler.md", "A crawler's frontier");
    script
}

fn discover(c: &mut Client, script: &str, urls: &[String]) -> String {
    c.say((("EVAL", (script, 2, SEEN, QUEUE)), urls))
}

fn queued(c: &mut Client) -> Vec<String> {
    c.get(format!("LRANGE {QUEUE} 0 -1"))
}

#[test]
fn the_example_runs_the_script_of_the_page() {
    assert!(read("examples/crawler.rs").contains(&script()));
}

#[test]
fn a_failure_leaves_no_url_seen_but_not_queued_or_the_reverse() {
    let (server, script, urls) = (Server::start(), script(), items("/page/", 0..5));
    let mut c = server.client();
    assert!(discover(&mut c, &script, &urls).contains("not found"));
    assert_eq!(c.int("DBSIZE"), 0);

    c.ok(format!("BF.RESERVE {SEEN} 1e-9 3 NONSCALING"));
    c.ok(format!("SET {QUEUE} not-a-list"));
    assert!(discover(&mut c, &script, &urls).contains("WRONGTYPE"));
    assert_eq!(c.int(("BF.CARD", SEEN)), 0);

    c.run(("DEL", QUEUE));
    assert!(discover(&mut c, &script, &urls).contains("is full"));
    assert_eq!(queued(&mut c), urls[..3]);
    assert_eq!(c.say((("BF.MEXISTS", SEEN), &urls)), "[1 1 1 0 0]");
}

#[test]
fn a_long_list_is_queued_once_on_a_cluster_by_either_kind_of_filter() {
    let (nodes, urls) = (cluster(vec![Launch::bloomline()], 1), items("/page/", 0..10_000));
    let mut c = nodes[0].client();
    for (prefix, window) in [("BF.", ""), ("WBF.", "3600")] {
        c.ok("FLUSHALL");
        c.ok(format!("{prefix}RESERVE {SEEN} 1e-9 10000 {window}"));
        let script = script().replace("BF.", prefix);
        for _ in ["sent", "and sent again"] {
            assert_eq!(discover(&mut c, &script, &urls), "nil");
            assert_eq!(queued(&mut c), urls);
        }
    }
}
