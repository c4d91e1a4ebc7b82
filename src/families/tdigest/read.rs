//! The commands that read a digest.
//!
//! Most of them fold a plain digest in place. That changes neither its size nor what it has seen, and
//! is not propagated. A windowed digest is read through a temporary plain one, and never changes.

use std::cmp::Reverse;

use bloomline_core::codec::value::Value;
use bloomline_core::sketch::tdigest::{Estimator, TDigest};

use crate::server::{Call, Error, Reply, Result, number};
use crate::verbs::sketch::window::AnySketch::{self, Plain, Windowed};
use crate::verbs::sketch::{fraction, parsed, window};

const RANK_IF_EMPTY: i64 = -2;

/// Returns the digests that hold the values which a read sees.
fn parts<'a>(call: &Call, digest: &'a AnySketch<TDigest>) -> &'a [TDigest] {
    match digest {
        Plain(digest) => std::slice::from_ref(digest),
        Windowed(digest) => digest.live_slices(call.now()),
    }
}

/// Runs a command that estimates from one plain digest of those values.
fn estimate(call: &Call, answer: impl FnOnce(&mut TDigest) -> Result) -> Result {
    window::read::<TDigest>(call, |digest| match digest {
        Plain(digest) => answer(digest),
        Windowed(it) => answer(&mut it.snapshot(call.now()).map_err(Error::of_working_memory)?),
    })
}

pub fn min(call: &Call) -> Result {
    extreme(call, |least, part| least.min(part.min()))
}

pub fn max(call: &Call) -> Result {
    extreme(call, |greatest, part| greatest.max(part.max()))
}

/// An empty part gives NaN, which `f64::min` and `f64::max` pass over.
fn extreme(call: &Call, combine: fn(f64, &TDigest) -> f64) -> Result {
    window::read::<TDigest>(call, |digest| {
        call.reply().double(parts(call, &digest).iter().fold(f64::NAN, combine));
        Ok(())
    })
}

pub fn trimmed_mean(call: &Call) -> Result {
    estimate(call, |digest| {
        let low = fraction(call.arg(2)).ok_or(error!("error parsing low_cut_percentile"))?;
        let high = fraction(call.arg(3)).ok_or(error!("error parsing high_cut_percentile"))?;
        if !(is_quantile(low) && is_quantile(high)) {
            Err(error!("low_cut_percentile and high_cut_percentile should be in [0,1]").into())
        } else if low >= high {
            Err(error!("low_cut_percentile should be lower than high_cut_percentile").into())
        } else {
            let estimator = digest.estimator().map_err(Error::of_working_memory)?;
            call.reply().double(estimator.trimmed_mean(low, high));
            Ok(())
        }
    })
}

fn is_quantile(fraction: f64) -> bool {
    (0.0..=1.0).contains(&fraction)
}

/// One argument of a command, and its answer.
struct Question<Q, A> {
    asked: Q,
    position: usize,
    answer: A,
}

/// Answers each argument after the key. The digest is folded only if `needs_fold` says so of one.
///
/// The questions are answered in the order of `Q`, which must be that of the nodes, and equal ones
/// only once. So any number of them takes one pass over the digest.
fn each<'a, Q: Copy + PartialOrd, A: Copy + Default>(
    call: &'a Call,
    parse: impl Fn(&[u8]) -> Result<Q>,
    needs_fold: impl Fn(&TDigest, Q) -> bool,
    answer: impl Fn(&mut Estimator, Q) -> A,
    reply: fn(Reply<'a>, A),
) -> Result {
    estimate(call, |digest| {
        let mut position = 0;
        let mut questions = parsed(call, 2..call.arity(), |word| {
            position += 1;
            Ok(Question { asked: parse(word)?, position, answer: A::default() })
        })?;
        if questions.iter().any(|question| needs_fold(digest, question.asked)) {
            digest.fold().map_err(Error::of_working_memory)?;
        }
        questions.sort_unstable_by(|a, b| a.asked.partial_cmp(&b.asked).expect("no NaN is parsed"));
        let mut estimator = digest.unfolded_estimator();
        for equal in questions.chunk_by_mut(|a, b| a.asked == b.asked) {
            let answer = answer(&mut estimator, equal[0].asked);
            equal.iter_mut().for_each(|question| question.answer = answer);
        }
        questions.sort_unstable_by_key(|question| question.position);
        call.reply().array(questions.len());
        questions.iter().for_each(|question| reply(call.reply(), question.answer));
        Ok(())
    })
}

pub fn quantile(call: &Call) -> Result {
    let parse = |word: &[u8]| match fraction(word).ok_or(error!("error parsing quantile"))? {
        quantile if is_quantile(quantile) => Ok(quantile),
        _ => Err(error!("quantile should be in [0,1]").into()),
    };
    each(call, parse, |_, _| true, |it, quantile| it.quantile(quantile), Reply::double)
}

pub fn cdf(call: &Call) -> Result {
    let parse = |word: &[u8]| Ok(fraction(word).ok_or(error!("error parsing cdf"))?);
    each(call, parse, |_, _| true, |it, value| it.cdf(value), Reply::double)
}

pub fn rank(call: &Call) -> Result {
    ranks(call, |estimator, value| estimator.rank(value))
}

pub fn reverse_rank(call: &Call) -> Result {
    ranks(call, |estimator, value| estimator.reverse_rank(value))
}

fn ranks(call: &Call, rank: impl Fn(&mut Estimator, f64) -> Option<i64>) -> Result {
    let parse = |word: &[u8]| Ok(fraction(word).ok_or(error!("error parsing value"))?);
    let answer = |it: &mut Estimator, value| rank(it, value).unwrap_or(RANK_IF_EMPTY);
    each(call, parse, TDigest::spans_value, answer, Reply::integer)
}

fn parse_rank(word: &[u8]) -> Result<u64> {
    let rank = number::integer(word).ok_or(error!("error parsing rank"))?;
    u64::try_from(rank).map_err(|_| error!("rank needs to be non negative").into())
}

pub fn by_rank(call: &Call) -> Result {
    each(call, parse_rank, TDigest::spans_rank, |it, rank| it.by_rank(rank), Reply::double)
}

pub fn by_reverse_rank(call: &Call) -> Result {
    each(
        call,
        |word| parse_rank(word).map(Reverse),
        |digest, Reverse(rank)| digest.spans_rank(rank),
        |estimator, Reverse(rank)| estimator.by_reverse_rank(rank),
        Reply::double,
    )
}

pub fn info(call: &Call) -> Result {
    window::read::<TDigest>(call, |digest| {
        let (compression, bytes, window) = match &digest {
            Plain(it) => (it.compression(), it.bytes(), None),
            Windowed(it) => {
                (it.compression(), it.bytes(), Some((c"Window", it.timeline().seconds().into())))
            }
        };
        let parts = parts(call, &digest);
        let sum = |number: fn(&TDigest) -> u64| parts.iter().map(number).fold(0, u64::wrapping_add);
        let fields = [
            (c"Compression", compression.get()),
            (c"Capacity", compression.capacity() as u64),
            (c"Merged nodes", sum(|it| it.merged().nodes)),
            (c"Unmerged nodes", sum(|it| it.unmerged().nodes)),
            (c"Merged weight", sum(|it| it.merged().weight)),
            (c"Unmerged weight", sum(|it| it.unmerged().weight)),
            (c"Observations", sum(TDigest::observations)),
            (c"Total compressions", sum(TDigest::folds)),
            (c"Memory usage", bytes),
        ];
        call.reply().map(fields.len() + window.iter().len());
        call.reply().integer_fields(&fields);
        call.reply().integer_fields(window.as_slice());
        Ok(())
    })
}
