//! The sections of the benchmark. Each measures something, and publishes it through [`crate::manual`].

mod accuracy;
mod bulk;
mod creation;
mod footprint;
mod frozen;
mod growth;
mod loading;
mod mirrors;
mod sketches;
mod speed;
mod tool;
mod waits;

use crate::Servers;

type Section = fn(&Servers);

pub const SECTIONS: &[(&str, Section)] = &[
    ("bloom", speed::bloom),
    ("sizes", speed::sizes),
    ("growth", growth::all),
    ("bulk", bulk::rates),
    ("shapes", bulk::shapes),
    ("hashed", bulk::hashed),
    ("redisbloom-format", speed::redisbloom_format),
    ("deletion", speed::deletion),
    ("window", speed::window),
    ("scale", bulk::scale),
    ("creation", creation::keys),
    ("memory", footprint::memory),
    ("accuracy", accuracy::bloom),
    ("families", footprint::families),
    ("latency", waits::longest),
    ("huge-pages", waits::huge_pages),
    ("load", loading::rdb),
    ("sketches", sketches::speed),
    ("sketch-sizes", sketches::sizes),
    ("frozen", frozen::all),
    ("mirrors", mirrors::all),
    ("tool", tool::all),
];
