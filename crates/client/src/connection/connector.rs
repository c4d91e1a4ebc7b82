//! Opening a connection and logging in.

use std::time::Duration;

use redis::{FromRedisValue, ParsingError, Value};

use super::address::Address;
use super::operation::{NO_ARGUMENTS, Operation};
use super::options::Options;
use super::reply::ReplyMap;
use super::socket::Connection;
use super::tls::Tls;
use super::url::{Credentials, Entry, ParsedUrl};
use crate::error::{ErrorKind, Result, fail};
use crate::text::one_line;

/// Everything that is needed to open a connection to any server of one client.
#[derive(Clone)]
pub(super) struct Connector {
    pub url: ParsedUrl,
    pub options: Options,
    /// Whether a cluster's replica is to answer reads itself, and not send them to its primary.
    pub reads_from_replica: bool,
    tls: Option<Tls>,
}

/// What a server says of itself in reply to `HELLO`, which needs no permission.
pub(super) struct Greeting(ReplyMap);

impl FromRedisValue for Greeting {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        ReplyMap::from_redis_value(value).map(Self)
    }
}

impl Greeting {
    /// Returns an empty greeting for a server or a proxy that does not know `HELLO`.
    pub fn of(connection: &mut Connection) -> Result<Self> {
        match connection.call(&Operation::keyless("HELLO", 2)) {
            Err(why) if connection.is_broken() || why.kind() == ErrorKind::Authentication => {
                Err(why)
            }
            fields => Ok(Self(fields.unwrap_or_default())),
        }
    }

    fn says(&self, field: &str, value: &str) -> bool {
        self.0.get::<String>(field).is_some_and(|given| given == value)
    }

    pub fn is_cluster(&self) -> bool {
        self.says("mode", "cluster")
    }

    pub fn is_sentinel(&self) -> bool {
        self.says("mode", "sentinel")
    }

    pub fn is_replica(&self) -> bool {
        self.says("role", "replica")
    }
}

impl Connector {
    pub fn new(url: &str, options: &Options) -> Result<Self> {
        let url = ParsedUrl::parse(url)?;
        if options.connect_timeout.is_zero() || options.reply_timeout.is_zero() {
            fail!(InvalidArgument, "a timeout must be longer than zero");
        }
        let tls = Tls::new(&url, &options.tls)?;
        Ok(Self { url, options: options.clone(), reads_from_replica: false, tls })
    }

    /// Opens a connection on which nothing has been sent yet.
    pub fn open(&self, address: &Address, timeout: Duration) -> Result<Connection> {
        Connection::open(address, self.tls.as_ref(), timeout)
    }

    /// Opens a connection that is ready for commands. `timeout` applies until it is changed.
    pub fn connect(&self, address: &Address, timeout: Duration) -> Result<(Connection, Greeting)> {
        let mut connection = self.open(address, timeout)?;
        let logged_in = log_in(&mut connection, &self.url.credentials);
        // A Sentinel seldom has the servers' password, and its being a Sentinel is the better message.
        let greeting = Greeting::of(&mut connection);
        if greeting.as_ref().is_ok_and(Greeting::is_sentinel) {
            return self.refuse_sentinel(&mut connection);
        }
        let greeting = logged_in.and(greeting)?;
        if greeting.is_replica() && matches!(self.url.entry, Entry::Sentinels(_)) {
            fail!(Unavailable, "the Sentinels name {address} as the primary, but it is a replica");
        }
        if self.url.database != 0 {
            connection.call::<()>(&Operation::keyless("SELECT", self.url.database))?;
        }
        if self.reads_from_replica {
            connection.call::<()>(&Operation::keyless("READONLY", NO_ARGUMENTS))?;
        }
        Ok((connection, greeting))
    }

    /// Fails with the URL that the user should have written.
    fn refuse_sentinel<T>(&self, sentinel: &mut Connection) -> Result<T> {
        let (services, address) = (watched_services(sentinel), &sentinel.address);
        let scheme = if self.tls.is_some() { "rediss" } else { "redis" };
        let (service, choice) = match &services[..] {
            [only] => (only.as_str(), String::new()),
            [] => ("SERVICE", String::new()),
            several => ("SERVICE", format!(", where SERVICE is one of {}", several.join(", "))),
        };
        fail!(
            InvalidArgument,
            "{address} is a Sentinel, which holds no data; write \
             {scheme}+sentinel://{address}/{service}{choice}"
        )
    }
}

/// Returns the names of the services that a Sentinel watches, if it tells them.
pub(super) fn watched_services(sentinel: &mut Connection) -> Vec<String> {
    let services = sentinel.call::<Vec<ReplyMap>>(&Operation::keyless("SENTINEL", "MASTERS"));
    let names = services.into_iter().flatten().filter_map(|it| it.get::<String>("name"));
    names.map(|name| one_line(&name)).collect()
}

/// Sends `AUTH`, unless there are no credentials.
pub(super) fn log_in(connection: &mut Connection, credentials: &Credentials) -> Result<()> {
    if credentials.is_empty() {
        return Ok(());
    }
    // A user who has no password logs in with any.
    let password = credentials.password.as_deref().unwrap_or_default();
    match connection.call(&Operation::keyless("AUTH", (&credentials.user, password))) {
        Err(_) if !connection.is_broken() => {
            fail!(Authentication, "{} refused the URL's user or password", connection.address)
        }
        outcome => outcome,
    }
}
