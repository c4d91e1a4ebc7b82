//! The setting `bf-format`, which chooses the format of new keys.
//!
//! `auto` means the newest native format, unless the server has taken over from RedisBloom. Replicas
//! that run RedisBloom may still follow such a server, and a native key would break them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bloomline_core::codec::format::Format;

use super::log::notice;
use super::settings::{Setting, Type};

/// What `auto` usually means.
const NEWEST_NATIVE: Format = Format::V2;

const CHOICES: [Option<Format>; 4] =
    [None, Some(Format::V2), Some(Format::V1), Some(Format::RedisBloom)];
const NAMES: [&str; CHOICES.len()] =
    ["auto", Format::V2.name(), Format::V1.name(), Format::RedisBloom.name()];

pub(super) static SETTING: Setting =
    Setting::new("bf-format", 0, Type::Choice(&NAMES)).with_rule(|| {
        announce();
        Ok(())
    });

/// Whether the server's files or its primary have given it a filter in RedisBloom's format, and
/// whether they have given it a native one.
static INHERITED_REDISBLOOM: AtomicBool = AtomicBool::new(false);
static INHERITED_NATIVE: AtomicBool = AtomicBool::new(false);

/// Why a format is in force.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    Setting,
    Inherited,
    Default,
}

impl Reason {
    /// Returns the word that `INFO` shows.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Setting => "setting",
            Self::Inherited => "inherited",
            Self::Default => "default",
        }
    }
}

/// Returns the format of a new key whose command does not choose one.
pub fn in_force() -> Format {
    decide().0
}

/// Returns the format that the setting names, or `None` for `auto`.
pub fn configured() -> Option<Format> {
    CHOICES[SETTING.get() as usize]
}

pub(super) fn decide() -> (Format, Reason) {
    match configured() {
        Some(format) => (format, Reason::Setting),
        None if INHERITED_REDISBLOOM.load(Relaxed) && !INHERITED_NATIVE.load(Relaxed) => {
            (Format::RedisBloom, Reason::Inherited)
        }
        None => (NEWEST_NATIVE, Reason::Default),
    }
}

/// Notes a new filter. `is_inherited` tells whether it came from the server's files or its primary,
/// and is only called while the answer matters.
pub(super) fn note_filter(format: Format, is_inherited: impl FnOnce() -> bool) {
    let flag = if format.redisbloom_can_hold() { &INHERITED_REDISBLOOM } else { &INHERITED_NATIVE };
    if !flag.load(Relaxed) && is_inherited() {
        announce_any_change(|| flag.store(true, Relaxed));
    }
}

/// Forgets what was inherited, because the server is about to load all its data anew.
pub(super) fn forget_inheritance() {
    announce_any_change(|| {
        INHERITED_REDISBLOOM.store(false, Relaxed);
        INHERITED_NATIVE.store(false, Relaxed);
    });
}

fn announce_any_change(change: impl FnOnce()) {
    let before = in_force().name();
    change();
    if in_force().name() != before {
        announce();
    }
}

fn announce() {
    let (format, reason) = decide();
    let reason = match reason {
        Reason::Setting => "bf-format says so",
        Reason::Default => "bf-format is auto",
        Reason::Inherited => {
            "bf-format is auto and the server has inherited filters in no other format; set \
             bf-format to v2 once no RedisBloom server follows this one"
        }
    };
    notice(&format!("new filters have the format {}, because {reason}", format.name()));
}
