//! After any accepted sequence of operations no item is lost, the rate holds, and `error_now` is not
//! too low.

use fastrand::Rng;

use super::*;
use crate::codec::value::Value;
use crate::filter::Query;
use crate::filter::bloom::{Layered, frozen, merge};
use crate::filter::cuckoo::CuckooFilter;
use crate::filter::window::Window;

const FAMILIES: [&str; 6] = ["bloom", "v2", "frozen", "cuckoo", "counting", "window"];
const STEPS: usize = 12;

struct Trial {
    filter: Box<dyn FilterValue>,
    /// The items that must test positive, once for each copy.
    live: Vec<u64>,
    settings: Settings,
    next_item: u64,
    random: Rng,
}

impl Trial {
    fn new(family: &str, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (error, capacity) =
            (random.choice([0.2, 0.05, 0.01]).unwrap(), random.u64(5000..20_000));
        let settings = Settings { error, capacity, expansion: random.u16(..3), seed };
        let mut live = Vec::new();
        let filter: Box<dyn FilterValue> = match family {
            "bloom" => Box::new(bloom(error, capacity, settings.expansion, seed)),
            "v2" => {
                let base = capacity * u64::from(random.bool());
                Box::new(allocated(Bloom::v2_skeleton(error, base, seed).unwrap()))
            }
            "cuckoo" => Box::new(cuckoo(error, capacity, settings.expansion, seed)),
            "counting" => Box::new(allocated(Counting::skeleton(error, capacity, seed).unwrap())),
            "window" => Box::new(allocated(Window::skeleton(error, capacity, 60, seed))),
            _ => {
                let builder = frozen::Builder::new(error, seed).unwrap();
                live.extend(0..capacity);
                in_batches(0..capacity, |items| builder.add(items).is_ok());
                Box::new(builder.finish(1.try_into().unwrap()).unwrap())
            }
        };
        Self { filter, live, settings, next_item: capacity, random }
    }

    /// Returns new items for up to half the capacity, with `copies` copies of each.
    fn new_items(&mut self, copies: u64) -> Vec<u64> {
        let first = self.next_item;
        self.next_item += self.random.u64(..self.settings.capacity / 2) / copies;
        (first..self.next_item).flat_map(|item| vec![item; copies as usize]).collect()
    }

    fn add(&mut self) {
        let copies = self.random.choice([1, 1, 1, 3, 15, 40]).unwrap();
        let items = self.new_items(copies);
        let taken = add(&mut *self.filter, items.iter().copied());
        self.live.extend(&items[..taken as usize]);
    }

    fn delete(&mut self) {
        self.random.shuffle(&mut self.live);
        let kept = self.random.usize(..=self.live.len()) * usize::from(self.random.bool());
        remove(&mut *self.filter, self.live.split_off(kept));
        self.filter.downcast_mut::<Cuckoo>().into_iter().for_each(|it| it.compact());
    }

    /// What is added after the header may be missing from the copy, so it is not counted as live.
    fn dump_under_adds(&mut self) {
        let mut items = self.new_items(1);
        let meanwhile =
            |filter: &mut dyn FilterValue| _ = add(filter, items.split_off(items.len() / 4));
        if let Some(copy) = dumped(&mut *self.filter, meanwhile) {
            self.filter = copy;
        }
    }

    /// Merges small filters in until one is refused.
    fn merge(&mut self) {
        let Settings { error, capacity, expansion, seed } =
            self.filter.downcast::<Bloom>().unwrap().settings();
        let capacity = capacity.max(1);
        for _ in 0..self.random.u32(..400) {
            let (mut source, items) =
                (bloom(error, capacity, expansion, seed), self.next_item..self.next_item + 60);
            self.next_item += add(&mut source, items.clone());
            if merge(self.filter.downcast_mut::<Bloom>().unwrap(), &[&source], true).is_err() {
                return;
            }
            self.live.extend(items);
        }
    }

    fn rebuild(&mut self) {
        let mut fresh = bloom(self.settings.error, self.settings.capacity, 2, self.settings.seed);
        fresh.begin_rebuild(Some(&mut *self.filter)).unwrap();
        self.live.truncate(self.live.len() / 2);
        add(&mut fresh, self.live.iter().copied());
        assert!(fresh.commit_rebuild());
        self.filter = Box::new(fresh);
    }

    fn step(&mut self) {
        match self.random.u8(..20) {
            0 => {
                self.filter.reset();
                self.live.clear();
            }
            1..6 => self.dump_under_adds(),
            6..11 if self.filter.removal().is_some() => self.delete(),
            6..10 if self.filter.is::<Bloom>() => self.merge(),
            10 if self.filter.is::<Bloom>() => self.rebuild(),
            _ => self.add(),
        }
    }

    fn check(&self, context: &str) {
        let found = positives(&*self.filter, 0, self.live.iter().copied());
        assert_eq!(found, self.live.len() as u64, "{context}");
        let (stats, error) = (self.filter.stats(0), self.settings.error);
        let lookups = 2000.0 / error;
        let measured = rate_at(&*self.filter, 0, lookups as u64);
        // The sample has noise, and so has one filter's rate about the mean of its kind.
        let noise =
            |rate: f64| (rate / lookups + 9.0 * rate * rate / stats.items.max(1) as f64).sqrt();
        for bound in [error, stats.error_now] {
            let most = bound + 5.0 * noise(bound) + 5.0 / lookups;
            assert!(measured <= most, "{context}: {measured} with {stats:?}");
        }
    }
}

fn run(sequences: u64) {
    for (family, seed) in
        FAMILIES.into_iter().flat_map(|it| (0..sequences).map(move |seed| (it, seed)))
    {
        let mut trial = Trial::new(family, seed);
        for step in 0..STEPS {
            trial.step();
            trial.check(&format!("{family}, seed {seed}, step {step}"));
        }
    }
}

#[test]
fn every_family_keeps_its_promises() {
    run(20);
}

#[test]
#[ignore = "takes minutes: make soak"]
fn soak_every_family_keeps_its_promises_in_a_thousand_sequences() {
    run(1000);
}

#[test]
fn the_fullest_chunk_of_a_dump_decides_the_count() {
    const CAPACITY: u64 = 5_000_000;
    let (mut filter, mut next) = (bloom(0.01, CAPACITY, 0, 0), 0);
    let more = |filter: &mut dyn FilterValue| next += add(filter, next..next + CAPACITY / 4);
    let mut copy = dumped(&mut filter, more).unwrap();
    add(&mut *copy, next..next + CAPACITY);
    assert!(rate_at(&*copy, 0, 1_000_000) <= 0.01);
}

#[test]
fn counters_do_not_stick_under_churn() {
    let mut filter = counting(0.01, 6000);
    let empty = (contents(&filter), filter.stats(0), filter.bytes());
    for (round, copies) in (0..30).zip([15, 16, 14, 100, 6000].into_iter().cycle()) {
        let items = (0..6000).map(|index| round * 6000 + index / copies);
        assert_eq!(add(&mut filter, items.clone()), 6000);
        remove(&mut filter, items);
        assert!((contents(&filter), filter.stats(0), filter.bytes()) == empty);
    }
}

#[test]
fn a_dump_under_adds_of_a_frequent_item_keeps_every_copy_or_is_refused() {
    for copies_before in [0, 14, 15, 20] {
        let mut filter = counting(0.01, 1000);
        add(&mut filter, vec![7; copies_before]);
        let copy = dumped(&mut filter, |filter| _ = add(filter, [7; 10]));
        assert_eq!(copy.is_some(), copies_before < 15);
        copy.into_iter().for_each(|mut copy| remove(&mut *copy, vec![7; copies_before + 10]));
    }
}
