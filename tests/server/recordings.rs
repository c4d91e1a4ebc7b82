//! Replies and data recorded from RedisBloom. `RECORDINGS` names the folder that has them.

use std::collections::HashMap;
use std::path::PathBuf;

use harness::{Client, Launch, Server, items, text};
use redis::Value;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

fn folder() -> PathBuf {
    std::env::var_os("RECORDINGS").expect("set RECORDINGS").into()
}

fn read(name: &Json) -> Vec<u8> {
    std::fs::read(folder().join("data").join(name.as_str().unwrap())).unwrap()
}

fn read_json(name: &Json) -> Json {
    serde_json::from_slice(&read(name)).unwrap()
}

fn list(json: &Json) -> &[Json] {
    json.as_array().unwrap()
}

fn unhex(json: &Json) -> Vec<u8> {
    hex::decode(json.as_str().unwrap()).unwrap()
}

/// Returns the commands of a list of steps, as words.
fn commands(key: &str, steps: &Json) -> Vec<Vec<Vec<u8>>> {
    let word = |json: &Json| json.as_str().unwrap().as_bytes().to_vec();
    let expand = |step: &Json| {
        if let Some(words) = step.get("send") {
            return vec![list(words).iter().map(word).collect()];
        }
        let items: Vec<Vec<u8>> = match step.get("hex") {
            Some(items) => list(items).iter().map(unhex).collect(),
            None => {
                let range: Vec<usize> = serde_json::from_value(step["range"].clone()).unwrap();
                let all = items(step["prefix"].as_str().unwrap(), range[0]..range[1]).into_iter();
                all.step_by(*range.get(2).unwrap_or(&1)).map(String::into_bytes).collect()
            }
        };
        items.into_iter().map(|item| vec![word(&step["each"]), key.into(), item]).collect()
    };
    list(steps).iter().flat_map(expand).collect()
}

fn assert_state(c: &mut Client, prefix: &str, key: &str, expected: &Json) {
    let found: Vec<bool> = c.get(((format!("{prefix}.MEXISTS"), key), items("probe:", 0..10_000)));
    let positives: Vec<_> = (0..found.len()).filter(|&index| found[index]).collect();
    assert_eq!(Json::from(positives), expected["false_positives"], "{key}");
    if let Some(fields) = expected["info"].as_object() {
        let show =
            |value: &Json| if value.is_null() { "nil".to_owned() } else { value.to_string() };
        let fields: HashMap<_, _> =
            fields.iter().map(|(name, it)| (name.clone(), show(it))).collect();
        assert_eq!(c.fields((format!("{prefix}.INFO"), key)), fields, "{key}");
    }
}

/// Checks a loaded key, then uses it further as the recording did.
fn assert_key(c: &mut Client, prefix: &str, entry: &Json) {
    let key = entry["key"].as_str().unwrap();
    assert_state(c, prefix, key, entry);
    let mut copies = HashMap::new();
    for words in commands(key, &entry["made_by"]) {
        let change = match &words[0][..] {
            b"BF.ADD" | b"CF.ADD" => 1,
            b"CF.DEL" => -1,
            _ => continue,
        };
        *copies.entry(words[2].clone()).or_insert(0) += change;
    }
    for (member, _) in copies.iter().filter(|(_, copies)| **copies > 0) {
        assert_eq!(c.int(((format!("{prefix}.EXISTS"), key), member)), 1, "{key}");
    }

    let Some(then) = entry.get("then") else { return };
    let reply = |words: Vec<Vec<u8>>| match text(&c.call(("", words))).as_str() {
        "OK" => '+',
        reply if reply.starts_with('-') => 'E',
        reply => reply.parse().unwrap(),
    };
    let replies: String = commands(key, &then["steps"]).into_iter().map(reply).collect();
    assert_eq!(replies, then["replies"], "{key}");
    assert_state(c, prefix, key, then);
    let dump: Vec<u8> = c.scandump(prefix, key).into_iter().flat_map(|chunk| chunk.1).collect();
    assert_eq!(hex::encode(Sha256::digest(dump)), then["sha256"], "{key}");
}

#[test]
#[ignore = "needs RECORDINGS"]
fn every_key_loads_by_every_route_and_goes_on_as_recorded() {
    for set in list(&read_json(&"manifest.json".into())["sets"]) {
        let prefix = &set["family"].as_str().unwrap().to_uppercase();
        let (dumps, chunks) = (read_json(&set["dumps"]), read_json(&set["chunks"]));
        let from_rdb = Launch::bloomline().file("dump.rdb", &read(&set["rdb"])).start();
        let from_aof =
            Launch::bloomline().durable().file("appendonly.aof", &read(&set["aof"])).start();
        let [restored, loaded] = [(); 2].map(|()| Server::start());
        let remade = Launch::bloomline().settings("bf-format redisbloom").start();
        for entry in list(&set["keys"]) {
            let key = entry["key"].as_str().unwrap();
            restored.client().ok((("RESTORE", key), (0, unhex(&dumps[key]))));
            let mut c = remade.client();
            commands(key, &entry["made_by"]).into_iter().for_each(|words| _ = c.call(("", words)));
            // RedisBloom gives no chunks for a cuckoo filter without items.
            let dump = chunks.get(key).map_or(&[][..], list).iter();
            let dump: Vec<_> = dump.map(|it| (it[0].as_i64().unwrap(), unhex(&it[1]))).collect();
            assert!(!dump.is_empty() || entry["info"]["Number of items inserted"] == 0);
            loaded.client().load(prefix, key, &dump);

            for mut c in [from_rdb.client(), from_aof.client()] {
                assert_eq!(c.int(("TTL", key)) > 0, entry["expire_at_ms"].is_u64(), "{key}");
            }
            let mut servers = vec![&from_rdb, &from_aof, &restored];
            servers.extend((!dump.is_empty()).then_some(&loaded));
            // The version of RedisBloom that wrote this key did not yet lower a rate of 0.9 to 0.25.
            servers.extend((key != "bf:capped").then_some(&remade));
            servers.iter().for_each(|server| assert_key(&mut server.client(), prefix, entry));
        }
    }
}

#[test]
#[ignore = "needs RECORDINGS"]
fn old_bloom_encodings_load_and_old_cuckoo_ones_are_refused_by_version() {
    for set in list(&read_json(&"manifest.json".into())["old"]) {
        let launch = Launch::bloomline().file("dump.rdb", &read(&set["rdb"]));
        let restored = Server::start();
        if set["family"] == "cf" {
            assert!(launch.try_start().err().unwrap().contains("cuckoo encoding version 3"));
            restored.client().fails(("RESTORE k 0", unhex(&set["keys"][0]["dump"])), "Bad data");
            assert!(restored.log().contains("cuckoo encoding version 3"));
            continue;
        }
        let mut from_rdb = launch.config("aof-use-rdb-preamble no").start();
        for entry in list(&set["keys"]) {
            restored.client().ok((("RESTORE", entry["key"].as_str()), (0, unhex(&entry["dump"]))));
            for server in [&from_rdb, &restored] {
                assert_key(&mut server.client(), "BF", entry);
            }
        }
        // Saved again in today's encoding, as an RDB and as an AOF.
        let mut c = from_rdb.client();
        c.ok("DEBUG RELOAD");
        c.ok("CONFIG SET appendonly yes");
        c.wait_for_children();
        from_rdb.launch = from_rdb.launch.clone().durable();
        from_rdb.restart();
        for entry in list(&set["keys"]) {
            let (mut c, key) = (from_rdb.client(), entry["key"].as_str().unwrap());
            assert_key(&mut c, "BF", entry);
            let more = items("more", 0..5000);
            c.trues(&format!("BF.MADD {key}"), &more);
            assert_eq!(c.trues(&format!("BF.MEXISTS {key}"), &more), more.len());
        }
    }
}

#[test]
#[ignore = "needs RECORDINGS"]
fn every_recorded_reply_is_matched_in_both_protocols() {
    // A default `CF` or top-k has another shape than RedisBloom's, which its replies show.
    for (settings, families) in [
        ("", &["bf", "cms", "tdigest"][..]),
        ("bf-format redisbloom", &["bf", "cf", "cms", "topk", "tdigest"]),
    ] {
        let server = Launch::bloomline().settings(settings).start();
        let mut replay = std::process::Command::new("python3");
        replay.current_dir(folder()).args(["replay", &server.port.to_string()]);
        let files = families.iter().map(|family| format!("replies/{family}.jsonl"));
        assert!(replay.args(files).status().unwrap().success());
    }
}

/// Tells whether two replies are equal, but for the last digits of doubles and for what the recording leaves open.
fn agrees(reply: &Value, recorded: &Value) -> bool {
    let all_agree =
        |a: &[Value], b: &[Value]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agrees(a, b));
    match (reply, recorded) {
        (Value::Array(a), Value::Array(b)) => all_agree(a, b),
        (Value::Map(a), Value::Map(b)) => {
            let flat = |map: &[(Value, Value)]| {
                map.iter().cloned().flat_map(<[_; 2]>::from).collect::<Vec<_>>()
            };
            all_agree(&flat(a), &flat(b))
        }
        (Value::Int(_), Value::Int(ANY_INTEGER)) => true,
        (Value::Double(_), Value::Double(_)) | (Value::BulkString(_), Value::BulkString(_)) => {
            let numbers = text(reply).parse::<f64>().ok().zip(text(recorded).parse::<f64>().ok());
            text(reply) == text(recorded)
                || numbers.is_some_and(|(a, b)| (a - b).abs() <= b.abs() * 1e-9)
        }
        _ => reply == recorded,
    }
}

const ANY_INTEGER: i64 = -987_654_321;

#[test]
#[ignore = "needs RECORDINGS"]
fn stored_sketches_load_and_go_on_as_recorded() {
    // Each character of a recording is one byte.
    let bytes = |json: &Json| {
        json.as_str()
            .unwrap()
            .replace(":?\r\n", &format!(":{ANY_INTEGER}\r\n"))
            .chars()
            .map(|it| it as u8)
            .collect::<Vec<_>>()
    };
    for (name, protocol) in
        ["cms-topk", "tdigest"].into_iter().flat_map(|it| [(it, "resp2"), (it, "resp3")])
    {
        let server =
            Launch::bloomline().file("dump.rdb", &read(&format!("{name}.rdb").into())).start();
        let mut c = if protocol == "resp2" { server.client() } else { server.resp3_client() };
        let keys = read(&format!("{name}.stored.jsonl").into());
        for key in
            serde_json::Deserializer::from_slice(&keys).into_iter::<Json>().map(Result::unwrap)
        {
            for step in list(&key["steps"]) {
                let reply = c.call(("", list(&step["send"]).iter().map(bytes).collect::<Vec<_>>()));
                let recorded = redis::parse_redis_value(&bytes(&step[protocol])).unwrap();
                assert!(agrees(&reply, &recorded), "{}: {reply:?} for {recorded:?}", step["send"]);
            }
        }
    }
}
