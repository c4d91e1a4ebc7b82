//! What a client is told when a filter cannot be made or cannot take an item.

use bloomline_core::base::budget::Refusal;

use super::dialect::Dialect;
use crate::server::Error;

pub fn of_creation(why: Refusal) -> Error {
    let text = match why {
        Refusal::CannotGrow => {
            "ERR the filter would be too large for its format; split the set over several keys"
        }
        _ => "ERR Insufficient memory to create filter",
    };
    Error::refused(why, text)
}

pub fn of_add(dialect: &Dialect, why: Refusal) -> Error {
    let text = match why {
        Refusal::Full => dialect.texts.full,
        Refusal::TooManyTables => "Maximum expansions reached",
        _ => dialect.texts.failed_growth,
    };
    Error::refused(why, text)
}
