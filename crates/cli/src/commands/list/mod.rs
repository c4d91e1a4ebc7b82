//! `list`: every filter and sketch, with how full it is.

mod formats;

use std::ffi::OsString;

use anyhow::Result;
use bloomline_client::{Client, survey};

use crate::report::Output;

/// List the filters and sketches in every database, or on every primary of a cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  bloomline list 'feed:*' --over 0.8
  bloomline list --prometheus > bloomline.prom")]
pub struct List {
    /// As in SCAN
    #[arg(default_value = "*")]
    pattern: OsString,
    /// Only filters that hold more than this share of their capacity, such as 0.8
    #[arg(long, value_name = "FRACTION", value_parser = fraction)]
    over: Option<f64>,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    /// Print metrics in Prometheus's text format
    #[arg(long, conflicts_with = "json")]
    prometheus: bool,
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    let fraction = text.parse().ok().filter(|fraction| (0.0..=1.0).contains(fraction));
    fraction.ok_or("give a number from 0 to 1, such as 0.8 for 80%")
}

impl List {
    pub fn run(self, client: &Client) -> Result<()> {
        let listing = survey::list(client, self.pattern.as_encoded_bytes(), |figures| {
            self.over.is_none_or(|fraction| figures.is_over(fraction))
        })?;
        let mut output = Output::open();
        match (self.json, self.prometheus) {
            (true, _) => formats::json(&listing, &mut output)?,
            (_, true) => formats::prometheus(&listing, &mut output)?,
            _ => formats::table(&listing, &mut output)?,
        }
        output.close()
    }
}
