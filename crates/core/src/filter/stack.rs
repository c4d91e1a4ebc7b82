//! What every stack of layers or tables does alike.

use crate::base::budget::list;
use crate::base::buffer::discard;

/// Returns the chance that at least one of several independent tests gives a false positive.
pub fn either(rates: impl IntoIterator<Item = f64>) -> f64 {
    rates.into_iter().fold(0.0, |any, rate| any + (1.0 - any) * rate.min(1.0))
}

/// Discards all but the first layer or table of a filter whose size is `bytes`.
pub fn keep_first<T: Send + 'static, L: Default + From<Vec<T>> + Into<Vec<T>>>(
    stack: &mut L,
    bytes: u64,
) {
    let mut all: Vec<T> = std::mem::take(stack).into();
    match (all.len() > 1).then(|| list(1)) {
        Some(Ok(mut first)) => {
            first.push(all.swap_remove(0));
            discard(std::mem::replace(&mut all, first), bytes);
        }
        _ => all.truncate(1),
    }
    *stack = all.into();
}
