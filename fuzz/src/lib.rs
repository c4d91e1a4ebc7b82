//! What the fuzz targets share. Stored forms are too structured to be guessed, so a target starts
//! from a real one and the fuzzer chooses how to alter it.

pub use bloomline_core::codec::fields::Fields;

use bloomline_core::filter::bloom::{Bloom, ClassicBloom, Previous, Settings};
use bloomline_core::filter::counting::Counting;
use bloomline_core::filter::cuckoo::{ClassicCuckoo, Cuckoo};
use bloomline_core::filter::window::Window;
use bloomline_core::filter::{Adding, Budget, Filter, Outcome, Refusal, Storage, Unlimited};
use bloomline_core::format::rdb;
use bloomline_core::format::{Family, Owned, Partial, Stored, Value};

/// Stands in for `bf-max-filter-bytes`.
const MOST_BYTES: u64 = 1 << 18;

struct Limit;

impl Budget for Limit {
    fn allow(&self, needed: u64, _extra: u64) -> Result<(), Refusal> {
        let refusal = Refusal::OverFilterLimit { needed, limit: MOST_BYTES };
        if needed <= MOST_BYTES { Ok(()) } else { Err(refusal) }
    }
}

/// Adds numbers until one is refused, and returns those that went in.
fn add(filter: &mut dyn Filter, now: u64, numbers: std::ops::Range<u8>) -> Vec<[u8; 1]> {
    let mut bytes: Vec<_> = numbers.map(|number| [number]).collect();
    let items: Vec<_> = bytes.iter().map(|item| &item[..]).collect();
    let how = Adding { now, budget: &Limit, ..Adding::PLAIN };
    if let Err(refused) = filter.add(&items, &how, &mut [Outcome::Present; 256]) {
        bytes.truncate(refused.at);
    }
    bytes
}

fn filled<T: Filter + Storage>(mut skeleton: T) -> T {
    skeleton.allocate(&Unlimited).unwrap();
    add(&mut skeleton, 0, 0..20);
    add(&mut skeleton, 500, 20..30);
    skeleton
}

/// A small filter that has grown: native for choices 0 to 5, RedisBloom's for 6 and 7.
pub fn sample(choice: u8) -> Box<dyn Stored> {
    let settings = Settings { error: 0.01, capacity: 8, expansion: 2, seed: 0 };
    let bloom = || filled(Bloom::skeleton(settings).unwrap());
    let classic = || filled(ClassicBloom::skeleton(0.01, 8, 2, true).unwrap());
    let rebuilding = |previous| {
        let mut filter = bloom();
        filter.begin_rebuild(previous);
        Box::new(filter)
    };
    match choice % 8 {
        0 => Box::new(bloom()),
        1 => rebuilding(Previous::Native(bloom().take_chain())),
        2 => rebuilding(Previous::Classic(classic())),
        3 => Box::new(filled(Cuckoo::skeleton(0.01, 8, 2, 0).unwrap())),
        4 => Box::new(filled(Counting::skeleton(0.01, 40, 0).unwrap())),
        5 => Box::new(filled(Window::skeleton(0.01, 8, 1, 0))),
        6 => Box::new(classic()),
        _ => Box::new(filled(ClassicCuckoo::skeleton(8, 2, 5, 2))),
    }
}

/// Where to write, what, and whether the bytes end there.
pub type Edit = (u16, Vec<u8>, bool);

pub fn alter(bytes: &mut Vec<u8>, (at, patch, truncate): &Edit) {
    let at = usize::from(*at) % (bytes.len() + 1);
    let end = if *truncate { bytes.len() } else { bytes.len().min(at + patch.len()) };
    bytes.splice(at..end, patch.iter().copied());
}

/// Makes the checksum at the end of `bytes` right again, as a deliberate forger would.
pub fn forge_checksum(bytes: &mut [u8], seed: u64) {
    if let Some((checked, checksum)) = bytes.split_last_chunk_mut() {
        *checksum = xxhash_rust::xxh3::xxh3_64_with_seed(checked, seed).to_le_bytes();
    }
}

pub fn saved(value: Value) -> Fields {
    let mut fields = Fields::default();
    rdb::save(value, &mut fields);
    fields
}

/// Whatever has been accepted must save, and load again by both routes to the same bytes.
fn assert_reloads(value: Value) {
    let fields = saved(value);
    let reloaded =
        rdb::load(value.kind(), rdb::version(value.kind()), &mut fields.clone()).unwrap();
    assert!(saved(reloaded.view()) == fields);
    assert!(saved(value.duplicate().unwrap().view()) == fields);

    let mut chunks = value.chunks();
    let mut partial = Partial::begin(value.family(), &chunks.next().unwrap().bytes).unwrap();
    chunks.for_each(|chunk| partial.accept(chunk.iterator, &chunk.bytes).unwrap());
    assert!(saved(finished_if_complete(partial).view()) == fields);
}

fn finished_if_complete(partial: Partial) -> Owned {
    match partial.is_complete() {
        true => Owned::Whole(partial.finish()),
        false => Owned::Partial(Box::new(partial)),
    }
}

/// Uses a value that was accepted in every way that a client could.
pub fn exercise(mut value: Owned, now: u64) {
    assert_reloads(value.view());
    let Owned::Whole(filter) = &mut value else { return };
    let bytes = add(&mut **filter, now, 10..100);
    let items: Vec<_> = bytes.iter().map(|item| &item[..]).collect();
    let mut answers = vec![false; items.len()];
    filter.test(&items, now, &mut answers);
    // RedisBloom accepts an expansion that is no power of two, with which its format loses items.
    assert!(!answers.contains(&false) || filter.downcast::<ClassicCuckoo>().is_some());
    filter.stats(now);
    if let Some(multiset) = filter.as_multiset() {
        multiset.count(b"\x01");
        multiset.remove(&items, &mut answers);
    }
    assert_reloads(Value::Whole(&**filter));
    filter.reset();
    assert_reloads(Value::Whole(&**filter));
}

/// Loads a header and chunks as `LOADCHUNK` does, and exercises the result.
pub fn load_dump(family: Family, header: &[u8], chunks: &[(i64, Vec<u8>)], pad: bool, now: u64) {
    let Ok(mut partial) = Partial::begin(family, header) else { return };
    for (iterator, bytes) in chunks {
        let _refusals_are_fine = partial.accept(*iterator, bytes);
    }
    if pad && partial.skeleton().bytes() <= MOST_BYTES {
        partial.pad().unwrap();
    }
    exercise(finished_if_complete(partial), now);
}

/// A filter's dump, as iterators and bytes.
pub fn dump(filter: &dyn Stored) -> Vec<(i64, Vec<u8>)> {
    Value::Whole(filter).chunks().map(|it| (it.iterator, it.bytes.into_owned())).collect()
}
