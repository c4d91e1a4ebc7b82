//! Items as the hashes that a filter would make of them (docs/commands.md, "Hashes").
//!
//! A filter needs nothing of an item but its hash. So a client can send hashes in place of items, and
//! the server can keep a record of adds without keeping the items.

use std::fmt;
use std::num::NonZeroUsize;

use murmur2::{murmur2, murmur64a};

use super::hash::{Hash, Hasher};
use super::pipeline::Items;

/// How a filter hashes its items. Each hash is written as little-endian 64-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hashing {
    /// XXH3-64 with this seed.
    Narrow(u64),
    /// XXH3-128 with this seed, the low half first.
    Wide(u64),
    /// The narrow hash and then the wide one, for a filter whose parts differ in which they use.
    Both(u64),
    /// The two MurmurHash64A values of a Bloom filter in RedisBloom's format.
    Murmur64,
    /// The two 32-bit MurmurHash2 values of RedisBloom's oldest Bloom filters, in a word each.
    Murmur32,
}

impl Hashing {
    /// Returns the length of one item's hash in bytes.
    pub fn width(self) -> NonZeroUsize {
        let words = match self {
            Self::Narrow(_) => 1,
            Self::Wide(_) | Self::Murmur64 | Self::Murmur32 => 2,
            Self::Both(_) => 3,
        };
        NonZeroUsize::new(words * size_of::<u64>()).expect("at least one word")
    }

    /// Appends the hash of each item to `out`.
    pub fn write(self, items: Items, out: &mut Vec<u8>) {
        #[inline(always)]
        fn each<const N: usize>(items: Items, out: &mut Vec<u8>, hash: impl Fn(&[u8]) -> [u64; N]) {
            let start = out.len();
            out.resize(start + items.len() * size_of::<[u64; N]>(), 0);
            for (bytes, item) in out[start..].chunks_exact_mut(size_of::<[u64; N]>()).zip(items) {
                bytes.copy_from_slice(hash(item).map(u64::to_le_bytes).as_flattened());
            }
        }
        let halves = |hash: Hash| [hash.low, hash.high];
        match self {
            Self::Narrow(seed) => each(items, out, |item| [Hash::narrow(item, seed).low]),
            Self::Wide(seed) => each(items, out, |item| halves(Hash::wide(item, seed))),
            Self::Both(seed) => each(items, out, |item| {
                let wide = Hash::wide(item, seed);
                [Hash::narrow(item, seed).low, wide.low, wide.high]
            }),
            Self::Murmur64 => each(items, out, |item| halves(murmur_pair(item, true))),
            Self::Murmur32 => each(items, out, |item| halves(murmur_pair(item, false))),
        }
    }

    /// Reads the name that [`fmt::Display`] gives, such as `xxh3-64:0`.
    pub fn parse(name: &[u8]) -> Option<Self> {
        let name = str::from_utf8(name).ok()?;
        let seed = name.split_once(':').map_or(Some(0), |(_, seed)| seed.parse().ok())?;
        [Self::Narrow(seed), Self::Wide(seed), Self::Both(seed), Self::Murmur64, Self::Murmur32]
            .into_iter()
            .find(|hashing| hashing.is_named(name))
    }

    fn is_named(self, name: &str) -> bool {
        let (function, seed) = self.function_and_seed();
        let (named, has_seed) = name.split_once(':').map_or((name, false), |it| (it.0, true));
        named.eq_ignore_ascii_case(function) && has_seed == seed.is_some()
    }

    fn function_and_seed(self) -> (&'static str, Option<u64>) {
        match self {
            Self::Narrow(seed) => ("xxh3-64", Some(seed)),
            Self::Wide(seed) => ("xxh3-128", Some(seed)),
            Self::Both(seed) => ("xxh3-64+128", Some(seed)),
            Self::Murmur64 => ("murmur-64", None),
            Self::Murmur32 => ("murmur-32", None),
        }
    }
}

impl From<Hasher> for Hashing {
    fn from(hasher: Hasher) -> Self {
        if hasher.width() > u64::BITS {
            Self::Wide(hasher.seed())
        } else {
            Self::Narrow(hasher.seed())
        }
    }
}

impl fmt::Display for Hashing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.function_and_seed() {
            (function, Some(seed)) => write!(out, "{function}:{seed}"),
            (function, None) => out.write_str(function),
        }
    }
}

/// Returns the two hashes from which RedisBloom's Bloom filters derive an item's bits.
#[inline(always)]
pub fn murmur_pair(item: &[u8], is_64_bit: bool) -> Hash {
    if is_64_bit {
        let low = murmur64a(item, 0xc6a4_a793_5bd1_e995);
        Hash { low, high: murmur64a(item, low) }
    } else {
        let low = murmur2(item, 0x9747_b28c);
        Hash { low: low.into(), high: murmur2(item, low).into() }
    }
}
