//! Putting a whole filter in a key.

use bloomline_core::Filter;
use bloomline_core::filter::bloom::Frozen;

use super::claims::Claims;
use super::keys::Keys;
use super::min_items::{Length, MinItems, list_length, with_false_positives};
use super::recipe::Recipe;
use super::upkeep::{Canceller, Upkeep};
use super::upload::{confirm_no_failover, rename_to_missing, switch_each, unchanged, upload_all};
use crate::connection::{Client, NO_ARGUMENTS, Operation, ReplyMap};
use crate::error::{ErrorKind, Result, fail};
use crate::key_family::KeyFamily;
use crate::progress::{Event, Progress};
use crate::set::{Set, Shards};
use crate::text::quoted;

/// One upload of a filter to a key.
pub struct Push<'a> {
    pub client: &'a Client,
    pub key: &'a [u8],
    pub filter: &'a Filter,
    /// Whether the key may hold a filter of the same family, which is then replaced.
    pub replace: bool,
    pub min_items: MinItems,
    pub progress: Progress<'a>,
    pub canceller: &'a Canceller,
}

impl Push<'_> {
    /// Puts the filter in the key, and returns the items that the key counted before.
    ///
    /// A Bloom filter that replaces another keeps the adds that come during the upload.
    pub fn run(&self) -> Result<u64> {
        let Self { client, key, filter, .. } = *self;
        let family = KeyFamily::of_filter(filter.stored().family());
        let set = &Set { client: client.clone(), shards: Shards::new(key, None), family };
        let (name, held) = (quoted(key), set.shards.look_up(client)?);
        match held {
            Some((held, _)) if held != family => {
                fail!(WrongType, "{name} is a {held}, and the file holds a {family}")
            }
            Some(_) if !self.replace => fail!(AlreadyExists, "{name} exists"),
            _ => {}
        }
        let (old_items, runs_bloomline) = match Keys::read(set) {
            Err(why) if why.kind() == ErrorKind::UnknownCommand => {
                (held.map_or(Ok(0), |_| self.count_on_redisbloom(family))?, false)
            }
            Ok(keys) if self.replace => {
                (keys.refuse_forgotten_shards(set).map(|()| keys.list_length())?, true)
            }
            keys => (keys?.list_length(), true),
        };
        if held.is_some() && family == KeyFamily::Bf && !runs_bloomline {
            let notice = "this server runs RedisBloom, so adds during the upload are not kept";
            (self.progress)(Event::Notice(notice));
        }
        if old_items > 0 || self.min_items.count.is_some() {
            self.min_items
                .require(self.length(family), old_items)
                .map_err(|why| unchanged(set, why))?;
        }
        match self.replace && family == KeyFamily::Bf && runs_bloomline {
            true => self.swap_in(set)?,
            false => self.rename_in(set)?,
        }
        Ok(old_items)
    }

    fn count_on_redisbloom(&self, family: KeyFamily) -> Result<u64> {
        let info: ReplyMap =
            self.client.call(Operation::read_key(&family.command("INFO"), self.key))?;
        Ok(info.get("Number of items inserted").unwrap_or(0))
    }

    /// Returns the length of the filter's list. The old list is counted as the filter counts, but a
    /// bound that the caller gives is in items, of which a Bloom filter counts slightly too few.
    fn length(&self, family: KeyFamily) -> Length {
        let (stats, counted) = (self.filter.stats(), list_length(self.filter));
        let is_exact = family.counts_repeats() || self.filter.stored().is::<Frozen>();
        let items = match is_exact || self.min_items.count.is_none() {
            true => counted,
            false => with_false_positives(counted, stats.error_now.min(stats.error_target)),
        };
        Length { items, distinct: items }
    }

    fn swap_in(&self, set: &Set) -> Result<()> {
        let hashing = self.filter.stored().hashing();
        let claims = Claims::take(set, hashing, Recipe::default(), self.canceller)?;
        let uploads = upload_all(set, &[self.filter], &claims.upkeep, self.progress);
        let uploads = uploads.map_err(|why| unchanged(set, claims.explain(why)))?;
        claims.swap(&uploads)
    }

    fn rename_in(&self, set: &Set) -> Result<()> {
        let Self { client, key, .. } = *self;
        let (primary, upkeep) = (client.confirm_primary()?, Upkeep::start(client, self.canceller)?);
        let uploads = upload_all(set, &[self.filter], &upkeep, self.progress);
        let upload = &uploads.map_err(|why| unchanged(set, why))?[0];
        switch_each(
            set,
            &upkeep,
            unchanged,
            || upkeep.check(),
            |_, _| match self.replace {
                true => {
                    let expiry = copy_expiry(client, key, upload)?;
                    client.call(Operation::transaction([
                        expiry,
                        Operation::write("RENAME", upload, key),
                    ]))
                }
                false => rename_to_missing(client, upload, key),
            },
        )?;
        upkeep.forget(upload);
        confirm_no_failover(client, primary.as_ref()).map_err(|why| why.for_key(key))
    }
}

/// Returns the command that gives `to` the expiry that `from` has.
fn copy_expiry(client: &Client, from: &[u8], to: &[u8]) -> Result<Operation> {
    let (command, time): (_, i64) = match client.call(Operation::read_key("PEXPIRETIME", from)) {
        // Before Redis 7 there is no such command, and an ACL from then does not allow it.
        Err(why) if matches!(why.kind(), ErrorKind::UnknownCommand | ErrorKind::Permission) => {
            ("PEXPIRE", client.call(Operation::read_key("PTTL", from))?)
        }
        time => ("PEXPIREAT", time?),
    };
    Ok(match time {
        ..0 => Operation::write("PERSIST", to, NO_ARGUMENTS),
        _ => Operation::write(command, to, time),
    })
}
