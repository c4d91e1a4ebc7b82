//! The arguments of a sketch's command, all read before anything changes.

use bloomline_core::base::budget::Refusal;
use bloomline_core::sketch::tdigest::number::decimal;
use smallvec::SmallVec;

use crate::server::{Call, Error, Result, number};

type List<T> = SmallVec<[T; 8]>;

pub fn is_keyword(word: &[u8], keyword: &str) -> bool {
    word.eq_ignore_ascii_case(keyword.as_bytes())
}

/// Parses a double as Redis does, whatever the server. A RedisBloom primary may send hexadecimal.
#[inline]
pub fn fraction(word: &[u8]) -> Option<f64> {
    #[cold]
    fn hexadecimal(word: &[u8]) -> Option<f64> {
        word.iter().find(|byte| byte.eq_ignore_ascii_case(&b'x'))?;
        number::double(word).filter(|value| value.is_finite())
    }
    decimal(word).or_else(|| hexadecimal(word))
}

/// Parses the arguments at these indexes, and stops at the first error.
#[inline(always)]
pub fn parsed<'a, T>(
    call: &Call<'a>,
    indexes: impl ExactSizeIterator<Item = usize>,
    mut parse: impl FnMut(&'a [u8]) -> Result<T>,
) -> Result<List<T>> {
    let mut list = List::new();
    if list.try_reserve_exact(indexes.len()).is_err() {
        return Err(Error::of_working_memory(Refusal::OutOfMemory));
    }
    for index in indexes {
        list.push(parse(call.arg(index))?);
    }
    Ok(list)
}

/// Returns the indexes of the items of an `INCRBY`, and of their increments.
#[inline(always)]
pub fn pairs(call: &Call) -> Result<[impl ExactSizeIterator<Item = usize> + use<>; 2]> {
    let end = call.arity();
    end.is_multiple_of(2).then(|| [2, 3].map(|at| (at..end).step_by(2))).ok_or(Error::WrongArity)
}
