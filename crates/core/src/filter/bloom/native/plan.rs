//! What a filter would be after so many adds, worked out without allocating it.

use super::Bloom;
use crate::base::budget::Refusal;
use crate::codec::value::Value;
use crate::elastic::Elastic;
use crate::filter::stack::either;

pub struct Plan {
    /// It is exact for layers. For a tail it is the expected size.
    pub bytes: u64,
    pub layers: u64,
    pub error_now: f64,
}

impl Bloom {
    /// Returns what this skeleton would be once it had counted `items`.
    pub fn plan(mut self, mut items: u64) -> Result<Plan, Refusal> {
        let chain = &mut self.chain;
        while let Some(newest) = chain.body.layers_mut().last_mut() {
            newest.count = items.min(newest.capacity);
            items -= newest.count;
            if items == 0 || chain.body.tail().is_some() {
                break;
            }
            chain.body.push(chain.next_layer()?)?;
        }
        // What is left of the items goes to the tail.
        let precision = chain.precision();
        let layers = chain.body.layers().len() as u64 + u64::from(items > 0);
        let error_now = either([chain.error_now(), precision.error_at(items)]);
        let bytes = self.bytes() + Elastic::expected_bytes(items, precision)?;
        Ok(Plan { bytes, layers: layers.max(1), error_now })
    }
}
