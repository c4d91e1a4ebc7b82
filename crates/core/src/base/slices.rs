//! Time cut into slices, for the values that forget by age.
//!
//! Such a value keeps its latest `SLICES` slices of time, oldest first, and adds only to the last.
//! Each lasts `1 / (SLICES - 1)` of the window, so together they cover at least the window, and at
//! most one slice more.
//!
//! Slices are numbered from the Unix epoch, so every copy of a value forgets at the same moments.
//! Only a write *turns* the slices, which drops those that have expired. A read just skips them, and
//! so changes nothing. Time never runs back past the latest write.

use arrayvec::ArrayVec;

use super::sizing::{MAX_WINDOW, require};

/// The latest time, in Unix milliseconds. It is far beyond any clock, yet so low that the end of a
/// window never overflows.
pub const MAX_TIME: u64 = 1 << 56;

/// The length of a value's window, and the slice that it last wrote to. The value itself holds the
/// slices' contents, in whatever form suits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// Without padding, because a key for each user is a common design.
#[repr(C, packed(4))]
pub struct Timeline<const SLICES: usize> {
    latest: u64,
    seconds: u32,
}

impl<const SLICES: usize> Timeline<SLICES> {
    /// Returns the timeline of a value that has not been written to.
    ///
    /// # Panics
    /// If `seconds` is 0.
    pub fn new(seconds: u32) -> Self {
        assert!(seconds > 0);
        Self { latest: 0, seconds }
    }

    /// Returns a timeline from its stored fields, or what is wrong with them.
    pub fn from_fields(seconds: u64, latest: u64) -> Result<Self, &'static str> {
        require((1..=MAX_WINDOW).contains(&seconds), "the window is out of range")?;
        let timeline = Self { latest, seconds: seconds as u32 };
        require(latest <= MAX_TIME / timeline.slice_millis(), "the latest write is out of range")?;
        Ok(timeline)
    }

    /// Returns the length of the window.
    pub fn seconds(self) -> u32 {
        self.seconds
    }

    /// Returns the number of the slice that was last written to.
    pub fn latest(self) -> u64 {
        self.latest
    }

    /// Returns the number of the slice into which a write at `now` falls.
    #[inline]
    pub fn slice_at(self, now: u64) -> u64 {
        (now.min(MAX_TIME) / self.slice_millis()).max(self.latest)
    }

    /// Returns the time at which a slice begins.
    pub fn start_of(self, slice: u64) -> u64 {
        slice * self.slice_millis()
    }

    /// Returns the time at which a slice expires.
    pub fn expiry_of(self, slice: u64) -> u64 {
        self.start_of(slice + SLICES as u64)
    }

    /// Returns how many of the value's slices, from the oldest on, have expired at `now`. It is 0 if
    /// a write at `now` falls into the latest slice.
    #[inline]
    pub fn expired_at(self, now: u64) -> usize {
        (self.slice_at(now) - self.latest).min(SLICES as u64) as usize
    }

    /// Returns those of a value's slices that a read at `now` sees.
    #[inline]
    pub fn live<T>(self, slices: &[T; SLICES], now: u64) -> &[T] {
        &slices[self.expired_at(now)..]
    }

    /// Moves on to the slice of `now`. The slices that have expired are taken out and returned, the
    /// others move to the front, and `empty` makes those that follow them.
    pub fn turn<T>(
        &mut self,
        slices: &mut [T; SLICES],
        now: u64,
        mut empty: impl FnMut() -> T,
    ) -> ArrayVec<T, SLICES> {
        let expired = self.expired_at(now);
        self.latest = self.slice_at(now);
        slices.rotate_left(expired);
        slices[SLICES - expired..].iter_mut().map(|it| std::mem::replace(it, empty())).collect()
    }

    fn slice_millis(self) -> u64 {
        const { assert!(1000usize.is_multiple_of(SLICES - 1), "slices last whole milliseconds") };
        u64::from(self.seconds) * (1000 / (SLICES as u64 - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_covers_the_window_and_at_most_a_slice_more<const SLICES: usize>() {
        let mut random = fastrand::Rng::with_seed(1);
        for seconds in [1, 7, 3600] {
            let (window, mut now) = (u64::from(seconds) * 1000, 1_700_000_000_000);
            let mut timeline = Timeline::<SLICES>::new(seconds);
            let (mut slices, mut written) = ([const { Vec::new() }; SLICES], Vec::new());
            for _ in 0..500 {
                let longest_step = random.choice([window / 20, window / 20, 2 * window]).unwrap();
                now += random.u64(..longest_step);
                if random.bool() {
                    timeline.turn(&mut slices, now, Vec::new);
                    slices[SLICES - 1].push(now);
                    written.push(now);
                }
                let seen = timeline.live(&slices, now).concat();
                for time in &written {
                    let expiry = Timeline::<SLICES>::new(seconds).slice_at(*time);
                    let expiry = timeline.expiry_of(expiry);
                    assert!(
                        (window..=window + window / (SLICES as u64 - 1)).contains(&(expiry - time))
                    );
                    assert_eq!(seen.contains(time), now < expiry);
                }
            }
        }
    }

    #[test]
    fn the_slices_cover_the_window_and_at_most_one_of_them_more() {
        assert_covers_the_window_and_at_most_a_slice_more::<5>();
        assert_covers_the_window_and_at_most_a_slice_more::<11>();
    }

    #[test]
    fn time_never_runs_back_or_overflows() {
        let (mut timeline, mut slices) = (Timeline::<5>::new(4), [1, 2, 3, 4, 5]);
        assert_eq!(timeline.turn(&mut slices, 2000, || 0)[..], [1, 2]);
        assert!(timeline.turn(&mut slices, 0, || 0).is_empty());
        assert_eq!((slices, timeline.latest()), ([3, 4, 5, 0, 0], 2));
        timeline.turn(&mut slices, u64::MAX, || 0);
        assert!(timeline.expiry_of(timeline.latest()) > MAX_TIME);
        assert_eq!(Timeline::from_fields(4, timeline.latest()), Ok(timeline));
        for (seconds, latest) in [(0, 0), (MAX_WINDOW + 1, 0), (4, timeline.latest() + 1)] {
            assert!(Timeline::<5>::from_fields(seconds, latest).is_err());
        }
    }
}
