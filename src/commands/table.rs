//! Every command: its name, syntax, rights and function.

use super::options::{Opt, Syntax};
use super::{Dialect, add, bloom, bulk, counting, cuckoo, delete, dump, read, window};
use crate::server::Access::{Delete, Insert, Read, Update};
use crate::server::{Access, Call, Command, Keys, Param, Result, ValueType};
use bloomline_core::format::Family;

const KEY: Param = Param::new("key", ValueType::Key(0));
const ITEM: Param = Param::new("item", ValueType::String);
const ITERATOR: Param = Param::new("iterator", ValueType::Integer);
const DATA: Param = Param::new("data", ValueType::String);

const ONLY_KEY: &[Param] = &[KEY];
const ONE_ITEM: &[Param] = &[KEY, ITEM];
const ITEMS: &[Param] = &[KEY, ITEM.multiple()];

pub fn table() -> Vec<Command> {
    let families: [(_, fn(&mut Verbs)); 4] = [
        (&bloom::DIALECT, bloom_verbs),
        (&cuckoo::DIALECT, cuckoo_verbs),
        (&counting::DIALECT, counting_verbs),
        (&window::DIALECT, window_verbs),
    ];
    let commands_of = |(dialect, own_verbs): (_, fn(&mut Verbs))| {
        let mut verbs = Verbs { dialect, commands: Vec::new() };
        shared_verbs(&mut verbs);
        own_verbs(&mut verbs);
        verbs.commands
    };
    families.into_iter().flat_map(commands_of).collect()
}

#[rustfmt::skip]
fn shared_verbs(v: &mut Verbs) {
    let reserve = v.params(&[KEY], v.dialect.reserve, &[]);
    let bulk_add = v.with_options(&[KEY], &bulk::add_options(v.dialect), &[DATA]);
    let bulk_exists = v.with_options(&[KEY], bulk::DATA_OPTIONS, &[DATA]);
    v.verb("reserve", Insert, &reserve, add::reserve, "Creates an empty filter").fast = true;
    v.verb("exists", Read, ONE_ITEM, read::exists, "Tests an item");
    v.verb("mexists", Read, ITEMS, read::mexists, "Tests items");
    v.verb("check", Read, ITEMS, read::check, "Tests items, and fails if the filter is missing");
    v.verb("bulkadd", Insert, &bulk_add, bulk::add, "Adds every line or record of one argument");
    v.verb("bulkexists", Read, &bulk_exists, bulk::exists, "Tests every line or record of one argument");
    v.report("stats", ONLY_KEY, read::stats, "Returns the filter's size, fill and error rate");
    v.verb("reset", Delete, ONLY_KEY, delete::reset, "Empties the filter and keeps its settings");
    v.verb("scandump", Read, &[KEY, ITERATOR], dump::scandump, "Returns the next chunk of a dump").cacheable = false;
    v.verb("loadchunk", Insert, &[KEY, ITERATOR, DATA], dump::loadchunk, "Loads the next chunk of a dump");
}

#[rustfmt::skip]
fn bloom_verbs(v: &mut Verbs) {
    const FIELD: Param = Param::new("field", ValueType::OneOf(&["CAPACITY", "SIZE", "FILTERS", "ITEMS", "EXPANSION"]));
    const STEP: Param = Param::new("step", ValueType::OneOf(&["BEGIN", "COMMIT"]));
    let merge = [Param::new("dest", ValueType::Key(0)), Param::new("source", ValueType::Key(1)).multiple()];
    let (plan, rebuild) = (v.params(&[], bloom::PLAN, &[]), v.with_options(&[KEY, STEP], bloom::BEGIN_OPTIONS, &[]));
    add_verbs(v);
    v.verb("insert", Insert, &v.insert_params(), add::insert, "Adds items, creating the filter with these settings");
    v.verb("card", Read, ONLY_KEY, bloom::card, "Returns how many adds were new").fast = true;
    v.report("info", &[KEY, FIELD.optional()], bloom::info, "Returns the filter's capacity, size and count");
    v.verb("debug", Read, ONLY_KEY, bloom::debug, "Describes each layer").cacheable = false;
    v.report("plan", &plan, bloom::plan, "Returns the size and error rate that a filter would have").keys = Keys::None;
    v.verb("merge", Insert, &merge, bloom::merge, "Makes a filter the union of itself and others").keys = Keys::All;
    v.verb("rebuild", Update, &rebuild, bloom::rebuild, "Replaces the contents without losing concurrent writes");
}

#[rustfmt::skip]
fn cuckoo_verbs(v: &mut Verbs) {
    deletion_verbs(v);
    v.verb("add", Insert, ONE_ITEM, cuckoo::add, "Stores a copy of an item");
    v.verb("addnx", Insert, ONE_ITEM, cuckoo::addnx, "Stores an item unless it tests positive");
    v.verb("insert", Insert, &v.insert_params(), cuckoo::insert, "Stores a copy of each item");
    v.verb("insertnx", Insert, &v.insert_params(), cuckoo::insertnx, "Stores each item that tests negative");
    v.verb("compact", Update, ONLY_KEY, cuckoo::compact, "Gives back tables that are no longer needed");
    v.report("info", ONLY_KEY, cuckoo::info, "Returns the filter's size, counts and settings");
    v.verb("debug", Read, ONLY_KEY, cuckoo::debug, "Describes the filter in one line").cacheable = false;
}

fn counting_verbs(v: &mut Verbs) {
    add_verbs(v);
    deletion_verbs(v);
    v.report("info", ONLY_KEY, read::stats, "The same as STATS");
}

#[rustfmt::skip]
fn window_verbs(v: &mut Verbs) {
    add_verbs(v);
    v.verb("insert", Insert, &v.insert_params(), add::insert, "Adds items, creating the filter if there is a WINDOW");
    v.report("info", ONLY_KEY, read::stats, "The same as STATS");
    // Its answers change with time alone, which invalidates no cache.
    v.commands.iter_mut().filter(|it| it.access == Read).for_each(|it| it.cacheable = false);
}

fn add_verbs(v: &mut Verbs) {
    v.verb("add", Insert, ONE_ITEM, add::add, "Adds an item, and tells whether it was new");
    v.verb("madd", Insert, ITEMS, add::madd, "Adds items, and tells which were new");
}

fn deletion_verbs(v: &mut Verbs) {
    v.verb("del", Delete, ONE_ITEM, delete::del, "Removes one copy of an item");
    v.verb("mdel", Delete, ITEMS, delete::mdel, "Removes one copy of each item");
    v.verb("count", Read, ONE_ITEM, delete::count, "Estimates an item's copies, never too low");
}

type Run = fn(&Call, &'static Dialect) -> Result;

/// The commands of one family.
struct Verbs {
    dialect: &'static Dialect,
    commands: Vec<Command>,
}

impl Verbs {
    fn verb(
        &mut self,
        verb: &str,
        access: Access,
        params: &[Param],
        run: Run,
        summary: &'static str,
    ) -> &mut Command {
        let dialect = self.dialect;
        let required = params.iter().filter(|param| !param.optional);
        let words = 1 + required.map(|param| 1 + i32::from(param.token.is_some())).sum::<i32>();
        let varies = params.iter().any(|param| param.optional || param.multiple);
        self.commands.push(Command {
            name: format!("{}.{verb}", dialect.family.prefix().to_lowercase()),
            summary,
            params: params.to_vec(),
            arity: if varies { -words } else { words },
            access,
            keys: Keys::First,
            category: if dialect.family == Family::Cuckoo { "cuckoo" } else { "bloom" },
            fast: false,
            cacheable: true,
            run: Box::new(move |call| run(call, dialect)),
        });
        self.commands.last_mut().expect("just added")
    }

    /// A quick read whose reply can change without the key being announced as changed.
    fn report(
        &mut self,
        verb: &str,
        params: &[Param],
        run: Run,
        summary: &'static str,
    ) -> &mut Command {
        let command = self.verb(verb, Read, params, run, summary);
        (command.fast, command.cacheable) = (true, false);
        command
    }

    fn with_options(&self, before: &[Param], options: &[Opt], after: &[Param]) -> Vec<Param> {
        let is_refused = |option| option == Opt::Ttl && self.dialect.family == Family::Window;
        let options = options.iter().filter(|&&option| !is_refused(option)).map(|it| it.param());
        before.iter().copied().chain(options).chain(after.iter().copied()).collect()
    }

    fn params(&self, before: &[Param], syntax: Syntax, after: &[Param]) -> Vec<Param> {
        let positional = syntax.positional.iter().map(|option| option.positional_param());
        let before: Vec<_> = before.iter().copied().chain(positional).collect();
        self.with_options(&before, syntax.options, after)
    }

    fn insert_params(&self) -> Vec<Param> {
        self.params(&[KEY], self.dialect.insert, &[ITEM.after("ITEMS").multiple()])
    }
}
