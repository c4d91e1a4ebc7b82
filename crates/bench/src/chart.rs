//! Bar charts of the timings, as SVG in `target/charts`.

use std::path::Path;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::race::Row;

const OURS: RGBColor = RGBColor(0x1b, 0x7f, 0x5c);
const PEER: RGBColor = RGBColor(0xb0, 0xb5, 0xbd);
const FONT: (&str, u32) = ("sans-serif", 16);

#[derive(Default)]
pub struct Charts(Vec<(&'static str, Vec<Row>)>);

impl Charts {
    pub fn add(&mut self, section: &'static str, rows: Vec<Row>) {
        if !rows.is_empty() {
            self.0.push((section, rows));
        }
    }

    /// One chart for each section, and one for the README.
    pub fn draw(&self) {
        let folder = std::env::current_exe().expect("own path").with_file_name("../charts");
        std::fs::create_dir_all(&folder).expect("a folder for the charts");
        let mut headline = Vec::new();
        for (section, rows) in &self.0 {
            let rows: Vec<_> = rows.iter().collect();
            bars(&folder.join(format!("{section}.svg")), &rows).expect("a chart");
            let is_headline =
                |row: &&Row| row.name.ends_with("10 M at 1%") && !row.name.contains("pipelined");
            if ["bloom", "bulk"].contains(section) {
                headline.extend(rows.into_iter().filter(is_headline));
            }
        }
        if !headline.is_empty() {
            bars(&folder.join("headline.svg"), &headline).expect("a chart");
            println!("\nCharts are in {}", folder.display());
        }
    }
}

fn bars(path: &Path, rows: &[&Row]) -> Result<(), Box<dyn std::error::Error>> {
    let costs = |row: &&Row| [Some(row.ours), row.peer].map(|cost| cost.map(|it| it.nanoseconds));
    let longest = rows.iter().flat_map(costs).flatten().fold(0.0, f64::max);
    let canvas = SVGBackend::new(path, (860, 70 + 48 * rows.len() as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption("Server CPU time per item (shorter is better)", ("sans-serif", 20))
        .margin(12)
        .margin_left(330)
        .build_cartesian_2d(0.0..longest * 1.4, rows.len() as f64..0.0)?;

    let label = |side| TextStyle::from(FONT).pos(Pos::new(side, VPos::Center));
    for (index, row) in rows.iter().enumerate() {
        let top = index as f64;
        let (left, middle) = chart.backend_coord(&(0.0, top + 0.5));
        canvas.draw_text(&row.name, &label(HPos::Right), (left - 10, middle))?;
        let faster = row.peer.map(|peer| peer.nanoseconds / row.ours.nanoseconds);
        let faster = faster.map_or(String::new(), |ratio| format!(", {ratio:.1}× as fast"));
        let lanes = [("Bloomline", faster.as_str(), OURS, 0.12), ("RedisBloom", "", PEER, 0.5)];
        for (cost, (name, note, colour, offset)) in costs(row).into_iter().zip(lanes) {
            let Some(cost) = cost else { continue };
            let corners = [(0.0, top + offset), (cost, top + offset + 0.36)];
            chart.draw_series([Rectangle::new(corners, colour.filled())])?;
            let (end, middle) = chart.backend_coord(&(cost, top + offset + 0.18));
            let text = format!("{name} {cost:.0} ns{note}");
            canvas.draw_text(&text, &label(HPos::Left), (end + 6, middle))?;
        }
    }
    Ok(canvas.present()?)
}
