//! A connection whose methods panic on anything unexpected, so that tests read as commands.

use std::collections::HashMap;

use redis::{Cmd, Connection, FromRedisValue, RedisResult, ToRedisArgs, Value};

use crate::wait_until;

/// A command: text that is split at spaces, or such text followed by arguments as they are.
pub trait Words {
    fn command(&self) -> Cmd;
}

impl Words for &str {
    fn command(&self) -> Cmd {
        let mut command = Cmd::new();
        self.split_whitespace().for_each(|word| _ = command.arg(word));
        command
    }
}

impl Words for String {
    fn command(&self) -> Cmd {
        self.as_str().command()
    }
}

impl<W: Words, A: ToRedisArgs> Words for (W, A) {
    fn command(&self) -> Cmd {
        let mut command = self.0.command();
        command.arg(&self.1);
        command
    }
}

/// The pairs that `SCANDUMP` gave, without the closing one.
pub type Dump = Vec<(i64, Vec<u8>)>;

/// Formats a reply in one line, such as `[1 0 -ERR filter is full]`.
pub fn text(value: &Value) -> String {
    let list = |parts: Vec<String>| format!("[{}]", parts.join(" "));
    match value {
        Value::Nil => "nil".to_owned(),
        Value::Okay => "OK".to_owned(),
        Value::Int(number) => number.to_string(),
        Value::Double(number) => number.to_string(),
        Value::Boolean(truth) => truth.to_string(),
        Value::SimpleString(text) | Value::VerbatimString { text, .. } => text.clone(),
        Value::BulkString(bytes) => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => bytes.escape_ascii().to_string(),
        },
        Value::Array(values) | Value::Set(values) => list(values.iter().map(text).collect()),
        Value::Map(pairs) => list(pairs.iter().map(|(k, v)| text(k) + ": " + &text(v)).collect()),
        Value::ServerError(error) => {
            format!("-{} {}", error.code(), error.details().unwrap_or("")).trim_end().to_owned()
        }
        other => format!("{other:?}"),
    }
}

pub struct Client(pub Connection);

impl Client {
    pub fn connect(url: &str) -> Self {
        Self(redis::Client::open(url).and_then(|it| it.get_connection()).expect("a connection"))
    }

    pub(crate) fn is_ready(port: u16) -> bool {
        let connection =
            redis::Client::open(("127.0.0.1", port)).and_then(|it| it.get_connection());
        let info =
            connection.and_then(|mut it| "INFO persistence".command().query::<String>(&mut it));
        info.is_ok_and(|info| !info.contains("\nloading:1"))
    }

    /// Sends a command. An error reply is returned as a value, and only a broken connection is an `Err`.
    pub fn try_call(&mut self, words: impl Words) -> RedisResult<Value> {
        redis::ConnectionLike::req_command(&mut self.0, &words.command())
    }

    #[track_caller]
    pub fn call(&mut self, words: impl Words) -> Value {
        self.try_call(words).expect("a reply")
    }

    /// Sends a command, and returns the reply as [`text`].
    #[track_caller]
    pub fn say(&mut self, words: impl Words) -> String {
        text(&self.call(words))
    }

    /// Sends commands in one write, without reading their replies. If they are short, the server
    /// runs them with nothing else in between.
    pub fn send<W: Words>(&mut self, commands: impl IntoIterator<Item = W>) {
        let packed: Vec<_> =
            commands.into_iter().map(|it| it.command().get_packed_command()).collect();
        self.0.send_packed_command(&packed.concat()).expect("a connection");
    }

    /// Reads the next reply as [`text`], or returns "closed" if the connection has ended.
    pub fn receive(&mut self) -> String {
        self.0.recv_response().map_or_else(|_| "closed".to_owned(), |reply| text(&reply))
    }

    #[track_caller]
    pub fn get<T: FromRedisValue>(&mut self, words: impl Words) -> T {
        let command = words.command();
        command.query(&mut self.0).unwrap_or_else(|why| {
            let packed = command.get_packed_command();
            panic!("{why}, from {}", packed[..packed.len().min(200)].escape_ascii())
        })
    }

    /// Runs a command that must not fail.
    #[track_caller]
    pub fn run(&mut self, words: impl Words) {
        self.get::<Value>(words);
    }

    #[track_caller]
    pub fn ok(&mut self, words: impl Words) {
        assert_eq!(self.say(words), "OK");
    }

    #[track_caller]
    pub fn int(&mut self, words: impl Words) -> i64 {
        self.get(words)
    }

    /// Runs a command whose reply must be an error that contains `cause`.
    #[track_caller]
    pub fn fails(&mut self, words: impl Words, cause: &str) {
        let reply = self.say(words);
        assert!(reply.starts_with('-') && reply.contains(cause), "wanted {cause:?}, got {reply:?}");
    }

    /// Sends `items` in batches to a command that answers for each, and counts the true answers.
    #[track_caller]
    pub fn trues<I: ToRedisArgs>(&mut self, command: &str, items: &[I]) -> usize {
        let mut trues = 0;
        for batch in items.chunks(5000) {
            trues += self.get::<Vec<i64>>((command, batch)).iter().filter(|&&it| it == 1).count();
        }
        trues
    }

    /// Returns a reply that is a map, with every value as [`text`].
    #[track_caller]
    pub fn fields(&mut self, words: impl Words) -> HashMap<String, String> {
        let map: HashMap<String, Value> = self.get(words);
        map.into_iter().map(|(name, value)| (name, text(&value))).collect()
    }

    /// Returns one numeric field of a map.
    #[track_caller]
    pub fn field(&mut self, words: impl Words, name: &str) -> f64 {
        self.fields(words)[name].parse().expect("a number")
    }

    /// Returns one field of `INFO`, or empty text if there is no such field.
    pub fn info(&mut self, field: &str) -> String {
        let is_ours = field.starts_with("bf_");
        if is_ours {
            // The module's gauges count a flushed value until the server has freed it, which
            // Valkey does in the background by default.
            wait_until("flushed values are freed", || self.info("lazyfree_pending_objects") == "0");
        }
        let info: String = self.get(if is_ours { "INFO bf" } else { "INFO" });
        let value = info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn info_number(&mut self, field: &str) -> i64 {
        self.info(field).parse().unwrap_or_else(|_| panic!("no number for {field} in INFO"))
    }

    pub fn is_valkey(&mut self) -> bool {
        !self.info("valkey_version").is_empty()
    }

    /// Returns whether the server has the features of this Redis version. Valkey reports 7.2.
    pub fn is_at_least(&mut self, major: u32, minor: u32) -> bool {
        let version = self.info("redis_version");
        let mut parts = version.split('.').map(|part| part.parse::<u32>().expect("a version"));
        (parts.next(), parts.next()) >= (Some(major), Some(minor))
    }

    /// Returns a setting's name in `CONFIG`, or `None` where modules have no settings.
    pub fn setting(&mut self, name: &str) -> Option<String> {
        let prefix = if self.is_at_least(8, 0) { "" } else { "bf." };
        self.is_at_least(7, 0).then(|| format!("{prefix}{name}"))
    }

    /// Returns the server's clock, in Unix milliseconds.
    pub fn now_ms(&mut self) -> u64 {
        let (seconds, microseconds): (u64, u64) = self.get("TIME");
        seconds * 1000 + microseconds / 1000
    }

    /// Returns exactly when the key expires, in Unix milliseconds.
    pub fn expiry(&mut self, key: &str) -> Option<u64> {
        if self.is_at_least(7, 0) {
            return self.int(("PEXPIRETIME", key)).try_into().ok();
        }
        loop {
            let (before, left) = (self.now_ms(), self.int(("PTTL", key)));
            if self.now_ms() == before {
                return u64::try_from(left).ok().map(|left| before + left);
            }
        }
    }

    pub fn digest(&mut self) -> String {
        self.get("DEBUG DIGEST")
    }

    pub fn digest_of(&mut self, key: &str) -> String {
        self.say(("DEBUG DIGEST-VALUE", key))
    }

    #[track_caller]
    pub fn scandump(&mut self, prefix: &str, key: &str) -> Dump {
        let mut dump = Dump::new();
        loop {
            let iterator = dump.last().map_or(0, |chunk| chunk.0);
            match self.get(((format!("{prefix}.SCANDUMP"), key), iterator)) {
                (0, _) => return dump,
                (iterator, bytes) => dump.push((iterator, Option::expect(bytes, "a chunk"))),
            }
        }
    }

    pub fn loadchunk(&mut self, prefix: &str, key: &str, chunk: &(i64, Vec<u8>)) -> String {
        self.say((((format!("{prefix}.LOADCHUNK"), key), chunk.0), &chunk.1))
    }

    #[track_caller]
    pub fn load(&mut self, prefix: &str, key: &str, dump: &[(i64, Vec<u8>)]) {
        dump.iter().for_each(|chunk| assert_eq!(self.loadchunk(prefix, key, chunk), "OK"));
    }

    /// Waits until no save or AOF rewrite is running or scheduled.
    pub fn wait_for_children(&mut self) {
        let busy = ["aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"];
        wait_until("the children are done", || busy.iter().all(|field| self.info(field) == "0"));
    }

    pub fn rewrite_aof(&mut self) {
        self.wait_for_children();
        self.run("BGREWRITEAOF");
        self.wait_for_children();
        assert_eq!(self.info("aof_last_bgrewrite_status"), "ok");
    }
}
