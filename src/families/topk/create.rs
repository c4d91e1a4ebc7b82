//! `TOPK.RESERVE`.

use bloomline_core::codec::format::Format;
use bloomline_core::codec::value::Value;
use bloomline_core::sketch::topk::{Shape, TopK, WindowedTopK};

use crate::server::{Call, Error, Param, Result, ValueType, number};
use crate::verbs::defaults;
use crate::verbs::options::Opt;
use crate::verbs::sketch::{self, Sketch, fraction, is_keyword, window};

const AUTO: &str = "AUTO";
const DIMENSIONS: &[Param] = &[
    Param::new("width", ValueType::Integer),
    Param::new("depth", ValueType::Integer),
    Param::new("decay", ValueType::Double),
];
const TABLES: &[Param] = &[
    Param::new("auto", ValueType::None).after(AUTO),
    Param::new("dimensions", ValueType::Block(DIMENSIONS)),
];
pub const PARAMS: &[Param] = &[
    Param::KEY,
    Param::new("k", ValueType::Integer),
    Param::new("table", ValueType::Either(TABLES)).optional(),
    window::PARAM,
];

/// How the command chooses the table.
#[derive(Clone, Copy, PartialEq)]
enum Table {
    Default,
    Auto,
    Given,
}

pub fn reserve(call: &Call) -> Result {
    let has_window = call.arity() >= 5 && Opt::Window.is_spelled(call.arg(call.arity() - 2));
    let table = match call.arity() - 2 * usize::from(has_window) {
        3 => Table::Default,
        4 if is_keyword(call.arg(3), AUTO) => Table::Auto,
        6 => Table::Given,
        _ => return Err(Error::WrongArity),
    };
    sketch::create::<TopK>(call, |limits| {
        let shape = shape(call, table, has_window)?;
        let seconds = has_window.then(|| window::seconds(call, call.arity() - 1)).transpose()?;
        let sketch: Box<dyn Value> = match seconds {
            None => Box::new(TopK::new(shape, limits).map_err(TopK::refused)?),
            Some(it) => Box::new(WindowedTopK::new(shape, it, limits).map_err(TopK::refused)?),
        };
        match table {
            Table::Given => call.replicate_verbatim(),
            Table::Default | Table::Auto => propagate_with_shape(call, shape, seconds),
        }
        Ok(sketch)
    })
}

fn shape(call: &Call, table: Table, has_window: bool) -> Result<Shape> {
    let positive = |index, text: &'static str| {
        let number = number::integer(call.arg(index)).and_then(|it| u32::try_from(it).ok());
        number.filter(|&it| it > 0).ok_or(text)
    };
    let k = positive(2, "TopK: invalid k")?;
    let wants_redisbloom = defaults::configured_format().is_some_and(Format::redisbloom_can_hold);
    let shape = match table {
        Table::Given => Shape {
            k,
            width: positive(3, "TopK: invalid width")?,
            depth: positive(4, "TopK: invalid depth")?,
            decay: fraction(call.arg(5))
                .filter(|&decay| Shape::is_valid_decay(decay))
                .ok_or("TopK: invalid decay value. must be '<= 1' & '> 0'")?,
        },
        _ if has_window => WindowedTopK::auto_shape(k),
        // A primary or an AOF that gives no shape means RedisBloom's.
        Table::Default if wants_redisbloom || call.is_upstream() => Shape::with_defaults(k),
        Table::Default | Table::Auto => Shape::auto(k),
    };
    // A table that no memory could hold gets RedisBloom's error for that, from its constructor.
    if shape.is_addressable() {
        sketch::check_depth(call, shape.depth.into(), has_window)?;
    }
    Ok(shape)
}

/// Propagates the creation with its shape spelled out, so that a follower's defaults do not matter.
fn propagate_with_shape(
    call: &Call,
    Shape { k, width, depth, decay }: Shape,
    seconds: Option<u32>,
) {
    let mut words = [k, width, depth].map(|number| number.to_string()).to_vec();
    words.push(decay.to_string());
    words.extend(seconds.into_iter().flat_map(|it| [Opt::Window.keyword().into(), it.to_string()]));
    call.replicate("TOPK.RESERVE", words.iter().map(|word| word.as_str().into()));
}
