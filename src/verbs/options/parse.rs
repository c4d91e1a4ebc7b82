//! One parser for all options, with RedisBloom's error texts where it has the command.

use std::num::NonZeroUsize;

use bloomline_core::base::hashing::Hashing;
use bloomline_core::base::sizing::{MAX_STORED_CAPACITY, MAX_WINDOW};
use bloomline_core::codec::format::Format;
use encoding_rs::Encoding;
use smallvec::SmallVec;

use super::opt::{FormatChoice, Opt, ReplyForm};
use super::syntax::{Rules, Syntax};
use super::values::{self, MAX_EXPANSION};
use crate::server::settings::Setting;
use crate::server::{Error, Result, number, quoted};

/// The options that a command was given.
#[derive(Clone, Debug)]
pub struct Options {
    pub error: Option<f64>,
    pub capacity: Option<u64>,
    pub window: Option<u32>,
    pub max_iterations: Option<u16>,
    pub bucket_size: Option<u8>,
    pub non_scaling: bool,
    pub expansion: Option<u16>,
    pub ttl_seconds: Option<u64>,
    pub seed: Option<u64>,
    pub format: Option<Format>,
    pub no_create: bool,
    pub only_new: bool,
    /// How many new items the command may take.
    pub limit: Option<u64>,
    pub is_guard: bool,
    pub at: Option<u64>,
    pub encoding: Option<&'static Encoding>,
    pub width: Option<NonZeroUsize>,
    pub packed: bool,
    pub hashed: Option<Hashing>,
    pub token: Option<u64>,
    pub reply: ReplyForm,
    pub min_items: Option<u64>,
    pub items: Option<u64>,
    /// Whether the command has words that RedisBloom would not understand.
    pub has_own_words: bool,
}

const CANNOT_EXPAND: &str = "Nonscaling filters cannot expand";
/// This bound keeps an expiry in milliseconds far from overflow.
const MAX_TTL: u64 = 1 << 50;

/// Reads keywords and their values, refusing unknown and repeated ones.
struct Scanner<'a> {
    words: &'a [&'a [u8]],
    syntax: &'a Syntax<'a>,
    seen: u32,
}

impl<'a> Scanner<'a> {
    fn next_option(&mut self) -> Result<Option<(Opt, &'a [u8])>> {
        let is_skipped =
            |word: &&&[u8]| self.syntax.skips_numbers && number::integer(word).is_some();
        self.words = &self.words[self.words.iter().take_while(is_skipped).count()..];
        let Some(word) = self.words.split_off_first() else { return Ok(None) };
        let known = self.syntax.options.iter().find(|option| option.is_spelled(word));
        let aliases = self.syntax.aliases.iter();
        let alias = || {
            aliases.filter(|it| word.eq_ignore_ascii_case(it.0.as_bytes())).map(|it| &it.1).next()
        };
        let &option = known.or_else(alias).ok_or_else(|| self.unknown(word))?;
        if self.seen & 1 << option as u32 != 0 {
            return Err(Error::WrongArity);
        }
        self.seen |= 1 << option as u32;
        if !option.takes_value() {
            return Ok(Some((option, &[])));
        }
        match (self.words.split_off_first(), option, self.syntax.wording.missing_expansion) {
            (Some(value), ..) => Ok(Some((option, value))),
            (None, Opt::Expansion, Some(text)) => Err(text.into()),
            (None, ..) => Err(Error::WrongArity),
        }
    }

    fn unknown(&self, word: &[u8]) -> Error {
        if let Some(text) = self.syntax.wording.unknown_option {
            return text.into();
        }
        let known: Vec<_> = self.syntax.options.iter().map(|option| option.keyword()).collect();
        format!("ERR unknown option {}; this command takes {}", quoted(word), known.join(", "))
            .into()
    }
}

impl Options {
    pub const NONE: Self = Self {
        error: None,
        capacity: None,
        window: None,
        max_iterations: None,
        bucket_size: None,
        non_scaling: false,
        expansion: None,
        ttl_seconds: None,
        seed: None,
        format: None,
        no_create: false,
        only_new: false,
        limit: None,
        is_guard: false,
        at: None,
        encoding: None,
        width: None,
        packed: false,
        hashed: None,
        token: None,
        reply: ReplyForm::Count,
        min_items: None,
        items: None,
        has_own_words: false,
    };

    /// Reads positional values, then options until the words end.
    pub fn parse(words: &[&[u8]], syntax: &Syntax, rules: Rules) -> Result<Self> {
        let (values, words) =
            words.split_at_checked(syntax.positional.len()).ok_or(Error::WrongArity)?;
        if rules.wording.options_bound_capacity && words.len() % 2 == 1 {
            return Err(Error::WrongArity);
        }
        let mut options = Self::NONE;
        for (&option, value) in syntax.positional.iter().zip(values) {
            options.set(option, value, rules)?;
        }
        let (mut scanner, mut given) =
            (Scanner { words, syntax, seen: 0 }, SmallVec::<[_; 8]>::new());
        while let Some(option) = scanner.next_option()? {
            given.push(option);
        }
        given.sort();
        for (option, value) in given {
            // RedisBloom's `RESERVE` reports this contradiction before an expansion that is out of
            // range.
            if option == Opt::Expansion && !syntax.positional.is_empty() {
                options
                    .refuse_fixed_growth(number::integer(value).is_some_and(|n| n != 0), rules)?;
            }
            options.set(option, value, rules)?;
        }
        Ok(options)
    }

    /// Reads options from left to right up to `ITEMS`, and returns the items as well.
    pub fn parse_insert<'a>(
        words: &'a [&'a [u8]],
        syntax: &'a Syntax,
        rules: Rules,
    ) -> Result<(Self, &'a [&'a [u8]])> {
        let (mut options, mut scanner) = (Self::NONE, Scanner { words, syntax, seen: 0 });
        loop {
            match scanner.words {
                [keyword] if Opt::Items.is_spelled(keyword) => return Err(Error::WrongArity),
                [keyword, items @ ..] if Opt::Items.is_spelled(keyword) => {
                    return Ok((options, items));
                }
                _ => {
                    let (option, value) = scanner.next_option()?.ok_or(Error::WrongArity)?;
                    options.set(option, value, rules)?;
                    options.has_own_words |= syntax.own_options.contains(&option);
                }
            }
        }
    }

    /// Refuses an expansion beside `NONSCALING`, unless a primary or an AOF has accepted the pair.
    pub fn refuse_fixed_growth(&self, expands: bool, rules: Rules) -> Result {
        let conflicts = self.non_scaling && expands && !rules.upstream;
        if conflicts { Err(CANNOT_EXPAND.into()) } else { Ok(()) }
    }

    fn set(&mut self, option: Opt, word: &[u8], rules: Rules) -> Result {
        const LARGEST: u64 = i64::MAX as u64;
        let whole = |low, high| values::whole_number(option, word, low, high);
        let shared = |range, widest| values::redisblooms_number(option, word, range, widest, rules);
        match option {
            Opt::Error => self.error = Some(values::rate(word, rules)?),
            Opt::Capacity => self.capacity = Some(values::capacity(word, rules)?),
            Opt::Window => self.window = Some(whole(1, MAX_WINDOW)? as u32),
            Opt::MaxIterations => self.max_iterations = Some(shared((1, 65535), 65535)? as u16),
            Opt::BucketSize => self.bucket_size = Some(shared((1, 255), 255)? as u8),
            Opt::NonScaling => self.non_scaling = true,
            Opt::Expansion => self.expansion = Some(shared((0, MAX_EXPANSION), 65535)? as u16),
            Opt::Ttl => self.ttl_seconds = Some(whole(1, MAX_TTL)?),
            Opt::Seed => self.seed = Some(whole(0, LARGEST)?),
            Opt::Format => {
                self.format =
                    Some(Format::parse(word).ok_or("ERR FORMAT must be V2, V1 or REDISBLOOM")?)
            }
            Opt::NoCreate => self.no_create = true,
            Opt::Nx => self.only_new = true,
            Opt::Limit => self.limit = Some(whole(0, LARGEST)?),
            Opt::Guard => self.is_guard = true,
            Opt::At => self.at = Some(whole(0, LARGEST)?),
            Opt::Encoding => self.encoding = Some(values::encoding(word)?),
            Opt::Width => self.width = NonZeroUsize::new(whole(1, LARGEST)? as usize),
            Opt::Packed => self.packed = true,
            Opt::Hashed => self.hashed = Some(values::hashing(word)?),
            Opt::Token => self.token = Some(whole(1, LARGEST)?),
            Opt::Reply => {
                let form = ReplyForm::parse(word);
                self.reply = form.ok_or("ERR REPLY must be COUNT, FLAGS, PRESENT or ABSENT")?;
            }
            Opt::MinItems => self.min_items = Some(whole(0, LARGEST)?),
            Opt::Items => self.items = Some(whole(0, MAX_STORED_CAPACITY)?),
        }
        self.has_own_words |= matches!(option, Opt::Ttl | Opt::Seed | Opt::Guard | Opt::Format);
        Ok(())
    }

    /// Returns the format that the options ask for or imply, and refuses options that disagree.
    #[inline]
    pub fn format(&self, error_means_native: bool) -> Result<FormatChoice> {
        let (named_native, named_redisbloom) = match self.format {
            Some(Format::V1) => (Some("FORMAT V1"), None),
            Some(Format::V2) => (Some("FORMAT V2"), None),
            Some(Format::RedisBloom) => (None, Some("FORMAT REDISBLOOM")),
            None => (None, None),
        };
        let native = named_native
            .or(self.seed.map(|_| "SEED"))
            .or(self.is_guard.then_some("GUARD"))
            .or(self.error.filter(|_| error_means_native).map(|_| "ERROR"));
        let redisbloom = named_redisbloom
            .or(self.bucket_size.map(|_| "BUCKETSIZE"))
            .or(self.max_iterations.map(|_| "MAXITERATIONS"));
        match (native, redisbloom) {
            (Some(native), Some(redisbloom)) => Err(format!(
                "ERR {native} means the native format and {redisbloom} means RedisBloom's; drop one"
            )
            .into()),
            (Some(_), None) => Ok(self.format.map_or(FormatChoice::Native, FormatChoice::Exactly)),
            (None, Some(_)) => Ok(FormatChoice::Exactly(Format::RedisBloom)),
            (None, None) => Ok(FormatChoice::Open),
        }
    }

    /// Refuses every format but V1, for a family that has no other.
    pub fn require_v1(&self) -> Result {
        match self.format {
            Some(Format::RedisBloom) => {
                Err("ERR RedisBloom has no format for this family; drop FORMAT REDISBLOOM".into())
            }
            Some(Format::V2) => Err("ERR this family has no format V2; drop FORMAT V2".into()),
            Some(Format::V1) | None => Ok(()),
        }
    }

    /// Returns the capacity, unless it was left out or is `AUTO`.
    pub fn numbered_capacity(&self) -> Option<u64> {
        self.capacity.filter(|&capacity| capacity > 0)
    }

    /// Returns the given capacity or else the default, provided that `bf-max-capacity` allows it.
    pub fn capacity_or(&self, default: &Setting, rules: Rules) -> Result<u64> {
        match self.numbered_capacity().unwrap_or(default.get()) {
            capacity if capacity <= rules.max_capacity() => Ok(capacity),
            _ => Err("ERR the default capacity is above bf-max-capacity; give a CAPACITY".into()),
        }
    }
}
