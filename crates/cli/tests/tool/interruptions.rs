//! Signals, limits of the process, and unusual paths for a filter file.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};

use harness::{Server, wait_until};

use crate::run::{Run, Tool};

fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

fn file_names(tool: &Tool) -> Vec<String> {
    let entries = fs::read_dir(tool.path("")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Runs the tool from a shell that has first run `setup`.
fn after(setup: &str, tool: &Tool, words: &str) -> Run {
    let (inner, mut shell) = (tool.command(words), Command::new("sh"));
    shell.args(["-c", &format!("{setup} \"$@\""), "sh"]).arg(inner.get_program());
    shell.args(inner.get_args()).env("BLOOMLINE_URL", &tool.url).current_dir(tool.path(""));
    shell.output().unwrap().into()
}

#[test]
fn the_target_of_a_dangling_link_is_written() {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.pipe("a\n", "load k").ok();
    fs::create_dir(tool.path("folder")).unwrap();
    std::os::unix::fs::symlink("target", tool.path("folder/link")).unwrap();
    for words in ["build -o folder/link", "pull k folder/link"] {
        tool.pipe("a\n", words).ok();
        assert!(tool.path("folder/link").is_symlink());
        assert_eq!(tool.pipe("a\n", "query folder/target --count").ok(), "1\n");
        fs::remove_file(tool.path("folder/target")).unwrap();
    }
}

#[test]
fn a_signal_ends_a_save_to_a_pipe_that_nobody_reads() {
    let tool = Tool::at(String::new());
    assert!(Command::new("mkfifo").arg(tool.path("pipe")).status().unwrap().success());
    let mut child = tool.command("build -o pipe --capacity 3000000").spawn().unwrap();
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), b"a\n").unwrap();
    // This returns once the save has begun, and the filter is more than the pipe holds.
    let _unread = fs::File::open(tool.path("pipe")).unwrap();
    signal(&child, "TERM");
    wait_until("the tool has ended", || child.try_wait().unwrap().is_some());
    assert_eq!(child.wait().unwrap().signal(), Some(15));
}

#[test]
fn a_signal_during_a_save_leaves_no_temporary_file() {
    let tool = Tool::at(String::new());
    for name in ["INT", "TERM", "HUP"] {
        let mut child = tool.command("build -o f --capacity 30000000").spawn().unwrap();
        std::io::Write::write_all(&mut child.stdin.take().unwrap(), b"a\n").unwrap();
        wait_until("the save has begun", || !file_names(&tool).is_empty());
        signal(&child, name);
        child.wait().unwrap();
        assert_eq!(file_names(&tool), ["f"]);
        fs::remove_file(tool.path("f")).unwrap();
    }
}

#[test]
fn a_signal_during_a_load_releases_the_keys() {
    let server = Server::start();
    let (tool, mut c) = (Tool::on(&server), server.client());
    for way in ["", "--replace --shards 3", "--family cf --capacity 10"] {
        let mut load = tool.begin(&format!("load k {way}"));
        assert!(c.int("DBSIZE") > 0);
        let _input_stays_open = load.0.stdin.take();
        signal(&load.0, "TERM");
        assert_eq!((load.0.wait().unwrap().signal(), c.int("DBSIZE")), (Some(15), 0));
    }
}

#[test]
fn a_limit_on_the_size_of_files_is_an_error_that_leaves_nothing() {
    let server = Server::start();
    let tool = Tool::on(&server);
    server.client().ok("BF.RESERVE k 0.01 100000");
    after("ulimit -f 8; seq 9 |", &tool, "build -o f --capacity 100000").fails("too large");
    after("ulimit -f 8;", &tool, "pull k f").fails("too large");
    assert!(file_names(&tool).is_empty());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux, which enforces ulimit -d")]
fn running_out_of_memory_is_an_error() {
    let tool = Tool::at(String::new());
    // The input has no end, and the limit comes at a different allocation each time.
    for kilobytes in [24_000, 27_000, 30_000] {
        let setup = format!("ulimit -d {kilobytes}; seq inf |");
        after(&setup, &tool, "build -o f --frozen").fails("memory ran out");
    }
}
