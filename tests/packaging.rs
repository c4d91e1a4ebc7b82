//! The scripts under `packaging`.

use std::process::Command;

const LOAD: &str = "--loadmodule /usr/local/lib/libbloomline.so";

/// Returns the words that the entry script of the Valkey image passes on to the image's own script.
fn passed_on(words: &str) -> String {
    let script = include_str!("../packaging/docker/valkey-entrypoint.sh");
    let script = script.replace("exec docker-entrypoint.sh", "printf '%s '");
    let output = Command::new("sh").args(["-c", &script, "entry"]).args(words.split(' ')).output();
    String::from_utf8(output.unwrap().stdout).unwrap().trim_end().to_owned()
}

#[test]
fn the_valkey_image_loads_the_module_however_the_server_is_named() {
    for words in [
        "valkey-server",
        "redis-server --port 7000",
        "/usr/local/bin/valkey-server /etc/valkey.conf",
        "/usr/local/bin/redis-server",
        "--port 7000",
        "/etc/valkey.conf",
    ] {
        assert_eq!(passed_on(words), format!("{words} {LOAD}"));
    }
}

#[test]
fn the_valkey_image_leaves_other_commands_alone() {
    let loaded = format!("valkey-server {LOAD} bf-error-rate 0.001");
    for words in ["valkey-cli PING", "redis-server s.conf --sentinel", "--version", &loaded] {
        assert_eq!(passed_on(words), words);
    }
}
