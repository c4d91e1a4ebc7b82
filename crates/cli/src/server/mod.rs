//! A server or a cluster, which is recognised by its redirections.
//!
//! The cluster client of `redis` would not do: after a lost connection it sends a command again,
//! which counts a piece twice in a type that counts. Here only what was refused is ever repeated.

mod endpoint;
pub mod family;
pub mod payload;
mod request;
pub mod survey;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, anyhow};
pub use endpoint::{Certificates, Endpoint};
use redis::{Connection, FromRedisValue, RedisError, ToRedisArgs, Value};
pub use request::{Refusal, Reply, Request, parse, plain_slot};

/// While a slot moves, a request can be sent on or told to wait. This bounds that to ten seconds.
const MAX_ATTEMPTS: usize = 100;
const PAUSE: Duration = Duration::from_millis(100);

pub struct Server {
    /// The first is the one that the URL names.
    nodes: Vec<Node>,
    /// The node of each slot that is not the first's.
    owners: HashMap<u16, usize>,
}

struct Node {
    endpoint: Endpoint,
    connection: Connection,
    has_answered: bool,
}

impl Node {
    fn connect(endpoint: Endpoint) -> Result<Self> {
        Ok(Self { connection: endpoint.connect()?, endpoint, has_answered: false })
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.connection.send_packed_command(bytes).map_err(|why| self.lost(&why))
    }

    /// The first refusal among so many replies, or else the last.
    fn receive(&mut self, replies: usize) -> Result<Reply> {
        let mut reply = Ok(Value::Nil);
        for _ in 0..replies {
            let value = self.connection.recv_response().map_err(|why| self.lost(&why))?;
            reply = reply.and_then(|_| Refusal::find(&value).map_or(Ok(value), Err));
            self.has_answered = true;
        }
        Ok(reply)
    }

    fn lost(&self, why: &RedisError) -> anyhow::Error {
        let advice = match (self.has_answered, self.endpoint.is_tls()) {
            (true, _) => "",
            (false, true) => "; check that it speaks TLS, and see --cacert, --cert and --key",
            (false, false) => "; if it speaks TLS, write rediss://",
        };
        anyhow!("lost the connection to {} ({why}){advice}", self.endpoint)
    }
}

impl Server {
    pub fn connect(endpoint: Endpoint) -> Result<Self> {
        Ok(Self { nodes: vec![Node::connect(endpoint)?], owners: HashMap::new() })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.nodes[0].endpoint
    }

    pub fn call<T: FromRedisValue>(&mut self, request: Request) -> Result<T> {
        parse(self.each(&[request])?.remove(0))
    }

    /// Asks the node that the URL names.
    pub fn ask<T: FromRedisValue>(&mut self, command: &str, words: impl ToRedisArgs) -> Result<T> {
        self.call(Request::keyless(command, words))
    }

    /// Sends all before it waits for any, so that nodes work side by side.
    pub fn each(&mut self, requests: &[Request]) -> Result<Vec<Reply>> {
        let owners: Vec<_> = requests.iter().map(|request| self.owner(request)).collect();
        for (index, node) in self.nodes.iter_mut().enumerate() {
            let own = requests.iter().zip(&owners).filter(|(_, owner)| **owner == index);
            match &own.map(|(request, _)| &request.bytes[..]).collect::<Vec<_>>()[..] {
                [] => {}
                [only] => node.send(only)?,
                several => node.send(&several.concat())?,
            }
        }
        let replies = (requests.iter().zip(owners))
            .map(|(request, owner)| self.nodes[owner].receive(request.replies))
            .collect::<Result<Vec<_>>>()?;
        requests.iter().zip(replies).map(|(request, reply)| self.follow(request, reply)).collect()
    }

    fn owner(&self, request: &Request) -> usize {
        request.slot.and_then(|slot| self.owners.get(&slot).copied()).unwrap_or(0)
    }

    /// Takes a request wherever the cluster sends it.
    fn follow(&mut self, request: &Request, mut reply: Reply) -> Result<Reply> {
        for _ in 0..MAX_ATTEMPTS {
            let (Err(refusal), Some(slot)) = (&reply, request.slot) else { break };
            let (index, is_asking) = match refusal.text().split(' ').collect::<Vec<_>>()[..] {
                ["MOVED", _, address] => {
                    let index = self.node_at(address)?;
                    self.owners.insert(slot, index);
                    (index, false)
                }
                ["ASK", _, address] => (self.node_at(address)?, true),
                ["TRYAGAIN", ..] => {
                    std::thread::sleep(PAUSE);
                    (self.owner(request), false)
                }
                _ => break,
            };
            let node = &mut self.nodes[index];
            if is_asking {
                node.send(&redis::cmd("ASKING").get_packed_command())?;
            }
            node.send(&request.bytes)?;
            reply = node.receive(request.replies + usize::from(is_asking))?;
        }
        Ok(reply)
    }

    fn node_at(&mut self, address: &str) -> Result<usize> {
        let place =
            address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = place.ok_or_else(|| anyhow!("the cluster named a node as {address}"))?;
        let endpoint = self.endpoint().at(host, port);
        let name = endpoint.to_string();
        if let Some(known) = self.nodes.iter().position(|node| node.endpoint.to_string() == name) {
            return Ok(known);
        }
        self.nodes.push(Node::connect(endpoint)?);
        Ok(self.nodes.len() - 1)
    }
}
