//! The RDB fields of every data type, altered, dropped or read as another encoding version.
#![no_main]

use bloomline_core::base::budget::Unlimited;
use bloomline_core::codec::value::Stored;
use bloomline_core::filter::{Partial, catalog};
use bloomline_fuzz::{
    FieldEdit, alter_fields, dump, exercise, exercise_partial, forge_checksum, sample, saved,
};

libfuzzer_sys::fuzz_target!(|input: (u8, bool, Option<u8>, u64, Vec<FieldEdit>)| {
    let (choice, unfinished, version, now, edits) = input;
    let filter = sample(choice);
    let chunks = dump(&*filter);
    let mut partial = Partial::begin(filter.family(), &chunks[0].1).unwrap();
    partial.accept(chunks[1].0, &chunks[1].1, &Unlimited).unwrap();

    let mut fields = if unfinished { saved(&partial) } else { saved(&*filter) };
    alter_fields(&mut fields, &edits);
    if let Some(header) = fields.0.front_mut().filter(|it| it.starts_with(b"BLOOMLNE")) {
        forge_checksum(header, 0);
    }
    let kind = catalog::kind_holding(&*filter).unwrap();
    let version = |usual| version.map_or(usual, u32::from);
    let _refusals_are_fine = match unfinished {
        true => Partial::load(version(Partial::ENCODING), &mut fields)
            .map(|it| exercise_partial(it, now)),
        false => (kind.load)(version(kind.encoding), &mut fields).map(|it| exercise(it, now)),
    };
});
