//! A server process in a directory of its own, killed when dropped.

use std::net::{TcpStream, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use crate::port::{claim_port, is_free};
use crate::{Client, wait_until};

pub fn server_program() -> PathBuf {
    env::var_os("REDIS_SERVER").map_or_else(|| "redis-server".into(), PathBuf::from)
}

pub fn module_path() -> PathBuf {
    let name = format!("{}bloomline{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX);
    let built = || env::current_exe().expect("own path").with_file_name(name);
    let path = env::var_os("BLOOMLINE_MODULE").map_or_else(built, PathBuf::from);
    path.canonicalize().unwrap_or_else(|why| panic!("{}: {why}", path.display()))
}

pub fn peer_path() -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os("PEER").filter(|path| !path.is_empty())?);
    Some(path.canonicalize().unwrap_or_else(|why| panic!("PEER={}: {why}", path.display())))
}

/// How to start a server.
#[derive(Clone, PartialEq)]
pub struct Launch {
    program: PathBuf,
    module: Option<PathBuf>,
    module_args: String,
    config: Vec<String>,
    flags: Vec<String>,
    files: Vec<(String, Vec<u8>)>,
    expected_refusal: Option<&'static str>,
}

impl Launch {
    pub fn with_module(module: Option<PathBuf>) -> Self {
        let (module_args, config, flags, files) = Default::default();
        let (program, expected_refusal) = (server_program(), None);
        Self { program, module, module_args, config, flags, files, expected_refusal }
    }

    pub fn bloomline() -> Self {
        Self::with_module(Some(module_path()))
    }

    pub fn peer() -> Self {
        Self::with_module(Some(peer_path().expect("set PEER to the path of redisbloom.so")))
    }

    /// Runs this program in place of `REDIS_SERVER`.
    pub fn program(self, program: PathBuf) -> Self {
        Self { program, ..self }
    }

    /// Sets the module's load arguments, which work on every server.
    pub fn settings(self, module_args: &str) -> Self {
        Self { module_args: module_args.to_owned(), ..self }
    }

    /// Adds a line to the configuration file.
    pub fn config(mut self, line: &str) -> Self {
        self.config.push(line.to_owned());
        self
    }

    /// Adds a word to the command line.
    pub fn flag(mut self, word: &str) -> Self {
        self.flags.push(word.to_owned());
        self
    }

    /// Puts a file in the server's directory.
    pub fn file(mut self, name: &str, contents: &[u8]) -> Self {
        self.files.push((name.to_owned(), contents.to_vec()));
        self
    }

    /// Allows this server, as a replica, to refuse its primary's commands with this error. Any other
    /// refusal fails the test.
    pub fn expecting_refusal(self, cause: &'static str) -> Self {
        Self { expected_refusal: Some(cause), ..self }
    }

    /// Turns on an AOF that keeps every acknowledged write.
    pub fn durable(self) -> Self {
        self.config("appendonly yes").config("appendfsync always")
    }

    pub fn start(self) -> Server {
        self.try_start().unwrap_or_else(|log| panic!("the server did not start:\n{log}"))
    }

    /// Starts the server, or returns its log if it exits.
    pub fn try_start(self) -> Result<Server, String> {
        let dir = TempDir::with_prefix("bloomline-").expect("a temporary directory");
        for (name, contents) in &self.files {
            fs::write(dir.path().join(name), contents).expect("a file for the server");
        }
        let (port, _claim) = claim_port();
        let mut server = Server { launch: self, port, _claim, process: None, dir };
        server.spawn()?;
        Ok(server)
    }
}

pub struct Server {
    /// The settings for the next start, which a test may change before a restart.
    pub launch: Launch,
    pub port: u16,
    _claim: UdpSocket,
    process: Option<Child>,
    dir: TempDir,
}

/// From Redis 7 on `DEBUG` and `MODULE` must be enabled, by lines that 6.2 rejects.
fn has_protected_commands() -> bool {
    static ANSWER: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    *ANSWER.get_or_init(|| {
        let version = Command::new(server_program()).arg("--version").output();
        let version = version.expect("cannot run the server; set REDIS_SERVER, or use `make test`");
        !String::from_utf8_lossy(&version.stdout).contains("v=6.")
    })
}

impl Server {
    /// Starts a server that has Bloomline loaded and persists nothing.
    pub fn start() -> Self {
        Launch::bloomline().start()
    }

    fn spawn(&mut self) -> Result<(), String> {
        let Launch { program, module, module_args, config, flags, .. } = &self.launch;
        let mut lines = vec![format!("port {}", self.port)];
        let usual = ["bind 127.0.0.1", "logfile log", "save \"\"", "repl-diskless-sync-delay 0"];
        lines.extend(usual.map(str::to_owned));
        if has_protected_commands() {
            // With `local` the server makes a system call whenever a module asks for its context's
            // flags, as RedisBloom does for every item. That would flatter the benchmarks tenfold.
            lines.extend(["debug", "module"].map(|name| format!("enable-{name}-command yes")));
        }
        lines.extend(
            module.iter().map(|it| format!("loadmodule \"{}\" {module_args}", it.display())),
        );
        lines.extend(env::var("SERVER_CONFIG"));
        lines.extend(config.iter().cloned());
        fs::write(self.dir().join("redis.conf"), lines.join("\n") + "\n").expect("a configuration");

        let wrapper = env::var("SERVER_WRAPPER").unwrap_or_default();
        let mut words = wrapper.split_whitespace().map(PathBuf::from).chain([program.clone()]);
        let mut command = Command::new(words.next().expect("a program"));
        command.args(words).arg("redis.conf").args(flags).current_dir(self.dir());
        let log = fs::File::options().create(true).append(true).open(self.dir().join("log"));
        let process = command.stdout(Stdio::null()).stderr(log.expect("a log")).spawn();
        let (process, port) = (self.process.insert(process.expect("a server")), self.port);

        let mut exited = false;
        wait_until("the server answers", || {
            exited = process.try_wait().expect("its status").is_some();
            exited || TcpStream::connect(("127.0.0.1", port)).is_ok() && Client::is_ready(port)
        });
        if exited { Err(self.log()) } else { Ok(()) }
    }

    pub fn client(&self) -> Client {
        Client::connect(&self.url())
    }

    pub fn resp3_client(&self) -> Client {
        Client::connect(&format!("{}?protocol=resp3", self.url()))
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}/", self.port)
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("a running server").id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir().join("log")).unwrap_or_default()).into_owned()
    }

    /// Sends the process a signal, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        let status = Command::new("kill").args(["-s", name, &self.pid().to_string()]).status();
        assert!(status.expect("kill").success());
    }

    /// Ends the process with SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _already_gone = process.kill();
            process.wait().expect("its status");
        }
    }

    /// Kills the server, and starts it on the same port and directory.
    pub fn restart(&mut self) {
        self.try_restart().unwrap_or_else(|log| panic!("the server did not restart:\n{log}"));
    }

    pub fn try_restart(&mut self) -> Result<(), String> {
        self.kill();
        // A child that the server has just forked may still hold its sockets.
        wait_until("the ports are free", || is_free(self.port));
        self.spawn()
    }

    /// Shuts the server down, if it runs, and starts it on its files with the module of `other`.
    pub fn restart_with_module_of(&mut self, other: &Launch) {
        if let Ok(connection) = redis::Client::open(self.url()).and_then(|it| it.get_connection()) {
            Client(connection).try_call("SHUTDOWN SAVE").expect_err("a closed connection");
        }
        self.launch.module = other.module.clone();
        self.launch.module_args = other.module_args.clone();
        self.restart();
    }

    /// Becomes a replica, and waits for the first synchronisation.
    pub fn follow(&self, primary: &Server) {
        self.client().ok(format!("REPLICAOF 127.0.0.1 {}", primary.port));
        self.catch_up(primary);
    }

    /// Waits until this replica has applied all that `primary` has written so far.
    pub fn catch_up(&self, primary: &Server) {
        let mut replica = self.client();
        wait_until("the replica is linked", || replica.info("master_link_status") == "up");
        // A diskless primary holds the stream back until the replica's first acknowledgement.
        let written = primary.client().info_number("master_repl_offset");
        wait_until("the replica has caught up", || {
            replica.info_number("slave_repl_offset") >= written
        });
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A wrapper reports leaks only when the server exits by itself.
        if let Some(process) = self.process.as_mut().filter(|_| env::var("SERVER_WRAPPER").is_ok())
            && process.try_wait().expect("its status").is_none()
        {
            let _ = Command::new("kill").arg(process.id().to_string()).status();
            let _ = process.wait();
        }
        self.kill();
        let log = self.log();
        if std::thread::panicking() {
            // A crash report names its cause first.
            let lines: Vec<_> = log.lines().collect();
            let crash = lines.iter().position(|line| line.contains("BUG REPORT START"));
            let first = crash.unwrap_or(lines.len()).saturating_sub(15);
            lines[first..].iter().take(60).for_each(|line| eprintln!("[{}] {line}", self.port));
            return;
        }
        // The last is how a replica reports a command from its primary that it refused.
        let faults = ["BUG REPORT", "internal error", "== CRITICAL =="];
        let is_expected =
            |line: &str| self.launch.expected_refusal.is_some_and(|it| line.contains(it));
        let is_fault =
            |line: &&str| faults.iter().any(|it| line.contains(it)) && !is_expected(line);
        assert_eq!(log.lines().find(is_fault), None, "the server's log shows a fault");
    }
}
