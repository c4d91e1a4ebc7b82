//! Which node of a cluster has each slot, as far as the client knows.

use redis::{FromRedisValue, Value};

use super::address::Address;
use super::operation::SLOTS;
use super::reply::parse;
use crate::error::Result;

/// A range of slots in the reply to `CLUSTER SLOTS`.
pub(super) struct SlotRange {
    first: u16,
    last: u16,
    /// The primary, and then its replicas.
    pub nodes: Vec<Address>,
}

/// Parses the reply to `CLUSTER SLOTS` that `asked` gave.
pub(super) fn slot_ranges(reply: Vec<Vec<Value>>, asked: &Address) -> Result<Vec<SlotRange>> {
    fn next<T: FromRedisValue>(values: &mut impl Iterator<Item = Value>) -> Result<T> {
        parse(Ok(values.next().unwrap_or(Value::Nil)))
    }
    let node = |node: Value| {
        let fields = &mut parse::<Vec<Value>>(Ok(node))?.into_iter();
        let host: Option<String> = next(fields)?;
        Ok(asked.peer(&host.unwrap_or_default(), next(fields)?))
    };
    let range = |range: Vec<Value>| {
        let fields = &mut range.into_iter();
        let (first, last) = (next(fields)?, next(fields)?);
        Ok(SlotRange { first, last, nodes: fields.map(node).collect::<Result<_>>()? })
    };
    reply.into_iter().map(range).collect()
}

/// The routing table. For a server that is not part of a cluster it holds only that server.
///
/// Slots are learned only once a node has redirected a command. Until then everything goes to the
/// URL's address, which may be the only one that can be reached, as with a cluster in a container.
pub(super) struct Routes {
    /// The first is the server that the URL leads to.
    nodes: Vec<Address>,
    /// Each slot's index in `nodes`. It is empty until a slot is learned.
    owners: Vec<Option<u16>>,
    /// The index of the node that is asked about slots whose owner is unknown.
    fallback: usize,
}

impl Routes {
    pub fn new(home: Address) -> Self {
        Self { nodes: vec![home], owners: Vec::new(), fallback: 0 }
    }

    /// Returns the node for a slot, or for a command without a key.
    pub fn node_for(&self, slot: Option<u16>) -> &Address {
        let Some(slot) = slot else { return &self.nodes[0] };
        let owner = self.owners.get(usize::from(slot)).copied().flatten();
        &self.nodes[owner.map_or(self.fallback, usize::from)]
    }

    fn index_of(&mut self, node: &Address) -> usize {
        self.nodes.iter().position(|known| known == node).unwrap_or_else(|| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }

    /// Notes the nodes of a cluster, so that there are others to ask when one fails.
    pub fn learn_nodes(&mut self, ranges: &[SlotRange]) {
        ranges.iter().flat_map(|range| &range.nodes).for_each(|node| _ = self.index_of(node));
    }

    pub fn learn_slots(&mut self, ranges: &[SlotRange]) {
        self.learn_nodes(ranges);
        for SlotRange { first, last, nodes } in ranges {
            nodes.iter().take(1).for_each(|primary| self.assign(*first..=*last, primary));
        }
    }

    pub fn assign(&mut self, slots: std::ops::RangeInclusive<u16>, node: &Address) {
        let owner = u16::try_from(self.index_of(node)).ok();
        self.owners.resize(SLOTS.into(), None);
        let slots = usize::from(*slots.start())..=usize::from(*slots.end());
        self.owners.get_mut(slots).unwrap_or_default().fill(owner);
    }

    /// Sends a failed node's slots to the next node in turn, which redirects them to their owner.
    pub fn avoid(&mut self, failed: &Address) {
        let Some(failed) = self.nodes.iter().position(|known| known == failed) else { return };
        for owner in &mut self.owners {
            owner.take_if(|owner| usize::from(*owner) == failed);
        }
        if self.fallback == failed {
            self.fallback = (failed + 1) % self.nodes.len();
        }
    }
}
