//! Input from a command, with `--exec`.

use std::io::{BufRead, BufReader, Read};

use super::Commands;
use crate::run::Run;

impl Commands {
    fn exec(&self, words: &str, script: &str) -> Run {
        let output = self.tool.command(words).args(["--exec", script]).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Run { code: output.status.code(), stdout, stderr }
    }
}

#[test]
fn a_command_gives_the_input_only_if_it_succeeds() {
    let all = Commands::start();
    let before = (all.server.client().digest_of("old"), all.tool.read("old"));
    for words in ["load old --replace", "build -o old", "check old --count", "query old --count"] {
        assert_eq!(all.exec(words, "seq 100; exit 3").fails("exit status: 3").stdout, "");
        all.exec(words, "seq 100; kill -KILL $$").fails("signal: 9");
        all.exec(&format!("{words} old"), "touch started").fails("--exec");
    }
    assert!(before == (all.server.client().digest_of("old"), all.tool.read("old")));
    assert!(!all.tool.path("started").exists());

    // The input is counted and then read, but the command runs once.
    for words in ["load k", "build -o f"] {
        assert!(all.exec(words, "echo >> runs; seq 100 | gzip").ok().starts_with("100 items"));
    }
    assert_eq!(all.tool.read("runs"), b"\n\n");
    for words in ["check k --count", "query f --count"] {
        assert_eq!(all.exec(words, "seq 50").ok(), "50\n");
    }
}

/// Standard error reaches its end only when every process that shares it has ended.
#[test]
fn a_command_does_not_outlive_the_tool() {
    let all = Commands::start();
    let start = std::time::Instant::now();
    all.exec("build -o f", "sleep 600 & printf 'PK\\3\\4%020d' 0; wait").fails("ZIP archive");

    let mut command = all.tool.command("build -o f");
    let script = "trap '' TERM; sleep 600 & echo started >&2; wait";
    let mut tool = command.args(["--exec", script]).spawn().unwrap();
    let (mut stderr, mut text) = (BufReader::new(tool.stderr.take().unwrap()), String::new());
    stderr.read_line(&mut text).unwrap();
    tool.kill().and_then(|()| tool.wait()).unwrap();
    stderr.read_to_string(&mut text).unwrap();
    assert_eq!(text, "started\n");
    assert!(start.elapsed().as_secs() < 600, "the commands ran to their end");
}
