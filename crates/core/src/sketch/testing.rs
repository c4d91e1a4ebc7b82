//! What the sketches' tests share.

use crate::base::budget::{Budget, Refusal};
use crate::codec::error::DecodeError;
use crate::codec::fields::Fields;
use crate::codec::value::{Stored, Value};

/// A Unix time in milliseconds, at which a slice of any usual window begins.
pub const START: u64 = 1_800_000_000_000;

/// A budget that allows a value so many bytes.
pub struct Limit(pub u64);

impl Budget for Limit {
    fn allow(&self, total: u64, _extra: u64) -> Result<(), Refusal> {
        let refusal = Refusal::OverFilterLimit { needed: total, limit: self.0 };
        if total > self.0 { Err(refusal) } else { Ok(()) }
    }
}

pub fn saved(value: &dyn Value) -> Fields {
    let mut fields = Fields::default();
    value.save(&mut fields).unwrap();
    fields
}

pub fn reloaded<S: Stored>(value: &S) -> S {
    let mut fields = saved(value);
    let copy = S::load(S::ENCODING, &mut fields).unwrap();
    assert_eq!(fields, Fields::default(), "fields were left unread");
    copy
}

/// Returns why the value does not load once one of its fields is replaced.
#[track_caller]
pub fn damaged<S: Stored>(value: &S, field: usize, bytes: &[u8]) -> DecodeError {
    let mut fields = saved(value);
    fields.0[field] = bytes.to_vec();
    S::load(S::ENCODING, &mut fields).err().expect("the damage went unnoticed")
}

pub fn assert_every_truncation_is_refused<S: Stored>(value: &S) {
    let mut fields = saved(value);
    while fields.0.pop_back().is_some() {
        assert_eq!(S::load(S::ENCODING, &mut fields.clone()).err(), Some(DecodeError::Truncated));
    }
}

/// Returns `len` items drawn from `distinct` ones, of which a few are frequent.
pub fn skewed(random: &mut fastrand::Rng, distinct: u32, len: usize) -> Vec<Vec<u8>> {
    let rank = |_| f64::from(distinct + 1).powf(random.f64()) as u32;
    (0..len).map(rank).map(|rank| format!("item:{rank}").into_bytes()).collect()
}

pub fn borrowed(items: &[Vec<u8>]) -> Vec<&[u8]> {
    items.iter().map(Vec::as_slice).collect()
}

/// Returns a pause between two adds. Most are short, and a few outlast the window.
pub fn time_step(random: &mut fastrand::Rng, window: u64) -> u64 {
    let longest = [window * 3 / 2, window / 2].get(random.usize(..30)).copied();
    random.u64(..longest.unwrap_or(window / 15))
}
