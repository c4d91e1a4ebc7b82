//! The commands that read a top-k.

use bloomline_core::sketch::topk::{Shape, TopK};

use crate::server::{Call, Error, Param, Result, ValueType};
use crate::verbs::sketch::window::AnySketch::{Plain, Windowed};
use crate::verbs::sketch::{self, is_keyword, window};

const WITH_COUNT: &str = "WITHCOUNT";
pub const LIST_PARAMS: &[Param] =
    &[Param::KEY, Param::new("withcount", ValueType::None).after(WITH_COUNT).optional()];

pub fn query(call: &Call) -> Result {
    window::read::<TopK>(call, |sketch| {
        let reply = call.reply();
        match sketch {
            Plain(sketch) => {
                reply.bools((2..call.arity()).map(|at| sketch.is_listed(call.arg(at))))
            }
            Windowed(sketch) => {
                let items = call.args_from(2)?;
                let list = sketch.list_at(call.now()).map_err(Error::of_working_memory)?;
                reply.array(items.len());
                list.query(&items, |is_listed| reply.bool(is_listed));
            }
        }
        Ok(())
    })
}

pub fn count(call: &Call) -> Result {
    window::read::<TopK>(call, |sketch| {
        let (items, reply) = (call.args_from(2)?, call.reply());
        let answer = |count: u32| reply.integer(count.into());
        match sketch {
            Plain(sketch) => {
                let (memory, depth) = ((sketch.buffers(), None), sketch.shape().depth.into());
                let _ready = sketch::prefault(call, memory, &&items[..], depth)?;
                reply.array(items.len());
                sketch.count(&items, answer);
            }
            Windowed(sketch) => {
                reply.array(items.len());
                sketch.count(call.now(), &items, answer);
            }
        }
        Ok(())
    })
}

pub fn list(call: &Call) -> Result {
    let with_counts = match call.arity() {
        2 => false,
        3 if is_keyword(call.arg(2), WITH_COUNT) => true,
        3 => return Err("WITHCOUNT keyword expected".into()),
        _ => return Err(Error::WrongArity),
    };
    window::read::<TopK>(call, |sketch| match sketch {
        Plain(sketch) => {
            let list = sketch.list().map_err(Error::of_working_memory)?;
            reply_with_list(call, list, sketch.name_bytes() as usize, with_counts)
        }
        Windowed(sketch) => {
            let list = sketch.list_at(call.now()).map_err(Error::of_working_memory)?;
            let list = list.ranked().map_err(Error::of_working_memory)?;
            let name_bytes = list.iter().map(|(name, _)| name.len()).sum();
            reply_with_list(call, list.into_iter(), name_bytes, with_counts)
        }
    })
}

fn reply_with_list<'a>(
    call: &Call,
    list: impl ExactSizeIterator<Item = (&'a [u8], u32)>,
    name_bytes: usize,
    with_counts: bool,
) -> Result {
    let reply = call.reply();
    reply.check_room(name_bytes)?;
    reply.array(list.len() * (1 + usize::from(with_counts)));
    for (name, count) in list {
        reply.bytes(name);
        if with_counts {
            reply.integer(count.into());
        }
    }
    Ok(())
}

pub fn info(call: &Call) -> Result {
    window::read::<TopK>(call, |sketch| {
        let (Shape { k, width, depth, decay }, window) = match sketch {
            Plain(sketch) => (sketch.shape(), None),
            Windowed(it) => (it.shape(), Some((c"window", it.timeline().seconds().into()))),
        };
        let reply = call.reply();
        reply.map(4 + window.iter().len());
        reply.integer_fields(&[
            (c"k", k.into()),
            (c"width", width.into()),
            (c"depth", depth.into()),
        ]);
        reply.word(c"decay").double(decay);
        reply.integer_fields(window.as_slice());
        Ok(())
    })
}
