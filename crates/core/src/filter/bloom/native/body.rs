//! Where a native Bloom filter keeps its layers and its tail.
//!
//! Most keys are small and have one layer or only a tail. Those two forms need no heap block of
//! their own.

use std::mem::take;
use std::slice;

use crate::base::blocks::Blocks;
use crate::base::budget::{Refusal, boxed, list};
use crate::base::buffer::discard;
use crate::codec::format::Format;
use crate::elastic::Elastic;
use crate::filter::layers::layer::{self, Layer};

pub enum Body {
    /// A V1 filter that has not grown, or a V2 filter whose tail is empty.
    Single { layer: Layer, is_v2: bool },
    /// A V1 filter that has grown.
    Layers(Box<[Layer]>),
    /// A V2 filter without a base.
    Tail(Elastic),
    /// A V2 filter that has outgrown its base.
    Both(Box<Both>),
}

#[derive(Default)]
pub struct Both {
    base: Option<Layer>,
    tail: Elastic,
}

impl Default for Body {
    fn default() -> Self {
        Self::Tail(Elastic::EMPTY)
    }
}

impl Body {
    pub fn v1(mut layers: Vec<Layer>) -> Self {
        match layers.len() {
            1 => Self::Single { layer: layers.remove(0), is_v2: false },
            _ => Self::Layers(layers.into_boxed_slice()),
        }
    }

    #[inline]
    pub fn v2(base: Option<Layer>) -> Self {
        base.map_or_else(Self::default, |layer| Self::Single { layer, is_v2: true })
    }

    #[inline]
    pub fn format(&self) -> Format {
        if self.tail().is_some() { Format::V2 } else { Format::V1 }
    }

    /// Returns a V1 filter's layers, oldest first, or a V2 filter's base if it has one.
    #[inline]
    pub fn layers(&self) -> &[Layer] {
        match self {
            Self::Single { layer, .. } => slice::from_ref(layer),
            Self::Layers(layers) => layers,
            Self::Tail(_) => &[],
            Self::Both(both) => both.base.as_slice(),
        }
    }

    #[inline]
    pub fn layers_mut(&mut self) -> &mut [Layer] {
        match self {
            Self::Single { layer, .. } => slice::from_mut(layer),
            Self::Layers(layers) => layers,
            Self::Tail(_) => &mut [],
            Self::Both(both) => both.base.as_mut_slice(),
        }
    }

    /// Returns a V2 filter's tail, which may be empty.
    #[inline]
    pub fn tail(&self) -> Option<&Elastic> {
        static EMPTY: Elastic = Elastic::EMPTY;
        match self {
            Self::Single { is_v2, .. } => is_v2.then_some(&EMPTY),
            Self::Layers(_) => None,
            Self::Tail(tail) => Some(tail),
            Self::Both(both) => Some(&both.tail),
        }
    }

    /// Returns a V2 filter's base and its tail, after making room for the tail if there is none yet.
    #[inline]
    pub fn base_and_tail(&mut self) -> Result<(&[Layer], &mut Elastic), Refusal> {
        if let Self::Single { .. } = self {
            let mut both = boxed(Both::default())?;
            both.base = take(self).into_first_layer();
            *self = Self::Both(both);
        }
        match self {
            Self::Tail(tail) => Ok((&[], tail)),
            Self::Both(both) => Ok((both.base.as_slice(), &mut both.tail)),
            Self::Single { .. } | Self::Layers(_) => unreachable!("a V1 filter has no tail"),
        }
    }

    /// Gives a V1 filter another layer, or changes nothing.
    pub fn push(&mut self, next: Layer) -> Result<(), Refusal> {
        let mut layers = list(self.layers().len() + 1)?;
        match take(self) {
            Self::Layers(old) => layers.extend(old),
            single => layers.extend(single.into_first_layer()),
        }
        layers.push(next);
        *self = Self::Layers(layers.into_boxed_slice());
        Ok(())
    }

    /// Drops everything but the first layer, which keeps its contents.
    pub fn shrink(&mut self) {
        let is_v2 = self.tail().is_some();
        let first = take(self).into_first_layer();
        *self = first.map_or_else(Self::default, |layer| Self::Single { layer, is_v2 });
    }

    /// Takes out the first layer, and frees the rest in the background if it is large.
    fn into_first_layer(self) -> Option<Layer> {
        let (first, rest) = match self {
            Self::Single { layer, .. } => return Some(layer),
            Self::Layers(layers) => {
                let mut rest = layers.into_vec();
                (Some(rest.remove(0)), (rest, Elastic::EMPTY))
            }
            Self::Tail(tail) => (None, (Vec::new(), tail)),
            Self::Both(both) => (both.base, (Vec::new(), both.tail)),
        };
        let bytes = layer::bytes(&rest.0) + rest.1.bytes();
        discard(rest, bytes);
        first
    }

    /// Returns the size of the layers and the tail.
    #[inline]
    pub fn bytes(&self) -> u64 {
        layer::bytes(self.layers()).saturating_add(self.tail().map_or(0, Elastic::bytes))
    }

    #[inline]
    pub fn items(&self) -> u64 {
        layer::count(self.layers()).saturating_add(self.tail().map_or(0, Elastic::items))
    }

    /// Shows one group of heap blocks, and returns whether another follows. Only a large tail has
    /// blocks outside the first group.
    pub fn visit_block_group(&mut self, group: usize, blocks: &mut Blocks) -> bool {
        if group == 0 {
            match self {
                Self::Layers(layers) => blocks.slice(layers),
                Self::Both(both) => blocks.boxed(both),
                Self::Single { .. } | Self::Tail(_) => {}
            }
            self.layers_mut().iter_mut().for_each(|layer| layer.bits.visit_blocks(blocks));
        }
        match self {
            Self::Tail(tail) => tail.visit_block_group(group, blocks),
            Self::Both(both) => both.tail.visit_block_group(group, blocks),
            Self::Single { .. } | Self::Layers(_) => false,
        }
    }
}
