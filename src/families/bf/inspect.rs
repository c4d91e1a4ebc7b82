//! `BF.CARD`, `BF.INFO`, `BF.DEBUG` and `BF.PLAN`.

use bloomline_core::base::budget::Refusal;
use bloomline_core::codec::format::Format;
use bloomline_core::filter::bloom::{FAMILY, LayerReport, Plan};

use super::design::{Native, check, choose_format, settings_of};
use super::kinds::as_layered;
use crate::server::number::general_format;
use crate::server::{Call, Error, Result};
use crate::verbs::options::{Opt, Options, Rules, Syntax, Wording};
use crate::verbs::refusal;

pub const PLAN: Syntax = Syntax {
    wording: &Wording::WITH_AUTO,
    ..Syntax::plain(
        &[Opt::Error, Opt::Capacity],
        &[Opt::Expansion, Opt::NonScaling, Opt::Items, Opt::Format],
    )
};

pub fn card(call: &Call) -> Result {
    let mut key = call.read_key(FAMILY)?;
    call.reply().count(key.find()?.map_or(0, |filter| as_layered(filter).cardinality()));
    Ok(())
}

/// Replies with RedisBloom's fields and no others, because several clients break on more.
pub fn info(call: &Call) -> Result {
    if call.arity() > 3 {
        return Err(Error::WrongArity);
    }
    let mut key = call.read_key(FAMILY)?;
    let filter = key.filter()?;
    let (stats, expansion) = (filter.stats(0), as_layered(filter).settings().expansion);
    let fields = [
        ("CAPACITY", "Capacity", Some(stats.capacity)),
        ("SIZE", "Size", Some(filter.bytes())),
        ("FILTERS", "Number of filters", Some(stats.layers as u64)),
        ("ITEMS", "Number of items inserted", Some(stats.items)),
        ("EXPANSION", "Expansion rate", (expansion > 0).then_some(expansion.into())),
    ];
    let mut chosen = &fields[..];
    if call.arity() == 3 {
        let field =
            fields.iter().find(|field| call.arg(2).eq_ignore_ascii_case(field.0.as_bytes()));
        chosen = std::slice::from_ref(field.ok_or("Invalid information value")?);
    }

    let reply = call.reply();
    let is_named = chosen.len() > 1 || reply.speaks_resp3();
    if is_named {
        reply.map(chosen.len())
    } else {
        reply.array(1)
    }
    for &(_, name, value) in chosen {
        if is_named {
            reply.field(name);
        }
        value.map_or_else(|| reply.nil(), |value| reply.count(value));
    }
    Ok(())
}

pub fn debug(call: &Call) -> Result {
    let mut key = call.read_key(FAMILY)?;
    let filter = as_layered(key.filter()?);
    let (layers, reply) = (filter.layer_reports(), call.reply());
    reply.array(1 + layers.len());
    reply.bytes(format!("size:{}", filter.cardinality()).as_bytes());
    for LayerReport { bytes, hashes, hash_width, capacity, count, error } in layers {
        let (bits, ratio) = (bytes * 8, general_format(error));
        let line = format!(
            "bytes:{bytes} bits:{bits} hashes:{hashes} hashwidth:{hash_width} capacity:{capacity} \
             size:{count} ratio:{ratio}"
        );
        reply.bytes(line.as_bytes());
    }
    Ok(())
}

pub fn plan(call: &Call) -> Result {
    let rules = Rules { wording: PLAN.wording, upstream: false };
    let options = Options::parse(&call.args_from(1)?, &PLAN, rules)?;
    check(&options, rules)?;
    if options.format.is_some_and(Format::redisbloom_can_hold) {
        return Err("ERR PLAN describes native filters; drop FORMAT REDISBLOOM".into());
    }
    let format = choose_format(&options, false)?.unwrap_or(Native::V1);
    let settings = settings_of(&options, format, rules)?;
    let items = options.items.unwrap_or(settings.capacity);
    let planned = format.skeleton(settings).and_then(|skeleton| skeleton.plan(items));
    let Plan { bytes, layers, error_now } = planned.map_err(|why| match why {
        Refusal::Full => "ERR a non-scaling filter cannot hold more ITEMS than its capacity".into(),
        _ => refusal::of_creation(why),
    })?;
    let reply = call.reply();
    reply.map(4);
    reply.field("bytes").count(bytes);
    reply.field("bits_per_item").double(bytes as f64 * 8.0 / items.max(1) as f64);
    reply.field("layers").count(layers);
    reply.field("error_now").double(error_now);
    Ok(())
}
