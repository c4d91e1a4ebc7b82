//! What the fuzz targets share. Stored forms are too structured to be guessed, so a target starts
//! from a real one and the fuzzer chooses how to alter it.

use bloomline_core::base::budget::{Budget, Refusal, Unlimited};
use bloomline_core::codec::chunks;
pub use bloomline_core::codec::fields::Fields;
use bloomline_core::codec::value::{Family, Stored, Value};
use bloomline_core::filter::bloom::{Bloom, ClassicBloom, Settings};
use bloomline_core::filter::counting::Counting;
use bloomline_core::filter::cuckoo::{ClassicCuckoo, Cuckoo};
use bloomline_core::filter::window::Window;
use bloomline_core::filter::{AddOptions, FilterValue, Outcome, Partial, catalog};

/// Stands in for `bf-max-filter-bytes`.
const MAX_BYTES: u64 = 1 << 18;

struct Limit;

impl Budget for Limit {
    fn allow(&self, needed: u64, _extra: u64) -> Result<(), Refusal> {
        let refusal = Refusal::OverFilterLimit { needed, limit: MAX_BYTES };
        if needed <= MAX_BYTES { Ok(()) } else { Err(refusal) }
    }
}

/// Adds numbers until one is refused, and returns those that went in.
fn add(filter: &mut dyn FilterValue, now: u64, numbers: std::ops::Range<u8>) -> Vec<[u8; 1]> {
    let mut bytes: Vec<_> = numbers.map(|number| [number]).collect();
    let items: Vec<_> = bytes.iter().map(|item| &item[..]).collect();
    let how = AddOptions { now, budget: &Limit, ..AddOptions::PLAIN };
    if let Err(refused) = filter.add(&items, &how, &mut [Outcome::Present; 256]) {
        bytes.truncate(refused.at);
    }
    bytes
}

fn filled<T: FilterValue>(mut skeleton: T) -> T {
    skeleton.allocate(&Unlimited).unwrap();
    add(&mut skeleton, 0, 0..20);
    add(&mut skeleton, 500, 20..30);
    skeleton
}

/// Returns a small filter that has grown. It is native for choices 0 to 5 and RedisBloom's for 6 and 7,
/// modulo 8. The next two bits of the choice give a Bloom or a window filter its format.
pub fn sample(choice: u8) -> Box<dyn FilterValue> {
    let settings = Settings { error: 0.01, capacity: 8, expansion: 2, seed: 0 };
    let bloom = || {
        let skeleton = match choice / 8 % 4 {
            0 => Bloom::skeleton(settings),
            1 => Bloom::v2_skeleton(0.01, 8, 0),
            _ => Bloom::v2_skeleton(0.01, 0, 0),
        };
        let mut filter = filled(skeleton.unwrap());
        // Enough items for a tail with a directory.
        (choice / 8 % 4 == 3).then(|| add(&mut filter, 0, 100..255));
        filter
    };
    let classic = || filled(ClassicBloom::skeleton(0.01, 8, 2, true).unwrap());
    let rebuilding = |old: &mut (dyn FilterValue + 'static)| {
        let mut filter = bloom();
        filter.begin_rebuild(Some(old)).unwrap();
        Box::new(filter)
    };
    match choice % 8 {
        0 => Box::new(bloom()),
        1 => rebuilding(&mut bloom()),
        2 => rebuilding(&mut classic()),
        3 => Box::new(filled(Cuckoo::skeleton(0.01, 8, 2, 0).unwrap())),
        4 => {
            let mut filter = filled(Counting::skeleton(0.01, 90, 0).unwrap());
            // Enough copies to pass 15, for every second choice.
            (0..choice / 8 % 2 * 17).for_each(|_| _ = add(&mut filter, 0, 10..11));
            Box::new(filter)
        }
        5 if choice / 8 % 2 == 1 => Box::new(filled(Window::v2(0.01, 8, 1, 0).unwrap())),
        5 => Box::new(filled(Window::skeleton(0.01, 8, 1, 0))),
        6 => Box::new(classic()),
        _ => Box::new(filled(ClassicCuckoo::skeleton(8, 2, 5, 2).unwrap())),
    }
}

/// Where to write, what, and whether the bytes end there.
pub type Edit = (u16, Vec<u8>, bool);

pub fn alter(bytes: &mut Vec<u8>, (at, patch, truncate): &Edit) {
    let at = usize::from(*at) % (bytes.len() + 1);
    let end = if *truncate { bytes.len() } else { bytes.len().min(at + patch.len()) };
    bytes.splice(at..end, patch.iter().copied());
}

/// The index of a field, and its edit. `None` drops the field.
pub type FieldEdit = (u8, Option<Edit>);

pub fn alter_fields(fields: &mut Fields, edits: &[FieldEdit]) {
    for (index, edit) in edits {
        let index = usize::from(*index) % fields.0.len().max(1);
        match (edit, fields.0.get_mut(index)) {
            (Some(edit), Some(field)) => alter(field, edit),
            _ => _ = fields.0.remove(index),
        }
    }
}

/// Makes the checksum at the end of `bytes` right again, as a deliberate forger would.
pub fn forge_checksum(bytes: &mut [u8], seed: u64) {
    if let Some((checked, checksum)) = bytes.split_last_chunk_mut() {
        *checksum = xxhash_rust::xxh3::xxh3_64_with_seed(checked, seed).to_le_bytes();
    }
}

pub fn saved(value: &dyn Value) -> Fields {
    let mut fields = Fields::default();
    value.save(&mut fields).unwrap();
    fields
}

fn loading(family: Family, chunks: &[(i64, Vec<u8>)]) -> Partial {
    let mut partial = Partial::begin(family, &chunks[0].1).unwrap();
    chunks[1..].iter().for_each(|(at, bytes)| partial.accept(*at, bytes, &Unlimited).unwrap());
    partial
}

/// Whatever has been accepted must save, and load again by every route to the same bytes.
fn assert_reloads(filter: &dyn FilterValue) {
    let (fields, kind) = (saved(filter), catalog::kind_holding(filter).unwrap());
    assert!(saved(&*(kind.load)(kind.encoding, &mut fields.clone()).unwrap()) == fields);
    assert!(saved(&*loading(filter.family(), &dump(filter)).finish()) == fields);
}

/// The same for an unfinished load; a finished one is exercised.
pub fn exercise_partial(mut partial: Partial, now: u64) {
    if partial.is_complete() {
        return exercise(partial.finish(), now);
    }
    let fields = saved(&partial);
    assert!(saved(&Partial::load(Partial::ENCODING, &mut fields.clone()).unwrap()) == fields);
    assert!(saved(&partial.duplicate().unwrap()) == fields);
    let chunks =
        partial.chunks().map(Result::unwrap).map(|it| (it.iterator, it.bytes.into_owned()));
    assert!(saved(&loading(partial.family(), &chunks.collect::<Vec<_>>())) == fields);
}

/// Uses a filter that was accepted in every way that a client could.
pub fn exercise(mut filter: Box<dyn FilterValue>, now: u64) {
    assert_reloads(&*filter);
    filter.recount();
    let bytes = add(&mut *filter, now, 10..100);
    let items: Vec<_> = bytes.iter().map(|item| &item[..]).collect();
    let mut answers = vec![false; items.len()];
    filter.test(&items, now, &mut answers);
    // RedisBloom accepts an expansion that is no power of two, with which its format loses items.
    assert!(!answers.contains(&false) || filter.downcast::<ClassicCuckoo>().is_some());
    filter.stats(now);
    if let Some(multiset) = filter.removal() {
        multiset.count(b"\x01");
        multiset.remove(&items, &mut answers);
    }
    assert_reloads(&*filter);
    filter.reset();
    assert_reloads(&*filter);
}

/// Loads a header and chunks as `LOADCHUNK` does, and exercises the result.
pub fn load_dump(family: Family, header: &[u8], chunks: &[(i64, Vec<u8>)], pad: bool, now: u64) {
    let Ok(mut partial) = Partial::begin(family, header) else { return };
    for (iterator, bytes) in chunks {
        let _refusals_are_fine = partial.accept(*iterator, bytes, &Unlimited);
    }
    if pad && partial.skeleton().bytes() <= MAX_BYTES {
        partial.pad().unwrap();
    }
    exercise_partial(partial, now);
}

/// A filter's dump, as iterators and bytes.
pub fn dump(filter: &dyn FilterValue) -> Vec<(i64, Vec<u8>)> {
    chunks::dump(filter)
        .map(Result::unwrap)
        .map(|it| (it.iterator, it.bytes.into_owned()))
        .collect()
}
