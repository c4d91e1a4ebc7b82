//! Propagating and announcing the adds that a command has made.

use super::Target;
use crate::verbs::options::Opt;

impl Target<'_> {
    /// Returns the option with which a replica repeats the adds at the same time, if the family has
    /// a clock.
    pub fn time_words(&self) -> Vec<String> {
        self.time.map_or_else(Vec::new, |time| vec![Opt::At.keyword().to_owned(), time.to_string()])
    }

    /// Propagates and announces the adds, and closes the key. The command is propagated as it came
    /// if `is_repeatable` says that it would do the same on any server, and otherwise by `rewrite`.
    #[inline(always)]
    pub fn commit(mut self, is_repeatable: bool, rewrite: impl FnOnce(&Self)) {
        match self.changed {
            true if is_repeatable && self.time.is_none() => self.call.replicate_verbatim(),
            true => rewrite(&self),
            false => {}
        }
        if self.time.is_some() || self.expiry.is_some() {
            self.set_expiry();
        }
        let (was_full, is_full) =
            self.key.update_metrics().map_or((false, false), |(was, is)| (was.is_full, is.is_full));
        // Some filters can refuse an item before they are at their capacity.
        let has_filled = if is_full { !was_full } else { self.found_no_room };
        let events = &self.dialect.events;
        if self.changed && !(self.created || has_filled || self.limits.has_grown()) {
            return self.key.close_after_adds(true, &[events.add]);
        }
        let happened = [
            (self.created, events.reserve),
            (self.changed, events.add),
            (self.limits.has_grown(), events.grow),
            (has_filled, events.full),
        ];
        let (mut events, mut count) = ([events.add; 4], 0);
        for (has_happened, event) in happened {
            events[count] = event;
            count += usize::from(has_happened);
        }
        self.key.close_after_adds(
            self.created || self.changed || self.expiry.is_some(),
            &events[..count],
        );
    }

    /// Sets the expiry that the command calls for. A window filter that an add created, or that has
    /// an expiry already, lasts until it has forgotten everything. Its expiry is never lowered.
    #[inline(never)]
    fn set_expiry(&mut self) {
        if let Some((clock, time)) = self.dialect.clock.zip(self.time)
            && !self.call.is_upstream()
        {
            let forgotten = (clock.forgets_all_at)(self.key.filter().expect("prepared"), time);
            let is_due = self.created || self.key.expiry().is_some_and(|it| it < forgotten);
            self.expiry = is_due.then_some(forgotten);
        }
        if let Some(expiry) = self.expiry {
            self.key.set_expiry(expiry);
            self.call.replicate_expiry(expiry);
        }
    }
}
