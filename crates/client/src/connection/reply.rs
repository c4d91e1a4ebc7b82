//! What a server can answer. This is the only place that looks at the text of an error reply.

use std::collections::HashMap;

use redis::{FromRedisValue, ParsingError, ServerError, Value};

use super::address::Address;
use crate::error::{Error, ErrorKind, Outcome, Result};
use crate::text::one_line;

/// The result of one operation.
pub type Reply = Result<Value>;

/// Converts a reply to the type that the caller expects.
pub fn parse<T: FromRedisValue>(reply: Reply) -> Result<T> {
    T::from_redis_value(reply?)
        .map_err(|_| Error::new(ErrorKind::InvalidData, "the server's reply is unexpected"))
}

/// An error, with the node to which a cluster sends the operation on.
#[derive(Clone)]
pub(super) struct Failure {
    pub error: Error,
    pub redirect: Option<Redirect>,
}

#[derive(Clone)]
pub(super) enum Redirect {
    /// The slot belongs to this node from now on.
    Moved(Address),
    /// The slot is being migrated, and this node has the key.
    Ask(Address),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, redirect: None }
    }
}

impl Failure {
    /// Returns the failure in a reply from `node`: the reply itself, or the first error in a list.
    pub fn in_reply(reply: &Value, node: &Address) -> Option<Self> {
        match reply {
            Value::ServerError(error) => {
                Some(Self { error: classify(error), redirect: redirect(error, node) })
            }
            Value::Array(parts) => {
                let first = parts.iter().find_map(|part| Self::in_reply(part, node))?;
                Some(first.error.after_writes().into())
            }
            _ => None,
        }
    }
}

fn redirect(error: &ServerError, node: &Address) -> Option<Redirect> {
    let (host, port) = error.details()?.split_once(' ')?.1.rsplit_once(':')?;
    let target = node.peer(host, port.parse().ok()?);
    match error.code() {
        "MOVED" => Some(Redirect::Moved(target)),
        "ASK" => Some(Redirect::Ask(target)),
        _ => None,
    }
}

fn classify(error: &ServerError) -> Error {
    let whole = one_line(&format!("{} {}", error.code(), error.details().unwrap_or_default()));
    let text = whole.trim_end().trim_start_matches("ERR ");
    let kind = match error.code() {
        "NOAUTH" => {
            let message = "the server needs a password; write redis://USER:PASSWORD@HOST";
            return Error::new(ErrorKind::Authentication, message);
        }
        "WRONGPASS" => ErrorKind::Authentication,
        "NOPERM" => ErrorKind::Permission,
        "MOVED" | "ASK" | "TRYAGAIN" | "CLUSTERDOWN" | "LOADING" | "MASTERDOWN" | "BUSY"
        | "UNBLOCKED" => ErrorKind::Unavailable,
        "READONLY" => ErrorKind::ReadOnly,
        "WRONGTYPE" => ErrorKind::WrongType,
        "WRONGHASH" => ErrorKind::WrongHash,
        "CLAIMED" => ErrorKind::InProgress,
        "NOCLAIM" | "NOCURSOR" => ErrorKind::Changed,
        "OOM" => ErrorKind::OutOfMemory,
        _ if text.starts_with("unknown command") => {
            // The rest of that error quotes the arguments.
            let command = text.split(", with args").next().unwrap_or(text);
            let message = format!("{command}; is Bloomline loaded on this server?");
            return Error::new(ErrorKind::UnknownCommand, message);
        }
        _ if text.eq_ignore_ascii_case("not found") => {
            return Error::new(ErrorKind::NotFound, "the key does not exist");
        }
        _ if text == "not ready" => {
            let message = "the key is not ready: its first load has not been committed, or it is a \
                           guard that may have lost adds";
            return Error::new(ErrorKind::NotReady, message);
        }
        _ if text.starts_with("filter is still loading") => ErrorKind::NotReady,
        _ if text == "item exists" => ErrorKind::AlreadyExists,
        _ if text.ends_with("key does not exist") => ErrorKind::NotFound,
        _ if text.contains("changed during the dump") => ErrorKind::Changed,
        _ if text.contains("begun already") => ErrorKind::InProgress,
        _ if text.contains("fewer than MINITEMS") => ErrorKind::TooFew,
        _ => ErrorKind::Refused,
    };
    // A bulk add that stops early says how many of its items went in.
    let is_partial = text.contains(" items went in");
    let outcome = if is_partial { Outcome::PartlyApplied } else { Outcome::NotApplied };
    Error::new(kind, text).with_outcome(outcome)
}

/// A reply that is a map, such as that of `BF.STATS`.
#[derive(Default)]
pub struct ReplyMap(HashMap<String, Value>);

impl FromRedisValue for ReplyMap {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        FromRedisValue::from_redis_value(value).map(Self)
    }
}

impl ReplyMap {
    /// Returns a field, or `None` if it is missing or of another type.
    pub fn get<T: FromRedisValue>(&self, name: &str) -> Option<T> {
        T::from_redis_value_ref(self.0.get(name)?).ok()
    }

    /// Returns the first of these fields that the map has.
    pub fn first_of<T: FromRedisValue>(&self, names: &[&str]) -> Option<T> {
        names.iter().find_map(|name| self.get(name))
    }
}

/// The fields of a reply to `INFO`.
pub struct Info(HashMap<String, String>);

impl FromRedisValue for Info {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        let text = String::from_redis_value(value)?;
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        Ok(Self(fields.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()))
    }
}

impl Info {
    /// Returns a field, or an empty text if there is none.
    pub fn get(&self, field: &str) -> &str {
        self.0.get(field).map_or("", String::as_str)
    }

    pub fn is_cluster(&self) -> bool {
        self.get("cluster_enabled") == "1"
    }

    pub fn is_replica(&self) -> bool {
        matches!(self.get("role"), "slave" | "replica")
    }

    /// Returns the numbers of the databases that have keys, in order.
    pub fn databases(&self) -> Vec<i64> {
        let numbers = self.0.keys().filter_map(|field| field.strip_prefix("db")?.parse().ok());
        let mut numbers: Vec<_> = numbers.collect();
        numbers.sort_unstable();
        numbers
    }
}
