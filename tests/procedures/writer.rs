//! A client that writes throughout a procedure, and knows what was acknowledged.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use harness::{Words, text, wait_until};
use redis::{ConnectionLike, RedisResult, Value};

/// The commands that create, write and check one key. In them `@` is a hash tag, `#` an item's number and `%` the number of its hundred.
#[derive(Clone, Copy)]
pub struct Key {
    reserve: Option<&'static str>,
    add: &'static str,
    proof: Proof,
}

#[derive(Clone, Copy)]
enum Proof {
    /// A command whose reply is not 0 for an item that was added.
    Each(&'static str),
    /// A command whose reply counts the adds, in a list of one or under this name.
    Total(&'static str, Option<&'static str>),
}

const fn key(reserve: &'static str, add: &'static str, proof: Proof) -> Key {
    Key { reserve: Some(reserve), add, proof }
}

use Proof::{Each, Total};

const BLOOM: Key = key("BF.RESERVE @b 1e-9 10", "BF.ADD @b #", Each("BF.EXISTS @b #"));
const CUCKOO: Key = key("CF.RESERVE @c 100000", "CF.ADD @c #", Each("CF.EXISTS @c #"));
/// Keys that adds create as they go, from the settings of whichever server is the primary.
const IMPLICIT: Key =
    Key { reserve: None, add: "BF.ADD @new% #", proof: Each("BF.EXISTS @new% #") };
const IMPLICIT_CUCKOO: Key =
    Key { reserve: None, add: "CF.ADD @cuckoo% #", proof: Each("CF.EXISTS @cuckoo% #") };

/// A key for each of RedisBloom's types.
#[rustfmt::skip]
pub const REDISBLOOM: [Key; 7] = [
    BLOOM, CUCKOO, IMPLICIT, IMPLICIT_CUCKOO,
    key("CMS.INITBYDIM @m 50000 3", "CMS.INCRBY @m # 1", Each("CMS.QUERY @m #")),
    key("TOPK.RESERVE @k 5", "TOPK.ADD @k often", Total("TOPK.COUNT @k often", None)),
    key("TDIGEST.CREATE @t", "TDIGEST.ADD @t #", Total("TDIGEST.INFO @t", Some("Observations"))),
];

/// A key for each kind of filter that only Bloomline has.
const NATIVE_ONLY: [Key; 3] = [
    key("CF.RESERVE @n 10 ERROR 1e-9", "CF.ADD @n #", Each("CF.EXISTS @n #")),
    key("CBF.RESERVE @u 1e-9 50000", "CBF.ADD @u #", Each("CBF.EXISTS @u #")),
    key("WBF.RESERVE @w 1e-9 100 3600", "WBF.ADD @w #", Each("WBF.EXISTS @w #")),
];

pub fn every_family() -> Vec<Key> {
    [&REDISBLOOM[..], &NATIVE_ONLY].concat()
}

/// A hash tag for each third of a cluster's slots.
const TAGS: [&str; 3] = ["{b}", "{c}", "{a}"];

fn command(template: &str, item: usize) -> redis::Cmd {
    let tagged = template.replace('@', TAGS[item % TAGS.len()]);
    tagged.replace('#', &item.to_string()).replace('%', &(item / 100).to_string()).command()
}

pub type Connection = Box<dyn ConnectionLike + Send>;

pub fn connect_to(port: u16) -> RedisResult<Connection> {
    Ok(Box::new(redis::Client::open(("127.0.0.1", port))?.get_connection()?))
}

pub struct Writer<'a> {
    keys: &'a [Key],
    /// Finds the primary, again after each error.
    connect: &'a (dyn Fn() -> RedisResult<Connection> + Sync),
    /// Every key has acknowledged each item below this.
    acknowledged: AtomicUsize,
    done: AtomicBool,
}

impl<'a> Writer<'a> {
    /// Creates the keys, and writes to them while `procedure` runs.
    pub fn during(
        keys: &'a [Key],
        connect: &'a (dyn Fn() -> RedisResult<Connection> + Sync),
        procedure: impl FnOnce(&Self),
    ) -> Self {
        let mut connection = connect().unwrap();
        for reserve in keys.iter().filter_map(|key| key.reserve) {
            (0..TAGS.len()).for_each(|tag| command(reserve, tag).exec(&mut *connection).unwrap());
        }
        let writer = Self { keys, connect, acknowledged: 0.into(), done: false.into() };
        std::thread::scope(|scope| {
            scope.spawn(|| writer.write(connection));
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                writer.goes_on();
                procedure(&writer);
                writer.goes_on();
            }));
            writer.done.store(true, SeqCst);
            outcome.unwrap_or_else(|panic| resume_unwind(panic));
        });
        writer
    }

    /// Repeats each add until it is acknowledged, as a client would.
    fn write(&self, mut connection: Connection) {
        for item in 0.. {
            for key in self.keys {
                while command(key.add, item).exec(&mut *connection).is_err() {
                    if self.done.load(SeqCst) {
                        return;
                    }
                    std::thread::sleep(Duration::from_millis(10));
                    connection = (self.connect)().unwrap_or(connection);
                }
            }
            self.acknowledged.store(item + 1, SeqCst);
            if self.done.load(SeqCst) {
                return;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Waits for more acknowledgements, and returns the number of items so far.
    pub fn goes_on(&self) -> usize {
        let goal = self.acknowledged.load(SeqCst) + 30;
        wait_until("the writer goes on", || self.acknowledged.load(SeqCst) >= goal);
        self.acknowledged.load(SeqCst)
    }

    pub fn assert_nothing_is_missing(&self) {
        self.assert_holds(&mut *(self.connect)().unwrap(), self.acknowledged.load(SeqCst));
    }

    /// Checks that a server has the first `items` items.
    pub fn assert_holds(&self, server: &mut dyn ConnectionLike, items: usize) {
        let mut ask = |template, item| command(template, item).query::<Value>(server).unwrap();
        let number = |reply: &str| reply.trim_matches(['[', ']']).parse::<usize>().unwrap();
        for key in self.keys {
            match key.proof {
                Each(query) => (0..items).for_each(|item| {
                    assert!(number(&text(&ask(query, item))) > 0, "{query}: {item} of {items}");
                }),
                Total(query, field) => {
                    for tag in 0..TAGS.len() {
                        let reply = text(&ask(query, tag));
                        let rest = field.map_or(&*reply, |it| reply.split_once(it).unwrap().1);
                        let total = number(rest.split_whitespace().next().unwrap());
                        assert!(
                            total >= (tag..items).step_by(TAGS.len()).len(),
                            "{query}: {reply}"
                        );
                    }
                }
            }
        }
    }
}
