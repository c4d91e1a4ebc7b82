//! The mark that a clean shutdown leaves beside the server's files.
//!
//! It is a small file that names each data file by its inode, size and time. So it does not vouch for
//! an older snapshot that was put in their place, and the next start removes it. Nothing is stored in
//! the data files themselves, which other modules must be able to read.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::server::call::Call;
use crate::server::info::Info;
use crate::server::log::log;

/// The kind of file that the server has loaded.
#[derive(Clone, Copy)]
pub enum Source {
    Snapshot,
    Aof,
}

/// The server counts the changes since its last save, but someone may have put another file in the
/// place of that save. So these descriptions tell which snapshot the count refers to.
struct Snapshots {
    /// The snapshot that this process last loaded or saved.
    own: Option<String>,
    /// What was in its place when the running save began.
    before_save: Option<String>,
}

static SNAPSHOTS: Mutex<Snapshots> = Mutex::new(Snapshots { own: None, before_save: None });

fn snapshots() -> MutexGuard<'static, Snapshots> {
    SNAPSHOTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes the start of anything that may write a snapshot.
pub fn note_save_start(call: &Call) {
    let before = describe(call, Source::Snapshot).unwrap_or_default();
    snapshots().before_save = Some(before);
}

/// Records that this server wrote the snapshot, if the file has changed since [`note_save_start`].
pub fn note_save_end(call: &Call) {
    let Some(before) = snapshots().before_save.take() else { return };
    if let Some(after) = describe(call, Source::Snapshot).ok().filter(|after| *after != before) {
        snapshots().own = Some(after);
    }
}

/// Leaves a mark for each kind of file that holds every write.
pub fn leave_mark(call: &Call) {
    let (persistence, own) = (Info::of(c"persistence"), snapshots().own.take());
    let is_snapshot_whole = persistence.text(c"rdb_changes_since_last_save") == "0"
        && own == describe(call, Source::Snapshot).ok();
    let is_aof_whole = persistence.number(c"aof_enabled") == 1
        && persistence.text(c"aof_last_write_status") == "ok"
        && persistence.number(c"aof_buffer_length") == 0
        && persistence.number(c"aof_rewrite_scheduled") == 0
        && is_writing_to_aof(call).unwrap_or(false);
    let whole = [(Source::Snapshot, is_snapshot_whole), (Source::Aof, is_aof_whole)];
    let lines: Vec<_> =
        whole.into_iter().filter(|it| it.1).filter_map(|it| describe(call, it.0).ok()).collect();
    if !lines.is_empty()
        && let Err(why) = mark_path(call).and_then(|path| fs::write(path, lines.join("\n")))
    {
        log(&format!(
            "cannot mark the shutdown as clean, so guards will start as not ready: {why}"
        ));
    }
}

/// Removes the mark, and tells whether it vouched for the files that were loaded.
pub fn take_mark(call: &Call, source: Source) -> bool {
    let take = || {
        let path = mark_path(call)?;
        let mark = fs::read_to_string(&path)?;
        // If the mark outlived a crash, it would vouch for files that lack later adds.
        fs::remove_file(path)?;
        File::open(".")?.sync_all()?;
        describe(call, source).map(|files| mark.lines().any(|line| line == files))
    };
    let was_clean = take().unwrap_or(false);
    if was_clean && matches!(source, Source::Snapshot) {
        let loaded = describe(call, source).ok();
        snapshots().own = loaded;
    }
    was_clean
}

/// Servers may share a directory, but not the name of their snapshot.
fn mark_path(call: &Call) -> io::Result<PathBuf> {
    Ok(format!("{}.clean-shutdown", setting(call, "dbfilename")?).into())
}

fn setting(call: &Call, name: &str) -> io::Result<String> {
    call.server_setting(name).ok_or_else(|| io::Error::other(format!("CONFIG GET {name} failed")))
}

/// Tells whether this process has a part of the AOF open. It has none if someone has put other files
/// in their place, or if an old AOF is still waiting to be rewritten.
fn is_writing_to_aof(call: &Call) -> io::Result<bool> {
    let identity = |path: PathBuf| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let parts: Vec<_> = files(call, Source::Aof)?.into_iter().filter_map(identity).collect();
    let mut open = fs::read_dir("/dev/fd")?.filter_map(|entry| identity(entry.ok()?.path()));
    Ok(open.any(|file| parts.contains(&file)))
}

/// Returns the paths of the data files. The server's directory is the current one.
fn files(call: &Call, source: Source) -> io::Result<Vec<PathBuf>> {
    match (source, setting(call, "appenddirname")) {
        (Source::Snapshot, _) => Ok(vec![setting(call, "dbfilename")?.into()]),
        (Source::Aof, Ok(folder)) => {
            aof_files(Path::new(&folder), &setting(call, "appendfilename")?)
        }
        // Redis 6.2 has one AOF, and no folder for it.
        (Source::Aof, Err(_)) => Ok(vec![setting(call, "appendfilename")?.into()]),
    }
}

/// Returns one line that changes whenever the files do.
fn describe(call: &Call, source: Source) -> io::Result<String> {
    let mut paths = files(call, source)?;
    paths.sort();
    let describe = |path: &PathBuf| {
        let file = fs::metadata(path)?;
        Ok(format!(
            "{path:?} {} {} {}.{}; ",
            file.ino(),
            file.len(),
            file.mtime(),
            file.mtime_nsec()
        ))
    };
    paths.iter().map(describe).collect()
}

/// Returns the parts of the AOF, without the manifest that lists them.
fn aof_files(folder: &Path, prefix: &str) -> io::Result<Vec<PathBuf>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let is_data = |name: &str| name.starts_with(prefix) && !name.ends_with(".manifest");
    let names = names.collect::<io::Result<Vec<_>>>()?.into_iter();
    Ok(names
        .filter(|name| is_data(&name.to_string_lossy()))
        .map(|name| folder.join(name))
        .collect())
}
