//! The writers and readers. Each is this test program, run again with its part in the environment.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, process, thread};

use bloomline_client::{Client, OpenOptions, SharedFilter};

pub const KEY: &str = "k";
pub const WRITERS: u64 = 2;
pub const READERS: u64 = 2;
/// A log has a writer's number in the low part of each entry.
const WRITER_BITS: u32 = 8;
const PAUSE: Duration = Duration::from_millis(1);

/// A file of numbers that one process appends to and others read.
pub struct Log(File);

impl Log {
    pub fn open(folder: &Path, name: &str, process: u64) -> Self {
        let path = folder.join(format!("{name}{process}"));
        Self(File::options().read(true).append(true).create(true).open(path).unwrap())
    }

    fn push(&self, number: u64) {
        (&self.0).write_all(&number.to_le_bytes()).unwrap();
    }

    pub fn len(&self) -> u64 {
        self.0.metadata().unwrap().len() / 8
    }

    pub fn get(&self, index: u64) -> u64 {
        let mut bytes = [0; 8];
        self.0.read_exact_at(&mut bytes, index * 8).unwrap();
        u64::from_le_bytes(bytes)
    }

    pub fn items(&self) -> impl Iterator<Item = String> {
        (0..self.len()).map(|index| self.get(index).to_string())
    }
}

/// A writer or a reader, which is killed when this is dropped.
pub struct Process(Child);

impl Process {
    pub fn start(part: &str, number: u64, url: &str, shards: Option<u32>, folder: &Path) -> Self {
        let test = thread::current().name().expect("the test's name").to_owned();
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", &test, "--include-ignored", "--nocapture"]).current_dir(folder);
        command.env("MODEL_PART", format!("{part} {number} {url} {}", shards.unwrap_or(0)));
        Self(command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap())
    }

    pub fn signal(&self, name: &str) {
        let sent = Command::new("kill").args(["-s", name, &self.0.id().to_string()]).status();
        assert!(sent.unwrap().success());
    }

    pub fn is_running(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _already_gone = self.0.kill();
        self.0.wait().unwrap();
    }
}

/// In a process that [`Process::start`] has started, plays its part and never returns.
pub fn serve_if_child() {
    let Ok(words) = env::var("MODEL_PART") else { return };
    let [part, number, url, shards] = words.split(' ').collect::<Vec<_>>()[..] else { panic!() };
    thread::spawn(|| {
        let _until_the_parent_dies = std::io::stdin().read(&mut [0]);
        process::exit(1);
    });
    let options = OpenOptions { shards: shards.parse().ok().filter(|&it| it > 0), guard: false };
    let filter = Client::connect(url).unwrap().open_with(KEY, &options).unwrap();
    let number = number.parse().unwrap();
    if part == "writer" { write(&filter, number) } else { read(&filter, number) }
}

/// Adds new items, one or three at a time, and logs those whose adds have returned.
fn write(filter: &SharedFilter, writer: u64) -> ! {
    let log = Log::open(Path::new(""), "added", writer);
    let mut numbers = (0..).map(|count: u64| count << WRITER_BITS | writer);
    loop {
        let batch: Vec<_> = numbers.by_ref().take(if fastrand::bool() { 1 } else { 3 }).collect();
        let added = match &batch.iter().map(u64::to_string).collect::<Vec<_>>()[..] {
            [item] => filter.add(item).is_ok(),
            items => filter.add_many(items).is_ok(),
        };
        batch.into_iter().filter(|_| added).for_each(|number| log.push(number));
        thread::sleep(3 * PAUSE);
    }
}

/// Looks up logged items, mostly the latest. It logs each "absent", and each "present" that its copy
/// gives for a latest item.
fn read(filter: &SharedFilter, reader: u64) -> ! {
    let (mirror, here) = (filter.mirror().unwrap(), Path::new(""));
    let added: Vec<_> = (0..WRITERS).map(|writer| Log::open(here, "added", writer)).collect();
    let (absent, seen) = (Log::open(here, "absent", reader), Log::open(here, "seen", reader));
    let mut logged = HashSet::new();
    loop {
        for log in added.iter().filter(|log| log.len() > 0) {
            let last = log.len() - 1;
            let numbers = [last, last.saturating_sub(fastrand::u64(..50))].map(|it| log.get(it));
            let items = numbers.map(|number| number.to_string());
            let local = mirror.try_contains(&items[0]);
            // Asking the server can take long, and the copy would go unchecked meanwhile.
            let others = match fastrand::u8(..8) {
                0 => mirror.contains_many(&items).ok().map(|found| found[1]),
                1 => mirror.contains(&items[1]).ok(),
                _ => mirror.contains_local(&items[1]).ok(),
            };
            for (number, answer) in numbers.into_iter().zip([local, others]) {
                if answer == Some(false) && logged.insert(number) {
                    absent.push(number);
                }
            }
            if local == Some(true) {
                seen.push(numbers[0]);
            }
        }
        thread::sleep(PAUSE);
    }
}

/// Returns the writer that added an item.
pub fn writer_of(number: u64) -> usize {
    (number % (1 << WRITER_BITS)) as usize
}
