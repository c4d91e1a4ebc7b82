//! A connection that one caller keeps for itself, for commands that block.

use std::process;
use std::time::Duration;

use super::address::Address;
use super::client::Client;
use super::connector::Greeting;
use super::operation::Operation;
use super::reply::{Redirect, Reply};
use super::socket::{Connection, Outgoing};
use super::stream::Interrupter;
use crate::error::{Error, ErrorKind, Result};

/// A connection to one node, outside the pool and with its own timeout.
///
/// It never reconnects, repeats or follows a redirection, so every reply comes from the same server
/// process. Its failures do update the client's routes: after one, ask [`Client::node_of`] again.
pub struct Dedicated {
    client: Client,
    connection: Connection,
    process: u32,
}

impl Client {
    /// Opens a connection to `node` that waits up to `timeout` for each reply.
    #[doc(hidden)]
    pub fn dedicated(&self, node: &Address, timeout: Duration) -> Result<Dedicated> {
        let connected = self.connector().connect(node, self.connect_timeout());
        let (mut connection, _) = connected.inspect_err(|_| self.note_failure(node))?;
        connection.set_timeout(timeout)?;
        Ok(Dedicated { client: self.clone(), connection, process: process::id() })
    }

    /// Returns whether `node` is a cluster's primary that sends `key` on to another node. That is so
    /// once the key has been migrated, but not after a failover, which leaves it dead or a replica.
    pub(crate) fn has_handed_over(&self, node: &Address, key: &[u8]) -> bool {
        let Ok(mut connection) = self.take(node) else { return false };
        let probe = Operation::read_key("TYPE", key);
        connection.write(&[(&probe).into()]);
        let reply = connection.read(&[(&probe).into()]).remove(0);
        let redirect = reply.err().and_then(|failure| failure.redirect);
        let is_primary = Greeting::of(&mut connection).is_ok_and(|it| !it.is_replica());
        self.put_back(connection);
        is_primary && matches!(redirect, Some(Redirect::Moved(_) | Redirect::Ask(_)))
    }
}

impl Dedicated {
    pub fn address(&self) -> &Address {
        &self.connection.address
    }

    /// Returns whether the connection has failed, or was opened by a parent of this process.
    pub fn is_broken(&self) -> bool {
        self.connection.is_broken() || self.process != process::id()
    }

    /// Returns a handle with which another thread can end a blocked [`Self::send`].
    pub fn interrupter(&self) -> Result<Interrupter> {
        self.connection.interrupter()
    }

    /// Frees the memory that a large reply has left behind.
    pub fn release_buffer(&mut self) {
        self.connection.release_buffer();
    }

    /// Sends a batch once, and returns a reply for each operation. A redirection is an error of the
    /// kind [`ErrorKind::Unavailable`].
    pub fn send(&mut self, batch: &[Operation]) -> Vec<Reply> {
        if self.process != process::id() {
            let inherited = "the connection belongs to the process that this one was forked from";
            return vec![Err(Error::new(ErrorKind::Connection, inherited)); batch.len()];
        }
        let outgoing: Vec<_> = batch.iter().map(Outgoing::from).collect();
        self.connection.write(&outgoing);
        let replies = self.connection.read(&outgoing);
        let failures = batch.iter().zip(&replies).filter_map(|(operation, reply)| {
            Some((operation, self.address(), reply.as_ref().err()?))
        });
        self.client.learn_from(failures);
        replies.into_iter().map(|reply| reply.map_err(|failure| failure.error)).collect()
    }
}
