//! Sentinels that watch a primary and its replicas.

use std::collections::HashMap;
use std::fs;
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::{Client, free_port, server_program, wait_until};

/// The name under which a [`Sentinel`] watches its primary.
pub const SERVICE: &str = "main";

/// A Sentinel process with a quorum of one, killed when dropped.
pub struct Sentinel {
    pub port: u16,
    process: Child,
    _folder: TempDir,
}

impl Sentinel {
    /// Watches the primary on a port of loopback, which may be a proxy's. Its replicas should be
    /// following it already, since a Sentinel looks for new ones only every ten seconds.
    pub fn watching(primary_port: u16) -> Self {
        Self::with_config(primary_port, &[])
    }

    /// Does the same with more lines in the configuration file. By default a primary is never taken
    /// for dead within a test, so that a busy machine causes no failover. To change that, give
    /// `sentinel down-after-milliseconds main 500`.
    pub fn with_config(primary_port: u16, lines: &[&str]) -> Self {
        let (folder, port) = (TempDir::with_prefix("bloomline-").expect("a folder"), free_port());
        let config = format!(
            "port {port}\nbind 127.0.0.1\nlogfile log\n\
             sentinel monitor {SERVICE} 127.0.0.1 {primary_port} 1\n\
             sentinel down-after-milliseconds {SERVICE} 120000\n{}\n",
            lines.join("\n")
        );
        fs::write(folder.path().join("sentinel.conf"), config).expect("a configuration");
        let mut command = Command::new(server_program());
        command.args(["sentinel.conf", "--sentinel"]).current_dir(&folder).stdout(Stdio::null());
        let mut sentinel =
            Self { port, process: command.spawn().expect("a Sentinel"), _folder: folder };
        wait_until("the Sentinel listens", || {
            assert!(sentinel.process.try_wait().expect("its status").is_none(), "it has exited");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        sentinel
    }

    /// Returns the URL that leads to the service's primary.
    pub fn url(&self) -> String {
        format!("redis+sentinel://127.0.0.1:{}/{SERVICE}", self.port)
    }

    /// Connects to the Sentinel itself.
    pub fn client(&self) -> Client {
        Client::connect(&format!("redis://127.0.0.1:{}", self.port))
    }

    /// Returns the port that the Sentinel gives as the primary's.
    pub fn primary_port(&self) -> u16 {
        self.client().get::<(String, u16)>(("SENTINEL GET-MASTER-ADDR-BY-NAME", SERVICE)).1
    }

    /// Waits until the Sentinel knows a replica that it could promote.
    pub fn wait_for_replica(&self) {
        let mut c = self.client();
        wait_until("the Sentinel knows a replica", || {
            let replicas: Vec<HashMap<String, String>> = c.get(("SENTINEL REPLICAS", SERVICE));
            replicas.iter().any(|it| it["flags"] == "slave" && it["master-link-status"] == "ok")
        });
    }

    /// Starts a failover, and returns at once.
    pub fn begin_failover(&self) {
        let mut c = self.client();
        wait_until("a failover begins", || c.say(("SENTINEL FAILOVER", SERVICE)) == "OK");
    }

    /// Promotes a replica, and waits until the Sentinel names it. The old primary goes on taking
    /// writes for several seconds, as it does in production.
    pub fn fail_over(&self) {
        let old = self.primary_port();
        self.begin_failover();
        wait_until("the Sentinel names a new primary", || self.primary_port() != old);
    }
}

impl Drop for Sentinel {
    fn drop(&mut self) {
        let _already_gone = self.process.kill();
        self.process.wait().expect("its status");
    }
}
