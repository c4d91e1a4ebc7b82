//! Sending a file's pieces to the bulk commands of a set.

use anyhow::{Context, Result, bail};
use redis::{FromRedisValue, ToRedisArgs};

use crate::input::{Input, Piece};
use crate::report::{counted, quoted};
use crate::server::family::Family;
use crate::server::{Request, Server, parse};
use crate::shards::Shards;

/// The server's default, below which a filter saves next to nothing.
pub const MIN_CAPACITY: u64 = 100;
pub const DEFAULT_ERROR: f64 = 0.01;

pub struct Set {
    pub server: Server,
    pub shards: Shards,
    pub family: Family,
}

/// What the server has acknowledged.
#[derive(Default)]
pub struct Loaded {
    pub items: u64,
    /// Those that did not test positive before.
    pub new: u64,
}

/// The requests for a piece, one for each shard.
struct Parcel {
    requests: Vec<Request>,
    /// Each item's shard, if there are several.
    order: Option<Vec<u32>>,
}

impl Set {
    /// Sends a command to every key.
    pub fn to_each<T: FromRedisValue>(
        &mut self,
        verb: &str,
        arguments: impl ToRedisArgs,
    ) -> Result<Vec<T>> {
        let command = self.family.command(verb);
        let requests = self.shards.keys.iter().map(|key| Request::new(&command, key, &arguments));
        self.send(&requests.collect::<Vec<_>>())
    }

    /// One request for each key.
    pub fn send<T: FromRedisValue>(&mut self, requests: &[Request]) -> Result<Vec<T>> {
        let replies = self.server.each(requests)?.into_iter().zip(&self.shards.keys);
        replies.map(|(reply, key)| parse(reply).with_context(|| quoted(key))).collect()
    }

    /// Makes the keys, each for `capacity` items. A `BF` or `CF` that exists is left as it is.
    pub fn create(&mut self, capacity: u64, error: Option<f64>, seed: Option<u64>) -> Result<()> {
        let seed = seed.map(|seed| ("SEED", seed));
        let created = match self.family {
            Family::Cbf => {
                self.to_each("RESERVE", (error.unwrap_or(DEFAULT_ERROR), capacity, seed))
            }
            // Adding nothing creates the key, with the server's settings for what is left out.
            _ => self.to_each(
                "BULKADD",
                ("CAPACITY", capacity, error.map(|it| ("ERROR", it)), seed, ""),
            ),
        };
        created.map(|_: Vec<()>| ())
    }

    /// How to make the requests for a piece, on any thread.
    fn packer(&self, verb: &str, options: &'static [&str]) -> impl Fn(&Piece) -> Parcel + use<> {
        let (command, shards) = (self.family.command(verb), self.shards.clone());
        move |piece| match shards.deal(piece) {
            None => {
                let request =
                    Request::new(&command, &shards.keys[0], (options, piece.bulk_arguments()));
                Parcel { requests: vec![request], order: None }
            }
            Some(dealt) => {
                let request = |(key, packed): (&Vec<u8>, _)| {
                    Request::new(&command, key, (options, "PACKED", packed))
                };
                let requests = shards.keys.iter().zip(dealt.packed).map(request).collect();
                Parcel { requests, order: Some(dealt.order) }
            }
        }
    }

    pub fn add(&mut self, input: &mut Input) -> Result<Loaded> {
        // Without `NOCREATE`, a key that is evicted half-way would silently start again from empty.
        let creates = matches!(self.family, Family::Bf | Family::Cf | Family::Wbf);
        let pack = self.packer("BULKADD", if creates { &["NOCREATE"] } else { &[] });
        let (mut loaded, mut has_sent) = (Loaded::default(), false);
        let outcome = input.read(
            move |piece| (pack(piece), piece.count()),
            |_, (parcel, items)| {
                has_sent = true;
                loaded.new += self.send::<u64>(&parcel.requests)?.iter().sum::<u64>();
                loaded.items += items;
                Ok(())
            },
        );
        match outcome {
            Err(why) if has_sent => bail!("{why:#}. {}", self.after_failure(loaded.items)),
            outcome => outcome.map(|()| loaded),
        }
    }

    fn after_failure(&self, items: u64) -> String {
        let advice = match self.family.counts_repeats() {
            true => format!("not safe: a {} would count them twice", self.family),
            false => "safe".to_owned(),
        };
        let items = counted(items, "item");
        format!(
            "The server had acknowledged the first {items}, and may hold more. Loading again is {advice}"
        )
    }

    /// Gives `consume` each piece with its items' answers.
    pub fn test(
        &mut self,
        input: &mut Input,
        mut consume: impl FnMut(&Piece, &[bool]) -> Result<()>,
    ) -> Result<()> {
        // An empty input must not hide a key that is missing or not ready.
        self.to_each::<()>("BULKEXISTS", "")?;
        input.read(self.packer("BULKEXISTS", &["REPLY", "FLAGS"]), |piece, parcel| {
            let replies = self.send::<Vec<u8>>(&parcel.requests)?;
            let mut flags: Vec<_> = replies.iter().map(|flags| flags.iter()).collect();
            let answers: Vec<_> = match parcel.order {
                // A blank line has a flag, and is no item.
                None => replies[0].iter().filter(|&&it| it != b'-').map(|&it| it == b'1').collect(),
                Some(order) => {
                    order.iter().map(|&shard| flags[shard as usize].next() == Some(&b'1')).collect()
                }
            };
            consume(piece, &answers)
        })
    }
}
