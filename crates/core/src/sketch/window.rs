//! What the windowed sketches share.

use crate::base::slices;
use crate::codec::error::DecodeError;
use crate::codec::fields::{Reader, Writer};

/// With so many slices a sketch covers its window and at most a twentieth more. A steady item's count
/// is too high by that much, and must leave room for the sketch's own error.
pub const SLICES: usize = 21;

pub type Timeline = slices::Timeline<SLICES>;

/// The RDB encoding of both windowed types.
pub(super) const ENCODING: u32 = 1;

/// Writes the fields with which every windowed sketch starts.
pub(super) fn save_timeline(timeline: Timeline, out: &mut dyn Writer) {
    out.unsigned(timeline.seconds().into());
    out.unsigned(timeline.latest());
}

/// Checks the encoding, and reads what [`save_timeline`] wrote.
pub(super) fn load_timeline(
    encoding: u32,
    input: &mut dyn Reader,
) -> Result<Timeline, DecodeError> {
    if encoding != ENCODING {
        return Err(DecodeError::UnknownVersion(encoding));
    }
    Ok(Timeline::from_fields(input.read_unsigned()?, input.read_unsigned()?)?)
}
