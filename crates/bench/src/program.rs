//! Running the `bloomline` tool, and other programs, on files.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::items::{MILLION, slices};

pub struct Run {
    pub seconds: f64,
    pub peak_bytes: f64,
    pub output: String,
}

/// Returns the `bloomline` tool that was built beside the benchmark.
pub fn tool(words: &str) -> Command {
    let mut command =
        Command::new(std::env::current_exe().expect("own path").with_file_name("bloomline"));
    command.args(words.split(' '));
    command
}

/// Runs a program and measures it. Panics if the program fails.
pub fn run(command: &mut Command) -> Run {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn().expect("a program");
    let (mut stdout, status) =
        (child.stdout.take().expect("piped"), format!("/proc/{}/status", child.id()));
    let (mut output, mut peak_bytes) = (String::new(), 0.0);
    let seconds = std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            stdout.read_to_string(&mut output).expect("text");
            start.elapsed().as_secs_f64()
        });
        // What the system reports at the exit would include this process, from which it was forked.
        while !reader.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(2));
            peak_bytes = high_water_mark(&status).unwrap_or(peak_bytes);
        }
        assert!(child.wait().expect("its status").success(), "{command:?}");
        reader.join().expect("no panic")
    });
    Run { seconds, peak_bytes, output }
}

fn high_water_mark(status: &str) -> Option<f64> {
    let status = std::fs::read_to_string(status).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? * 1024.0)
}

/// Writes `start`, and then what `bytes` makes of the items, a thousand at a time.
pub fn write_file(
    folder: &Path,
    name: &str,
    (start, items): (&str, Range<u64>),
    bytes: impl Fn(Range<u64>) -> Vec<u8>,
) -> PathBuf {
    let path = folder.join(name);
    let mut file = BufWriter::new(File::create(&path).expect("a file"));
    let pieces = [start.into()].into_iter().chain(slices(items, MILLION / 1000).map(bytes));
    pieces.for_each(|piece: Vec<u8>| file.write_all(&piece).expect("room on the disk"));
    // Otherwise the system would write the file to disk during a later measurement.
    file.into_inner().expect("room on the disk").sync_all().expect("room on the disk");
    path
}
