//! The RDB fields of every data type, altered, dropped or read as another encoding version.
#![no_main]

use bloomline_core::format::{Partial, Value, rdb};
use bloomline_fuzz::{Edit, alter, dump, exercise, forge_checksum, sample, saved};

libfuzzer_sys::fuzz_target!(|input: (u8, bool, Option<u8>, u64, Vec<(u8, Option<Edit>)>)| {
    let (choice, unfinished, version, now, edits) = input;
    let filter = sample(choice);
    let chunks = dump(&*filter);
    let mut partial = Partial::begin(filter.kind().family(), &chunks[0].1).unwrap();
    partial.accept(chunks[1].0, &chunks[1].1).unwrap();
    let value = if unfinished { Value::Partial(&partial) } else { Value::Whole(&*filter) };

    let mut fields = saved(value);
    for (index, edit) in &edits {
        let index = usize::from(*index) % fields.0.len().max(1);
        match (edit, fields.0.get_mut(index)) {
            (Some(edit), Some(field)) => alter(field, edit),
            _ => _ = fields.0.remove(index),
        }
    }
    if let Some(header) = fields.0.front_mut().filter(|it| it.starts_with(b"BLOOMLNE")) {
        forge_checksum(header, 0);
    }
    let version = version.map_or(rdb::version(value.kind()), u32::from);
    if let Ok(loaded) = rdb::load(value.kind(), version, &mut fields) {
        exercise(loaded, now);
    }
});
