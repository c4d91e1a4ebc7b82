//! Replacing a file so that readers, and a crash, leave the old contents or the new.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use super::Error;

pub fn replace(path: &Path, write: impl FnOnce(&File) -> Result<(), Error>) -> Result<(), Error> {
    // A link stays a link, and a pipe or a device is written as it is.
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&File::create(path).map_err(Error::of)?);
    }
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
