//! A filter file of every kind, with its fields altered under right checksums, or its frame altered.
#![no_main]

use bloomline_core::Filter;
use bloomline_core::codec::fields::Writer;
use bloomline_core::codec::file::FileWriter;
use bloomline_core::filter::catalog;
use bloomline_fuzz::{Edit, alter, forge_checksum, sample, saved};

fn written(filter: &Filter) -> Vec<u8> {
    let mut file = Vec::new();
    filter.write(&mut file).unwrap();
    file
}

fn framed(fields: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = FileWriter::new(&mut file);
    writer.bytes(fields);
    writer.finish().unwrap();
    file
}

/// The fields of a native filter, with an altered header that passes its own checksum.
fn with_header_altered(filter: &Filter, edits: &[Edit]) -> Vec<u8> {
    let (kind, mut fields) =
        (catalog::kind_holding(filter.stored()).unwrap(), saved(filter.stored()));
    edits.iter().for_each(|edit| alter(&mut fields.0[0], edit));
    forge_checksum(&mut fields.0[0], 0);
    let mut file = Vec::new();
    let mut writer = FileWriter::new(&mut file);
    writer.string(kind.type_name.as_bytes());
    writer.unsigned(kind.encoding.into());
    fields.0.iter().for_each(|field| writer.string(field));
    writer.finish().unwrap();
    file
}

/// Around the fields of a file with one block: magic, version and length; checksum and last block.
const BEFORE: usize = 16;
const AFTER: usize = 20;

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<Edit>, Vec<Edit>, Vec<Edit>)| {
    let (choice, of_header, of_fields, of_frame) = input;
    let Ok(filter) = Filter::from_stored(sample(choice)) else { return };
    let file = match !filter.stored().format().redisbloom_can_hold() {
        true => with_header_altered(&filter, &of_header),
        false => written(&filter),
    };
    let mut fields = file[BEFORE..file.len() - AFTER].to_vec();
    of_fields.iter().for_each(|edit| alter(&mut fields, edit));
    let sealed = framed(&fields);
    let mut file = sealed.clone();
    of_frame.iter().for_each(|edit| alter(&mut file, edit));

    let Ok(opened) = Filter::read(&file[..]) else { return };
    assert!(file == sealed, "damage to the frame went unnoticed");
    let items: Vec<_> = (0..=u8::MAX).map(|number| [number]).collect();
    opened.contains_each(&items);
    opened.contains("");
    opened.stats();
    let again = written(&opened);
    assert!(written(&Filter::read(&again[..]).unwrap()) == again);
});
