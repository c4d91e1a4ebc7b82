//! How far two copies of a sketch may drift apart while both take the same writes.

use std::collections::HashMap;

use bloomline_core::codec::payload::Payload;
use bloomline_core::codec::value::Stored;
use bloomline_core::sketch::tdigest::TDigest;
use bloomline_core::sketch::topk::TopK;

/// Decodes two sketches, and returns whether `fits` holds both ways round.
pub fn alike<S: Stored>(payloads: [Payload; 2], fits: fn(&mut S, &mut S) -> Option<bool>) -> bool {
    match payloads.map(|mut payload| S::load(payload.encoding, &mut payload.fields)) {
        [Ok(mut old), Ok(mut new)] => {
            fits(&mut old, &mut new) == Some(true) && fits(&mut new, &mut old) == Some(true)
        }
        _ => false,
    }
}

/// RedisBloom's random draws cannot be repeated, so counts differ where items compete for a cell, and
/// so does the end of the list. An item whose count is well above the last one's must be in both lists.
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

/// A read merges a digest's pending values on the server that it reaches, so two copies get different
/// centroids. Their quantiles must still be close in rank.
pub fn digests(one: &mut TDigest, other: &mut TDigest) -> Option<bool> {
    let exact = |it: &TDigest| (it.compression().get(), it.observations(), it.min(), it.max());
    if exact(one) != exact(other) || one.observations() == 0 {
        return Some(exact(one) == exact(other));
    }
    // A node in the middle can hold about a tenth of the weight at the default compression.
    let slack = (10.0 / one.compression().get() as f64).max(0.02);
    let (mut one, mut other) = (one.estimator().ok()?, other.estimator().ok()?);
    Some((1..100).map(|percent| f64::from(percent) / 100.0).all(|share| {
        let mut quantile = |share: f64| other.quantile(share.clamp(0.0, 1.0));
        let [low, high] = [-slack, slack].map(|step| bound(&mut quantile, share, step));
        (low..=high).contains(&one.quantile(share))
    }))
}

/// Returns the furthest value that still counts as being within `step` of the rank `share`.
///
/// A value that occurs many times covers a range of ranks. Centroids that mix it with its neighbour
/// report it slightly off, as 1.006 for 1, and such a value belongs to the same range.
fn bound(quantile: &mut impl FnMut(f64) -> f64, share: f64, step: f64) -> f64 {
    let (here, edge) = (quantile(share), quantile(share + step));
    let blur = (quantile(share + 4.0 * step) - edge) / 4.0;
    let is_tied = (edge - here).abs() < blur.abs();
    if is_tied { edge + blur } else { edge }
}
