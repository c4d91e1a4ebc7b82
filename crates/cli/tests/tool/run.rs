//! Running the program in a folder of its own.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;

use harness::Server;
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
    /// Its standard output.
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
        Self { url: server.url(), folder: TempDir::new().unwrap() }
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
        let mut command = Command::new(env!("CARGO_BIN_EXE_bloomline"));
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
        let output = thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Run { code: output.status.code(), stdout, stderr }
    }

    /// Runs over a connection that breaks once the server has been sent so many bytes.
    pub fn run_until(&self, server: &Server, bytes: u64, words: &str) -> Run {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        thread::scope(|scope| {
            let run = scope.spawn(|| self.run(&format!("{words} --url {url}")));
            let client = listener.accept().unwrap().0;
            let server = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
            client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
            thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut &server, &mut &client));
                let _either_end_may_break = io::copy(&mut (&client).take(bytes), &mut &server);
                // The server carries out all that it has been sent, and then hangs up.
                server.shutdown(Shutdown::Write).unwrap();
            });
            drop(client);
            run.join().unwrap()
        })
    }
}
