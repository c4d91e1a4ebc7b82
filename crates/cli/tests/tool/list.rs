//! `list`.

use harness::Server;
use serde_json::{Value, json};

use crate::run::{Tool, lines};

fn listed(tool: &Tool, words: &str) -> Vec<Value> {
    serde_json::from_str(&tool.run(&format!("list --json {words}")).ok()).unwrap()
}

#[test]
fn every_key_of_the_module_is_listed_with_its_state() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    assert!(listed(&tool, "").is_empty());
    c.ok("SET text value");
    c.run("BF.INSERT full CAPACITY 2 ERROR 0.0001 NONSCALING ITEMS a b");
    c.run(("BF.BULKADD growing CAPACITY 100 ERROR 0.0001", lines("", 0..100)));
    c.ok("BF.REBUILD open BEGIN");
    c.ok("SELECT 3");
    c.ok("CMS.INITBYDIM cms 10 2");
    c.run("CMS.INCRBY cms a 5");
    c.ok("TDIGEST.CREATE digest");
    c.ok("TOPK.RESERVE top 3");

    let keys = listed(&tool, "");
    let fields = ["db", "key", "type", "items", "capacity", "full", "rebuilding"];
    let rows: Vec<Value> = keys.iter().map(|key| json!(fields.map(|it| &key[it]))).collect();
    assert_eq!(
        rows[..2],
        [
            json!([0, "full", "bf", 2, 2, true, false]),
            json!([0, "growing", "bf", 100, 100, false, false]),
        ]
    );
    assert_eq!(
        json!([keys[2]["rebuilding"], keys[2]["ready"], keys[1]["ready"]]),
        json!([true, false, true])
    );
    assert_eq!(
        rows[3..],
        [
            json!([3, "cms", "cms", 5, null, null, null]),
            json!([3, "digest", "tdigest", 0, null, null, null]),
            json!([3, "top", "topk", null, null, null, null]),
        ]
    );
    assert!(keys.iter().all(|key| key["bytes"].as_u64() > Some(0)));
    assert_eq!(keys[0]["error_target"], 0.0001);

    assert_eq!((listed(&tool, "--over 0.9").len(), listed(&tool, "*o* --over 0.9").len()), (2, 1));
    let table = tool.run("list").ok();
    assert!(table.lines().count() == 7 && table.contains("not ready, rebuilding\n"), "{table}");
    let metrics = tool.run("list --prometheus").ok();
    assert!(metrics.contains("\nbloomline_key_ready{db=\"0\",key=\"open\",type=\"bf\"} 0\n"));
    assert!(metrics.contains("\nbloomline_key_full{db=\"0\",key=\"full\",type=\"bf\"} 1\n"));
}

#[test]
fn any_name_gives_valid_output() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    for name in [&b"a\"b\\c\nd"[..], b"e\x1b\r", "斗".as_bytes(), b"\xfe", b"\xff"] {
        c.run(("BF.ADD", (name, "item")));
    }
    let names: Vec<_> =
        listed(&tool, "").iter().map(|it| json!([it["key"], it["key_hex"]])).collect();
    let expected =
        json!([["a\"b\\c\nd", null], ["e\x1b\r", null], ["斗", null], ["�", "fe"], ["�", "ff"]]);
    assert_eq!(json!(names), expected);

    let metrics = tool.run("list --prometheus").ok();
    let labels =
        metrics.lines().filter_map(|line| line.strip_prefix("bloomline_key_items{db=\"0\","));
    assert_eq!(
        labels.collect::<Vec<_>>(),
        [
            r#"key="a\"b\\c\nd",type="bf"} 1"#,
            r#"key="e��",key_hex="651b0d",type="bf"} 1"#,
            r#"key="斗",type="bf"} 1"#,
            r#"key="�",key_hex="fe",type="bf"} 1"#,
            r#"key="�",key_hex="ff",type="bf"} 1"#,
        ]
    );
    let table = tool.run("list").ok();
    assert!(table.lines().count() == 6 && table.contains(r#""e\x1b\r""#), "{table}");
}
