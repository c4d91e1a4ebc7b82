//! How far two copies of a sketch may drift apart while both take the same writes.

use std::collections::HashMap;

use bloomline_core::codec::value::Stored;
use bloomline_core::sketch::tdigest::TDigest;
use bloomline_core::sketch::topk::TopK;

use crate::payload::Payload;

/// Decodes two sketches, and returns whether `fits` holds both ways round.
pub fn alike<S: Stored>(payloads: [Payload; 2], fits: fn(&mut S, &mut S) -> Option<bool>) -> bool {
    match payloads.map(|mut payload| S::load(payload.encoding, &mut payload.fields)) {
        [Ok(mut old), Ok(mut new)] => {
            fits(&mut old, &mut new) == Some(true) && fits(&mut new, &mut old) == Some(true)
        }
        _ => false,
    }
}

/// RedisBloom's random draws cannot be repeated, so where items contest a cell the counts differ,
/// and with them the tail of the list. An item that is well above the tail must be in both.
pub fn top_lists(one: &mut TopK, other: &mut TopK) -> Option<bool> {
    let others: HashMap<_, _> = other.list().ok()?.collect();
    let is_full = others.len() == other.shape().k as usize;
    let tail = u64::from(others.values().copied().min().filter(|_| is_full).unwrap_or(0));
    let noise = u64::from(others.values().copied().max().unwrap_or(0)) / 8;
    let is_matched = |(item, count): (&[u8], u32)| {
        let theirs = others.get(item).map_or(tail, |&count| count.into());
        u64::from(count) <= theirs + theirs / 2 + noise
    };
    Some(one.shape() == other.shape() && one.list().ok()?.all(is_matched))
}

/// Reads fold a digest where they happen, so its nodes differ. Its quantiles must be close in rank.
pub fn digests(one: &mut TDigest, other: &mut TDigest) -> Option<bool> {
    let exact = |it: &TDigest| (it.compression().get(), it.observations(), it.min(), it.max());
    if exact(one) != exact(other) || one.observations() == 0 {
        return Some(exact(one) == exact(other));
    }
    // A node in the middle can hold about a tenth of the weight at the default compression.
    let slack = (10.0 / one.compression().get() as f64).max(0.02);
    let (mut one, mut other) = (one.estimator().ok()?, other.estimator().ok()?);
    Some((1..100).map(|percent| f64::from(percent) / 100.0).all(|share| {
        let [low, high] =
            [share - slack, share + slack].map(|it| other.quantile(it.clamp(0.0, 1.0)));
        (low..=high).contains(&one.quantile(share))
    }))
}
