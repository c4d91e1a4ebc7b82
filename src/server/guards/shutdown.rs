//! The mark that a clean shutdown leaves beside the server's files.
//!
//! It is a small file that names each data file by its inode, size and time. So it does not vouch for
//! an older snapshot that was put in their place, and the next start removes it. Nothing is stored in
//! the data files themselves, which other modules must be able to read.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::server::call::Call;
use crate::server::info::Info;
use crate::server::log::log;

/// The kind of file that the server has loaded.
#[derive(Clone, Copy)]
pub enum Source {
    Snapshot,
    Aof,
}

/// Leaves a mark for each kind of file that holds every write.
pub fn leave_mark(call: &Call) {
    let persistence = Info::of(c"persistence");
    let is_snapshot_whole = persistence.text(c"rdb_changes_since_last_save") == "0";
    let is_aof_whole = persistence.number(c"aof_enabled") == 1
        && persistence.text(c"aof_last_write_status") == "ok"
        && persistence.number(c"aof_buffer_length") == 0
        && persistence.number(c"aof_rewrite_scheduled") == 0;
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
    take().unwrap_or(false)
}

/// Servers may share a directory, but not the name of their snapshot.
fn mark_path(call: &Call) -> io::Result<PathBuf> {
    Ok(format!("{}.clean-shutdown", setting(call, "dbfilename")?).into())
}

fn setting(call: &Call, name: &str) -> io::Result<String> {
    call.server_setting(name).ok_or_else(|| io::Error::other(format!("CONFIG GET {name} failed")))
}

/// Returns one line that changes whenever the files do. The server's directory is the current one.
fn describe(call: &Call, source: Source) -> io::Result<String> {
    let mut paths = match (source, setting(call, "appenddirname")) {
        (Source::Snapshot, _) => vec![setting(call, "dbfilename")?.into()],
        (Source::Aof, Ok(folder)) => {
            aof_files(Path::new(&folder), &setting(call, "appendfilename")?)?
        }
        // Redis 6.2 has one AOF, and no folder for it.
        (Source::Aof, Err(_)) => vec![setting(call, "appendfilename")?.into()],
    };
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
