//! Native headers and chunks, altered and with their checksums forged.
#![no_main]

use bloomline_fuzz::{Edit, alter, dump, forge_checksum, load_dump, sample};

libfuzzer_sys::fuzz_target!(|input: (u8, bool, u64, Vec<(u8, i8, Edit)>)| {
    let (choice, pad, now, edits) = input;
    let filter = sample(choice / 8 * 8 + choice % 8 % 6);
    let mut chunks = dump(&*filter);
    for (index, shift, edit) in &edits {
        let index = usize::from(*index) % chunks.len();
        let (iterator, bytes) = &mut chunks[index];
        alter(bytes, edit);
        if index == 0 {
            // The header has a checksum of its own, before the twelve bytes of the seal.
            let header_len = bytes.len().saturating_sub(12);
            forge_checksum(&mut bytes[..header_len], 0);
        } else {
            *iterator += i64::from(*shift);
        }
        forge_checksum(bytes, *iterator as u64);
    }
    load_dump(filter.family(), &chunks[0].1, &chunks[1..], pad, now);
});
