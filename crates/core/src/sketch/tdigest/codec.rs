//! `TDIS-TYPE`, RedisBloom's type, at encoding 0.
//!
//! ```text
//! double compression, double min, double max
//! signed capacity, signed nodes, signed unmerged nodes (0), signed folds
//! double weight, double unmerged weight (0)
//! a double for each node's mean, then a double for each node's weight
//! ```
//!
//! An empty digest has the largest double as its min, and the negative of that as its max.
//!
//! There is no place for unmerged nodes, so what is saved is a folded copy. The live digest stays
//! as it is, and a `DUMP` or `SAVE` therefore cannot make it part from its replicas.

use super::{Compression, FAMILY, MAX_OBSERVATIONS, Node, TDigest};
use crate::base::blocks::Blocks;
use crate::base::budget::Refusal;
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer};
use crate::codec::value::{Family, Stored, Value};

/// Where the capacity is less, a folded list can outgrow it, but not this.
const NODES_ALWAYS_ALLOWED: usize = 64;
/// Doubles hold every whole number up to this.
const EXACT: f64 = (1u64 << 53) as f64;

impl Value for TDigest {
    fn family(&self) -> Family {
        FAMILY
    }

    fn bytes(&self) -> u64 {
        Self::bytes_for(self.nodes.capacity())
    }

    fn save(&self, out: &mut dyn Writer) -> Result<(), Refusal> {
        if self.unmerged().nodes > 0 {
            let mut folded = self.try_clone()?;
            folded.fold()?;
            return folded.save(out);
        }
        [self.compression.0.into(), self.min, self.max].into_iter().for_each(|it| out.double(it));
        out.signed(self.compression.capacity() as i64);
        out.signed(self.nodes.len() as i64);
        out.signed(0);
        out.signed(self.folds as i64);
        out.double(self.merged_weight as f64);
        out.double(0.0);
        self.nodes.iter().for_each(|node| out.double(node.mean));
        self.nodes.iter().for_each(|node| out.double(node.weight));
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
        let (compression, min, max) =
            (input.read_double()?, input.read_double()?, input.read_double()?);
        let (capacity, len) = (input.read_signed()?, input.read_signed()?);
        let (unmerged_len, folds) = (input.read_signed()?, input.read_signed()? as u64);
        let (weight, unmerged_weight) = (input.read_double()?, input.read_double()?);

        let compression = Compression::new(compression as u64)
            .filter(|it| f64::from(it.0) == compression && it.capacity() as i64 == capacity)
            .ok_or("the compression is out of range, or does not match the capacity")?;
        if !(0..=compression.capacity().max(NODES_ALWAYS_ALLOWED) as i64).contains(&len) {
            return Err("the number of nodes is out of range".into());
        } else if unmerged_len != 0 || unmerged_weight != 0.0 {
            return Err("the digest was not folded".into());
        }
        let mut nodes = read_nodes(len as usize, input)?;
        let merged_weight = checked_weight(&nodes, weight)?;
        if nodes.is_empty() {
            return Ok(Self { folds, ..Self::new(compression) });
        }
        check_means(&mut nodes, min, max, weight)?;
        let merged_nodes = len as u32;
        Ok(Self { nodes, merged_nodes, merged_weight, min, max, folds, ..Self::new(compression) })
    }

    fn duplicate(&self) -> Result<Self, DecodeError> {
        Ok(self.try_clone()?)
    }
}

fn read_nodes(len: usize, input: &mut dyn Reader) -> Result<Vec<Node>, DecodeError> {
    let mut nodes = Vec::new();
    while nodes.len() < len {
        // The length is only a claim, so the list is doubled as the means arrive.
        let more = (len - nodes.len()).min(nodes.len().max(1024));
        nodes.try_reserve_exact(more).map_err(Refusal::from)?;
        for _ in 0..more {
            nodes.push(Node { mean: input.read_double()?, weight: 0.0 });
        }
    }
    for node in &mut nodes {
        node.weight = input.read_double()?;
    }
    Ok(nodes)
}

fn checked_weight(nodes: &[Node], total: f64) -> Result<u64, DecodeError> {
    let is_whole = |node: &Node| node.weight >= 1.0 && node.weight as u64 as f64 == node.weight;
    let sum: f64 = nodes.iter().map(|node| node.weight).sum();
    let rounding = if total < EXACT { 0.0 } else { total * 1e-6 };
    if nodes.iter().all(is_whole)
        && (sum - total).abs() <= rounding
        && total <= MAX_OBSERVATIONS as f64
    {
        Ok(MAX_OBSERVATIONS.min(total as u64))
    } else {
        Err("the weights are not whole numbers that add up to the total".into())
    }
}

fn check_means(nodes: &mut [Node], min: f64, max: f64, total: f64) -> Result<(), DecodeError> {
    if !(min.is_finite() && max.is_finite() && min <= max) {
        return Err("the minimum or maximum is out of range".into());
    }
    // RedisBloom's means overflow on such values. Refusing them would keep its whole file out.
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
