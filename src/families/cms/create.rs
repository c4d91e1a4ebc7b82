//! `CMS.INITBYDIM` and `CMS.INITBYPROB`.

use bloomline_core::sketch::cms::{CellSize, CountMin, Shape};

use crate::server::{Call, Error, Param, Result, ValueType, Word, number};
use crate::verbs::sketch::{self, Sketch, fraction, is_keyword};

const CELL_SIZE: &str = "CELL_SIZE";
const CELL_SIZE_PARAM: Param = Param::new("bytes", ValueType::Integer).after(CELL_SIZE).optional();

pub const BY_DIMENSIONS: &[Param] = &[
    Param::KEY,
    Param::new("width", ValueType::Integer),
    Param::new("depth", ValueType::Integer),
    CELL_SIZE_PARAM,
];
pub const BY_PROBABILITY: &[Param] = &[
    Param::KEY,
    Param::new("error", ValueType::Double),
    Param::new("probability", ValueType::Double),
    CELL_SIZE_PARAM,
];

pub fn by_dimensions(call: &Call) -> Result {
    let positive = |index| number::integer(call.arg(index)).filter(|&it| it > 0);
    create(call, || {
        let width = positive(2).ok_or("CMS: invalid width")?;
        let depth = positive(3).ok_or("CMS: invalid depth")?;
        Ok(Shape::new(width as u64, depth as u64, cell_size(call)?))
    })
}

pub fn by_probability(call: &Call) -> Result {
    let share = |index| fraction(call.arg(index)).filter(|&it| it > 0.0 && it < 1.0);
    create(call, || {
        let error = share(2).ok_or("CMS: invalid overestimation value")?;
        let probability = share(3).ok_or("CMS: invalid prob value")?;
        Ok(Shape::for_error(error, probability, cell_size(call)?))
    })
}

fn cell_size(call: &Call) -> Result<CellSize> {
    if call.arity() == 4 {
        return Ok(CellSize::default());
    } else if !is_keyword(call.arg(4), CELL_SIZE) {
        return Err("CMS: unknown argument".into());
    }
    let size = number::integer(call.arg(5)).and_then(|bytes| CellSize::of_bytes(bytes as u64));
    size.ok_or_else(|| "CMS: CELL_SIZE must be 1, 2, 4 or 8".into())
}

fn create(call: &Call, shape: impl FnOnce() -> Result<Option<Shape>>) -> Result {
    if !matches!(call.arity(), 4 | 6) {
        return Err(Error::WrongArity);
    }
    sketch::create::<CountMin>(call, |limits| {
        let shape = shape()?.ok_or("CMS: invalid init arguments")?;
        sketch::check_depth(call, shape.depth(), false)?;
        let sketch = CountMin::new(shape, limits).map_err(CountMin::refused)?;
        match (call.arity(), shape.cell_size()) {
            // Most releases of RedisBloom have this size, but not the option.
            (6, CellSize::Four) => {
                call.replicate(&String::from_utf8_lossy(call.arg(0)), [2, 3].map(Word::Argument));
            }
            _ => call.replicate_verbatim(),
        }
        Ok(Box::new(sketch))
    })
}
