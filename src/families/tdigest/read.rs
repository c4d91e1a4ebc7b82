//! The estimates. Most of them fold the digest in place, which changes neither its size nor what it
//! has seen, and is not propagated.

use bloomline_core::codec::value::Value;
use bloomline_core::sketch::tdigest::{Estimator, TDigest};

use crate::server::{Call, Error, Result, number};
use crate::verbs::sketch::{self, fraction, parsed};

const RANK_IF_EMPTY: i64 = -2;

pub fn min(call: &Call) -> Result {
    one_double(call, |digest| Ok(digest.min()))
}

pub fn max(call: &Call) -> Result {
    one_double(call, |digest| Ok(digest.max()))
}

pub fn trimmed_mean(call: &Call) -> Result {
    one_double(call, |digest| {
        let low = fraction(call.arg(2)).ok_or(error!("error parsing low_cut_percentile"))?;
        let high = fraction(call.arg(3)).ok_or(error!("error parsing high_cut_percentile"))?;
        if !(is_quantile(low) && is_quantile(high)) {
            Err(error!("low_cut_percentile and high_cut_percentile should be in [0,1]").into())
        } else if low >= high {
            Err(error!("low_cut_percentile should be lower than high_cut_percentile").into())
        } else {
            Ok(digest.estimator().map_err(Error::of_working_memory)?.trimmed_mean(low, high))
        }
    })
}

fn one_double(call: &Call, answer: impl FnOnce(&mut TDigest) -> Result<f64>) -> Result {
    sketch::read(call, |digest| answer(digest).map(|value| call.reply().double(value)))
}

fn is_quantile(fraction: f64) -> bool {
    (0.0..=1.0).contains(&fraction)
}

/// Answers each argument after the key. The digest is folded only if `needs_fold` says so of one.
fn each<Q: Copy>(
    call: &Call,
    parse: impl Fn(&[u8]) -> Result<Q>,
    needs_fold: impl Fn(&TDigest, Q) -> bool,
    answer: impl Fn(&mut Estimator, Q),
) -> Result {
    sketch::read(call, |digest: &mut TDigest| {
        let questions = parsed(call, 2..call.arity(), parse)?;
        if questions.iter().any(|&question| needs_fold(digest, question)) {
            digest.fold().map_err(Error::of_working_memory)?;
        }
        let mut estimator = digest.unfolded_estimator();
        call.reply().array(questions.len());
        questions.iter().for_each(|&question| answer(&mut estimator, question));
        Ok(())
    })
}

pub fn quantile(call: &Call) -> Result {
    let parse = |word: &[u8]| match fraction(word).ok_or(error!("error parsing quantile"))? {
        quantile if is_quantile(quantile) => Ok(quantile),
        _ => Err(error!("quantile should be in [0,1]").into()),
    };
    each(call, parse, |_, _| true, |it, quantile| call.reply().double(it.quantile(quantile)))
}

pub fn cdf(call: &Call) -> Result {
    let parse = |word: &[u8]| Ok(fraction(word).ok_or(error!("error parsing cdf"))?);
    each(call, parse, |_, _| true, |it, value| call.reply().double(it.cdf(value)))
}

pub fn rank(call: &Call) -> Result {
    ranks(call, |estimator, value| estimator.rank(value))
}

pub fn reverse_rank(call: &Call) -> Result {
    ranks(call, |estimator, value| estimator.reverse_rank(value))
}

fn ranks(call: &Call, rank: impl Fn(&mut Estimator, f64) -> Option<i64>) -> Result {
    let parse = |word: &[u8]| Ok(fraction(word).ok_or(error!("error parsing value"))?);
    each(call, parse, TDigest::spans_value, |estimator, value| {
        call.reply().integer(rank(estimator, value).unwrap_or(RANK_IF_EMPTY));
    })
}

pub fn by_rank(call: &Call) -> Result {
    values(call, |estimator, rank| estimator.by_rank(rank))
}

pub fn by_reverse_rank(call: &Call) -> Result {
    values(call, |estimator, rank| estimator.by_reverse_rank(rank))
}

fn values(call: &Call, value: impl Fn(&mut Estimator, u64) -> f64) -> Result {
    let parse = |word: &[u8]| {
        let rank = number::integer(word).ok_or(error!("error parsing rank"))?;
        u64::try_from(rank).map_err(|_| error!("rank needs to be non negative").into())
    };
    each(call, parse, TDigest::spans_rank, |it, rank| call.reply().double(value(it, rank)))
}

pub fn info(call: &Call) -> Result {
    sketch::read(call, |digest: &mut TDigest| {
        let fields = [
            (c"Compression", digest.compression().get()),
            (c"Capacity", digest.compression().capacity() as u64),
            (c"Merged nodes", digest.merged().nodes),
            (c"Unmerged nodes", digest.unmerged().nodes),
            (c"Merged weight", digest.merged().weight),
            (c"Unmerged weight", digest.unmerged().weight),
            (c"Observations", digest.observations()),
            (c"Total compressions", digest.folds()),
            (c"Memory usage", digest.bytes()),
        ];
        call.reply().map(fields.len());
        call.reply().integer_fields(&fields);
        Ok(())
    })
}
