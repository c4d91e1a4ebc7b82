//! A server's memory, as Linux sees it.

use std::process::Command;

use crate::{Server, wait_until};

impl Server {
    /// Returns a field of `/proc/PID/status`, such as `VmHWM`, in bytes.
    pub fn memory(&self, field: &str) -> u64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.pid())).expect("Linux");
        let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        let kilobytes = line.expect("the field").trim().trim_end_matches(" kB");
        kilobytes.parse::<u64>().expect("a size") << 10
    }

    /// Makes allocations fail once the process has grown by `headroom` bytes, as `ulimit -v` would.
    /// Returns false where that is not possible: without `/proc`, or under a wrapper.
    pub fn cap_address_space(&self, headroom: u64) -> bool {
        if !cfg!(target_os = "linux") || std::env::var("SERVER_WRAPPER").is_ok() {
            return false;
        }
        // A thread that is still starting may yet reserve 64 MB of the headroom.
        wait_until("the server's threads have started", || self.other_threads_sleep());
        let limit = format!("--as={}:", self.memory("VmSize") + headroom);
        let status =
            Command::new("prlimit").args(["--pid", &self.pid().to_string(), &limit]).status();
        status.expect("prlimit").success()
    }

    fn other_threads_sleep(&self) -> bool {
        let main = self.pid().to_string();
        let threads = std::fs::read_dir(format!("/proc/{main}/task")).expect("Linux").flatten();
        threads
            .filter(|thread| thread.file_name() != *main)
            .filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok())
            .all(|status| status.contains("State:\tS"))
    }
}
