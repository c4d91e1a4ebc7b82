//! Running the program in a folder of its own.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::thread;

use harness::Server;
use harness::proxy::{Direction, Fault, Proxy};
use tempfile::TempDir;

/// The ways to replace a list.
pub const WAYS: [&str; 3] = ["--replace", "--replace --frozen", "--rebuild"];

pub struct Tool {
    pub url: String,
    folder: TempDir,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// The program, while it waits for more input.
pub struct Reading(pub Child);

impl Reading {
    /// Sends the rest of the input. The program may have failed already.
    pub fn send_all(&mut self, input: impl AsRef<[u8]>) {
        let _the_run_shows_it = self.0.stdin.take().unwrap().write_all(input.as_ref());
    }

    pub fn finish(mut self, input: impl AsRef<[u8]>) -> Run {
        self.send_all(input);
        Run::of(self.0)
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Run {
    /// Closes the program's standard input, and waits for it to exit.
    pub fn of(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }

    /// Checks that it succeeded, and returns its standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, cause: &str) -> Self {
        assert!(matches!(self.code, Some(1 | 2)), "wanted {cause:?}, got {self:?}");
        assert!(self.stderr.contains(cause), "wanted {cause:?}, got {self:?}");
        self
    }
}

pub fn lines(prefix: &str, numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("{prefix}{number}\n")).collect()
}

impl Tool {
    pub fn on(server: &Server) -> Self {
        Self::at(server.url())
    }

    pub fn at(url: String) -> Self {
        Self { url, folder: TempDir::new().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, words: &str) -> Command {
        // `BLOOMLINE_TOOL` names another build to test, as `BLOOMLINE_MODULE` does for the module.
        let built = env!("CARGO_BIN_EXE_bloomline");
        let mut command = Command::new(std::env::var_os("BLOOMLINE_TOOL").unwrap_or(built.into()));
        command.args(words.split_whitespace()).env("BLOOMLINE_URL", &self.url);
        command.current_dir(&self.folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, words: &str) -> Run {
        self.pipe("", words)
    }

    pub fn pipe(&self, input: impl AsRef<[u8]>, words: &str) -> Run {
        let (mut child, input) = (self.command(words).spawn().unwrap(), input.as_ref());
        let mut stdin = child.stdin.take().unwrap();
        thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            Run::of(child)
        })
    }

    /// Starts the program, and returns once it reads its input.
    pub fn begin(&self, words: &str) -> Reading {
        let child = self.command(words).spawn().unwrap();
        // These blank lines are more than a pipe holds.
        let blank_lines = format!("{:999}\n", "").repeat(70);
        if child.stdin.as_ref().unwrap().write_all(blank_lines.as_bytes()).is_err() {
            panic!("`{words}` has ended: {:?}", Run::of(child));
        }
        Reading(child)
    }

    /// Runs without retries, over a connection that breaks once the server has been sent this many bytes.
    pub fn run_until(&self, server: &Server, bytes: usize, words: &str) -> Run {
        let proxy = Proxy::to(server);
        proxy.after(bytes, Direction::ToServer, Fault::Cut);
        self.run(&format!("{words} --retry 0 --url {}", proxy.url()))
    }
}
