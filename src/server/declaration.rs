//! All that a family tells the server about itself.

use bloomline_core::codec::value::{Family, Stored};
use bloomline_core::filter::FilterValue;

use super::call::Call;
use super::callbacks;
use super::command::{Access, Command, Keys, Param};
use super::datatype::DataType;
use super::error::Result;
use super::settings::Setting;

pub struct Declaration {
    pub(super) family: Family,
    /// The ACL category of the family's commands.
    pub(super) category: &'static str,
    pub(super) types: Vec<DataType>,
    pub commands: Vec<Command>,
    pub settings: Vec<&'static Setting>,
    /// The release that brought the commands that are declared next.
    pub since: &'static str,
    /// Whether `INFO` also adds up the family's items, layers and capacity.
    pub reports_totals: bool,
}

impl Declaration {
    pub fn new(family: Family, category: &'static str, since: &'static str) -> Self {
        let (types, commands, settings, reports_totals) = Default::default();
        Self { family, category, types, commands, settings, since, reports_totals }
    }

    /// Declares a type that an AOF rewrite recreates with `RESTORE`.
    pub fn value_type<V: Stored>(&mut self) {
        self.types.push(callbacks::value_type::<V>(self.family));
    }

    /// Declares a type of filter, which an AOF rewrite recreates with the family's `LOADCHUNK`.
    pub fn filter_type<F: Stored + FilterValue>(&mut self) {
        self.types.push(callbacks::filter_type::<F>(self.family));
    }

    /// Declares `PREFIX.verb`, whose arity follows from its parameters.
    pub fn command(
        &mut self,
        verb: &str,
        access: Access,
        params: &[Param],
        run: impl Fn(&Call) -> Result + Send + Sync + 'static,
        summary: &'static str,
    ) -> &mut Command {
        let required = params.iter().filter(|param| !param.optional);
        let words = 1 + required.map(Param::words).sum::<i32>();
        let varies = params.iter().any(|param| param.optional || param.multiple);
        self.commands.push(Command {
            name: format!("{}.{verb}", self.family.prefix.to_lowercase()),
            summary,
            since: self.since,
            params: params.to_vec(),
            arity: if varies { -words } else { words },
            access,
            keys: Keys::First,
            fast: false,
            fast_flag: matches!(access, Access::Read | Access::Delete),
            cacheable: true,
            run: Box::new(run),
        });
        self.commands.last_mut().expect("just added")
    }

    /// Declares a quick read that clients must not cache, because its reply can change without a
    /// write.
    pub fn report(
        &mut self,
        verb: &str,
        params: &[Param],
        run: impl Fn(&Call) -> Result + Send + Sync + 'static,
        summary: &'static str,
    ) -> &mut Command {
        let command = self.command(verb, Access::Read, params, run, summary);
        (command.fast, command.cacheable) = (true, false);
        command
    }
}
