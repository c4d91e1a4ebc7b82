//! Folding: sorting the unmerged nodes among the merged ones, and joining neighbours.
//!
//! The arithmetic keeps the order of RedisBloom's, so that both reach the same bits. The sort is
//! not RedisBloom's: only the unmerged nodes need one, and among equal means the merged come first.

use std::f64::consts::TAU;

use super::{MAX_EXACT_WEIGHT, Node, TDigest};
use crate::base::budget::{self, Refusal};

impl TDigest {
    /// Folds the unmerged nodes in, if there are any.
    pub fn fold(&mut self) -> Result<(), Refusal> {
        if self.unmerged().nodes > 0 {
            self.fold_with(&mut budget::list(self.merged_nodes as usize)?);
        }
        Ok(())
    }

    /// Folds without allocating, provided that `scratch` has room for the merged nodes.
    pub(super) fn fold_with(&mut self, scratch: &mut Vec<Node>) {
        let (merged, unmerged) = self.nodes.split_at_mut(self.merged_nodes as usize);
        if unmerged.is_empty() {
            return;
        }
        sort(unmerged);
        scratch.clear();
        scratch.extend_from_slice(merged);
        (self.merged_weight, self.unmerged_weight) = (self.observations(), 0);
        let join = if self.merged_weight > MAX_EXACT_WEIGHT { join::<true> } else { join::<false> };
        let len = join(&mut self.nodes, scratch, self.compression.0.into(), self.merged_weight);
        self.nodes.truncate(len);
        self.merged_nodes = len as u32;
        self.folds = self.folds.wrapping_add(1);
    }
}

/// Maps the bits of doubles to integers of the same order, and back again.
#[inline(always)]
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

fn sort(nodes: &mut [Node]) {
    if nodes.is_sorted_by(|a, b| a.mean <= b.mean) {
        return;
    } else if nodes.iter().any(|node| node.weight != 1.0) {
        return nodes.sort_unstable_by(|a, b| {
            a.mean.total_cmp(&b.mean).then(a.weight.total_cmp(&b.weight))
        });
    }
    // Bare integers sort much faster than nodes. They are packed into the front of the same memory.
    let len = nodes.len();
    let words: &mut [i64] = bytemuck::cast_slice_mut(nodes);
    for index in 0..len {
        words[index] = flip(words[2 * index]);
    }
    words[..len].sort_unstable();
    for index in (0..len).rev() {
        words[2 * index] = flip(words[index]);
        words[2 * index + 1] = 1f64.to_bits() as i64;
    }
}

/// Walks up `merged` and the sorted nodes that follow its place in `nodes`, joining neighbours as
/// far as their quantile allows. Returns the number of nodes that this leaves at the front.
///
/// `HUGE` is for totals that a double cannot hold exactly. Every quantile near the top would round
/// to 1, where no nodes join, and the list would grow without bound. So the weight above each node
/// is then counted in an integer.
fn join<const HUGE: bool>(
    nodes: &mut [Node],
    merged: &[Node],
    compression: f64,
    observations: u64,
) -> usize {
    let total = observations as f64;
    let scale = compression / (TAU * total * libm::log(total));
    let limit = |below: f64, above: u64| {
        below / total * if HUGE { above as f64 / total } else { 1.0 - below / total }
    };
    let whole = |node: &Node| if HUGE { node.weight as u64 } else { 0 };
    let mut above: u64 = merged.iter().chain(&nodes[merged.len()..]).map(whole).sum();

    let (mut old, mut new) = (0, merged.len());
    let mut lowest = |nodes: &[Node]| match (merged.get(old), nodes.get(new)) {
        (Some(&node), other) if other.is_none_or(|other| node.mean <= other.mean) => {
            old += 1;
            Some(node)
        }
        (_, node) => {
            new += 1;
            node.copied()
        }
    };
    let mut open = lowest(nodes).expect("an unmerged node");
    let (mut closed, mut below, mut lower_limit) = (0, 0.0, 0.0);
    above -= whole(&open);
    while let Some(next) = lowest(nodes) {
        let (weight, above_next) = (open.weight + next.weight, above - whole(&next));
        if weight * scale <= lower_limit && weight * scale <= limit(below + weight, above_next) {
            open = Node { mean: joint_mean(open, next, weight), weight };
        } else {
            nodes[closed] = open;
            closed += 1;
            below += open.weight;
            lower_limit = limit(below, above);
            open = next;
        }
        above = above_next;
    }
    nodes[closed] = open;
    closed + 1
}

#[inline(always)]
fn joint_mean(low: Node, high: Node, weight: f64) -> f64 {
    let mean = low.mean + (high.mean - low.mean) * high.weight / weight;
    if mean <= high.mean { mean } else { between(low.mean, high.mean, high.weight / weight) }
}

/// Interpolates without overflow, for values near the largest double.
#[cold]
pub fn between(low: f64, high: f64, fraction: f64) -> f64 {
    (low * (1.0 - fraction) + high * fraction).max(low).min(high)
}
