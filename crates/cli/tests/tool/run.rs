//! Running the program in a folder of its own.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;

use harness::Server;
use harness::proxy::{Direction, Fault, Proxy};
use tempfile::TempDir;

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

impl Run {
    /// Closes the program's standard input, and waits for it to exit.
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { code: output.status.code(), stdout, stderr }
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

    /// Runs without retries, over a connection that breaks once the server has been sent this many bytes.
    pub fn run_until(&self, server: &Server, bytes: usize, words: &str) -> Run {
        let proxy = Proxy::to(server);
        proxy.after(bytes, Direction::ToServer, Fault::Cut);
        self.run(&format!("{words} --retry 0 --url {}", proxy.url()))
    }
}
