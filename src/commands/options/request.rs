//! One parser for all options, with RedisBloom's error texts where it has the command.

use std::num::NonZeroUsize;

use encoding_rs::Encoding;
use smallvec::SmallVec;

use super::{Opt, ReplyForm, Rules, Wording};
use crate::server::settings::{self, Format, MOST_EXPANSION};
use crate::server::{Error, Result, number, quoted};
use bloomline_core::filter::sizing::{HIGHEST_RATE, MOST_CAPACITY};
use bloomline_core::filter::window::LONGEST_WINDOW;

/// What a command's words asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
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
    pub at: Option<u64>,
    pub encoding: Option<&'static Encoding>,
    pub width: Option<NonZeroUsize>,
    pub reply: ReplyForm,
    pub items: Option<u64>,
}

const CANNOT_EXPAND: &str = "Nonscaling filters cannot expand";
/// Keeps an expiry in milliseconds far from overflow.
const LONGEST_TTL: u64 = 1 << 50;

/// Reads keywords and their values, refusing unknown and repeated ones.
struct Scanner<'a> {
    words: &'a [&'a [u8]],
    allowed: &'a [Opt],
    wording: Wording,
    seen: u32,
}

impl<'a> Scanner<'a> {
    fn next_option(&mut self) -> Result<Option<(Opt, &'a [u8])>> {
        let Some(word) = self.words.split_off_first() else { return Ok(None) };
        let known = self.allowed.iter().find(|option| option.is_spelled(word));
        let &option = known.ok_or_else(|| self.unknown(word))?;
        if self.seen & 1 << option as u32 != 0 {
            return Err(Error::WrongArity);
        }
        self.seen |= 1 << option as u32;
        if !option.takes_value() {
            return Ok(Some((option, &[])));
        }
        match (self.words.split_off_first(), option, self.wording) {
            (Some(value), ..) => Ok(Some((option, value))),
            (None, Opt::Expansion, Wording::Plain) => Err("ERR no expansion".into()),
            (None, ..) => Err(Error::WrongArity),
        }
    }

    fn unknown(&self, word: &[u8]) -> Error {
        if matches!(self.wording, Wording::BloomInsert | Wording::CuckooInsert) {
            return "Unknown argument received".into();
        }
        let known: Vec<_> = self.allowed.iter().map(|option| option.keyword()).collect();
        format!("ERR unknown option {}; this command takes {}", quoted(word), known.join(", "))
            .into()
    }
}

impl Request {
    /// Reads positional values, then any of `options` until the words end.
    pub fn parse(
        words: &[&[u8]],
        positional: &[Opt],
        options: &[Opt],
        rules: Rules,
    ) -> Result<Self> {
        let (values, words) = words.split_at_checked(positional.len()).ok_or(Error::WrongArity)?;
        if rules.wording == Wording::CuckooReserve && words.len() % 2 == 1 {
            return Err(Error::WrongArity);
        }
        let mut request = Self::default();
        for (&option, value) in positional.iter().zip(values) {
            request.set(option, value, rules)?;
        }
        let mut scanner = Scanner { words, allowed: options, wording: rules.wording, seen: 0 };
        let mut given = SmallVec::<[_; 8]>::new();
        while let Some(option) = scanner.next_option()? {
            given.push(option);
        }
        given.sort();
        given.into_iter().try_for_each(|(option, value)| request.set(option, value, rules))?;
        Ok(request)
    }

    /// Reads options from left to right up to `ITEMS`, and returns the items as well.
    pub fn parse_insert<'a>(
        words: &'a [&'a [u8]],
        options: &'a [Opt],
        rules: Rules,
    ) -> Result<(Self, &'a [&'a [u8]])> {
        let mut request = Self::default();
        let mut scanner = Scanner { words, allowed: options, wording: rules.wording, seen: 0 };
        loop {
            match scanner.words {
                [keyword, items @ ..] if Opt::Items.is_spelled(keyword) => {
                    return if items.is_empty() {
                        Err(Error::WrongArity)
                    } else {
                        Ok((request, items))
                    };
                }
                _ => {
                    let (option, value) = scanner.next_option()?.ok_or(Error::WrongArity)?;
                    request.set(option, value, rules)?;
                }
            }
        }
    }

    fn set(&mut self, option: Opt, word: &[u8], rules: Rules) -> Result {
        let whole = |low, high| whole_number(option, word, low, high, rules);
        // RedisBloom's `INSERT` lets the pair through, so its replicas and AOFs must.
        let conflicts = |expands: bool| expands && !rules.upstream;
        match option {
            Opt::Error => self.error = Some(rate(word, rules)?),
            Opt::Capacity => self.capacity = Some(capacity(word, rules)?),
            Opt::Window => self.window = Some(whole(1, LONGEST_WINDOW)? as u32),
            Opt::MaxIterations => self.max_iterations = Some(whole(1, 65535)? as u16),
            Opt::BucketSize => self.bucket_size = Some(whole(1, 255)? as u8),
            Opt::NonScaling if conflicts(self.expansion.is_some_and(|factor| factor != 0)) => {
                return Err(CANNOT_EXPAND.into());
            }
            Opt::NonScaling => self.non_scaling = true,
            Opt::Expansion
                if conflicts(self.non_scaling && number::integer(word).is_some_and(|n| n != 0)) =>
            {
                return Err(CANNOT_EXPAND.into());
            }
            Opt::Expansion => self.expansion = Some(whole(0, MOST_EXPANSION)? as u16),
            Opt::Ttl => self.ttl_seconds = Some(whole(1, LONGEST_TTL)?),
            Opt::Seed => self.seed = Some(whole(0, i64::MAX as u64)?),
            Opt::Format => {
                let format = Format::parse(word).ok_or("ERR FORMAT must be V1 or REDISBLOOM")?;
                self.format = Some(format);
            }
            Opt::NoCreate => self.no_create = true,
            Opt::Nx => self.only_new = true,
            Opt::At => self.at = Some(whole(0, i64::MAX as u64)?),
            Opt::Encoding => self.encoding = Some(encoding(word)?),
            Opt::Width => self.width = NonZeroUsize::new(whole(1, i64::MAX as u64)? as usize),
            Opt::Reply => {
                let is_named = |name: &&str| word.eq_ignore_ascii_case(name.as_bytes());
                let form = ReplyForm::NAMES.iter().position(is_named);
                self.reply = ReplyForm::ALL
                    [form.ok_or("ERR REPLY must be COUNT, FLAGS, PRESENT or ABSENT")?];
            }
            Opt::Items => self.items = Some(whole(0, MOST_CAPACITY)?),
        }
        Ok(())
    }

    /// The format that the options ask for or imply, if any.
    pub fn format(&self, error_means_native: bool) -> Result<Option<Format>> {
        let native = [
            (self.format == Some(Format::V1), "FORMAT V1"),
            (self.seed.is_some(), "SEED"),
            (error_means_native && self.error.is_some(), "ERROR"),
        ];
        let classic = [
            (self.format == Some(Format::RedisBloom), "FORMAT REDISBLOOM"),
            (self.bucket_size.is_some(), "BUCKETSIZE"),
            (self.max_iterations.is_some(), "MAXITERATIONS"),
        ];
        let first =
            |hints: [(bool, &'static str); 3]| hints.into_iter().find(|it| it.0).map(|it| it.1);
        match (first(native), first(classic)) {
            (Some(native), Some(classic)) => Err(format!(
                "ERR {native} means the native format and {classic} means RedisBloom's; drop one"
            )
            .into()),
            (Some(_), None) => Ok(Some(Format::V1)),
            (None, Some(_)) => Ok(Some(Format::RedisBloom)),
            (None, None) => Ok(None),
        }
    }

    /// For the families that RedisBloom does not have.
    pub fn require_native(&self) -> Result {
        match self.format {
            Some(Format::RedisBloom) => {
                Err("ERR RedisBloom has no format for this family; drop FORMAT REDISBLOOM".into())
            }
            _ => Ok(()),
        }
    }

    /// The capacity, or the default if the limit allows it.
    pub fn capacity_or(&self, default: &settings::Setting, rules: Rules) -> Result<u64> {
        match self.capacity.unwrap_or(default.get()) {
            capacity if capacity <= rules.most_capacity() => Ok(capacity),
            _ => Err("ERR the default capacity is above bf-max-capacity; give a CAPACITY".into()),
        }
    }
}

fn rate(word: &[u8], rules: Rules) -> Result<f64> {
    match (number::double(word), rules.wording) {
        (Some(rate), _) if rate > 0.0 && rate < 1.0 => Ok(rate.min(HIGHEST_RATE)),
        (_, Wording::BloomInsert) => Err("Bad error rate".into()),
        (None, _) => Err("ERR bad error rate".into()),
        (Some(_), _) => Err("ERR error rate must be in the range (0.000000, 1.000000)".into()),
    }
}

fn capacity(word: &[u8], rules: Rules) -> Result<u64> {
    match (number::integer(word), rules.wording) {
        (None, Wording::Plain) => Err("ERR bad capacity".into()),
        (None, _) => Err("Bad capacity".into()),
        // Its range depends on the bucket size, so it is judged last.
        (Some(capacity), Wording::CuckooReserve) => Ok(capacity.max(0) as u64),
        (Some(capacity @ 1..), _) if capacity as u64 <= rules.most_capacity() => {
            Ok(capacity as u64)
        }
        (Some(_), _) => Err(rules.capacity_out_of_range()),
    }
}

fn whole_number(option: Opt, word: &[u8], low: u64, high: u64, rules: Rules) -> Result<u64> {
    let parsed = number::integer(word);
    let in_range = parsed.and_then(|n| u64::try_from(n).ok()).filter(|n| (low..=high).contains(n));
    let keyword = option.keyword();
    let is_redisblooms = matches!(option, Opt::Expansion | Opt::BucketSize | Opt::MaxIterations);
    let refusal = || match (is_redisblooms.then_some(rules.wording), parsed) {
        (Some(Wording::BloomInsert), _) => "Bad expansion".to_owned(),
        (Some(Wording::Plain), None) => "ERR bad expansion".to_owned(),
        (Some(Wording::Plain), _) => format!("ERR expansion must be in the range [{low}, {high}]"),
        (Some(_), None) => format!("Couldn't parse {keyword}"),
        (Some(_), _) => format!("{keyword}: value must be in the range [{low}, {high}]"),
        (None, _) => format!("ERR {keyword} must be a whole number in the range [{low}, {high}]"),
    };
    in_range.ok_or_else(|| refusal().into())
}

fn encoding(label: &[u8]) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label).ok_or_else(|| {
        let label = quoted(label);
        format!("ERR unknown ENCODING {label}; use a label such as utf-16le, gbk or windows-1252")
            .into()
    })
}
