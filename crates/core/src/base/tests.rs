//! Hashing and sizing, which format V1 fixes, and the containers against plain models.

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::buffer::{Buffer, Extent, Filling, SEGMENT};
use super::hash::{Hash, Hasher};
use super::modulus::Modulus;
use super::sizing::{self, Cells, Geometry};

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

#[test]
fn v1_hashing_is_frozen() {
    let hashes = [(0, 0.01), (7, 0.01), (7, 1e-7)]
        .map(|(seed, error)| Hasher::new(seed, error).hash(b"hello"));
    let expected = [
        Hash { low: 0x9555_e855_5c62_dcfd, high: 0xe445_71be_3108_cff7 },
        Hash { low: 0x1f68_3eda_4e82_9e1b, high: 0xde4f_f016_0e4c_d951 },
        Hash { low: 0x8d1d_1dc6_a128_ff15, high: 0xc876_9d64_4bec_d6cd },
    ];
    assert_eq!(hashes, expected);
}

#[test]
fn v1_sizing_is_frozen() {
    let mut all = Vec::new();
    for cells in [Cells::Bits, Cells::Counters] {
        for error in [0.25, 0.05, 1e-2, 5e-3, 1e-3, 1e-4, 1e-6, 1e-9, 1e-15, 1e-24] {
            for items in [1.0, 10.0, 100.0, 1e3, 1e5, 1e7, 1e9] {
                let Geometry { lines_per_part, parts, probes } =
                    Geometry::fit(cells, items, error).unwrap();
                all.extend(
                    [lines_per_part, parts.into(), probes.into()].map(u32::to_le_bytes).concat(),
                );
            }
        }
    }
    assert_eq!(xxhash_rust::xxh3::xxh3_64(&all), 0xca8d_0a16_91f5_cef9);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_geometry_meets_its_rate(items in 1u64..100_000_000, exponent in 0.61f64..24.0) {
        let error = 10f64.powf(-exponent);
        let geometry = Geometry::fit(Cells::Bits, sizing::offered(items, error), error).unwrap();
        let most = geometry.most_items(items, error);
        prop_assert!(most >= items && geometry.validate().is_ok());
        prop_assert!(geometry.rate(Cells::Bits, sizing::offered(most, error)) <= error * (1.0 + 1e-9));
    }

    #[test]
    fn a_modulus_gives_the_remainder(value: u64, divisor in 1u64.., shift in 0..64u32) {
        let divisor = (divisor >> shift).max(1);
        for value in [value, u64::MAX, divisor, divisor - 1] {
            prop_assert_eq!(Modulus::from(divisor).remainder(value), value % divisor);
        }
    }

    #[test]
    fn a_buffer_is_its_bytes_however_they_arrive(lines in 1u64..3000, flat: bool, seed: u64) {
        let mut random = Rng::with_seed(seed);
        let extent = if flat { Extent::flat(lines * 64) } else { Extent::lines(lines) };
        let mut model = vec![0; extent.len as usize];
        random.fill(&mut model);
        let (mut filling, mut rest) = (Filling::new(extent), &model[..]);
        while !rest.is_empty() {
            let len = if random.bool() { SEGMENT } else { random.usize(1..2 * SEGMENT) };
            let piece = rest.split_off(..len.min(rest.len())).unwrap();
            if random.bool() { filling.append(piece) } else { filling.adopt(piece.into()) }.unwrap();
            prop_assert!(filling.pieces().flatten().eq(&model[..model.len() - rest.len()]));
        }
        let mut buffer: Buffer = filling.finish();
        for offset in (SEGMENT - 20..SEGMENT + 4).map(|offset| offset % (model.len() - 15)).collect::<Vec<_>>() {
            prop_assert_eq!(&buffer.word(offset).to_le_bytes(), &model[offset..offset + 16]);
            let word = random.u128(..);
            buffer.set_word(offset, word);
            model[offset..offset + 16].copy_from_slice(&word.to_le_bytes());
        }
        prop_assert!(buffer.size() == model.len() && buffer.pieces().flatten().eq(&model));
    }
}
