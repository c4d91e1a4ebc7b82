//! Judging the first chunk of a load.

use bloomline_core::base::budget::{Budget, Refusal};
use bloomline_core::codec::error::DecodeError;
use bloomline_core::filter::Partial;

use crate::server::{Call, Limits, Result, log};
use crate::verbs::dialect::{Dialect, TABLE_OVERSHOOT, Texts};
use crate::verbs::refusal;

/// Judges a header, and the size that it announces, before anything is allocated.
pub fn begin(call: &Call, dialect: &Dialect, limits: &Limits) -> Result<Partial> {
    // RedisBloom's texts do not name the cause, so the log does.
    let refuse = |cause: &dyn std::fmt::Display, has_right_length: bool| {
        log(&format!("{}.LOADCHUNK refused a header: {cause}", dialect.family.prefix));
        (dialect.texts.bad_header)(cause, has_right_length)
    };
    let partial = Partial::begin(dialect.family, call.arg(3)).map_err(|damage| match damage {
        DecodeError::UnknownVersion(_) => format!("{}: {damage}", Texts::BAD_DATA).into(),
        DecodeError::OutOfMemory => refusal::of_creation(Refusal::OutOfMemory),
        _ => refuse(&damage, matches!(damage, DecodeError::Invalid(_))),
    })?;
    let skeleton = partial.skeleton();
    if let Some(limit) = dialect.admission.table_limit
        && skeleton.format().redisbloom_can_hold()
        && skeleton.gauges().layers > limit.get() + TABLE_OVERSHOOT as u64
        && !call.is_upstream()
    {
        return Err(refuse(&format!("it has far more tables than {}", limit.name()), true));
    }
    match limits.allow(skeleton.bytes(), skeleton.bytes()) {
        Ok(()) => Ok(partial),
        Err(Refusal::OverFilterLimit { needed, .. }) if skeleton.format().redisbloom_can_hold() => {
            Err(refuse(&format!("its {needed} bytes are more than bf-max-filter-bytes"), true))
        }
        Err(why) => Err(refusal::of_creation(why)),
    }
}
