//! `verify`: whether two servers hold the same filters and sketches.

use anyhow::{Result, bail};
use bloomline_client::Client;
use bloomline_client::survey::{self, Difference, Verdict};

use crate::report::{self, Output, counted, quoted};

/// Compare the filters and sketches of two servers, in every database
#[derive(clap::Args)]
#[command(after_help = "Names each key that differs, and then exits with 1. A key that is being \
written can differ,\nso stop the writers for the last run.

Example:
  bloomline verify redis://old-host:6379 redis://new-host:6379")]
pub struct Verify {
    #[arg(value_name = "OLD-URL")]
    pub old: String,
    #[arg(value_name = "NEW-URL")]
    pub new: String,
}

pub fn run(old: &Client, new: &Client) -> Result<()> {
    let Verdict { compared, differences, warnings } = survey::verify(old, new, &report::events())?;
    warnings.iter().for_each(|text| report::message(format_args!("warning: {text}")));
    if differences.is_empty() {
        return report::print(format_args!(
            "{} compared, and none differs",
            counted(compared, "key")
        ));
    }
    let mut output = Output::open();
    let print = |Difference { database, key, description }: &Difference| {
        output.line(format_args!("db {database} {}: {description}", quoted(key)))
    };
    let _the_exit_status_tells = differences.iter().try_for_each(print).and(output.close());
    bail!("the servers differ in {}", counted(differences.len() as u64, "key"))
}
