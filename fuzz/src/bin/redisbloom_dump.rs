//! RedisBloom's headers and chunks, altered.
#![no_main]

use bloomline_fuzz::{Edit, alter, dump, load_dump, sample};

/// The index of a chunk, another iterator for it, and an edit of its bytes.
type ChunkEdit = (u8, Option<i64>, Edit);

libfuzzer_sys::fuzz_target!(|input: (bool, bool, Vec<ChunkEdit>)| {
    let (cuckoo, pad, edits) = input;
    let filter = sample(6 + u8::from(cuckoo));
    let mut chunks = dump(&*filter);
    for (index, iterator, edit) in &edits {
        let index = usize::from(*index) % chunks.len();
        chunks[index].0 = iterator.unwrap_or(chunks[index].0);
        alter(&mut chunks[index].1, edit);
    }
    load_dump(filter.family(), &chunks[0].1, &chunks[1..], pad, 0);
});
