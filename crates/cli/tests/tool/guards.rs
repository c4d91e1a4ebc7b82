//! `load --guard`, and guards in `list`.

use harness::{Launch, Server};
use serde_json::{Value, json};

use crate::run::{Tool, WAYS};

#[test]
fn every_way_of_loading_makes_a_guard_and_keeps_it() {
    for settings in ["", "bf-format redisbloom"] {
        let server = Launch::bloomline().settings(settings).start();
        let (tool, mut c) = (Tool::on(&server), server.client());
        tool.pipe("a\n", "build -o f").ok();
        for way in ["", "--capacity 10"].into_iter().chain(WAYS) {
            tool.pipe("a\n", &format!("load k --guard {way}")).ok();
            for next in ["load k --guard", "load k --replace", "push k f --replace"] {
                assert_eq!(c.field("BF.STATS k", "guard"), 1.0, "{way} before {next}");
                tool.pipe("a\n", next).ok();
            }
            assert_eq!(c.field("BF.STATS k", "guard"), 1.0);
            assert_eq!((c.say("BF.CHECK k a b"), c.int("DEL k")), ("[1 0]".into(), 1));
        }
        tool.pipe("a\n", "load k").ok();
        tool.pipe("a\n", "load k --guard").fails("is not a guard").fails("--replace");
        tool.pipe("a\n", "load k --guard --replace").ok();
        assert_eq!(c.field("BF.STATS k", "guard"), 1.0);
        tool.pipe("a\n", "load cf --family cf --guard").fails("only a BF can be a guard");
    }
}

#[test]
fn a_guard_in_doubt_is_listed_until_its_list_is_replaced() {
    let (primary, replica) = (Server::start(), Server::start());
    Tool::on(&primary).pipe("a\nb\nc\n", "load k --guard").ok();
    let (tool, mut c) = (Tool::on(&replica), replica.client());
    for way in WAYS {
        replica.follow(&primary);
        c.ok("REPLICAOF NO ONE");
        // Adding rows does not show that none is missing.
        tool.pipe("a\n", "load k").ok();
        tool.pipe("a\n", "check k --count").fails("not ready");
        tool.run("pull k f").fails("not ready");
        assert!(tool.run("list").ok().ends_with("guard, not ready\n"));
        let listed: Value = serde_json::from_str(&tool.run("list --json").ok()).unwrap();
        assert_eq!(json!([listed[0]["guard"], listed[0]["ready"]]), json!([true, false]));
        let metrics = tool.run("list --prometheus").ok();
        for (gauge, value) in [("guard", 1), ("ready", 0)] {
            let series = format!("_key_{gauge}{{db=\"0\",key=\"k\",type=\"bf\"}} {value}\n");
            assert!(metrics.contains(&series), "{metrics}");
        }

        tool.pipe("a\n", &format!("load k {way}")).fails("3 in the old list");
        tool.pipe("a\nb\nc\n", &format!("load k {way}")).ok();
        assert!(tool.run("list").ok().ends_with(" guard\n"));
        assert_eq!(c.say("BF.CHECK k a d"), "[1 0]");
    }
}
