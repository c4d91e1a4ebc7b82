//! Sending an input's pieces to `BULKADD`, and finding out whether the keys kept them all.

use crate::error::{Error, ErrorKind, Outcome, Result};
use crate::key_family::KeyFamily;
use crate::progress::{Event, Progress};
use crate::set::{Packed, Piece, Pieces, Sender, Set, Verb, Watch};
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
    sender: Sender<'a>,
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
            Ok(next) if next.sender.watch.has_rates_of(&pass.sender.watch) => {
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
        // Without `NOCREATE`, a key that is evicted half way would silently start again from empty.
        let creates = matches!(set.family, KeyFamily::Bf | KeyFamily::Cf | KeyFamily::Wbf);
        let verb = Verb { options: if creates { &["NOCREATE"] } else { &[] }, ..Verb::ADD };
        let sender = Sender::begin(set, verb)?;
        Ok(Self { set, sender, loaded: Loaded::default(), has_sent: false })
    }

    /// With `reads_to_end`, a change of a key stops the sending but not the reading, since an input
    /// can be read again only after its end.
    fn run(&mut self, input: &mut impl Pieces, reads_to_end: bool) -> Result<()> {
        let mut change = None;
        input.read(self.sender.packer(), |piece, packed| {
            if change.is_none() {
                match self.send(piece, packed) {
                    Err(why) if reads_to_end && why.kind() == ErrorKind::Changed => {
                        change = Some(why)
                    }
                    sent => sent?,
                }
            }
            Ok(())
        })?;
        change.map_or_else(|| self.sender.watch.confirm(), Err)
    }

    fn send(&mut self, piece: &impl Piece, mut packed: Packed) -> Result<()> {
        self.has_sent |= packed.counts.iter().any(|&items| items > 0);
        let counts_repeats = self.set.family.counts_repeats();
        let note = |watch: &mut Watch, packed: &Packed, new: &[u64]| {
            for ((&shard, &items), &new) in packed.shards.iter().zip(&packed.counts).zip(new) {
                self.loaded.items += items as u64;
                self.loaded.new += new;
                watch.note_added(shard, if counts_repeats { items as u64 } else { new });
            }
        };
        self.sender.send(piece, &mut packed, note).map(drop)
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
