//! Window filters in format V2 against a plain model, with a controlled clock.

use std::collections::HashMap;

use super::*;
use crate::codec::value::Stored;
use crate::filter::tests::{add_at, positives};

const SECONDS: u32 = 100;
const WINDOW: u64 = SECONDS as u64 * 1000;
const START: u64 = 1_800_000_000_000;

#[test]
fn an_item_lasts_the_window_and_at_most_a_quarter_more() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut filter = Window::v2(1e-9, 100, SECONDS, seed).unwrap();
        let (mut now, mut added_at) = (START, HashMap::<u64, u64>::new());
        for _ in 0..100 {
            let longest_step = random.choice([0, WINDOW / 10, WINDOW / 10, 2 * WINDOW]).unwrap();
            now += random.u64(..=longest_step);
            let (only_new, len) = (random.bool(), random.choice([1, 3, 400]).unwrap());
            let numbers: Vec<_> = (0..len).map(|_| random.u64(..2000).to_le_bytes()).collect();
            let items: Vec<&[u8]> = numbers.iter().map(|number| &number[..]).collect();
            let mut outcomes = vec![Outcome::Present; len];
            filter
                .add(&items, &AddOptions { now, only_new, ..AddOptions::PLAIN }, &mut outcomes)
                .unwrap();

            let is_live = |at: u64| now < (at / (WINDOW / 4) + 5) * (WINDOW / 4);
            for (number, outcome) in numbers.into_iter().map(u64::from_le_bytes).zip(outcomes) {
                let was_live = added_at.get(&number).is_some_and(|&at| is_live(at));
                assert_eq!(outcome == Outcome::Added, !was_live);
                if !(only_new && was_live) {
                    added_at.insert(number, now);
                }
            }
            filter = if random.u8(..10) == 0 { filter.duplicate().unwrap() } else { filter };
            let (live, gone): (Vec<_>, Vec<_>) =
                added_at.keys().partition(|it| is_live(added_at[it]));
            assert_eq!(positives(&filter, now, live.iter().copied()), live.len() as u64);
            assert_eq!(positives(&filter, now, gone), 0);
        }
    }
}

#[test]
fn the_rate_and_the_memory_follow_bursts_and_idle_spells() {
    for error in [0.25, 0.01, 0.001] {
        let (mut filter, mut next) = (Window::v2(error, 100, SECONDS, 1).unwrap(), 0);
        let quarters =
            [50, 100_000, 100_000, 100_000, 100_000, 100_000, 0, 0, 300_000, 5, 0, 0, 0, 1];
        for (count, now) in quarters.into_iter().zip((START..).step_by(WINDOW as usize / 4)) {
            assert_eq!(add_at(&mut filter, now, next..next + count), count);
            next += count;
            let mistakes = positives(&filter, now, (0..50_000).map(|number| !number));
            assert!(mistakes as f64 <= error * 50_000.0, "{mistakes} at {error}");
            assert!(filter.stats(now).error_now <= error);
        }
        assert!(filter.bytes() < 250);
    }
}

#[test]
fn an_add_that_stores_nothing_opens_no_generation() {
    let mut filter = Window::v2(0.01, 100, SECONDS, 0).unwrap();
    add_at(&mut filter, START, [7]);
    let how = AddOptions { now: START + WINDOW / 2, only_new: true, ..AddOptions::PLAIN };
    filter.add(&[&7u64.to_le_bytes()], &how, &mut [Outcome::Added]).unwrap();
    assert_eq!(filter.forgets_all_at(how.now), START + WINDOW / 4 * 5);
}
