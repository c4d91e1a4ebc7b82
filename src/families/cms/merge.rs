//! `CMS.MERGE`.

use bloomline_core::codec::value::Value;
use bloomline_core::sketch::cms::{CountMin, FAMILY, Shape, Source};

use crate::server::{Call, OtherKeys, Param, Result, ValueType, number};
use crate::verbs::readiness;
use crate::verbs::sketch::{self, FIRST_SOURCE, MERGED_KEYS, existing, is_keyword};

const WEIGHTS: &str = "WEIGHTS";

pub const PARAMS: &[Param] = &[
    MERGED_KEYS[0],
    MERGED_KEYS[1],
    MERGED_KEYS[2],
    Param::new("weight", ValueType::Integer).after(WEIGHTS).optional().multiple(),
];

pub fn merge(call: &Call) -> Result {
    let mut key = call.write_key(FAMILY)?;
    let target = existing::<CountMin>(&mut key)?;
    let (count, has_weights) = count_sources(call)?;
    let (mut keys, mut terms) = (OtherKeys::to_read(call, FAMILY), Vec::new());
    for index in (FIRST_SOURCE..).take(count) {
        let weight = match has_weights {
            true => number::integer(call.arg(index + count + 1)),
            false => Some(1),
        };
        let weight = weight.ok_or("CMS: invalid weight value")?;
        let position = keys.open(index)?;
        if let Some(position) = position {
            check_shapes(
                existing::<CountMin>(&mut keys.keys()[position])?.shape(),
                target.shape(),
            )?;
        }
        terms.push((position, weight));
    }
    sketch::limit_repeats(call, terms.iter().map(|&(position, _)| (position, target.bytes())))?;
    let sketches = keys.keys().iter_mut().map(|key| Ok(&*existing::<CountMin>(key)?));
    let sketches = sketches.collect::<Result<Vec<_>>>()?;
    let buffers = sketches.iter().map(|source| source.buffer()).chain([target.buffer()]);
    let _ready = readiness::for_buffers(call, buffers, &[], u64::MAX)?;
    let source = |(position, weight): (Option<usize>, _)| Source {
        sketch: position.map(|position| sketches[position]),
        weight,
    };
    let sources: Vec<_> = terms.into_iter().map(source).collect();
    target.merge(&sources).map_err(|_| "CMS: MERGE overflow")?;
    drop(keys);
    sketch::commit(call, key, c"cms.merge");
    call.reply().ok();
    Ok(())
}

/// Returns the number of sources, and whether weights follow them. The keyword is known by its
/// position, so that a source may be named `weights`.
fn count_sources(call: &Call) -> Result<(usize, bool)> {
    let count = number::integer(call.arg(2)).ok_or("CMS: invalid numkeys")?;
    let count = usize::try_from(count).ok().filter(|&count| count > 0);
    let count = count.ok_or("CMS: Number of keys must be positive")?;
    let is_weights = |index| is_keyword(call.arg(index), WEIGHTS);
    match (call.arity() - FIRST_SOURCE).checked_sub(count) {
        Some(0) => Ok((count, false)),
        Some(rest) if rest == count + 1 && is_weights(FIRST_SOURCE + count) => Ok((count, true)),
        _ if (FIRST_SOURCE..call.arity()).any(is_weights) => {
            Err("CMS: wrong number of keys/weights".into())
        }
        _ => Err("CMS: wrong number of keys".into()),
    }
}

fn check_shapes(source: Shape, target: Shape) -> Result {
    if (source.width(), source.depth()) != (target.width(), target.depth()) {
        Err("CMS: width/depth is not equal".into())
    } else if source != target {
        Err("CMS: cell size is not equal".into())
    } else {
        Ok(())
    }
}
