//! The table alone, and the whole filter with its adds and stored forms.

mod filter;
mod table;

use std::num::NonZeroUsize;

use super::{Builder, Frozen};

const ONE_THREAD: NonZeroUsize = NonZeroUsize::MIN;
const STRANGERS: u64 = 1 << 40;

/// Hands the numbers over as items, in batches.
fn in_batches(numbers: impl IntoIterator<Item = u64>, mut take: impl FnMut(&[&[u8]])) {
    let items: Vec<_> = numbers.into_iter().map(u64::to_le_bytes).collect();
    for batch in items.chunks(5000) {
        take(&batch.iter().map(|item| &item[..]).collect::<Vec<_>>());
    }
}

fn frozen(error: f64, seed: u64, numbers: impl IntoIterator<Item = u64>) -> Frozen {
    let builder = Builder::new(error, seed).unwrap();
    in_batches(numbers, |items| builder.add(items).unwrap());
    builder.finish(ONE_THREAD).unwrap()
}
