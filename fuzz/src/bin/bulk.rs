//! Bulk data, against a plain reading of the rules.
#![no_main]

use bloomline_core::format::bulk::Data;
use encoding_rs::{GBK, SHIFT_JIS, UTF_8, UTF_16LE, WINDOWS_1252};

fn items(data: &Data) -> Vec<Vec<u8>> {
    let mut items = Vec::new();
    data.for_each_batch(|batch| items.extend(batch.items.iter().map(|item| item.to_vec())));
    items
}

libfuzzer_sys::fuzz_target!(|input: (u8, std::num::NonZeroUsize, &[u8])| {
    let (choice, width, bytes) = input;
    if let Ok(records) = Data::records(bytes, width) {
        assert_eq!(items(&records).concat(), bytes);
    }
    let encoding = [UTF_8, UTF_8, GBK, UTF_16LE, WINDOWS_1252, SHIFT_JIS][usize::from(choice) % 6];
    let Ok(data) = Data::text(bytes, encoding) else { return };
    let lines = str::from_utf8(data.bytes()).unwrap().split(['\r', '\n']);
    let tidy = lines
        .map(|it| it.trim_start_matches([' ', '\t', '\u{feff}']).trim_end_matches([' ', '\t']));
    let expected: Vec<_> = tidy.filter(|line| !line.is_empty()).map(str::as_bytes).collect();
    assert_eq!(items(&data), expected);

    // What is propagated when a filter fills must split into the items before the refused one.
    let mut last = None;
    data.for_each_batch(|batch| last = batch.items.last().copied().or(last));
    if let Some(last) = last {
        let accepted = Data::text(data.before(last), UTF_8).unwrap();
        assert_eq!(items(&accepted), expected[..expected.len() - 1]);
    }
});
