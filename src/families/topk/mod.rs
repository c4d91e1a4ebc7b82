//! The `TOPK` family: the most frequent items of a stream.

mod add;

use std::ffi::CStr;

use bloomline_core::codec::value::Family;
use bloomline_core::sketch::topk::{FAMILY, Shape, TopK};

use crate::server::Access::{Insert, Read};
use crate::server::{Call, Declaration, Error, Param, Result, ValueType, number};
use crate::verbs::defaults;
use crate::verbs::sketch::{self, ITEMS, PAIRS, Sketch, fraction, is_keyword};
use crate::verbs::table::ONLY_KEY;

impl Sketch for TopK {
    const FAMILY: Family = FAMILY;
    const MISSING: &'static str = "TopK: key does not exist";
    const EXISTS: &'static str = "TopK: key already exists";
    const NO_MEMORY: &'static str = "ERR Insufficient memory to create topk data structure";
    const RESERVE_EVENT: &'static CStr = c"topk.reserve";
    const ADD_EVENT: &'static CStr = c"topk.add";
}

const AUTO: &str = "AUTO";
const WITH_COUNT: &str = "WITHCOUNT";
const DIMENSIONS: &[Param] = &[
    Param::new("width", ValueType::Integer),
    Param::new("depth", ValueType::Integer),
    Param::new("decay", ValueType::Double),
];
const TABLES: &[Param] = &[
    Param::new("auto", ValueType::None).after(AUTO),
    Param::new("dimensions", ValueType::Block(DIMENSIONS)),
];
const RESERVE: &[Param] = &[
    Param::KEY,
    Param::new("k", ValueType::Integer),
    Param::new("table", ValueType::Either(TABLES)).optional(),
];
const LIST: &[Param] =
    &[Param::KEY, Param::new("withcount", ValueType::None).after(WITH_COUNT).optional()];

#[rustfmt::skip]
pub(crate) fn declare() -> Declaration {
    sketch::declare::<TopK>(|d| {
        d.command("reserve", Insert, RESERVE, reserve, "Creates a list of the k most frequent items").fast = true;
        d.command("add", Insert, ITEMS, add::add, "Counts items, and returns those that they push off the list");
        d.command("incrby", Insert, PAIRS, add::incrby, "Raises the counts of items, and returns those that they push off the list");
        d.command("query", Read, ITEMS, query, "Tells which items are on the list");
        d.command("count", Read, ITEMS, count, "Estimates the counts of items");
        d.command("list", Read, LIST, list, "Returns the list, most frequent first");
        d.command("info", Read, ONLY_KEY, info, "Returns the list's length, width, depth and decay").fast = true;
        sketch::declare_bulk_add(d, add::bulk_add, "Counts every line or record of one argument");
    })
}

fn reserve(call: &Call) -> Result {
    let is_auto = call.arity() == 4 && is_keyword(call.arg(3), AUTO);
    if !(is_auto || matches!(call.arity(), 3 | 6)) {
        return Err(Error::WrongArity);
    }
    sketch::create(
        call,
        |limits| TopK::new(shape(call)?, limits).map_err(TopK::refused),
        |sketch| {
            // A follower reads a command without a shape as RedisBloom does.
            if call.arity() == 6 {
                return call.replicate_verbatim();
            }
            let Shape { k, width, depth, decay } = sketch.shape();
            let words = [k.into(), width.into(), depth.into(), decay].map(|it: f64| it.to_string());
            call.replicate("TOPK.RESERVE", words.iter().map(|word| word.as_str().into()));
        },
    )
}

fn shape(call: &Call) -> Result<Shape> {
    let positive = |index, text: &'static str| {
        let number = number::integer(call.arg(index)).and_then(|it| u32::try_from(it).ok());
        number.filter(|&it| it > 0).ok_or(text)
    };
    let k = positive(2, "TopK: invalid k")?;
    match call.arity() {
        3 if call.is_upstream() || defaults::format().redisbloom_can_hold() => {
            Ok(Shape::with_defaults(k))
        }
        3 | 4 => Ok(Shape::auto(k)),
        _ => Ok(Shape {
            k,
            width: positive(3, "TopK: invalid width")?,
            depth: positive(4, "TopK: invalid depth")?,
            decay: fraction(call.arg(5))
                .filter(|&decay| Shape::is_valid_decay(decay))
                .ok_or("TopK: invalid decay value. must be '<= 1' & '> 0'")?,
        }),
    }
}

fn query(call: &Call) -> Result {
    sketch::read(call, |sketch: &mut TopK| {
        call.reply().bools((2..call.arity()).map(|index| sketch.is_listed(call.arg(index))));
        Ok(())
    })
}

fn count(call: &Call) -> Result {
    sketch::read(call, |sketch: &mut TopK| {
        let (items, reply) = (call.args_from(2)?, call.reply());
        reply.array(items.len());
        sketch.count(&items, |count| reply.integer(count.into()));
        Ok(())
    })
}

fn list(call: &Call) -> Result {
    let with_counts = match call.arity() {
        2 => false,
        3 if is_keyword(call.arg(2), WITH_COUNT) => true,
        3 => return Err("WITHCOUNT keyword expected".into()),
        _ => return Err(Error::WrongArity),
    };
    sketch::read(call, |sketch: &mut TopK| {
        let (list, reply) = (sketch.list().map_err(Error::of_working_memory)?, call.reply());
        reply.check_room(sketch.name_bytes() as usize)?;
        reply.array(list.len() * (1 + usize::from(with_counts)));
        for (name, count) in list {
            reply.bytes(name);
            if with_counts {
                reply.integer(count.into());
            }
        }
        Ok(())
    })
}

fn info(call: &Call) -> Result {
    sketch::read(call, |sketch: &mut TopK| {
        let (Shape { k, width, depth, decay }, reply) = (sketch.shape(), call.reply());
        reply.map(4);
        reply.integer_fields(&[
            (c"k", k.into()),
            (c"width", width.into()),
            (c"depth", depth.into()),
        ]);
        reply.word(c"decay").double(decay);
        Ok(())
    })
}
