//! The alert rules name only metrics that exist. `make test-alerts` checks when they fire.

use std::collections::HashMap;

use harness::Server;

use crate::manual::{blocks, read, run};

#[test]
fn every_metric_of_the_alert_rules_is_produced() {
    let [write_metrics, _exporter] = blocks("monitoring.md", "Prometheus");
    let server = Server::start();
    let mut c = server.client();
    c.run("BF.ADD k a");
    let url = format!("export BLOOMLINE_URL={}\n", server.url());
    let listed = run(&(url + &write_metrics + "cat bloomline.prom"), server.dir(), &[]);
    let scripted: HashMap<String, u64> =
        c.get((("EVAL", read("packaging/prometheus/exporter.lua")), 0));

    let rules = read("packaging/prometheus/alerts.yml");
    for rule in rules.lines().filter(|line| line.contains("expr:")) {
        let words = rule.split(|it: char| !it.is_alphanumeric() && it != '_');
        let names: Vec<_> =
            words.filter(|it| it.starts_with("bf_") || it.starts_with("bloomline_")).collect();
        let exists =
            |name: &&str| scripted.contains_key(*name) || listed.contains(&format!("\n{name}{{"));
        assert!(!names.is_empty() && names.iter().all(exists), "{rule}");
    }
}
