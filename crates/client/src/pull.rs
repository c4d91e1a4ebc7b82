//! Downloading the filter that a key holds.

use std::fmt::Display;

use bloomline_core::Filter;
use bloomline_core::base::budget::Unlimited;
use bloomline_core::codec::chunks::ChunkError;
use bloomline_core::codec::payload::Payload;
use bloomline_core::filter::Partial;
use bloomline_core::filter::catalog::{Entry, kind_named};

use crate::connection::{Client, Operation, Reply, parse};
use crate::error::{Error, ErrorKind, Result, fail};
use crate::key_family::KeyFamily;
use crate::progress::{Event, Progress, Stage};
use crate::set::{Set, Shards, Watch};
use crate::text::{counted, quoted};

/// How often a download may begin, if the key keeps being replaced under it.
const MAX_ATTEMPTS: u32 = 10;

impl Client {
    /// Downloads the filter that a key holds, with at least the items that it had when this began.
    ///
    /// If the key is replaced meanwhile, the download starts again. It fails if the new filter has
    /// under half of the old one's items, as when the key has expired and an add has created it again.
    pub fn pull(&self, key: impl AsRef<[u8]>) -> Result<Filter> {
        pull(self, key.as_ref(), &|_| {})
    }
}

/// Does what [`Client::pull`] does, and reports its progress.
pub fn pull(client: &Client, key: &[u8], progress: Progress) -> Result<Filter> {
    let (mut first_count, mut attempts) = (None, 0);
    loop {
        let kind = kind_of_key(client, key)?;
        let (shards, family) = (Shards::new(key, None), KeyFamily::of_filter(kind.family));
        let set = Set { client: client.clone(), shards, family };
        let watch = Watch::begin(&set)?;
        let counts = first_count.get_or_insert(watch.min_items()).zip(watch.min_items());
        if let Some((first, now)) = counts.filter(|(first, now)| *now < first / 2) {
            let (key, first) = (quoted(key), counted(first, "item"));
            fail!(
                Changed,
                "{key} was reset or created again meanwhile: it had {first}, and has {now}"
            );
        }
        attempts += 1;
        match (Download { key, kind, watch, progress }).run() {
            Err(why) if why.kind() == ErrorKind::Changed && attempts < MAX_ATTEMPTS => {}
            outcome => return outcome,
        }
    }
}

fn kind_of_key(client: &Client, key: &[u8]) -> Result<&'static Entry> {
    let type_name: String = client.call(Operation::read_key("TYPE", key))?;
    match (KeyFamily::of_key(key, &type_name)?, kind_named(type_name.as_bytes())) {
        (_, Some(kind)) => Ok(kind),
        (Some(sketch), _) => {
            fail!(WrongType, "{} is a {sketch}, which DUMP and RESTORE move", quoted(key))
        }
        (None, _) => fail!(NotFound, "{} does not exist", quoted(key)),
    }
}

/// Returns the command for one step of a dump.
pub(crate) fn scandump(kind: &Entry, key: &[u8], iterator: i64) -> Operation {
    Operation::read(&KeyFamily::of_filter(kind.family).command("SCANDUMP"), key, iterator)
}

/// Converts the reply to [`scandump`]. The iterator is 0 after the last chunk.
pub(crate) fn parse_chunk(reply: Reply) -> Result<(i64, Vec<u8>)> {
    let (next, bytes): (_, Option<_>) = parse(reply)?;
    Ok((next, bytes.unwrap_or_default()))
}

/// One attempt. It fails with the kind [`ErrorKind::Changed`] if the key gets another filter.
struct Download<'a> {
    key: &'a [u8],
    kind: &'static Entry,
    watch: Watch<'a>,
    progress: Progress<'a>,
}

impl Download<'_> {
    fn run(mut self) -> Result<Filter> {
        // RedisBloom does not tell when an add has moved a cuckoo filter's items between two chunks.
        let is_bloom = KeyFamily::of_filter(self.kind.family) == KeyFamily::Bf;
        if is_bloom || self.watch.has_bloomline_filters() {
            let filter = self.in_chunks()?;
            (self.progress)(Event::Ended);
            if let Some(filter) = filter {
                return Ok(filter);
            }
        }
        self.at_once()
    }

    /// Sends an operation. The outer error means that its reply may be about another filter.
    fn send(&mut self, operation: Operation) -> Result<Reply> {
        let (mut replies, sightings) = self.watch.send(vec![operation]);
        self.watch.check(sightings).map(|()| replies.remove(0))
    }

    fn failure(&self, kind: ErrorKind, why: impl Display) -> Error {
        Error::new(kind, why).for_key(self.key)
    }

    /// Downloads in steps that never hold the server up for long. Returns `None` if adds have moved
    /// data between two of them.
    fn in_chunks(&mut self) -> Result<Option<Filter>> {
        let Some((mut iterator, header)) = self.chunk(0)? else { return Ok(None) };
        let partial = Partial::begin(self.kind.family, &header);
        let mut partial = partial.map_err(|why| self.failure(ErrorKind::InvalidData, why))?;
        // A header need not announce the whole size.
        let total = self.watch.bytes().unwrap_or(partial.skeleton().bytes());
        (self.progress)(Event::Began(Stage::Receiving, Some(total)));
        // A layer that has been added since the header holds only newer items.
        while !partial.is_complete() {
            let Some((next, bytes)) = self.chunk(iterator)? else { return Ok(None) };
            match partial.accept(next, &bytes, &Unlimited) {
                Ok(()) => (self.progress)(Event::Advanced(bytes.len() as u64)),
                Err(ChunkError::Refused(_)) => {
                    return Err(self.failure(ErrorKind::OutOfMemory, "memory ran out"));
                }
                Err(_) => return Ok(None),
            }
            iterator = next;
        }
        let mut filter = partial.finish();
        filter.recount();
        Filter::from_stored(filter).map(Some).map_err(|why| self.failure(ErrorKind::NotReady, why))
    }

    fn chunk(&mut self, iterator: i64) -> Result<Option<(i64, Vec<u8>)>> {
        match parse_chunk(self.send(scandump(self.kind, self.key, iterator))?) {
            Err(why) if why.kind() == ErrorKind::Changed => Ok(None),
            chunk => chunk.map(Some).map_err(|why| why.for_key(self.key)),
        }
    }

    /// Downloads with one `DUMP`, which holds the server up in proportion to the filter.
    fn at_once(mut self) -> Result<Filter> {
        let dump = parse::<Option<Vec<u8>>>(self.send(Operation::read_key("DUMP", self.key))?);
        let dump = dump.map_err(|why| why.for_key(self.key))?;
        // The key may have been replaced between `TYPE` and the start of the watch.
        let type_name = parse::<String>(self.send(Operation::read_key("TYPE", self.key))?);
        let payload = dump.as_deref().and_then(Payload::parse);
        let is_same_kind = type_name.map_err(|why| why.for_key(self.key))? == self.kind.type_name;
        let Some(mut payload) = payload.filter(|_| is_same_kind) else {
            return Err(self.failure(ErrorKind::Changed, "the key has been replaced"));
        };
        let stored = (self.kind.load)(payload.encoding, &mut payload.fields);
        let stored = stored.map_err(|why| self.failure(ErrorKind::InvalidData, why))?;
        Filter::from_stored(stored).map_err(|why| self.failure(ErrorKind::NotReady, why))
    }
}
