//! Loading the module, and its settings.

use harness::{Launch, Need, Server, module_path, require};

#[test]
fn the_module_loads_by_flag_and_by_command() {
    let path = module_path().display().to_string();
    let by_flag = Launch::with_module(None).flag("--loadmodule").flag(&path).start();
    let by_command = Launch::with_module(None).start();
    let mut c = by_command.client();
    c.fails((("MODULE LOAD", &path), ("bf-initial-size", 5, "bf-error-rate", 7)), "Error loading");
    c.ok(("MODULE LOAD", &path));
    c.fails(("MODULE LOAD", &path), "Error loading");
    assert!(by_command.log().contains("cannot run beside it"));
    for mut c in [by_flag.client(), c] {
        assert_eq!([c.say("BF.ADD k a"), c.say("BF.INFO k CAPACITY")], ["1", "[100]"]);
    }
}

#[test]
fn the_sample_configuration_is_accepted() {
    let mut launch = Launch::bloomline();
    let knows_the_line = Server::start().client().is_at_least(7, 0);
    for line in include_str!("../../redis.conf").lines() {
        let is_ours = ["port", "loadmodule"].iter().any(|name| line.starts_with(name));
        if !is_ours && (knows_the_line || !line.starts_with("enable-module-command")) {
            launch = launch.config(line);
        }
    }
    let mut server = launch.start();
    let mut c = server.client();
    assert_eq!([c.say("BF.ADD k a"), c.info("aof_enabled")], ["1", "1"]);
    server.restart();
    assert_eq!(server.client().say("BF.EXISTS k a"), "1");
}

#[test]
fn load_arguments_set_the_defaults() {
    let settings = "ERROR_RATE 0.5 initial_size 7 BF-EXPANSION-FACTOR 0 cf-bucket-size 4 \
        cf-initial-size 64 cf-max-iterations 9 cf-expansion-factor 3";
    let server = Launch::bloomline().settings(settings).start();
    let mut c = server.client();
    c.run("BF.ADD b a");
    c.run("CF.INSERT c FORMAT REDISBLOOM ITEMS a");
    c.run("CF.ADD native a");
    assert_eq!(["capacity", "expansion"].map(|it| c.field("CF.STATS native", it)), [64.0, 3.0]);
    let stats = c.fields("BF.STATS b");
    assert_eq!(["error_target", "capacity", "expansion"].map(|it| &*stats[it]), ["0.25", "7", "0"]);
    let expected = "bktsize:4 buckets:16 items:1 deletes:0 filters:1 max_iterations:9 expansion:4";
    assert_eq!(c.say("CF.DEBUG c"), expected);
}

#[test]
fn a_bad_load_argument_stops_the_load_and_is_named() {
    for (settings, cause) in [
        ("bf-initial-size", "pairs of a name and a value"),
        ("\"%s\\n\" 1", "unknown load argument '%s\\n'"),
        ("bf-error-rate 1", "`bf-error-rate` must be in the range"),
        ("bf-format v9", "must be auto"),
        ("cf-bucket-size 256", "`cf-bucket-size` must be in the range [1, 255]"),
        ("cf-initial-size 3", "`cf-initial-size` must be in the range [4,"),
    ] {
        let log = Launch::bloomline().settings(settings).try_start().err().expect("a failure");
        assert!(log.contains(cause), "{log}");
    }
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn config_knows_the_settings_and_load_arguments_win() {
    require(Need::Redis7_0);
    let name = Server::start().client().setting("").unwrap();
    let launch = Launch::bloomline().settings("bf-initial-size 11");
    let launch = launch.config(&format!("{name}bf-initial-size 22"));
    let mut server = launch.config(&format!("{name}bf-error-rate 0.002")).start();
    let mut c = server.client();
    let get = |c: &mut harness::Client, setting: &str| {
        c.get::<(String, String)>(format!("CONFIG GET {name}{setting}")).1
    };
    assert_eq!([get(&mut c, "bf-initial-size"), get(&mut c, "bf-error-rate")], ["11", "0.002"]);
    for (setting, given, read) in [
        ("bf-error-rate", "0.5", "0.25"),
        ("cf-error-rate", "1e-3", "0.001"),
        ("cf-error-rate", "0", "0"),
        ("bf-format", "RedisBloom", "redisbloom"),
        ("bf-max-filter-bytes", "1gb", "1073741824"),
    ] {
        c.ok(format!("CONFIG SET {name}{setting} {given}"));
        assert_eq!(get(&mut c, setting), read);
    }
    for bad in ["bf-error-rate 0", "bf-format x", "cf-initial-size 3", "bf-expansion-factor 32769"]
    {
        c.fails(format!("CONFIG SET {name}{bad}"), "must be");
    }
    assert_eq!(get(&mut c, "cf-initial-size"), "1024");
    c.ok("CONFIG REWRITE");
    let rewritten = std::fs::read_to_string(server.dir().join("redis.conf")).unwrap();
    let format_line = rewritten.lines().find(|line| line.contains("bf-format")).unwrap();
    server.launch = Launch::bloomline().config(format_line);
    server.restart();
    assert_eq!(get(&mut server.client(), "bf-format"), "redisbloom");
}

#[test]
#[ignore = "needs Redis 7.0: make test-matrix"]
fn a_load_argument_that_overrides_the_file_is_logged_with_both_values() {
    require(Need::Redis7_0);
    let name = Server::start().client().setting("bf-error-rate").unwrap();
    let launch = Launch::bloomline().settings("ERROR_RATE 0.05");
    assert!(!launch.clone().start().log().contains("load argument"));
    let log = launch.config(&format!("{name} 0.002")).start().log();
    assert!(log.contains("sets bf-error-rate to 0.002, but the load argument 0.05 wins"), "{log}");
}
