//! Every operation, with its n-th allocation failing for every n: it succeeds, or it is refused and
//! changes nothing. An allocation that cannot fail would abort the test.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use bloomline_core::base::budget::Unlimited;
use bloomline_core::codec::chunks;
use bloomline_core::codec::fields::Fields;
use bloomline_core::codec::lines::Data;
use bloomline_core::codec::regions::Regions;
use bloomline_core::codec::value::{Stored, Value};
use bloomline_core::filter::bloom::{self, Bloom, ClassicBloom, Settings, frozen};
use bloomline_core::filter::counting::Counting;
use bloomline_core::filter::cuckoo::{ClassicCuckoo, Cuckoo};
use bloomline_core::filter::window::Window;
use bloomline_core::filter::{AddOptions, FilterValue, Insert, Outcome, Partial};
use bloomline_core::sketch::tdigest::{Compression, TDigest};
use bloomline_core::sketch::{cms, topk};

thread_local! {
    /// How many allocations succeed before one fails.
    static COUNTDOWN: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Failing;

// SAFETY: it is the system's allocator, or gives null.
unsafe impl GlobalAlloc for Failing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match COUNTDOWN.replace(COUNTDOWN.get().and_then(|left| left.checked_sub(1))) {
            Some(0) => std::ptr::null_mut(),
            // SAFETY: the caller's contract.
            _ => unsafe { System.alloc(layout) },
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Failing = Failing;

/// The result, and whether the operation came as far as the allocation that fails.
fn failing<R>(nth: usize, operation: impl FnOnce() -> R) -> (R, bool) {
    COUNTDOWN.set(Some(nth));
    let result = operation();
    (result, COUNTDOWN.take().is_none())
}

fn saved(value: &dyn Value) -> Fields {
    let mut fields = Fields::default();
    value.save(&mut fields).unwrap();
    fields
}

/// `change` tells whether it succeeded. Returns how many allocations it makes.
#[track_caller]
fn change_is_atomic<V: Stored>(value: &mut V, change: impl Fn(&mut V) -> bool) -> usize {
    let (original, before) = (value.duplicate().unwrap(), saved(value));
    if !change(value) {
        return 0;
    }
    let allocates = |&nth: &usize| {
        let mut copy = original.duplicate().unwrap();
        let (succeeded, has_failed) = failing(nth, || change(&mut copy));
        assert!(succeeded || has_failed);
        assert!(saved(&copy) == if succeeded { saved(value) } else { before.clone() }, "{nth}");
        has_failed
    };
    (0..).take_while(allocates).count()
}

/// `make` gets what `prepare` gave, and its result must be `expected` or a refusal.
#[track_caller]
fn making_is_whole<P, V: Value>(
    expected: &V,
    prepare: impl Fn() -> P,
    make: impl Fn(P) -> Option<V>,
) {
    for nth in 0.. {
        let prepared = prepare();
        let (made, has_failed) = failing(nth, || make(prepared));
        assert!(made.as_ref().map_or(has_failed, |made| saved(made) == saved(expected)), "{nth}");
        if !has_failed {
            return;
        }
    }
}

fn copies_and_loads<V: Stored>(value: &V) {
    making_is_whole(value, || (), |()| value.duplicate().ok());
    making_is_whole(value, || saved(value), |mut fields| V::load(V::ENCODING, &mut fields).ok());
}

fn allocated<F: FilterValue, E>(skeleton: Result<F, E>) -> Option<F> {
    let mut filter = skeleton.ok()?;
    filter.allocate(&Unlimited).ok().map(|()| filter)
}

fn add(filter: &mut dyn FilterValue, number: u64) -> bool {
    let how = AddOptions { now: number * 300, ..AddOptions::PLAIN };
    // Every fourth is the same, so that counters overflow.
    let item = if number.is_multiple_of(4) { 0 } else { number };
    filter.add(&[&item.to_le_bytes()], &how, &mut [Outcome::Present]).is_ok()
}

fn check_filter<F: FilterValue + Stored>(mut filter: F) {
    let allocations = (0..300).map(|number| change_is_atomic(&mut filter, |it| add(it, number)));
    assert!(allocations.sum::<usize>() > 0, "{} never grew", F::TYPE_NAME);
    copies_and_loads(&filter);

    let dump: Vec<_> = chunks::dump(&filter).map(Result::unwrap).collect();
    let begin = || Partial::begin(filter.family(), &dump[0].bytes).ok();
    let mut partial = begin().unwrap();
    making_is_whole(&partial, || (), |()| begin());
    for chunk in &dump[1..] {
        change_is_atomic(&mut partial, |it| {
            it.accept(chunk.iterator, &chunk.bytes, &Unlimited).is_ok()
        });
    }
    for nth in 0..20 {
        let (whole, has_failed) = failing(nth, || chunks::dump(&filter).all(|it| it.is_ok()));
        assert!(whole || has_failed);
    }
    drop(dump);
    change_is_atomic(&mut filter, |it| {
        it.reset();
        true
    });
}

fn check_kind<F: FilterValue + Stored, E>(skeleton: impl Fn() -> Result<F, E>) {
    let filter = allocated(skeleton()).unwrap();
    making_is_whole(&filter, || (), |()| allocated(skeleton()));
    check_filter(filter);
}

const SMALL: Settings = Settings { error: 0.01, capacity: 10, expansion: 2, seed: 0 };

#[test]
fn filters() {
    check_kind(|| Bloom::skeleton(SMALL));
    // Its second layer has several segments.
    check_kind(|| Bloom::skeleton(Settings { capacity: 200, expansion: 600, ..SMALL }));
    check_kind(|| Cuckoo::skeleton(0.01, 10, 2, 0));
    check_kind(|| Counting::skeleton(1e-9, 1000, 0));
    check_kind(|| Ok::<_, ()>(Window::skeleton(0.01, 10, 60, 0)));
    check_kind(|| Window::v2(0.01, 10, 60, 0));
    check_kind(|| ClassicBloom::skeleton(0.01, 10, 2, true));
    check_kind(|| ClassicCuckoo::skeleton(64, 2, 100, 1));
    let builder = frozen::Builder::new(0.01, 0).unwrap();
    builder.add(&[b"a", b"b"]).unwrap();
    check_filter(builder.finish(1.try_into().unwrap()).unwrap());
}

#[test]
fn merges_and_rebuilds() {
    let [mut dest, mut source] = [(); 2].map(|()| allocated(Bloom::skeleton(SMALL)).unwrap());
    add(&mut source, 1);
    assert!(change_is_atomic(&mut dest, |it| bloom::merge(it, &[&source], true).is_ok()) > 0);
    let begin = |old: &mut Bloom| {
        let mut fresh = Bloom::skeleton(SMALL).ok()?;
        fresh.allocate(&Unlimited).and_then(|()| fresh.begin_rebuild(Some(old))).ok()?;
        *old = fresh;
        Some(())
    };
    assert!(change_is_atomic(&mut dest, |it| begin(it).is_some()) > 0);
    check_filter(dest);
}

#[test]
fn sketches() {
    let shape = cms::Shape::new(50_000, 3, cms::CellSize::Four).unwrap();
    let counts = cms::CountMin::new(shape, &Unlimited).unwrap();
    making_is_whole(&counts, || (), |()| cms::CountMin::new(shape, &Unlimited).ok());
    copies_and_loads(&counts);

    let new_top = || topk::TopK::new(topk::Shape::with_defaults(20), &Unlimited).ok();
    let (mut top, mut digest) = (new_top().unwrap(), TDigest::new(Compression::new(10).unwrap()));
    making_is_whole(&top, || (), |()| new_top());
    for number in 0..300 {
        let name = format!("a name that is too long to be held in place: {}", number % 70);
        change_is_atomic(&mut top, |it| it.add(&[name.as_bytes()], &Unlimited).is_ok());
        change_is_atomic(&mut digest, |it| it.add(&[number.into(); 7], &Unlimited).is_ok());
    }
    copies_and_loads(&top);
    copies_and_loads(&digest);
}

#[test]
fn decoding() {
    let text = [&[0x80; 100_000][..], b"\na\n"].concat();
    for nth in 0..10 {
        let count = || Data::text(&text, encoding_rs::WINDOWS_1252).map(|data| data.count());
        let (count, has_failed) = failing(nth, count);
        assert_eq!(count.ok(), (!has_failed).then_some(2));
    }
}

#[test]
fn elastic_tails() {
    check_kind(|| Bloom::v2_skeleton(0.01, 0, 0));
    check_kind(|| Bloom::v2_skeleton(0.01, 10, 0));

    // Pages split with the new item in either half or in neither. Then hashes that are aimed at one page
    // fill it, and overflow.
    const AIM: u64 = 0xf1de_83e1_9937_733d;
    let mut filter = allocated(Bloom::v2_skeleton(1e-6, 0, 0)).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for zeros in [0; 1700].into_iter().chain([12; 1300]) {
        let hash = (random.u64(..) >> zeros).wrapping_mul(AIM).to_le_bytes();
        let how = AddOptions { is_hashed: true, ..AddOptions::PLAIN };
        change_is_atomic(&mut filter, |it| it.add(&[&hash], &how, &mut [Outcome::Present]).is_ok());
    }
    check_filter(filter);
}
