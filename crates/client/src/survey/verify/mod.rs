//! Whether two servers hold the same filters and sketches.

mod compare;
mod side;
mod sketches;
mod warnings;

use std::collections::BTreeMap;
use std::time::Duration;

use side::Side;

use crate::connection::Client;
use crate::error::Result;
use crate::key_family::is_module_type;
use crate::progress::{Event, Progress, Stage};

/// The time that a replica gets to catch up, before the keys that seemed to differ are compared again.
const CATCH_UP_PAUSE: Duration = Duration::from_millis(300);
const SECOND_LOOK_BATCH: usize = 1000;

/// The result of [`verify`].
pub struct Verdict {
    /// How many of the old server's keys were compared.
    pub compared: u64,
    pub differences: Vec<Difference>,
    /// What can make the servers differ later, or has made them differ in keys of other types.
    pub warnings: Vec<String>,
}

/// A key that is not the same on both servers.
pub struct Difference {
    pub database: i64,
    pub key: Vec<u8>,
    /// Such as "the contents differ".
    pub description: String,
}

/// Compares the filters and sketches of two servers or clusters, in every database.
pub fn verify(old: &Client, new: &Client, progress: Progress) -> Result<Verdict> {
    let mut sides = Side::both(old, new)?;
    let (mut compared, mut suspects) = (0, BTreeMap::<i64, Vec<Vec<u8>>>::new());
    progress(Event::Began(Stage::Comparing, None));
    sides[0].native_keys = sides[0].walk(|database, names| {
        compared += names.len() as u64;
        progress(Event::Advanced(names.len() as u64));
        let differing = compare::differences(&sides, database, &names)?;
        suspects.entry(database).or_default().extend(differing.into_iter().map(|it| it.0.to_vec()));
        Ok(())
    })?;
    sides[1].native_keys = sides[1].walk(|database, names| {
        let old_types = sides[0].database(database).types(&names)?;
        let added = names.into_iter().zip(old_types).filter(|(_, old)| !is_module_type(old));
        suspects.entry(database).or_default().extend(added.map(|(name, _)| name));
        Ok(())
    })?;
    progress(Event::Ended);

    let mut differences = Vec::new();
    for (database, mut names) in suspects.into_iter().filter(|(_, names)| !names.is_empty()) {
        std::thread::sleep(CATCH_UP_PAUSE);
        names.sort_unstable();
        names.dedup();
        for names in names.chunks(SECOND_LOOK_BATCH) {
            for (key, description) in compare::differences(&sides, database, names)? {
                differences.push(Difference { database, key: key.to_vec(), description });
            }
        }
    }
    Ok(Verdict { compared, differences, warnings: warnings::about(&sides) })
}
