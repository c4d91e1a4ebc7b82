//! Sending an input's pieces to `BULKADD`, and finding out whether the keys kept them all.

use crate::connection::Operation;
use crate::error::{Error, ErrorKind, Outcome, Result};
use crate::key_family::KeyFamily;
use crate::progress::{Event, Progress};
use crate::set::{Packer, Parcel, Piece, Pieces, Set, Watch};
use crate::text::counted;

/// How often a load may read its input, if the keys keep changing under it.
const MAX_PASSES: u32 = 3;

/// What the server has acknowledged.
#[derive(Clone, Copy, Debug, Default)]
pub struct Loaded {
    pub items: u64,
    /// The items that did not test positive before.
    pub new: u64,
}

/// One reading of the input.
struct Pass<'a> {
    set: &'a Set,
    watch: Watch<'a>,
    loaded: Loaded,
    has_sent: bool,
}

/// Adds every item of the input to keys that exist.
///
/// If a key changes meanwhile, as in a failover, it may lack pieces that were acknowledged. With
/// `may_restart`, and for a family that does not count repeats, the whole input is then sent again.
/// Otherwise the load fails, and says what is unknown.
pub(super) fn send_all(
    set: &Set,
    input: &mut impl Pieces,
    may_restart: bool,
    progress: Progress,
) -> Result<Loaded> {
    let may_restart = may_restart && !set.family.counts_repeats();
    let (mut pass, mut earlier_new) = (Pass::begin(set)?, 0);
    for passes in 1.. {
        let may_restart = may_restart && passes < MAX_PASSES;
        let why = match pass.run(input, may_restart) {
            Ok(()) => break,
            Err(why) if may_restart && why.kind() == ErrorKind::Changed => why,
            Err(why) => return Err(pass.explain(why)),
        };
        match Pass::begin(set) {
            // A key that someone else has created, with another rate, is not the one to load.
            Ok(next) if next.watch.has_rates_of(&pass.watch) => {
                progress(Event::Notice(&format!("{why}. Starting again")));
                earlier_new += std::mem::replace(&mut pass, next).loaded.new;
            }
            _ => return Err(pass.explain(why)),
        }
    }
    let Loaded { items, new } = pass.loaded;
    // An item that was lost and sent again has been new twice.
    Ok(Loaded { items, new: items.min(new + earlier_new) })
}

/// Adds every item of the input once, and fails if a key changes meanwhile. With `reads_to_end` the
/// input can be read again after such a failure.
pub(super) fn send_once(set: &Set, input: &mut impl Pieces, reads_to_end: bool) -> Result<Loaded> {
    let mut pass = Pass::begin(set)?;
    pass.run(input, reads_to_end).map(|()| pass.loaded)
}

impl<'a> Pass<'a> {
    fn begin(set: &'a Set) -> Result<Self> {
        let watch = Watch::begin(set)?;
        Ok(Self { set, watch, loaded: Loaded::default(), has_sent: false })
    }

    /// With `reads_to_end`, a change of a key stops the sending but not the reading, since an input
    /// can be read again only after its end.
    fn run<I: Pieces>(&mut self, input: &mut I, reads_to_end: bool) -> Result<()> {
        // Without `NOCREATE`, a key that is evicted half way would silently start again from empty.
        let creates = matches!(self.set.family, KeyFamily::Bf | KeyFamily::Cf | KeyFamily::Wbf);
        let packer = Packer::new(
            self.set,
            "BULKADD",
            if creates { &["NOCREATE"] } else { &[] },
            match self.set.family.counts_repeats() {
                true => |command, key, data| Operation::write(command, key, data),
                false => |command, key, data| Operation::write(command, key, data).repeatable(),
            },
        );
        let (mut change, workers_packer) = (None, packer.clone());
        input.read(
            move |piece| {
                let parcel = workers_packer.pack(piece);
                (parcel.items.unwrap_or_else(|| piece.count()), parcel)
            },
            |piece, (items, parcel)| {
                if change.is_none() {
                    match self.send(&packer, piece, parcel, items) {
                        Err(why) if reads_to_end && why.kind() == ErrorKind::Changed => {
                            change = Some(why);
                        }
                        sent => sent?,
                    }
                }
                Ok(())
            },
        )?;
        change.map_or_else(|| self.watch.confirm(), Err)
    }

    fn send(
        &mut self,
        packer: &Packer,
        piece: &impl Piece,
        mut parcel: Parcel,
        items: u64,
    ) -> Result<()> {
        self.has_sent = true;
        let (replies, sightings) = packer.send(&self.watch, piece, &mut parcel);
        let is_unknown = |why: &Error| why.outcome() == Outcome::Unknown;
        let any_unknown = replies.iter().any(|reply| reply.as_ref().is_err_and(is_unknown));
        let any_applied = replies.iter().any(Result::is_ok);
        let new = match self.set.parse_each::<u64>(replies) {
            Ok(new) => new,
            Err(why) => {
                // A key that has changed is the cause of whatever the piece was refused for.
                let checked = self.watch.check(sightings).err();
                let why = checked.filter(|it| it.kind() == ErrorKind::Changed).unwrap_or(why);
                let why = if any_applied { why.after_writes() } else { why };
                return Err(if any_unknown { why.with_outcome(Outcome::Unknown) } else { why });
            }
        };
        self.loaded.items += items;
        self.loaded.new += new.iter().sum::<u64>();
        match (self.set.family.counts_repeats(), parcel.order) {
            (true, None) => self.watch.note_added(0, items),
            (true, Some(order)) => {
                order.iter().for_each(|&it| self.watch.note_added(it as usize, 1))
            }
            (false, _) => {
                new.iter().enumerate().for_each(|(it, &new)| self.watch.note_added(it, new))
            }
        }
        self.watch.check(sightings)
    }

    /// Adds to a failure how far the load got, and whether it can be repeated.
    fn explain(&self, why: Error) -> Error {
        if !self.has_sent {
            return why;
        }
        let (why, holds) = match why.kind() == ErrorKind::Changed {
            true => {
                (why.with_outcome(Outcome::Unknown), "but it is unknown which of them the key has")
            }
            false if self.loaded.items > 0 => (why.after_writes(), "and may hold more"),
            false => (why, "and may hold more"),
        };
        let advice = match self.set.family.counts_repeats() {
            true => format!("not safe: a {} would count them twice", self.set.family),
            false => "safe".to_owned(),
        };
        let items = counted(self.loaded.items, "item");
        why.followed_by(format_args!(
            "The server had acknowledged the first {items}, {holds}. Loading again is {advice}"
        ))
    }
}
