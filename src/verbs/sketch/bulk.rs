//! `BULKADD` for sketches: many items in one argument.

use bloomline_core::codec::lines::Data;
use bloomline_core::sketch::window::Timeline;

use super::family::Sketch;
use super::window::{NO_WINDOW, current_time, time_of_add};
use crate::server::{Access, Call, Declaration, Error, Key, Param, Result};
use crate::verbs::data::{self, FORMS};
use crate::verbs::options::{Opt, Syntax};
use crate::verbs::table::{ONLY_KEY, params};

/// Why not all the items went in.
pub struct Stopped {
    pub why: Error,
    /// How many items did go in, from the first on. A replica must be given those.
    pub taken: usize,
}

impl From<Error> for Stopped {
    fn from(why: Error) -> Self {
        Self { why, taken: 0 }
    }
}

/// Adds the items to the key's sketch, and returns their number. The last argument is the time of the
/// add, which only a windowed sketch needs.
type Add = fn(&Call, &mut Key, &Data, u64) -> std::result::Result<usize, Stopped>;
/// Returns the timeline of the key's sketch, or `None` if it has no window.
type TimelineIn = fn(&mut Key) -> Option<Timeline>;

/// Declares the command. It takes `AT` if the family has a windowed type, and so a `timeline_in`.
pub fn declare_bulk_add<S: Sketch>(
    declaration: &mut Declaration,
    add: Add,
    timeline_in: Option<TimelineIn>,
    summary: &'static str,
) {
    let options: Vec<Opt> = timeline_in.map(|_| Opt::At).into_iter().chain(FORMS).collect();
    let params = params(ONLY_KEY, &Syntax::plain(&[], &options), &[Param::DATA]);
    let run =
        move |call: &Call| bulk_add::<S>(call, &options, add, timeline_in.unwrap_or(|_| None));
    declaration.command("bulkadd", Access::Insert, &params, run, summary);
}

fn bulk_add<S: Sketch>(call: &Call, known: &[Opt], add: Add, timeline_in: TimelineIn) -> Result {
    let (options, _) = data::parse(call, &Syntax::plain(&[], known))?;
    let data = data::data(call, &options)?;
    let mut key = call.write_key(S::FAMILY)?;
    if key.is_missing() {
        return Err(S::MISSING.into());
    }
    let timeline = timeline_in(&mut key);
    let time = match (timeline, options.at) {
        (None, None) => None,
        (None, Some(_)) => return Err(NO_WINDOW.into()),
        (Some(timeline), None) => Some(current_time(call, timeline)),
        (Some(_), at) => Some(time_of_add(call, at)?),
    };
    let outcome = add(call, &mut key, &data, time.unwrap_or_default());
    let taken = *outcome.as_ref().unwrap_or_else(|stopped| &stopped.taken);
    if taken > 0 || timeline_in(&mut key) != timeline {
        let at = time.into_iter().flat_map(|time| [Opt::At.keyword().to_owned(), time.to_string()]);
        let accepted = outcome.is_err().then_some(taken);
        data::propagate(call, S::FAMILY, at.collect(), (&options, &data), accepted);
        key.close_changed(&[S::ADD_EVENT][..usize::from(taken > 0)]);
    }
    call.reply().count(outcome.map_err(|stopped| stopped.why)? as u64);
    Ok(())
}
