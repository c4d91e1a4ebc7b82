//! Reads commands from the project's files, and runs them as they are written.

use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs};

/// Makes an error reply fail a step, and ends a loop that would wait for ever.
const PRELUDE: &str = r#"
redis-cli() { command redis-cli -e "$@"; }
sleep() { command sleep "$1" && ((SECONDS < 120)); }
"#;

pub fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// Returns the code blocks under a heading of a page in `docs`.
pub fn blocks<const N: usize>(page: &str, heading: &str) -> [String; N] {
    let text = read(&format!("docs/{page}"));
    let (_, rest) = text.split_once(&format!("# {heading}\n")).expect("the heading");
    let section = rest.split("\n##").next().unwrap();
    let fenced = section.split("```").skip(1).step_by(2);
    let blocks: Vec<_> = fenced.map(|it| it.split_once('\n').unwrap().1.to_owned()).collect();
    blocks.try_into().expect("as many blocks as the test has steps")
}

/// Runs a script in `folder`, with each of `ports` in a variable, and with the tool that Cargo has
/// built and the server's own `redis-cli` on the path.
pub fn try_run(script: &str, folder: &Path, ports: &[(&str, u16)]) -> Output {
    let (tests, server) = (env::current_exe().unwrap(), harness::server_program());
    let ours = [tests.ancestors().nth(2), server.parent()].into_iter().flatten();
    let inherited = env::var_os("PATH").unwrap();
    let path = ours.map(Path::to_owned).chain(env::split_paths(&inherited));
    let mut shell = Command::new("bash");
    shell.args(["-euc", &format!("{PRELUDE}{script}")]).current_dir(folder);
    shell.env("PATH", env::join_paths(path).unwrap());
    shell.envs(ports.iter().map(|(name, port)| (name, port.to_string())));
    shell.output().unwrap()
}

/// Runs a script that must succeed, and returns its standard output.
#[track_caller]
pub fn run(script: &str, folder: &Path, ports: &[(&str, u16)]) -> String {
    let Output { status, stdout, stderr } = try_run(script, folder, ports);
    let [stdout, stderr] = [stdout, stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(status.success(), "{script}\n{stdout}{stderr}");
    stdout
}
