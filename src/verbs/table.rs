//! The shared commands: their names, syntax, rights and functions.

use super::dialect::Dialect;
use super::options::{Opt, Syntax};
use super::{add, bulk, delete, dump, read};
use crate::server::Access::{Delete, Insert, Read};
use crate::server::{Call, Declaration, Param, Result, ValueType};

const ITERATOR: Param = Param::new("iterator", ValueType::Integer);

pub const ONLY_KEY: &[Param] = &[Param::KEY];
pub const ONE_ITEM: &[Param] = &[Param::KEY, Param::ITEM];
const ITEMS: &[Param] = &[Param::KEY, Param::ITEM.multiple()];

/// Lists a command's parameters: `before`, the positional values, the options, and then `after`.
pub fn params(before: &[Param], syntax: &Syntax, after: &[Param]) -> Vec<Param> {
    let positional = syntax.positional.iter().map(|option| option.positional_param());
    let options = syntax.options.iter().map(|option| option.param());
    before.iter().copied().chain(positional).chain(options).chain(after.iter().copied()).collect()
}

impl Dialect {
    /// Turns a shared verb into a command of this family.
    pub(crate) fn runs(
        &'static self,
        verb: impl Fn(&Call, &'static Self) -> Result,
    ) -> impl Fn(&Call) -> Result {
        move |call| verb(call, self)
    }

    fn params(&self, syntax: &Syntax, after: &[Param]) -> Vec<Param> {
        let mut params = params(ONLY_KEY, syntax, after);
        // A window filter knows `TTL` only in order to refuse it, so its docs leave it out.
        params.retain(|param| self.clock.is_none() || param.token != Some(Opt::Ttl.keyword()));
        params
    }

    pub(crate) fn insert_params(&self) -> Vec<Param> {
        self.params(&self.insert, &[Param::ITEM.after("ITEMS").multiple()])
    }

    /// Starts the family's declaration with the commands that every family has.
    #[rustfmt::skip]
    pub(crate) fn declare(&'static self, category: &'static str) -> Declaration {
        let reserve = self.params(&self.reserve, &[]);
        let bulk_add = self.params(&Syntax::plain(&[], &bulk::add_options(self)), &[Param::DATA]);
        let bulk_exists = self.params(&Syntax::plain(&[], bulk::EXISTS_OPTIONS), &[Param::DATA]);
        let mut d = Declaration::new(self.family, category, "0.1.0");
        d.command("reserve", Insert, &reserve, self.runs(add::reserve), "Creates an empty filter").fast = true;
        d.command("exists", Read, ONE_ITEM, self.runs(read::exists), "Tests an item");
        d.command("mexists", Read, ITEMS, self.runs(read::mexists), "Tests items");
        d.command("check", Read, ITEMS, self.runs(read::check), "Tests items, and fails if the filter is missing");
        d.command("bulkadd", Insert, &bulk_add, self.runs(bulk::add), "Adds every line or record of one argument");
        d.command("bulkexists", Read, &bulk_exists, self.runs(bulk::exists), "Tests every line or record of one argument").fast_flag = false;
        d.report("stats", &[Param::KEY, Param::new("field", ValueType::OneOf(read::SPECIAL_FIELDS)).optional()], self.runs(read::stats), "Returns the filter's size, fill and error rate");
        d.command("reset", Delete, ONLY_KEY, self.runs(delete::reset), "Empties the filter and keeps its settings").fast_flag = false;
        d.command("scandump", Read, &[Param::KEY, ITERATOR], self.runs(dump::scandump), "Returns the next chunk of a dump").cacheable = false;
        d.command("loadchunk", Insert, &[Param::KEY, ITERATOR, Param::DATA], self.runs(dump::loadchunk), "Loads the next chunk of a dump");
        d
    }

    #[rustfmt::skip]
    pub(crate) fn declare_adds(&'static self, d: &mut Declaration) {
        d.command("add", Insert, ONE_ITEM, self.runs(add::add), "Adds an item, and tells whether it was new");
        d.command("madd", Insert, ITEMS, self.runs(add::madd), "Adds items, and tells which were new");
    }

    #[rustfmt::skip]
    pub(crate) fn declare_deletion(&'static self, d: &mut Declaration) {
        d.command("del", Delete, ONE_ITEM, self.runs(delete::del), "Removes one copy of an item");
        d.command("mdel", Delete, ITEMS, self.runs(delete::mdel), "Removes one copy of each item");
        d.command("count", Read, ONE_ITEM, self.runs(delete::count), "Estimates an item's copies, never too low");
    }
}
