//! The options that several commands share.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use bloomline_client::load::{MinItems, Recipe};
use bloomline_client::set::MAX_SHARDS;
use bloomline_client::{Client, Options, Result, TlsOptions};

/// The options for TLS have the names that `redis-cli` gives them.
#[derive(clap::Args)]
#[command(next_help_heading = "Connecting")]
pub struct ConnectOptions {
    /// How long to keep trying after a lost connection or during a failover
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 60)]
    retry: u32,
    /// With rediss://, trust this authority or server certificate in place of the system's
    #[arg(long, global = true, value_name = "PEM")]
    cacert: Option<PathBuf>,
    /// The name that the servers' certificates are for [default: the host]
    #[arg(long, global = true, value_name = "NAME")]
    sni: Option<String>,
    /// The client's certificate, for a server that asks for one
    #[arg(long, global = true, value_name = "PEM", requires = "private_key")]
    cert: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long = "key", global = true, value_name = "PEM", requires = "cert")]
    private_key: Option<PathBuf>,
}

impl ConnectOptions {
    pub fn connect(&self, url: &str) -> Result<Client> {
        Client::connect_with(url, &self.options())
    }

    /// Connects to two servers. The options for TLS need to suit only one of them.
    pub fn connect_both(&self, urls: [&str; 2]) -> Result<[Client; 2]> {
        let is_tls = |url: &str| url.starts_with("rediss") || url.starts_with("valkeys");
        let connect = |url: &str| {
            let mut options = self.options();
            if !is_tls(url) && urls.into_iter().any(is_tls) {
                options.tls = TlsOptions::default();
            }
            Client::connect_with(url, &options)
        };
        Ok([connect(urls[0])?, connect(urls[1])?])
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.retry_for = Duration::from_secs(self.retry.into());
        options.tls = TlsOptions {
            ca_certificate: self.cacert.clone(),
            client_certificate: self.cert.clone().zip(self.private_key.clone()),
            server_name: self.sni.clone(),
        };
        options
    }
}

#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = "A new filter")]
pub struct FilterOptions {
    /// The false-positive rate [default: the key's, else 0.01]
    #[arg(long, value_name = "E", value_parser = parse_rate)]
    error: Option<f64>,
    /// Items before the filter must grow [default: as many as the files hold]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    capacity: Option<u64>,
    /// Varies the hashing [default: the key's, else 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..1 << 63))]
    seed: Option<u64>,
    /// Take a quarter less memory, for a list that is known in advance
    #[arg(long, conflicts_with = "capacity")]
    frozen: bool,
}

impl FilterOptions {
    pub fn recipe(self) -> Recipe {
        let Self { error, capacity, seed, frozen } = self;
        Recipe { error, capacity, seed, frozen, guard: false }
    }
}

/// Returns the bound that `--min-items` sets, or the default one.
pub fn min_items(count: Option<u64>) -> MinItems {
    MinItems { count, name: "--min-items" }
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate| 0.0 < *rate && *rate < 1.0);
    rate.ok_or("give a rate between 0 and 1, such as 0.001 for 0.1%")
}

pub fn parse_shards(text: &str) -> Result<NonZeroU32, String> {
    let count = text.parse().ok().filter(|count: &NonZeroU32| count.get() <= MAX_SHARDS);
    count.ok_or(format!("give a number from 1 to {MAX_SHARDS}"))
}
