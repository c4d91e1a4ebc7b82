//! The requests and results that travel in batches.

use std::borrow::Borrow;

use super::address::Address;
use super::lane::Lane;
use super::operation::Operation;
use super::reply::Reply;
use crate::error::Result;

/// The reply to an operation, and how it came about.
#[derive(Clone)]
pub struct Delivery {
    pub reply: Reply,
    /// The node that it came from, if one was found.
    pub node: Option<Address>,
    /// Whether it took more than one attempt, and so ran after the rest of its batch.
    pub was_resent: bool,
    /// Whether an attempt whose reply was lost may have been applied before this one.
    pub may_have_run_twice: bool,
}

impl Borrow<Reply> for Delivery {
    fn borrow(&self) -> &Reply {
        &self.reply
    }
}

/// A test of one item, by a command that takes a key and any number of items.
pub struct SingleLookup {
    pub command: &'static str,
    pub key: Vec<u8>,
    pub item: Vec<u8>,
}

/// A write, with a command that must run after it. Writes with the same such command share it.
pub struct Write {
    pub operation: Operation,
    pub then: Option<Operation>,
}

/// The single calls on their way to one node. Writes may wait for mirrors, so lookups go apart.
#[derive(Default)]
pub(super) struct Lanes {
    pub lookups: Lane<SingleLookup, Result<bool>>,
    pub writes: Lane<Write, Delivery>,
}
