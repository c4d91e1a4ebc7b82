//! The same commands store the same bytes on ARM as on this machine.

use std::collections::BTreeSet;
use std::path::PathBuf;

use harness::{Launch, items};

use crate::manual::run;

#[rustfmt::skip]
const KEYS: [(&str, &str, &str); 11] = [
    ("BF", "bloom", "RESERVE @ 0.01 100"),
    ("BF", "wide", "RESERVE @ 1e-12 30000 SEED 5"),
    ("BF", "classic", "RESERVE @ 0.001 100 FORMAT REDISBLOOM"),
    ("CF", "cuckoo", "RESERVE @ 100 ERROR 0.001"),
    ("CF", "classic-cuckoo", "RESERVE @ 5000 FORMAT REDISBLOOM"),
    ("CBF", "counting", "RESERVE @ 0.001 30000"),
    ("WBF", "window", "RESERVE @ 0.01 1000 3000000000"),
    ("CMS", "count-min", "INITBYPROB @ 0.001 0.01"),
    ("TOPK", "top", "RESERVE @ 10"),
    ("TDIGEST", "digest", "CREATE @"),
    ("BF", "frozen", ""),
];

#[test]
#[ignore = "needs ARM_SERVER and ARM_MODULE: make test-arm"]
fn every_kind_stores_the_same_bytes_and_gives_the_same_answers() {
    let path = |name| PathBuf::from(std::env::var_os(name).expect(name));
    let arm = Launch::with_module(Some(path("ARM_MODULE"))).program(path("ARM_SERVER"));
    let servers = [Launch::bloomline(), arm].map(|it| it.config("rdbcompression no").start());
    let mut random = fastrand::Rng::with_seed(1);
    let number = |_| format!("{:.1$}", random.f64().powi(3) * 1e4, random.usize(..40));
    let numbers: Vec<_> = (0..20_000).map(number).collect();
    let distinct = Vec::from_iter(BTreeSet::from_iter(numbers.clone())).join("\n");
    let (stream, asked) = (numbers.join("\n"), [numbers, items("", 0..30_000)].concat().join("\n"));
    for server in &servers {
        let load = format!("seq 20000 | bloomline --url {} load frozen", server.url());
        run(&(load + " --replace --frozen"), server.dir(), &[]);
    }

    for (prefix, key, create) in KEYS {
        // A cuckoo filter in RedisBloom's format holds only a few copies of an item.
        let added = if key == "classic-cuckoo" { &distinct } else { &stream };
        let [here, there] = servers.each_ref().map(|server| {
            let mut c = server.client();
            if !create.is_empty() {
                c.ok(format!("{prefix}.{}", create.replace('@', key)));
            }
            c.run((format!("{prefix}.BULKADD {key}"), added));
            let answers = prefix.ends_with('F').then(|| {
                c.get::<String>((format!("{prefix}.BULKEXISTS {key} REPLY FLAGS"), &asked))
            });
            let mut payload: Vec<u8> = c.get(("DUMP", key));
            // The server's version and checksum.
            payload.truncate(payload.len() - 10);
            (answers, payload)
        });
        assert!(here == there, "{key}");
    }
}
