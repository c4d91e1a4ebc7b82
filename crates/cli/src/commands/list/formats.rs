//! A listing for people, for programs and for Prometheus.

use anyhow::Result;
use bloomline_client::survey::{Figures, Listing};

use crate::report::{self, Output, quoted};

pub fn table(listing: &Listing, output: &mut Output) -> Result<()> {
    let head = "db key type items capacity bytes error_target error_now state";
    let mut rows = vec![head.split(' ').map(str::to_owned).collect()];
    for ((database, name), (family, figures)) in listing {
        let Figures { items, capacity, bytes, error_target, error_now, .. } = *figures;
        let states = [
            (figures.guard == Some(true), "guard"),
            (figures.ready == Some(false), "not ready"),
            (figures.rebuilding == Some(true), "rebuilding"),
            (figures.full == Some(true), "full"),
        ];
        let states: Vec<_> = states.iter().filter(|it| it.0).map(|it| it.1).collect();
        let counts = [items, capacity, bytes].map(|count| count.map(|it| it.to_string()));
        let rates = [error_target, error_now].map(|rate| rate.map(report::rate));
        let mut row = vec![database.to_string(), quoted(name), family.name().to_owned()];
        row.extend(counts.into_iter().chain(rates).map(|cell| cell.unwrap_or("-".to_owned())));
        row.push(states.join(", "));
        rows.push(row);
    }
    report::table(&rows, 3).try_for_each(|line| output.line(line))
}

pub fn json(listing: &Listing, output: &mut Output) -> Result<()> {
    #[derive(serde::Serialize)]
    struct Object<'a> {
        db: i64,
        key: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        key_hex: Option<String>,
        r#type: &'a str,
        #[serde(flatten)]
        figures: &'a Figures,
    }
    output.write(b"[")?;
    for (index, ((db, name), (family, figures))) in listing.iter().enumerate() {
        let key = &*String::from_utf8_lossy(name);
        let key_hex = (key.as_bytes() != name).then(|| hex::encode(name));
        output.write(if index == 0 { b"\n" } else { b",\n" })?;
        let object = Object { db: *db, key, key_hex, r#type: family.name(), figures };
        output.write(&serde_json::to_vec(&object)?)?;
    }
    output.line("\n]")
}

type Gauge = (&'static str, &'static str, fn(&Figures) -> Option<f64>);

const GAUGES: [Gauge; 10] = [
    ("items", "Items that the key has counted", |it| it.items.map(|count| count as f64)),
    ("capacity", "Items that it is sized for", |it| it.capacity.map(|count| count as f64)),
    ("bytes", "Its size in bytes", |it| it.bytes.map(|count| count as f64)),
    ("layers", "Its layers or tables", |it| it.layers.map(|count| count as f64)),
    ("error_target", "The false-positive rate that was asked for", |it| it.error_target),
    ("error_now", "The rate estimated from its counts", |it| it.error_now),
    ("full", "1 if it is at its capacity and cannot grow", |it| it.full.map(f64::from)),
    ("rebuilding", "1 if a rebuild or a replacement is open", |it| it.rebuilding.map(f64::from)),
    ("guard", "1 if it is a guard", |it| it.guard.map(f64::from)),
    ("ready", "0 if it cannot answer until it has been loaded", |it| it.ready.map(f64::from)),
];

pub fn prometheus(listing: &Listing, output: &mut Output) -> Result<()> {
    for (gauge, help, value_of) in GAUGES {
        output.line(format_args!("# HELP bloomline_key_{gauge} {help}."))?;
        output.line(format_args!("# TYPE bloomline_key_{gauge} gauge"))?;
        for ((database, name), (family, figures)) in listing {
            let Some(value) = value_of(figures) else { continue };
            let (key, family) = (key_labels(name), family.name());
            let labels = format_args!("db=\"{database}\",{key},type=\"{family}\"");
            output.line(format_args!("bloomline_key_{gauge}{{{labels}}} {value}"))?;
        }
    }
    Ok(())
}

/// Formats the labels for a key. A label must be UTF-8, so where that loses bytes of the name, a
/// second label in hexadecimal keeps the series apart.
fn key_labels(name: &[u8]) -> String {
    let is_unfit = |character: char| character.is_control() && character != '\n';
    let text = String::from_utf8_lossy(name).replace(is_unfit, "\u{fffd}");
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    match text.as_bytes() == name {
        true => format!("key=\"{escaped}\""),
        false => format!("key=\"{escaped}\",key_hex=\"{}\"", hex::encode(name)),
    }
}
