//! What a folded digest says about quantiles and ranks.
//!
//! A node's values are taken to lie about its middle, half of its weight on each side, and values
//! between two middles are interpolated. A node of weight 1 is exact, and is not spread.

use super::fold::between;
use super::{Node, TDigest};
use crate::base::budget::Refusal;

impl TDigest {
    /// Folds the digest, and returns an estimator for it.
    pub fn estimator(&mut self) -> Result<Estimator<'_>, Refusal> {
        self.fold()?;
        Ok(self.unfolded_estimator())
    }

    /// Tells whether the rank of this value depends on the nodes.
    pub fn spans_value(&self, value: f64) -> bool {
        (self.min..=self.max).contains(&value)
    }

    /// Tells whether the value at this rank depends on the nodes.
    pub fn spans_rank(&self, rank: u64) -> bool {
        (1..self.observations()).contains(&rank)
    }

    /// Returns an estimator without folding. It is only right if the digest has just been folded, or
    /// for values and ranks that the digest does not span.
    pub fn unfolded_estimator(&self) -> Estimator<'_> {
        Estimator { digest: self, total: self.observations() as f64, at: 0, below: 0.0 }
    }
}

/// Answers questions about a folded digest. An empty digest answers NaN, or `None`.
///
/// Each search starts where the last one ended, so questions in rising order take one pass in all.
pub struct Estimator<'a> {
    digest: &'a TDigest,
    total: f64,
    /// The node at which the last search ended.
    at: usize,
    /// The weight of the nodes before `at`.
    below: f64,
}

impl Node {
    /// Returns the weight on each side of the node's middle for which its value is exact.
    fn reach(self) -> f64 {
        if self.weight == 1.0 { 0.5 } else { 0.0 }
    }
}

impl Estimator<'_> {
    /// Returns the value below which this fraction of the observations lie.
    pub fn quantile(&mut self, fraction: f64) -> f64 {
        self.value_at(fraction * self.total)
    }

    /// Returns the value with `rank` observations below it.
    pub fn by_rank(&mut self, rank: u64) -> f64 {
        match self.digest.observations() {
            0 => f64::NAN,
            _ if rank == 0 => self.digest.min,
            all if rank >= all => f64::INFINITY,
            _ => self.value_at(rank as f64),
        }
    }

    /// Returns the value with `rank` observations above it.
    pub fn by_reverse_rank(&mut self, rank: u64) -> f64 {
        match self.digest.observations() {
            0 => f64::NAN,
            _ if rank == 0 => self.digest.max,
            all if rank >= all => f64::NEG_INFINITY,
            all => self.value_at((all - rank - 1) as f64),
        }
    }

    /// Returns the fraction of the observations below `value`, with half of those equal to it.
    pub fn cdf(&mut self, value: f64) -> f64 {
        match self.digest.observations() {
            0 => f64::NAN,
            _ if value < self.digest.min => 0.0,
            _ if value > self.digest.max => 1.0,
            _ => self.weight_below(value).map_or(1.0 - 0.5 / self.total, |it| it / self.total),
        }
    }

    /// Counts the observations below `value`, and half of those equal to it. Returns -1 if `value` is
    /// below them all.
    pub fn rank(&mut self, value: f64) -> Option<i64> {
        Some(match self.digest.observations() as i64 {
            0 => return None,
            _ if value < self.digest.min => -1,
            all if value > self.digest.max => all,
            all => self.weight_below(value).map_or(all - 1, |it| all.min((it - 0.5).ceil() as i64)),
        })
    }

    /// Counts the observations above `value`, and half of those equal to it. Returns -1 if `value` is
    /// above them all.
    pub fn reverse_rank(&mut self, value: f64) -> Option<i64> {
        Some(match self.digest.observations() as i64 {
            0 => return None,
            all if value < self.digest.min => all,
            _ if value > self.digest.max => -1,
            all => self.weight_below(value).map_or(0, |it| all - all.min(it.round() as i64)),
        })
    }

    /// Returns the mean of the observations between two quantiles.
    pub fn trimmed_mean(&self, low: f64, high: f64) -> f64 {
        let nodes = &self.digest.nodes[..];
        if nodes.len() <= 1 {
            return self.digest.min();
        }
        let from = (self.total * low).floor().min(self.total - 1.0);
        let to = (self.total * high).ceil().max(from + 1.0);
        let kept = || {
            nodes.iter().scan(0.0, |below: &mut f64, node| {
                let above_cut = (node.weight - (from - *below).max(0.0)).max(0.0);
                let weight = (to - *below).max(0.0).min(above_cut);
                *below += node.weight;
                Some(Node { weight, ..*node })
            })
        };
        let (sum, weight) = kept()
            .fold((0.0, 0.0), |(sum, weight), it| (sum + it.mean * it.weight, weight + it.weight));
        if weight == 0.0 {
            // Beyond 2^53 observations, a narrow slice can be lost in rounding.
            return self.digest.unfolded_estimator().quantile(low);
        } else if sum.is_finite() {
            return sum / weight;
        }
        let mean: f64 = kept().map(|node| node.mean * (node.weight / weight)).sum();
        mean.clamp(self.digest.min, self.digest.max)
    }

    /// Moves to the last node that `passed` accepts, given the weight below it. Returns false if it
    /// accepts none.
    #[inline(always)]
    fn seek(&mut self, passed: impl Fn(Node, f64) -> bool) -> bool {
        let nodes = &self.digest.nodes[..];
        if !passed(nodes[self.at], self.below) {
            (self.at, self.below) = (0, 0.0);
            if !passed(nodes[0], 0.0) {
                return false;
            }
        }
        while let [node, next, ..] = nodes[self.at..]
            && passed(next, self.below + node.weight)
        {
            (self.at, self.below) = (self.at + 1, self.below + node.weight);
        }
        true
    }

    fn value_at(&mut self, rank: f64) -> f64 {
        let digest = self.digest;
        if digest.nodes.is_empty() || !self.seek(|node, below| below + node.weight / 2.0 <= rank) {
            return digest.min();
        }
        let (low, high) = match digest.nodes[self.at..] {
            [low, high, ..] if rank <= self.total - 1.0 => (low, high),
            _ => return digest.max,
        };
        let past_low = rank - (self.below + low.weight / 2.0) - low.reach();
        let before_high = (self.below + low.weight + high.weight / 2.0) - rank - high.reach();
        if past_low < 0.0 {
            return low.mean;
        } else if before_high <= 0.0 {
            return high.mean;
        }
        let span = before_high + past_low;
        match (low.mean * before_high + high.mean * past_low) / span {
            value if value.is_finite() => value.clamp(low.mean, high.mean),
            _ => between(low.mean, high.mean, past_low / span),
        }
    }

    /// Estimates the weight below a value within the digest's range. Returns `None` if only the last
    /// node reaches the value, in which case half an observation lies above it.
    fn weight_below(&mut self, value: f64) -> Option<f64> {
        let nodes = &self.digest.nodes[..];
        let (low, rest, below_rest) = match self.seek(|node, _| node.mean < value) {
            true => {
                (Some(nodes[self.at]), &nodes[self.at + 1..], self.below + nodes[self.at].weight)
            }
            false => (None, nodes, 0.0),
        };
        match (low, rest) {
            (_, []) => None,
            (_, [last]) if last.mean == value => None,
            (Some(low), &[high, ..]) if high.mean > value => {
                let start = self.below + low.weight / 2.0 + low.reach();
                let span = (low.weight + high.weight) / 2.0 - low.reach() - high.reach();
                let (part, whole) = (span * (value - low.mean), high.mean - low.mean);
                Some(match part.is_finite() && whole.is_finite() {
                    true => start + part / whole,
                    false => {
                        let [low, value, high] = [low.mean, value, high.mean].map(|it| it / 2.0);
                        start + span * ((value - low) / (high - low))
                    }
                })
            }
            _ => {
                let equal = rest.iter().take_while(|node| node.mean == value);
                Some(below_rest + equal.map(|node| node.weight).sum::<f64>().max(1.0) / 2.0)
            }
        }
    }
}
