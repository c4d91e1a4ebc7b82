//! Choosing the format and the settings of a new `BF` filter.

use bloomline_core::base::budget::Refusal;
use bloomline_core::codec::format::Format;
use bloomline_core::filter::bloom::{
    Bloom, ClassicBloom, DEFAULT_CAPACITY, DEFAULT_EXPANSION, MIN_V2_RATE, Settings,
};
use bloomline_core::filter::{Guard, Insert};

use crate::server::Result;
use crate::server::Term::{Keyword, Number, Rate};
use crate::server::settings::{Setting, Type};
use crate::verbs::defaults;
use crate::verbs::dialect::Design;
use crate::verbs::options::{FormatChoice, MAX_EXPANSION, Opt, Options, Rules};

pub static EXPANSION: Setting =
    Setting::new("bf-expansion-factor", DEFAULT_EXPANSION as u64, Type::Integer(0, MAX_EXPANSION));

/// Follows `NONSCALING` for a filter that stores an expansion of 0. RedisBloom skips it, where its
/// older releases would refuse `EXPANSION 0`.
pub const NO_EXPANSION: &str = "0";
/// The capacity of a filter without a base. The parser reads it as 0.
pub const AUTO: &str = "AUTO";

/// The formats of a native Bloom filter.
#[derive(Clone, Copy)]
pub enum Native {
    V1,
    V2,
}

impl Native {
    /// Returns the format for a filter whose command names none. V2 has no layers whose growth could be
    /// chosen, so any wish about that means V1.
    pub fn preferred(error: f64, has_chosen_growth: bool) -> Self {
        let suits_v2 = error >= MIN_V2_RATE
            && !has_chosen_growth
            && EXPANSION.get() == u64::from(DEFAULT_EXPANSION);
        match defaults::format() {
            Format::V2 | Format::RedisBloom if suits_v2 => Self::V2,
            Format::V1 | Format::V2 | Format::RedisBloom => Self::V1,
        }
    }

    pub fn format(self) -> Format {
        match self {
            Self::V1 => Format::V1,
            Self::V2 => Format::V2,
        }
    }

    #[inline(always)]
    pub fn skeleton(self, settings: Settings) -> std::result::Result<Bloom, Refusal> {
        match self {
            Self::V1 => Bloom::skeleton(settings),
            Self::V2 => Bloom::v2_skeleton(settings.error, settings.capacity, settings.seed),
        }
    }

    /// As [`Self::skeleton`], for a filter that is a guard if the options say so.
    #[inline(always)]
    pub fn skeleton_with(
        self,
        settings: Settings,
        options: &Options,
    ) -> std::result::Result<Bloom, Refusal> {
        let mut filter = self.skeleton(settings)?;
        if options.is_guard {
            filter.set_guard(Guard::default())?;
        }
        Ok(filter)
    }

    /// Returns the capacity of the first layer, which is 0 for a V2 filter that nobody sized.
    pub fn capacity(self, given: Option<u64>, rules: Rules) -> Result<u64> {
        match (self, given) {
            (Self::V2, None) if defaults::INITIAL_SIZE.get() == DEFAULT_CAPACITY => Ok(0),
            (Self::V2, Some(capacity)) | (Self::V1, Some(capacity @ 1..)) => Ok(capacity),
            _ => Options::NONE.capacity_or(&defaults::INITIAL_SIZE, rules),
        }
    }
}

/// Refuses `FORMAT V2` at a rate that the format does not have.
pub fn require_v2_rate(error: f64) -> Result {
    if error >= MIN_V2_RATE {
        return Ok(());
    }
    Err(format!("ERR FORMAT V2 takes error rates from {MIN_V2_RATE:e} up; drop FORMAT V2").into())
}

fn error_of(options: &Options) -> f64 {
    options.error.unwrap_or(defaults::ERROR_RATE.rate())
}

fn has_chosen_growth(options: &Options) -> bool {
    options.expansion.is_some() || options.non_scaling
}

/// Refuses options that contradict each other.
pub fn check(options: &Options, _: Rules) -> Result {
    if options.capacity == Some(0) && (options.non_scaling || options.expansion == Some(0)) {
        return Err(
            "ERR a filter that cannot grow needs a capacity; give one in place of AUTO".into()
        );
    }
    if matches!(options.format(false)?, FormatChoice::Exactly(Format::V2))
        && has_chosen_growth(options)
    {
        return Err(
            "ERR FORMAT V2 grows a page at a time, and takes neither EXPANSION nor NONSCALING"
                .into(),
        );
    }
    Ok(())
}

/// Returns the native format of a new filter, or `None` for RedisBloom's.
#[inline(always)]
pub fn choose_format(options: &Options, upstream: bool) -> Result<Option<Native>> {
    let preferred = || Native::preferred(error_of(options), has_chosen_growth(options));
    Ok(match options.format(false)? {
        FormatChoice::Exactly(Format::V2) => {
            require_v2_rate(error_of(options))?;
            Some(Native::V2)
        }
        FormatChoice::Exactly(Format::V1) => Some(Native::V1),
        FormatChoice::Exactly(Format::RedisBloom) => None,
        // What comes from a primary or an AOF without a format keeps the meaning that it always had.
        FormatChoice::Native if upstream => Some(Native::V1),
        FormatChoice::Open if upstream => None,
        FormatChoice::Native => Some(preferred()),
        FormatChoice::Open => (!defaults::format().redisbloom_can_hold()).then(preferred),
    })
}

/// Returns the capacity of a filter that a bulk command creates for so many items. More usually follow, so
/// a V2 filter gets no base for the first of them.
pub fn capacity_for(options: &Options, items: u64) -> u64 {
    let initial = defaults::INITIAL_SIZE.get();
    match choose_format(options, false) {
        Ok(Some(Native::V2)) if initial == DEFAULT_CAPACITY => 0,
        _ => items.max(initial),
    }
}

pub fn settings_of(options: &Options, format: Native, rules: Rules) -> Result<Settings> {
    let expansion = options.expansion.unwrap_or(EXPANSION.get() as u16);
    Ok(Settings {
        error: error_of(options),
        capacity: format.capacity(options.capacity, rules)?,
        expansion: if options.non_scaling { 0 } else { expansion },
        seed: options.seed.unwrap_or(0),
    })
}

pub fn design(options: &Options, rules: Rules) -> Result<Option<Design>> {
    let Some(format) = choose_format(options, rules.upstream)? else {
        return Ok(Some(classic_design(options, settings_of(options, Native::V1, rules)?, rules)));
    };
    let settings @ Settings { error, capacity, expansion, seed } =
        settings_of(options, format, rules)?;
    let capacity = if capacity == 0 { Keyword(AUTO) } else { Number(capacity) };
    let mut design = Design::new(format.skeleton_with(settings, options), &[Rate(error), capacity]);
    design.terms.extend(options.is_guard.then(|| Keyword(Opt::Guard.keyword())));
    Ok(Some(match format {
        Native::V1 => {
            design.with(Opt::Expansion, Number(expansion.into())).native(Format::V1, seed)
        }
        // Many keys are made by a single add, so their creation is propagated in as few words as can be.
        Native::V2 if seed == 0 => design.with(Opt::Format, Keyword(Format::V2.keyword())),
        Native::V2 => design.native(Format::V2, seed),
    }))
}

fn classic_design(options: &Options, settings: Settings, rules: Rules) -> Design {
    let Settings { error, capacity, expansion, .. } = settings;
    // This is propagated as RedisBloom's `RESERVE`, which refuses an expansion beside `NONSCALING`.
    let unused_expansion = options.expansion.filter(|&factor| factor == 0 || rules.upstream);
    let stored = if options.non_scaling { unused_expansion } else { Some(expansion) };
    let skeleton =
        ClassicBloom::skeleton(error, capacity, stored.unwrap_or(DEFAULT_EXPANSION), expansion > 0);
    let mut design = Design::new(skeleton, &[Rate(error), Number(capacity)]);
    design.terms.extend((expansion == 0).then(|| Keyword(Opt::NonScaling.keyword())));
    match stored {
        Some(0) => design.terms.push(Keyword(NO_EXPANSION)),
        Some(expansion) => design = design.with(Opt::Expansion, Number(expansion.into())),
        None => {}
    }
    design
}
