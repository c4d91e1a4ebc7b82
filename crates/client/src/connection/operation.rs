//! A command that is ready to send, with its cluster slot and what it does to the data.

use redis::{Cmd, ToRedisArgs, cmd};

pub(super) const SLOTS: u16 = 16384;

/// The arguments of a command that has none.
pub const NO_ARGUMENTS: Option<u8> = None;

/// Returns the cluster slot of `bytes`, ignoring hash tags.
pub fn slot_ignoring_tags(bytes: &[u8]) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(bytes) % SLOTS
}

/// Returns the cluster slot of a key.
pub(super) fn slot(key: &[u8]) -> u16 {
    let after_brace = memchr::memchr(b'{', key).map(|at| &key[at + 1..]);
    let tag = after_brace.and_then(|rest| Some(&rest[..memchr::memchr(b'}', rest)?]));
    slot_ignoring_tags(tag.filter(|tag| !tag.is_empty()).unwrap_or(key))
}

/// What an operation does to the data, in rising order of the care that it needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effect {
    Read,
    /// Applying it twice leaves the same data as applying it once.
    RepeatableWrite,
    Write,
}

/// One command or one transaction, so that a node which redirects it has done none of it.
///
/// In each constructor `command` is the words before the key, such as `MEMORY USAGE`.
#[derive(Clone)]
pub struct Operation {
    /// `None` means the server that the URL leads to.
    pub(super) slot: Option<u16>,
    pub(super) effect: Effect,
    pub(super) bytes: Vec<u8>,
    /// How many replies the server sends.
    pub(super) replies: usize,
}

impl Operation {
    fn new(slot: Option<u16>, effect: Effect, command: &str, words: impl ToRedisArgs) -> Self {
        // This is room for most commands, which then need no second allocation.
        let mut encoded = Cmd::with_capacity(8, 96);
        command.split(' ').for_each(|word| _ = encoded.arg(word));
        Self { slot, effect, bytes: encoded.arg(words).get_packed_command(), replies: 1 }
    }

    /// Makes a command that changes nothing. It is sent again if its reply is lost.
    pub fn read(command: &str, key: &[u8], arguments: impl ToRedisArgs) -> Self {
        Self::new(Some(slot(key)), Effect::Read, command, (key, arguments))
    }

    /// Makes a command that changes nothing and takes only a key.
    pub fn read_key(command: &str, key: &[u8]) -> Self {
        Self::read(command, key, NO_ARGUMENTS)
    }

    /// Makes a command that changes data. It is sent again only if it was certainly not applied.
    pub fn write(command: &str, key: &[u8], arguments: impl ToRedisArgs) -> Self {
        Self::new(Some(slot(key)), Effect::Write, command, (key, arguments))
    }

    /// Makes a command that has no key and changes nothing, for the server that the URL leads to.
    pub fn keyless(command: &str, arguments: impl ToRedisArgs) -> Self {
        Self::new(None, Effect::Read, command, arguments)
    }

    /// Makes a transaction of commands on one slot. Its reply is the list of their replies.
    pub fn transaction(commands: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::keyless("MULTI", NO_ARGUMENTS);
        for command in commands {
            all.slot = all.slot.or(command.slot);
            all.effect = all.effect.max(command.effect);
            all.bytes.extend(command.bytes);
            all.replies += 1;
        }
        all.bytes.extend(cmd("EXEC").get_packed_command());
        Self { replies: all.replies + 1, ..all }
    }

    /// Declares that applying this write twice does no harm, so it is sent again if its reply is lost.
    pub fn repeatable(self) -> Self {
        Self { effect: self.effect.min(Effect::RepeatableWrite), ..self }
    }
}
