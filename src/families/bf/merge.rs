//! `BF.MERGE`.

use bloomline_core::base::budget::Refusal;
use bloomline_core::base::buffer::Buffer;
use bloomline_core::filter::bloom::{self, FAMILY, MergeError};
use bloomline_core::filter::{FilterValue, Guard, catalog};

use super::kinds::as_bloom;
use crate::server::{Call, Error, Limits, OtherKeys, Result};
use crate::verbs::{readiness, refusal};

pub fn merge(call: &Call) -> Result {
    let mut dest = call.write_key(FAMILY)?;
    let mut keys = OtherKeys::to_read(call, FAMILY);
    for index in 2..call.arity() {
        if keys.open(index)?.is_none() {
            dest.filter()?;
        }
    }
    let mut filters = keys.keys().iter_mut().map(|key| key.filter()).collect::<Result<Vec<_>>>()?;
    for filter in filters.iter_mut().map(|filter| &mut **filter).chain(dest.find()?) {
        as_bloom(filter)?;
    }
    if filters.iter().any(|it| it.guard().is_some_and(Guard::is_in_doubt)) && !call.is_upstream() {
        return Err("ERR a source is not ready; load it again before merging".into());
    }
    let own = dest.find()?.map(|filter| &*filter as &dyn FilterValue);
    let sources = filters.iter().map(|filter| &**filter as &dyn FilterValue);
    let new_region = own.is_none().then(|| filters[0].region(0).map(Buffer::extent)).flatten();
    let _ready = readiness::for_whole_filters(call, sources.chain(own), new_region)?;
    let mut created = dest.is_missing().then(|| empty_like(call, filters[0])).transpose()?;
    let sources = filters.iter_mut().map(|filter| Ok(&*as_bloom(*filter)?));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    let into = match &mut created {
        Some(created) => &mut **created,
        None => dest.filter()?,
    };
    bloom::merge(as_bloom(into)?, &sources, !call.is_upstream()).map_err(explain)?;

    if let Some(created) = created {
        dest.set(created);
    }
    drop(keys);
    // The result depends on the keys alone, so a replica arrives at the same.
    call.replicate_verbatim();
    dest.close_changed(&[c"bloom.merge"]);
    call.reply().ok();
    Ok(())
}

fn empty_like(
    call: &Call,
    source: &mut (dyn FilterValue + 'static),
) -> Result<Box<dyn FilterValue>> {
    as_bloom(source)?.sole_part().map_err(explain)?;
    let out_of_memory = |_| refusal::of_creation(Refusal::OutOfMemory);
    let mut empty = catalog::skeleton_of(source).map_err(out_of_memory)?;
    empty.allocate(&Limits::of(call)).map_err(refusal::of_creation)?;
    as_bloom(&mut *empty)?.forget_source();
    if source.guard().is_some() {
        empty.set_guard(Guard::default()).map_err(refusal::of_creation)?;
    }
    Ok(empty)
}

fn explain(why: MergeError) -> Error {
    match why {
        MergeError::Refused(why) => Error::of_working_memory(why),
        MergeError::Rebuilding => "ERR a filter is being rebuilt; COMMIT it before merging".into(),
        MergeError::SeveralLayers => "ERR a filter has grown past one layer, or past 128 items if \
            nobody sized it, and cannot be merged; \
            reserve every filter with the capacity of the union"
            .into(),
        MergeError::Mismatch => {
            "ERR the filters differ in format, seed or geometry; reserve all of \
            them with the same settings"
                .into()
        }
        MergeError::OverCapacity { estimate, at_most, capacity } => {
            let size = estimate.map_or(format!("up to {at_most}"), |it| format!("about {it}"));
            format!(
                "ERR the union has {size} items, more than the capacity of {capacity}; reserve \
                 every filter with the capacity of the union"
            )
            .into()
        }
    }
}
