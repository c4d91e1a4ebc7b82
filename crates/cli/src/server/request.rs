//! Commands, encoded and addressed, and what a server can answer.

use std::fmt;

use redis::{Cmd, FromRedisValue, ToRedisArgs, Value, cmd};

const SLOTS: u16 = 16384;

/// Of all the bytes, whatever braces they have.
pub fn plain_slot(bytes: &[u8]) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(bytes) % SLOTS
}

/// A key's place in a cluster.
fn slot(key: &[u8]) -> u16 {
    let after_brace = memchr::memchr(b'{', key).map(|at| &key[at + 1..]);
    let tag = after_brace.and_then(|rest| Some(&rest[..memchr::memchr(b'}', rest)?]));
    plain_slot(tag.filter(|tag| !tag.is_empty()).unwrap_or(key))
}

/// One command or one transaction, so that a node which redirects it has done none of it.
pub struct Request {
    /// None for the node that the URL names.
    pub(super) slot: Option<u16>,
    pub(super) bytes: Vec<u8>,
    pub(super) replies: usize,
}

impl Request {
    /// `command` is the words before the key, such as `MEMORY USAGE`.
    pub fn new(command: &str, key: &[u8], arguments: impl ToRedisArgs) -> Self {
        let bytes = words(command).arg(key).arg(arguments).get_packed_command();
        Self { slot: Some(slot(key)), bytes, replies: 1 }
    }

    pub fn bare(command: &str, key: &[u8]) -> Self {
        Self::new(command, key, None::<u8>)
    }

    pub fn keyless(command: &str, arguments: impl ToRedisArgs) -> Self {
        Self { slot: None, bytes: words(command).arg(arguments).get_packed_command(), replies: 1 }
    }

    /// Of commands on one slot. Its reply is the list of theirs.
    pub fn transaction<const N: usize>(commands: [Self; N]) -> Self {
        let mut bytes = cmd("MULTI").get_packed_command();
        commands.iter().for_each(|command| bytes.extend(&command.bytes));
        bytes.extend(cmd("EXEC").get_packed_command());
        Self { slot: commands[0].slot, bytes, replies: N + 2 }
    }
}

fn words(command: &str) -> Cmd {
    let mut words = Cmd::new();
    command.split(' ').for_each(|word| _ = words.arg(word));
    words
}

pub type Reply = Result<Value, Refusal>;

pub fn parse<T: FromRedisValue>(reply: Reply) -> anyhow::Result<T> {
    T::from_redis_value(reply?).map_err(|_| anyhow::anyhow!("the server's reply is unexpected"))
}

/// An error reply.
#[derive(Debug)]
pub struct Refusal(String);

impl Refusal {
    /// The reply itself, or the first error in a transaction's.
    pub(super) fn find(reply: &Value) -> Option<Self> {
        match reply {
            Value::ServerError(error) => {
                let text = format!("{} {}", error.code(), error.details().unwrap_or_default());
                Some(Self(text.trim_end().to_owned()))
            }
            Value::Array(replies) => replies.iter().find_map(Self::find),
            _ => None,
        }
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    pub fn is_unknown_command(&self) -> bool {
        self.0.starts_with("ERR unknown command")
    }

    /// Whether a failure is the server's answer, and says this.
    pub fn says(failure: &anyhow::Error, words: &str) -> bool {
        failure.downcast_ref::<Self>().is_some_and(|refusal| refusal.0.contains(words))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let text = self.0.trim_start_matches("ERR ");
        if self.is_unknown_command() {
            // The rest of that error quotes the arguments.
            let command = text.split(", with args").next().unwrap_or(text);
            write!(out, "{command}; is Bloomline loaded on this server?")
        } else if text.starts_with("NOAUTH") {
            out.write_str("the server needs a password; write redis://USER:PASSWORD@HOST")
        } else if text == "not found" {
            out.write_str("the key does not exist")
        } else if text == "not ready" {
            out.write_str("the key is not ready: its first load has not been committed")
        } else {
            out.write_str(text)
        }
    }
}

impl std::error::Error for Refusal {}
