//! The stored form of a t-digest: RedisBloom's type `TDIS-TYPE`, at encoding 0.
//!
//! ```text
//! double compression, double min, double max
//! signed capacity, signed merged nodes, signed unmerged nodes, signed folds
//! double weight, double rest of the weight
//! a double for each merged node's mean, then a double for each one's weight
//! ```
//!
//! An empty digest has the largest double as its min, and the negative of that as its max.
//!
//! A double cannot hold every count above 2^53, so the weight is rounded down and the next field has
//! the rest. RedisBloom reads that field as its unmerged weight, and always writes 0 there.
//!
//! RedisBloom has no place for unmerged nodes, so what is saved is a folded copy. The live digest
//! stays as it is, so that `DUMP` or `SAVE` cannot make it differ from its replicas. The slices of a
//! windowed digest are saved unfolded, with a double for each unmerged value after the weights.

use super::{Compression, FAMILY, MAX_EXACT_WEIGHT, MAX_OBSERVATIONS, Node, TDigest};
use crate::base::blocks::Blocks;
use crate::base::budget::Refusal;
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer, narrow};
use crate::codec::value::{Family, Stored, Value};

/// How far the nodes' rounded weights may be from a total above 2^53, as a share of it.
const WEIGHT_TOLERANCE: f64 = 1e-3;

impl Value for TDigest {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        Self::bytes_for(self.nodes.capacity())
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        match self.unmerged().nodes {
            0 => self.save_unfolded(out),
            _ => self.folded_copy()?.save_unfolded(out),
        }
        Ok(())
    }

    fn visit_blocks(&mut self, blocks: &mut Blocks) {
        blocks.list(&mut self.nodes);
    }
}

impl Stored for TDigest {
    const TYPE_NAME: &'static str = "TDIS-TYPE";
    const ENCODING: u32 = 0;

    fn load(encoding: u32, input: &mut dyn Reader) -> Result<Self, DecodeError> {
        if encoding > Self::ENCODING {
            return Err(DecodeError::UnknownVersion(encoding));
        }
        Self::load_with_unmerged(0, input)
    }

    fn duplicate(&self) -> Result<Self, DecodeError> {
        Ok(self.try_clone()?)
    }
}

impl TDigest {
    /// Writes the digest as it is. Each unmerged node must be a single value.
    pub(super) fn save_unfolded(&self, out: &mut dyn Writer) {
        let (merged, unmerged) = self.nodes.split_at(self.merged_nodes as usize);
        [self.compression.0.into(), self.min, self.max].into_iter().for_each(|it| out.double(it));
        out.signed(self.compression.capacity() as i64);
        out.signed(merged.len() as i64);
        out.signed(unmerged.len() as i64);
        out.signed(self.folds as i64);
        let rest = inexact_part(self.merged_weight);
        out.double((self.merged_weight - rest) as f64);
        out.double(rest as f64);
        merged.iter().for_each(|node| out.double(node.mean));
        merged.iter().for_each(|node| out.double(node.weight));
        unmerged.iter().for_each(|node| out.double(node.mean));
    }

    /// Reads what [`Self::save_unfolded`] wrote, with at most `max_unmerged` unmerged values.
    ///
    /// Any number of merged nodes is accepted. Even a folded list can be longer than the capacity,
    /// and to refuse it would keep the server from starting.
    pub(super) fn load_with_unmerged(
        max_unmerged: usize,
        input: &mut dyn Reader,
    ) -> Result<Self, DecodeError> {
        let (compression, min, max) =
            (input.read_double()?, input.read_double()?, input.read_double()?);
        let capacity = input.read_signed()?;
        let merged_nodes: u32 = narrow(input.read_unsigned()?)?;
        let (unmerged_weight, folds) = (input.read_unsigned()?, input.read_unsigned()?);
        let (weight, rest) = (input.read_double()?, input.read_double()?);

        let compression = Compression::new(compression as u64)
            .filter(|it| f64::from(it.0) == compression && it.capacity() as i64 == capacity)
            .ok_or("the compression is out of range, or does not match the capacity")?;
        if unmerged_weight > max_unmerged as u64 {
            return Err("the digest has too many unmerged nodes".into());
        }
        let mut nodes = Vec::new();
        read_means(&mut nodes, merged_nodes as usize, input)?;
        for node in &mut nodes {
            node.weight = input.read_double()?;
        }
        let merged_weight = checked_weight(&nodes, weight, rest)?;
        read_means(&mut nodes, unmerged_weight as usize, input)?;
        if nodes.is_empty() {
            return Ok(Self { folds, ..Self::new(compression) });
        }
        let (merged, unmerged) = nodes.split_at_mut(merged_nodes as usize);
        check_means(merged, min, max, weight)?;
        if unmerged_weight > MAX_OBSERVATIONS - merged_weight
            || !unmerged.iter().all(|node| (min..=max).contains(&node.mean))
        {
            return Err("the unmerged values are out of range".into());
        }
        Ok(Self {
            nodes,
            merged_nodes,
            compression,
            merged_weight,
            unmerged_weight,
            min,
            max,
            folds,
        })
    }
}

/// Returns the low bits of `weight` for which a double has no room.
fn inexact_part(weight: u64) -> u64 {
    let lost_bits = (u64::BITS - weight.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    weight & ((1 << lost_bits) - 1)
}

/// Reads `count` means, and appends a node of weight 1 for each.
fn read_means(
    nodes: &mut Vec<Node>,
    count: usize,
    input: &mut dyn Reader,
) -> Result<(), DecodeError> {
    let len = nodes.len() + count;
    while nodes.len() < len {
        // The count is only a claim, so the list is doubled as the means arrive.
        let more = (len - nodes.len()).min(nodes.len().max(1024));
        nodes.try_reserve_exact(more).map_err(Refusal::from)?;
        for _ in 0..more {
            nodes.push(Node { mean: input.read_double()?, weight: 1.0 });
        }
    }
    Ok(())
}

/// Returns the exact weight that the two stored fields give, if the nodes add up to it.
fn checked_weight(nodes: &[Node], weight: f64, rest: f64) -> Result<u64, DecodeError> {
    let is_whole = |number: f64| number as u64 as f64 == number;
    // A weight that was rounded up to 2^63 stands for the largest count.
    let exact = MAX_OBSERVATIONS.min((weight as u64).saturating_add(rest as u64));
    let sum: f64 = nodes.iter().map(|node| node.weight).sum();
    let tolerance = if exact < MAX_EXACT_WEIGHT { 0.0 } else { weight * WEIGHT_TOLERANCE };
    if nodes.iter().all(|node| node.weight >= 1.0 && is_whole(node.weight))
        && (sum - weight).abs() <= tolerance
        && weight <= MAX_OBSERVATIONS as f64
        && (rest == 0.0 || rest == inexact_part(exact) as f64)
    {
        Ok(exact)
    } else {
        Err("the weights are not whole numbers that add up to the total".into())
    }
}

fn check_means(nodes: &mut [Node], min: f64, max: f64, total: f64) -> Result<(), DecodeError> {
    if !(min.is_finite() && max.is_finite() && min <= max) {
        return Err("the minimum or maximum is out of range".into());
    }
    // RedisBloom's means overflow on such values. To refuse them would keep its whole file out.
    let may_have_overflowed = ((max - min) * total).is_infinite();
    let mut previous = min;
    for node in nodes {
        if (previous..=max).contains(&node.mean) {
            previous = node.mean;
        } else if may_have_overflowed {
            node.mean = previous;
        } else {
            return Err("the means do not rise from the minimum to the maximum".into());
        }
    }
    Ok(())
}
