//! Replacing a file so that readers, and a crash, leave the old contents or the new.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use super::error::Error;

/// Linux gives up after so many symbolic links, too.
const MAX_LINKS: usize = 40;

/// Follows symbolic links to the file that they name, which need not exist.
fn link_target(path: &Path) -> Result<PathBuf, Error> {
    let mut target = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(next) = fs::read_link(&target) else { return Ok(target) };
        target = target.parent().unwrap_or(Path::new("")).join(next);
    }
    // The system has the right words for a loop of links.
    fs::canonicalize(path).map_err(Error::of)
}

pub fn replace(path: &Path, write: impl FnOnce(&File) -> Result<(), Error>) -> Result<(), Error> {
    // A pipe or a device is written as it is, and a link stays a link.
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&File::create(path).map_err(Error::of)?);
    }
    let path = &link_target(path)?;
    let random = RandomState::new().hash_one(path);
    let temporary = path.with_file_name(format!(".bloomline-{random:016x}.tmp"));
    let file = File::create_new(&temporary).map_err(Error::of)?;
    let replaced = old
        .map_or(Ok(()), |old| file.set_permissions(old.permissions()))
        .map_err(Error::of)
        .and_then(|()| write(&file))
        .and_then(|()| {
            file.sync_all().and_then(|()| fs::rename(&temporary, path)).map_err(Error::of)
        });
    if replaced.is_err() {
        let _the_first_failure_matters = fs::remove_file(&temporary);
    }
    replaced
}
