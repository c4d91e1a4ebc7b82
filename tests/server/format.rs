//! A plain reading of docs/format.md gives the bytes that the server stores.

use harness::{Client, Server, items};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

const G: u64 = 0x9e37_79b9_7f4a_7c15;
const S: u64 = 0xd1b5_4a32_d192_ed03;
const SEED: u64 = 77;
/// The magic, the version and the tag.
const FRAME: usize = 10;
/// The stamp and the checksum.
const SEAL: usize = 12;

fn reduce(hash: u64, range: u64) -> u64 {
    ((hash as u128 * range as u128) >> 64) as u64
}

fn fold(a: u64, b: u64) -> u64 {
    a.wrapping_mul(b) ^ reduce(a, b)
}

fn remix((low, high): (u64, u64), round: u64) -> u64 {
    fold(low ^ G.wrapping_mul(round), high ^ S.wrapping_mul(round))
}

fn halves(item: &str, error: f64) -> (u64, u64) {
    let (narrow, wide) =
        (xxh3_64_with_seed(item.as_bytes(), SEED), xxh3_128_with_seed(item.as_bytes(), SEED));
    if error >= 1e-6 {
        (narrow, narrow.wrapping_mul(S))
    } else {
        (wide as u64, (wide >> 64) as u64)
    }
}

/// Returns the header's fields, and the one region or piece, of a small filter.
fn stored(c: &mut Client, prefix: &str, settings: &str, items: &[String]) -> (Vec<u8>, Vec<u8>) {
    c.ok("FLUSHALL");
    c.ok(format!("{prefix}.RESERVE k {settings} SEED {SEED}"));
    c.run((format!("{prefix}.BULKADD k"), items.join("\n")));
    let [(_, header), (_, region)] = &c.scandump(prefix, "k")[..] else { panic!("one chunk") };
    (header[FRAME..].to_vec(), region[..region.len() - SEAL].to_vec())
}

#[test]
fn lines_of_bits_and_of_counters() {
    let server = Server::start();
    let members = items("a member of some length, ", 0..60);
    for (prefix, geometry_at, field_bits, cell_bits) in [("BF", 26, 9, 1), ("CBF", 16, 7, 4)] {
        for error in [0.01, 1e-6, 1e-12] {
            let settings = format!("{error} 1000 FORMAT V1");
            let (fields, region) = stored(&mut server.client(), prefix, &settings, &members);
            let geometry = &fields[geometry_at..];
            let lines = u32::from_le_bytes(geometry[..4].try_into().unwrap()) as u64;
            let mut cells = vec![0u8; region.len() * 8 / cell_bits];
            for hash in members.iter().map(|item| halves(item, error)) {
                for part in 0..geometry[4] as u64 {
                    let mixed = remix(hash, part);
                    let (line, source) =
                        if part == 0 { hash } else { (mixed.wrapping_mul(G), mixed) };
                    let first_word = (part * lines + reduce(line, lines)) * 16;
                    let chosen: std::collections::HashSet<_> = (0..geometry[5])
                        .map(|probe| (source >> (field_bits * probe)) % (1 << field_bits))
                        .map(|f| (first_word + f % 16) as usize * 32 / cell_bits + f as usize / 16)
                        .collect();
                    chosen.into_iter().for_each(|cell| cells[cell] += 1);
                }
            }
            let most = (1 << cell_bits) - 1;
            let pack =
                |byte: &[u8]| byte.iter().rev().fold(0, |all, &it| all << cell_bits | it.min(most));
            let expected: Vec<u8> = cells.chunks(8 / cell_bits).map(pack).collect();
            assert!(region == expected, "{prefix} {error}");
        }
    }
}

#[test]
fn cuckoo_tables() {
    let server = Server::start();
    let members = items("member", 0..900);
    for error in [0.01, 1e-6, 1e-12] {
        let settings = format!("1000 ERROR {error}");
        let (fields, region) = stored(&mut server.client(), "CF", &settings, &members);
        let buckets = u64::from_le_bytes(fields[34..42].try_into().unwrap());
        let (bits, s) = (fields[42] as u64, fields[42].min(32));
        let bit = |at: u64| (region[at as usize / 8] >> (at % 8)) as u128 & 1;
        let slot = |index: u64| (0..bits).map(|it| bit(index * bits + it) << it).sum::<u128>();
        for hash @ (low, high) in members.iter().map(|item| halves(item, error)) {
            let stem = 1 + reduce(high, (1 << s) - 1);
            let fingerprint = (stem as u128 + ((remix(hash, 1) as u128) << s)) % (1 << bits);
            let first = low % buckets;
            let second =
                ((fold(stem.wrapping_mul(G), S) | 1) % buckets + buckets - first) % buckets;
            let mut slots = [first, second].into_iter().flat_map(|it| 4 * it..4 * it + 4);
            assert!(slots.any(|index| slot(index) == fingerprint), "{error}");
        }
        assert_eq!((0..4 * buckets).filter(|&index| slot(index) != 0).count(), members.len());
    }
}

/// The entries of a dump's one piece, each as a prefix of a key and its length.
fn elastic_entries(piece: &[u8], fingerprint_bits: usize) -> Vec<(u64, usize)> {
    let (is_whole, mut entries) = (piece[0] == 0, Vec::new());
    let mut rest = if is_whole { &piece[1..] } else { &piece[17..piece.len() - 8] };
    for index in 0.. {
        let (depth, count, q, w) = match *rest {
            [] => break,
            [count, ..] if is_whole => (0, count as usize, 7, fingerprint_bits),
            [depth, low, high, ..] => {
                (depth as usize, u16::from_le_bytes([low, high]) as usize, 8, fingerprint_bits + 1)
            }
            _ => panic!("the piece ends early"),
        };
        let page = &rest[if is_whole { 1 } else { 3 }..];
        let bit = |at: usize| (page[at / 8] >> (at % 8)) as u64 & 1;
        let slots = ((1 << q) + count).next_multiple_of(64);
        let first_node: u64 = 2 * index + 1;
        let path = (first_node << (depth - first_node.ilog2() as usize)) - (1 << depth);
        for (slot, at) in (0..(1 << q) + count).filter(|&at| bit(at) == 1).enumerate() {
            let value: u64 = (0..w).map(|it| bit(slots + slot * w + it) << it).sum();
            let bits = w - 1 - value.trailing_zeros() as usize;
            let prefix = (path << q | (at - slot) as u64) << bits | value >> (w - bits);
            entries.push((prefix, depth + q + bits));
        }
        rest = &page[(slots + count * w).div_ceil(64) * 8..];
    }
    entries
}

#[test]
fn elastic_tables() {
    let server = Server::start();
    for (error, count) in [(0.01, 3), (0.01, 120), (0.01, 3000), (1e-6, 1000)] {
        let members = items("member", 0..count);
        let (_, piece) = stored(&mut server.client(), "BF", &format!("{error} AUTO"), &members);
        let f = (0..).find(|&f| 20.0 / (1u64 << f) as f64 <= error).unwrap();

        let mut expected: Vec<(u64, usize)> = Vec::new();
        for (low, _) in members.iter().map(|item| halves(item, error)) {
            let e = low.wrapping_mul(G);
            let key = e - reduce(e, !e) / 3;
            if expected.iter().all(|&(prefix, bits)| key >> (64 - bits) != prefix) {
                let pages = expected.len() as u64 / 265 + 1;
                let node = |depth: usize| ((1 << 64 | key as u128) >> (64 - depth)) as u64;
                let depth = (0..).find(|&depth| node(depth) >= pages).unwrap();
                let bits = if expected.len() < 128 { 7 + f - 1 } else { depth + 8 + f };
                expected.push((key >> (64 - bits), bits));
            }
        }
        let mut found = elastic_entries(&piece, f);
        expected.sort();
        found.sort();
        assert!(found == expected, "{count} items at {error}");
    }
}
