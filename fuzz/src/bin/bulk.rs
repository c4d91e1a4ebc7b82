//! Bulk data, against a plain reading of the rules.
#![no_main]

use bloomline_core::codec::lines::Data;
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
    if let Ok(records) = Data::packed(bytes) {
        let mut again = Vec::new();
        items(&records).iter().for_each(|item| records.write_item(item, &mut again));
        assert_eq!(again, bytes);
    }
    let encoding = [UTF_8, UTF_8, GBK, UTF_16LE, WINDOWS_1252, SHIFT_JIS][usize::from(choice) % 6];
    let Ok(data) = Data::text(bytes, encoding) else { return };
    let text = encoding.decode(bytes).0;
    let lines = text.split(['\r', '\n']);
    let tidy = lines
        .map(|it| it.trim_start_matches([' ', '\t', '\u{feff}']).trim_end_matches([' ', '\t']));
    let expected: Vec<_> = tidy.filter(|line| !line.is_empty()).map(str::as_bytes).collect();
    assert_eq!(items(&data), expected);

    // What is propagated when a filter fills must split into the items before the refused one.
    let taken = usize::from(choice).min(expected.len());
    assert_eq!(items(&Data::text(data.prefix(taken), encoding).unwrap()), expected[..taken]);
});
