use std::collections::HashMap;

use fastrand::Rng;

use super::*;
use crate::base::budget::Unlimited;
use crate::codec::error::DecodeError;
use crate::codec::value::{Stored, Value};
use crate::sketch::testing::*;

const MINUTE: u64 = 60_000;

fn topk(k: u32, seconds: u32) -> WindowedTopK {
    WindowedTopK::new(WindowedTopK::auto_shape(k), seconds, &Unlimited).unwrap()
}

fn increment(topk: &mut WindowedTopK, now: u64, name: &[u8], amount: u32) -> Option<Vec<u8>> {
    let mut expelled = None;
    topk.prepare(now, &[name], &Unlimited).unwrap();
    topk.increment(&[name], |_| amount, |name| expelled = name.map(<[u8]>::to_vec)).unwrap();
    expelled
}

fn list(topk: &mut WindowedTopK, now: u64) -> Vec<(Vec<u8>, u32)> {
    let list = topk.list_at(now).unwrap();
    list.ranked().unwrap().into_iter().map(|(name, count)| (name.to_vec(), count)).collect()
}

/// The exact counts of the adds that were made at `since` or later.
fn counts_since(adds: &[(u64, Vec<u8>, u32)], since: u64) -> HashMap<&[u8], u32> {
    let mut counts = HashMap::new();
    for (_, name, amount) in adds.iter().filter(|add| add.0 >= since) {
        *counts.entry(&name[..]).or_insert(0) += amount;
    }
    counts
}

fn highest(counts: &HashMap<&[u8], u32>, k: usize) -> Vec<u32> {
    let mut counts: Vec<u32> = counts.values().copied().collect();
    counts.sort_unstable_by(|a, b| b.cmp(a));
    counts.truncate(k);
    counts
}

#[test]
fn a_light_stream_agrees_exactly_with_a_plain_model() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let (k, mut now, mut adds) = (random.u32(1..6), START, Vec::new());
        let mut topk = topk(k, 60);
        for _ in 0..150 {
            now += time_step(&mut random, MINUTE);
            for name in skewed(&mut random, 10, 3).into_iter().take(random.usize(..4)) {
                let (amount, before) =
                    (random.choice([1, 1, 7, 5000]).unwrap(), list(&mut topk, now));
                let turns = topk.timeline.expired_at(now) > 0;
                let expelled = increment(&mut topk, now, &name, amount);
                let after = list(&mut topk, now);
                let gone = before.into_iter().find(|it| after.iter().all(|kept| kept.0 != it.0));
                assert!(turns || expelled == gone.map(|it| it.0), "seed {seed}");
                adds.push((now, name, amount));
            }
            // The window is rounded back to the start of a slice, by less than a twentieth.
            let truth = counts_since(&adds, (now - MINUTE) / 3000 * 3000);
            let listed = list(&mut topk, now);
            assert!(listed.iter().map(|it| it.1).eq(highest(&truth, k as usize)), "seed {seed}");
            for name in skewed(&mut random, 10, 3) {
                let expected = truth.get(&name[..]).copied().unwrap_or(0);
                topk.count(now, &[&name], |count| assert_eq!(count, expected, "seed {seed}"));
                let is_listed = listed.iter().any(|it| it.0 == name);
                topk.list_at(now).unwrap().query(&[&name], |it| assert_eq!(it, is_listed));
            }
        }
    }
}

#[test]
fn steady_items_are_found_below_leaders_that_change_each_minute() {
    // With 40 leaders a minute, no steady item is among the leaders of any slice.
    for (seed, leaders, burst) in [(1, 5, 0), (2, 40, 0), (3, 40, 50_000)] {
        let (mut random, mut topk, mut adds) = (Rng::with_seed(seed), topk(10, 3600), Vec::new());
        for minute in 0..78 {
            let now = START + minute * MINUTE;
            let mut items: Vec<Vec<u8>> = (0..4000)
                .map(|_| match (1e5f64.powf(random.f64()) as u32, random.bool()) {
                    (_, true) => format!("leader:{minute}:{}", random.u32(..leaders)).into(),
                    (rank, false) => format!("steady:{}", rank + random.u32(..12)).into(),
                })
                .collect();
            random.shuffle(&mut items);
            topk.add(now, &borrowed(&items), &Unlimited).unwrap();
            adds.extend(items.into_iter().map(|name| (now, name, 1)));
            for name in (0..100).filter(|_| minute == 7).map(|it| format!("burst:{it}")) {
                increment(&mut topk, now, name.as_bytes(), burst);
                adds.push((now, name.into(), burst));
            }
            // The second read comes after a slice has expired, with no add in between.
            for now in
                [now, now + 3 * MINUTE].into_iter().filter(|_| minute % 3 == 2 && minute > 60)
            {
                let truth = counts_since(&adds, (now - 60 * MINUTE) / (3 * MINUTE) * (3 * MINUTE));
                let tenth = highest(&truth, 10)[9];
                let is_right = |(name, count): &(Vec<u8>, u32)| {
                    truth[&name[..]] >= tenth && truth[&name[..]].abs_diff(*count) < count / 20
                };
                let listed = list(&mut topk, now);
                assert!(listed.iter().filter(|it| is_right(it)).count() >= 9, "{seed}, {minute}");
            }
        }
        assert!(topk.bytes() < 1_500_000, "{}", topk.bytes());
    }
}

#[test]
fn an_item_that_comes_once_in_each_busy_slice_is_found() {
    let (mut topk, hot) = (topk(10, 2000), vec![&b"hot"[..]; 5000]);
    for now in (0..20).map(|slice| START + slice * 100_000) {
        let fresh: Vec<Vec<u8>> = (0..40).map(|it| format!("{now}:{it}").into()).collect();
        for items in [&hot, &borrowed(&fresh), &vec![&b"steady"[..]]] {
            topk.add(now, items, &Unlimited).unwrap();
        }
    }
    assert_eq!(list(&mut topk, START + 1_900_000)[1], (b"steady".to_vec(), 20));
}

#[test]
fn the_list_that_reads_have_ranked_is_outdated_by_an_add_or_a_further_expiry() {
    let mut topk = topk(1, 20);
    for (second, name, amount) in [(0, b"a", 9), (1, b"b", 5), (2, b"c", 3)] {
        increment(&mut topk, START + second * 1000, name, amount);
    }
    assert_eq!(list(&mut topk, START + 21_000), [(b"b".to_vec(), 5)]);
    assert_eq!(list(&mut topk, START + 22_000), [(b"c".to_vec(), 3)]);
    // An add with an earlier time starts no slice.
    increment(&mut topk, START + 2000, b"d", 4);
    assert_eq!(list(&mut topk, START + 22_000), [(b"d".to_vec(), 4)]);
}

#[test]
fn after_any_history_a_loaded_or_copied_top_k_goes_on_as_the_original_does() {
    let names: Items = &[b"", b"\0", b"a", b"a\0b", b"\xff", &[7; 300], b"b", b"c"];
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let decay = random.choice([f64::MIN_POSITIVE, 0.9, 1.0 - 1e-9, 1.0]).unwrap();
        let (k, width, depth) = (random.u32(1..5), random.u32(1..9), random.u32(1..20));
        let mut topk = WindowedTopK::new(Shape { k, width, depth, decay }, 10, &Unlimited).unwrap();
        let mut now = START;
        for _ in 0..40 {
            let copies = [reloaded(&topk), topk.duplicate().unwrap()];
            now += time_step(&mut random, 10_000);
            // The clock may step back.
            let time = now - random.choice([0, 0, 5000]).unwrap();
            let amount = random.choice([0, 1, 1, 100_000, u32::MAX]).unwrap();
            let (name, stream) = (random.choice(names).unwrap(), skewed(&mut random, 50, 30));
            let go_on = |topk: &mut WindowedTopK, batch_len| {
                increment(topk, time, name, amount);
                for batch in borrowed(&stream).chunks(batch_len) {
                    topk.add(time, batch, &Unlimited).unwrap();
                }
                (saved(topk), topk.bytes(), list(topk, now + 3000))
            };
            let expected = go_on(&mut topk, 30);
            for (mut copy, batch_len) in copies.into_iter().zip([1, 7]) {
                assert_eq!(go_on(&mut copy, batch_len), expected, "seed {seed}");
            }
        }
    }
}

#[test]
fn the_limit_covers_a_whole_window_and_a_refusal_changes_nothing() {
    let refusal = WindowedTopK::new(WindowedTopK::auto_shape(10), 10, &Limit(500_000)).err();
    assert!(matches!(refusal, Some(Refusal::OverFilterLimit { .. })));
    let mut topk = topk(10, 10);
    topk.add(START, &[b"a"], &Unlimited).unwrap();
    let (before, limit) = (saved(&topk), Limit(topk.bytes() + 100));
    for (time, name) in [(START, &[0; 101][..]), (START + 1000, b"b")] {
        assert_eq!(topk.add(time, &[name], &limit).unwrap_err().at, 0);
        assert_eq!(saved(&topk), before);
    }
    topk.add(START + 11_000, &[b"b"], &limit).unwrap();
    assert_eq!(list(&mut topk, START + 11_000), [(b"b".to_vec(), 1)]);
}

#[test]
fn damaged_fields_are_refused() {
    let mut topk = topk(1, 10);
    assert_eq!(damaged(&topk, 4, &257u64.to_le_bytes()), "the depth is out of range".into());
    topk.add(START, &[b"a"], &Unlimited).unwrap();
    assert_every_truncation_is_refused(&topk);
    for (field, number) in
        [(0, 0), (1, u64::MAX), (2, 0), (2, 2), (3, 5), (4, 0), (5, 0), (6, 1 << 32), (20, 2)]
    {
        assert!(matches!(damaged(&topk, field, &number.to_le_bytes()), DecodeError::Invalid(_)));
    }
    assert_eq!(
        WindowedTopK::load(2, &mut saved(&topk)).err(),
        Some(DecodeError::UnknownVersion(2))
    );
}
