//! Creating the filter that a command adds to.

use bloomline_core::filter::FilterValue;

use super::Target;
use crate::server::{Error, Result, Term};
use crate::verbs::dialect::Design;
use crate::verbs::options::{Options, Rules};
use crate::verbs::readiness::{self, Incoming};
use crate::verbs::refusal;

impl Target<'_> {
    /// Creates the filter for `RESERVE`.
    pub fn create(&mut self, options: &Options, rules: Rules) -> Result {
        if self.key.find()?.is_some() {
            return Err("ERR item exists".into());
        }
        let Design { skeleton, terms } = self.design(options, rules)?;
        self.install(options, skeleton.map_err(refusal::of_creation)?, &terms)
    }

    #[inline(never)]
    pub(super) fn create_for_adds(
        &mut self,
        options: &Options,
        incoming: &impl Incoming,
        fits_them: bool,
    ) -> Result {
        if options.no_create {
            return Err(Error::NOT_FOUND);
        }
        let rules = Rules::of(self.call, &self.dialect.insert);
        let fitted = (fits_them && options.numbered_capacity().is_none()).then(|| {
            let capacity = (self.dialect.capacity_for)(options, incoming.count());
            Options { capacity: Some(capacity.min(rules.max_capacity())), ..options.clone() }
        });
        let Design { skeleton, terms } = self.design(fitted.as_ref().unwrap_or(options), rules)?;
        let mut filter = skeleton.map_err(refusal::of_creation)?;
        self.ready =
            readiness::for_adds(self.call, &mut *filter, incoming, self.time.unwrap_or(0))?;
        self.install(options, filter, &terms)
    }

    #[inline(always)]
    fn design(&self, options: &Options, rules: Rules) -> Result<Design> {
        (self.dialect.design)(options, rules)?.ok_or(Error::NOT_FOUND)
    }

    fn install(
        &mut self,
        options: &Options,
        mut filter: Box<dyn FilterValue>,
        terms: &[Term],
    ) -> Result {
        filter.allocate(self.limits).map_err(refusal::of_creation)?;
        self.key.set(filter);
        self.created = true;
        self.expiry = options.ttl_seconds.map(|seconds| self.call.now() + seconds * 1000);
        self.call.replicate_reserve(self.dialect.family.prefix, terms);
        Ok(())
    }
}
