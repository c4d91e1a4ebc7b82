//! The public `Filter` and `Builder`, and the guard state that a filter stores.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{add, allocated, bloom, dumped, positives};
use crate::filter::bloom::{Bloom, frozen};
use crate::filter::{FilterValue, Guard, Query, Trust, catalog};
use crate::{Builder, ErrorKind, Filter};

fn bytes_of(filter: &Filter) -> Vec<u8> {
    let mut bytes = Vec::new();
    filter.write(&mut bytes).unwrap();
    bytes
}

#[test]
fn every_way_of_adding_makes_the_same_filter() {
    let items: Vec<_> = (0..3000).map(|number| format!("item {}", number % 2500)).collect();
    let slices: Vec<_> = items.iter().map(String::as_bytes).collect();
    let builders = [0.01, 1e-9].map(|error| {
        [Builder::new(error), Builder::bloom(error, 700).seed(5), Builder::frozen(error)]
    });
    for builder in builders.as_flattened() {
        let start = builder.build(&items[..100]).unwrap();
        let [mut singly, mut batched, mut hashed] = [(); 3].map(|()| start.clone());
        let are_new: Vec<_> = items.iter().map(|item| singly.add(item).unwrap()).collect();
        assert_eq!(batched.add_each(&items).unwrap(), are_new);
        assert!(!are_new[..100].contains(&true) && !are_new[2500..].contains(&true));
        let mut hashes = Vec::new();
        hashed.hashing().unwrap().write(&slices, &mut hashes);
        assert_eq!(hashed.add_hashes(&hashes[1..]).unwrap_err().kind(), ErrorKind::InvalidArgument);
        hashed.add_hashes(&hashes).unwrap();

        let reopened = Filter::read(&bytes_of(&singly)[..]).unwrap();
        for other in [&batched, &hashed, &reopened, &singly.clone()] {
            assert!(bytes_of(other) == bytes_of(&singly) && other.stats() == singly.stats());
            assert!(items.iter().all(|item| other.contains(item)));
            assert!(!other.contains_each(&items).contains(&false));
        }
        let added = are_new.iter().filter(|&&is_new| is_new).count() as u64;
        assert!(added > 2350 && singly.stats().items == start.stats().items + added);
    }
}

#[test]
fn errors_have_kinds() {
    let kind = |result: Result<Filter, crate::Error>| result.unwrap_err().kind();
    assert_eq!(kind(Filter::new(0.0)), ErrorKind::InvalidArgument);
    assert_eq!(kind(Builder::frozen(1e-12).build([""])), ErrorKind::InvalidArgument);
    assert_eq!(kind(Filter::open("no/such.filter")), ErrorKind::Io);
    assert_eq!(kind(Filter::read(&b"BLOOMFLT"[..])), ErrorKind::InvalidData);
    let mut fixed = Filter::from_stored(Box::new(bloom(1e-9, 1, 0, 0))).unwrap();
    assert_eq!(fixed.add_each(&["a", "b"]).unwrap_err().kind(), ErrorKind::Full);
    assert!(fixed.contains("a"));
}

#[cfg(unix)]
#[test]
fn saving_to_a_dangling_link_writes_its_target() {
    let folder = std::env::temp_dir().join(format!("bloomline-link-{}", std::process::id()));
    std::fs::create_dir_all(folder.join("lists")).unwrap();
    let [first, second, circle] = ["first", "second", "circle"].map(|name| folder.join(name));
    for (link, target) in [(&first, "second"), (&second, "lists/new"), (&circle, "circle")] {
        std::os::unix::fs::symlink(target, link).unwrap();
    }
    let filter = Builder::new(0.01).build(["a"]).unwrap();
    filter.save(&first).unwrap();
    assert!(Filter::open(folder.join("lists/new")).unwrap().contains("a"));
    assert_eq!(filter.save(&circle).unwrap_err().kind(), ErrorKind::Io);
    assert!([first, second, circle].iter().all(|link| link.is_symlink()));
    std::fs::remove_dir_all(folder).unwrap();
}

#[test]
fn a_guard_keeps_its_state_through_dumps_copies_resets_and_rebuilds() {
    static ALARM: AtomicBool = AtomicBool::new(false);
    let v2 = |capacity| allocated(Bloom::v2_skeleton(0.01, capacity, 0).unwrap());
    let listed = frozen::Builder::new(0.01, 0).unwrap().finish(1.try_into().unwrap()).unwrap();
    let filters: [Box<dyn FilterValue>; 4] =
        [Box::new(bloom(1e-9, 10, 3, 0)), Box::new(v2(0)), Box::new(v2(50)), Box::new(listed)];
    let trust = |filter: &dyn FilterValue| filter.guard().map(Guard::trust);
    for mut filter in filters {
        add(&mut *filter, 0..500);
        assert_eq!(trust(&*filter), None);
        ALARM.store(false, Relaxed);
        filter.set_guard(Guard::default().listening_to(&ALARM)).unwrap();
        assert!(filter.is_ready() && catalog::duplicate(&*filter).unwrap().is_ready());
        ALARM.store(true, Relaxed);
        let mut copy = dumped(&mut *filter, |_| {}).unwrap();
        assert!(!copy.is_ready() && positives(&*copy, 0, 0..500) == 500);
        copy.reset();
        assert_eq!(trust(&*copy), Some(Trust::InDoubt));
        if copy.is::<Bloom>() {
            let mut fresh = v2(0);
            fresh.begin_rebuild(Some(&mut *copy)).unwrap();
            assert!(fresh.commit_rebuild());
            assert_eq!(fresh.guard().map(Guard::trust), Some(Trust::InDoubt));
        }
    }
    let built = Builder::frozen(0.01).guard(true).build(["a"]).unwrap();
    assert_eq!(trust(built.stored()), Some(Trust::Trusted));
}
