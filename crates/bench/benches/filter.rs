//! The bare filter beside the `fastbloom` crate, and the three stages of a bulk command apart.

use std::hint::black_box;

use bloomline_core::base::budget::Unlimited;
use bloomline_core::base::hash::Hasher;
use bloomline_core::codec::lines::{BATCH, Data};
use bloomline_core::codec::regions::Regions;
use bloomline_core::filter::bloom::{Bloom, Settings};
use bloomline_core::filter::{AddOptions, Insert, Outcome, Query};
use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use fastbloom::BloomFilter;
use xxhash_rust::xxh3::xxh3_64;

const ITEMS: u64 = 10_000_000;
const WIDTH: usize = 11;

fn lines(first: u64) -> Vec<u8> {
    (first..first + ITEMS).flat_map(|number| format!("{number}\n").into_bytes()).collect()
}

/// Hands the items over in batches, without the cost of finding the line ends.
fn in_batches(lines: &[u8], mut visit: impl FnMut(&[&[u8]])) {
    let mut batch = Vec::with_capacity(BATCH);
    for lines in lines.chunks((WIDTH + 1) * BATCH) {
        batch.clear();
        batch.extend(lines.chunks_exact(WIDTH + 1).map(|line| &line[..WIDTH]));
        visit(&batch);
    }
}

fn empty_bloomline() -> Bloom {
    let settings = Settings { error: 0.01, capacity: ITEMS, expansion: 0, seed: 0 };
    let mut filter = Bloom::skeleton(settings).expect("a geometry");
    filter.allocate(&Unlimited).expect("memory");
    filter
}

fn add_bloomline(mut filter: Bloom, lines: &[u8]) -> Bloom {
    let mut outcomes = [Outcome::Present; BATCH];
    in_batches(lines, |items| filter.add(items, &AddOptions::PLAIN, &mut outcomes).expect("room"));
    filter
}

fn count_bloomline(filter: &Bloom, lines: &[u8]) -> u64 {
    let (mut found, mut count) = ([false; BATCH], 0);
    in_batches(lines, |items| {
        filter.test(items, 0, &mut found[..items.len()]);
        count += found[..items.len()].iter().map(|&found| u32::from(found)).sum::<u32>();
    });
    count.into()
}

/// `fastbloom` is given XXH3-64 hashes, as Bloomline uses: far quicker than its default.
fn add_fastbloom(mut filter: BloomFilter, lines: &[u8]) -> BloomFilter {
    in_batches(lines, |items| items.iter().for_each(|item| _ = filter.insert_hash(xxh3_64(item))));
    filter
}

fn count_fastbloom(filter: &BloomFilter, lines: &[u8]) -> u64 {
    let mut count = 0;
    in_batches(lines, |items| {
        count += items.iter().filter(|item| filter.contains_hash(xxh3_64(item))).count() as u64;
    });
    count
}

fn benchmarks(criterion: &mut Criterion) {
    let (members, strangers) = (lines(13_000_000_000), lines(15_000_000_000));
    let ours = add_bloomline(empty_bloomline(), &members);
    let rate = count_bloomline(&ours, &strangers) as f64 / ITEMS as f64;
    let empty_fastbloom = || BloomFilter::with_false_pos(rate).expected_items(ITEMS as usize);
    let theirs = add_fastbloom(empty_fastbloom(), &members);
    let their_rate = count_fastbloom(&theirs, &strangers) as f64 / ITEMS as f64;
    println!("measured rates: bloomline {rate}, fastbloom {their_rate}");
    assert_eq!([count_bloomline(&ours, &members), count_fastbloom(&theirs, &members)], [ITEMS; 2]);
    assert!((their_rate / rate - 1.0).abs() < 0.05, "the rates differ too much to compare");

    let mut group = criterion.benchmark_group("10M");
    group.throughput(Throughput::Elements(ITEMS)).sample_size(10);
    for (name, lines) in [("hits", &members), ("misses", &strangers)] {
        group.bench_function(format!("{name}/bloomline"), |b| {
            b.iter(|| count_bloomline(&ours, lines))
        });
        group.bench_function(format!("{name}/fastbloom"), |b| {
            b.iter(|| count_fastbloom(&theirs, lines))
        });
    }
    group.bench_function("adds/bloomline", |b| {
        b.iter_batched(empty_bloomline, |it| add_bloomline(it, &members), BatchSize::PerIteration);
    });
    group.bench_function("adds/fastbloom", |b| {
        b.iter_batched(empty_fastbloom, |it| add_fastbloom(it, &members), BatchSize::PerIteration);
    });

    // The third stage, probing, is what `hits/bloomline` takes beyond hashing.
    let decode = || Data::text(&members, encoding_rs::UTF_8).expect("text");
    group.bench_function("stage/decode", |b| b.iter(decode));
    let data = decode();
    group.bench_function("stage/split", |b| b.iter(|| data.count()));
    group.bench_function("stage/hash", |b| {
        let hash = |item: &&[u8]| _ = black_box(Hasher::new(0, 0.01).hash(black_box(item)));
        b.iter(|| in_batches(&members, |items| items.iter().for_each(hash)));
    });
    group.finish();
}

criterion_group!(benches, benchmarks);
criterion_main!(benches);
