//! One open connection: writing operations to it, and reading their replies.

use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use redis::{FromRedisValue, Parser, Value};
use rustls::StreamOwned;
use socket2::SockRef;

use super::address::Address;
use super::operation::{Effect, Operation};
use super::reply::{Failure, parse};
use super::stream::{Interrupter, Source, Stream, connect_tcp, is_signal_to_ignore};
use super::tls::{self, Tls};
use crate::error::{Error, ErrorKind, Outcome, Result};

const ASKING: &[u8] = b"*1\r\n$6\r\nASKING\r\n";

/// An operation on its way to a node.
#[derive(Clone, Copy)]
pub(super) struct Outgoing<'a> {
    pub operation: &'a Operation,
    /// Whether it follows an `ASK` redirection, and so needs `ASKING` before it.
    pub is_asking: bool,
}

impl<'a> From<&'a Operation> for Outgoing<'a> {
    fn from(operation: &'a Operation) -> Self {
        Self { operation, is_asking: false }
    }
}

impl<'a> Outgoing<'a> {
    fn parts(self) -> [&'a [u8]; 2] {
        [if self.is_asking { ASKING } else { &[] }, &self.operation.bytes]
    }
}

/// A connection to one server. Dropping it sends nothing, so a forked child can drop its parent's.
pub(super) struct Connection {
    pub address: Address,
    stream: Box<dyn Stream>,
    parser: Parser,
    timeout: Option<Duration>,
    is_tls: bool,
    has_answered: bool,
    /// How many bytes of the latest batch were written. What lies beyond cannot have been applied.
    written: usize,
    /// Why the connection can no longer be used.
    broken: Option<Error>,
}

impl Connection {
    /// Connects without logging in. `timeout` also applies to reads and writes until it is changed.
    pub fn open(address: &Address, tls: Option<&Tls>, timeout: Duration) -> Result<Self> {
        let failed =
            |why| Error::new(ErrorKind::Connection, format!("cannot connect to {address}: {why}"));
        let stream: Box<dyn Stream> = match address {
            Address::Unix(path) => Box::new(UnixStream::connect(path).map_err(failed)?),
            Address::Tcp(host, port) => {
                let stream = connect_tcp(host, *port, timeout).map_err(failed)?;
                match tls {
                    Some(tls) => Box::new(StreamOwned::new(tls.session(host)?, stream)),
                    None => Box::new(stream),
                }
            }
        };
        let mut connection = Self {
            address: address.clone(),
            stream,
            parser: Parser::new(),
            timeout: None,
            is_tls: tls.is_some(),
            has_answered: false,
            written: 0,
            broken: None,
        };
        connection.set_timeout(timeout).map(|()| connection)
    }

    pub fn set_timeout(&mut self, timeout: Duration) -> Result<()> {
        if self.timeout.replace(timeout) == Some(timeout) {
            return Ok(());
        }
        let descriptor = self.stream.descriptor();
        let socket = SockRef::from(&descriptor);
        let set =
            socket.set_read_timeout(Some(timeout)).and(socket.set_write_timeout(Some(timeout)));
        set.map_err(|why| self.lost(&why))
    }

    pub fn interrupter(&self) -> Result<Interrupter> {
        let descriptor = self.stream.descriptor().try_clone_to_owned();
        Ok(Interrupter(descriptor.map_err(|why| self.lost(&why))?.into()))
    }

    /// Frees the memory that a large reply has left behind. No reply may be due.
    pub fn release_buffer(&mut self) {
        self.parser = Parser::new();
    }

    pub fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    /// Returns whether an idle connection is still open. Servers close those after their `timeout`,
    /// and a write that finds that out only afterwards would have an unknown outcome.
    pub fn is_still_open(&self) -> bool {
        let (descriptor, mut byte) = (self.stream.descriptor(), [MaybeUninit::uninit()]);
        let flags = libc::MSG_PEEK | libc::MSG_DONTWAIT;
        let peeked = SockRef::from(&descriptor).recv_with_flags(&mut byte, flags);
        peeked.is_err_and(|why| why.kind() == io::ErrorKind::WouldBlock)
    }

    /// Sends one operation and waits for its reply.
    pub fn call<T: FromRedisValue>(&mut self, operation: &Operation) -> Result<T> {
        let batch = [operation.into()];
        self.write(&batch);
        parse(self.read(&batch).remove(0).map_err(|failure| failure.error))
    }

    /// Writes a batch. If that fails, [`Self::read`] reports it for each operation.
    pub fn write(&mut self, batch: &[Outgoing]) {
        let joined;
        let bytes = match batch {
            [only] if !only.is_asking => &only.operation.bytes,
            _ => {
                joined = batch.iter().flat_map(|it| it.parts()).collect::<Vec<_>>().concat();
                &joined
            }
        };
        self.written = 0;
        while self.broken.is_none() && self.written < bytes.len() {
            match self.stream.write(&bytes[self.written..]) {
                Ok(0) => self.broken = Some(self.lost(&io::ErrorKind::WriteZero.into())),
                Ok(len) => self.written += len,
                Err(why) if is_signal_to_ignore(&why) => {}
                Err(why) => self.broken = Some(self.lost(&why)),
            }
        }
        if self.broken.is_none() {
            self.broken = self.stream.flush().err().map(|why| self.lost(&why));
        }
    }

    /// Reads the replies to the batch that was written last.
    pub fn read(&mut self, batch: &[Outgoing]) -> Vec<Result<Value, Failure>> {
        let mut end = 0;
        let read_one = |outgoing: &Outgoing| {
            end += outgoing.parts().iter().map(|part| part.len()).sum::<usize>();
            let reply = self.read_operation(*outgoing).unwrap_or_else(|lost| {
                let outcome =
                    if end <= self.written { Outcome::Unknown } else { Outcome::NotApplied };
                Err(lost.with_outcome(outcome).into())
            });
            reply.map_err(|failure| match outgoing.operation.effect {
                Effect::Read => {
                    Failure { error: failure.error.with_outcome(Outcome::NotApplied), ..failure }
                }
                Effect::RepeatableWrite | Effect::Write => failure,
            })
        };
        batch.iter().map(read_one).collect()
    }

    /// Returns the first error among an operation's replies, or else the last reply. The outer
    /// error means that the connection is broken.
    fn read_operation(&mut self, outgoing: Outgoing) -> Result<Result<Value, Failure>> {
        let asking = if outgoing.is_asking { self.read_reply()?.err() } else { None };
        let mut reply = self.read_reply()?;
        if let (Err(failure), 2..) = (&reply, outgoing.operation.replies) {
            // The server refused `MULTI`, so it runs the transaction's commands one by one.
            reply = Err(failure.error.clone().with_outcome(Outcome::Unknown).into());
        }
        for _ in 1..outgoing.operation.replies {
            reply = reply.and(self.read_reply()?);
        }
        Ok(reply.map_err(|failure| asking.unwrap_or(failure)))
    }

    fn read_reply(&mut self) -> Result<Result<Value, Failure>> {
        if let Some(error) = &self.broken {
            return Err(error.clone());
        }
        let mut source = Source { stream: &mut *self.stream, failure: None };
        match self.parser.parse_value(&mut source) {
            Ok(value) => {
                self.has_answered = true;
                Ok(Failure::in_reply(&value, &self.address).map_or(Ok(value), Err))
            }
            Err(unparsed) => {
                let why = source.failure.unwrap_or_else(|| io::Error::other(unparsed));
                Err(self.broken.insert(self.lost(&why)).clone())
            }
        }
    }

    fn lost(&self, why: &io::Error) -> Error {
        let address = &self.address;
        if let Some(cause) = tls::describe_failure(why).filter(|_| !self.has_answered) {
            return Error::new(ErrorKind::Tls, format!("TLS with {address} failed: {cause}"));
        }
        let (kind, why) = match why.kind() {
            io::ErrorKind::Interrupted => {
                return Error::new(ErrorKind::Interrupted, "the call was interrupted");
            }
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => {
                (ErrorKind::Timeout, "it did not answer in time".to_owned())
            }
            _ => (ErrorKind::Connection, why.to_string()),
        };
        let advice = match (self.has_answered, self.is_tls) {
            (true, _) => "",
            (false, true) => {
                "; check that it speaks TLS, and whether it needs a client certificate"
            }
            (false, false) => "; if it speaks TLS, write rediss://",
        };
        Error::new(kind, format!("lost the connection to {address} ({why}){advice}"))
    }
}
