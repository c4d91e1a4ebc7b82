//! Runs the shell command of `--exec`.
//!
//! The command may start other processes, and none of them may outlive a failure of the tool, even
//! if the tool is killed. They therefore share a process group with a watchdog: a second shell that
//! reads from a pipe which only the tool holds. When that pipe closes, it ends the whole group.

use std::ffi::OsStr;
use std::io::{self, IsTerminal, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// How long a failing tool waits for its command to end. The watchdog needs one second at most.
const MAX_WAIT: Duration = Duration::from_secs(2);

/// The watchdog's script.
///
/// The terminal stops a background group that reads from it, which would leave the tool waiting
/// for ever. The watchdog turns that into a failure.
const WATCHDOG: &str = r#"
trap '' TERM HUP
trap 'echo "bloomline: the command of --exec cannot prompt on the terminal" >&2; kill -KILL 0' TTIN TTOU
echo ready
read -r line
exec >/dev/null 2>&1
kill -TERM 0
sleep 1
kill -KILL 0
"#;

/// A command that has been started. Dropping this ends the command and all that it started.
pub struct Running {
    watchdog: Child,
    shell: Arc<Mutex<Child>>,
}

/// The command's output. It reports its end only once the command has succeeded.
pub struct Output {
    pipe: ChildStdout,
    shell: Arc<Mutex<Child>>,
}

fn shell(script: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(script).stdout(Stdio::piped());
    command
}

/// Starts `command` with `sh -c`. It shares the tool's standard error.
pub fn start(command: &OsStr) -> io::Result<(Output, Running)> {
    let mut watchdog = shell(WATCHDOG).stdin(Stdio::piped()).process_group(0).spawn()?;
    watchdog.stdout.as_mut().expect("piped").read_exact(&mut [0])?;
    let stdin = if io::stdin().is_terminal() { Stdio::null() } else { Stdio::inherit() };
    let mut child = shell(command).stdin(stdin).process_group(watchdog.id() as i32).spawn()?;
    let pipe = child.stdout.take().expect("piped");
    let shell = Arc::new(Mutex::new(child));
    Ok((Output { pipe, shell: Arc::clone(&shell) }, Running { watchdog, shell }))
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.pipe.read(buffer)?;
        if len == 0 && !buffer.is_empty() {
            let status = self.shell.lock().expect("not poisoned").wait()?;
            if !status.success() {
                return Err(io::Error::other(format!("the command failed ({status})")));
            }
        }
        Ok(len)
    }
}

impl Running {
    /// Ends only the watchdog. Call this once the whole output has been read and used.
    pub fn finish(mut self) {
        let _already_gone = self.watchdog.kill().and_then(|()| self.watchdog.wait());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.watchdog.stdin.take());
        // The wait is bounded, because a program that has left the group gets no signal. It ends
        // when it next writes to the closed pipe.
        let has_ended =
            || self.shell.try_lock().is_ok_and(|mut it| !matches!(it.try_wait(), Ok(None)));
        let deadline = Instant::now() + MAX_WAIT;
        while !has_ended() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
    }
}
