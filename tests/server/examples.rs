//! The programs in `examples/`, at a small size. Each checks its own promises and fails otherwise.

use std::path::Path;
use std::process::{Command, Output};

use harness::Server;

fn example(name: &str, server: &Server, args: &str) -> Command {
    let tests = std::env::current_exe().unwrap();
    let mut command = Command::new(tests.parent().unwrap().with_file_name("examples").join(name));
    command.args(["--url", &server.url()]).args(args.split_whitespace());
    command
}

#[track_caller]
fn stdout_of(mut command: Command) -> String {
    let Output { status, stdout, stderr } =
        command.output().expect("a program that has been built");
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
pub fn run_example(name: &str, server: &Server, args: &str) -> String {
    stdout_of(example(name, server, args))
}

#[test]
fn the_jobs_keep_their_promises_and_clean_up() {
    let server = Server::start();
    for (name, args, expected) in [
        ("blacklist", "--numbers 50000 --campaign 10000", "let through: 0"),
        ("duplicates", "--numbers 30000", "11111721234"),
        ("crawler", "--pages 2000", "crawled 2000 of 2000 pages, none twice"),
        ("guard", "--rows 2000 --lookups 5000", "wrong answers: 0"),
        ("traffic", "--requests 20000", "/page/1\n"),
        ("feed", "--users 20", "repeats within seven days: 0"),
    ] {
        let output = run_example(name, &server, args);
        assert!(output.contains(expected), "{name}:\n{output}");
        assert_eq!(server.client().int("DBSIZE"), 0, "{name}");
    }
}

#[test]
fn the_rust_client_works_in_both_protocols() {
    let server = Server::start();
    let protocols = if server.client().is_at_least(7, 0) { &["2", "3"][..] } else { &["2"] };
    for protocol in protocols {
        assert_eq!(run_example("client", &server, &format!("--protocol {protocol}")), "ok\n");
    }
}

#[test]
#[ignore = "needs redis-py and node-redis: make test-clients"]
fn the_python_and_node_clients_work_in_both_protocols() {
    let server = Server::start();
    let clients = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/clients");
    let python = std::env::var("PYTHON").unwrap_or("python3".to_owned());
    for (interpreter, program) in [(python.as_str(), "redis_py.py"), ("node", "node_redis.mjs")] {
        for protocol in ["2", "3"] {
            let mut command = Command::new(interpreter);
            command.arg(clients.join(program)).args([&server.url(), protocol]);
            assert_eq!(stdout_of(command), "ok\n");
        }
    }
}
