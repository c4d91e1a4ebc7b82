//! Charts, as SVG.

use std::path::Path;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::manual::chart_path;
use crate::rivals::Row;

const OURS: RGBColor = RGBColor(0x1b, 0x7f, 0x5c);
const PEER: RGBColor = RGBColor(0xb0, 0xb5, 0xbd);
const FONT: (&str, u32) = ("sans-serif", 16);

/// Draws a bar for Bloomline beside one for RedisBloom, for each row.
pub fn bars(name: &str, title: &str, rows: &[Row]) {
    draw(&chart_path(name), title, rows).expect("a chart");
}

fn draw(path: &Path, title: &str, rows: &[Row]) -> Result<(), Box<dyn std::error::Error>> {
    let costs = |row: &Row| [Some(row.ours), row.peer];
    let longest = rows.iter().flat_map(costs).flatten().fold(0.0, f64::max);
    let canvas = SVGBackend::new(path, (860, 70 + 48 * rows.len() as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption(title, ("sans-serif", 20))
        .margin(12)
        .margin_left(220)
        .build_cartesian_2d(0.0..longest * 1.4, rows.len() as f64..0.0)?;

    let label = |side| TextStyle::from(FONT).pos(Pos::new(side, VPos::Center));
    for (index, row) in rows.iter().enumerate() {
        let top = index as f64;
        let (left, middle) = chart.backend_coord(&(0.0, top + 0.5));
        canvas.draw_text(&row.name, &label(HPos::Right), (left - 10, middle))?;
        let faster = row.speed_up().map_or(String::new(), |ratio| format!(", {ratio:.1}× as fast"));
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

/// Draws a line chart. Each line has a name, and points that pair an error rate with a figure.
pub fn against_rate(name: &str, title: &str, lines: &[(&str, Vec<(f64, f64)>)]) {
    let axis = Axis { name: "Error rate", decades: 2.0..6.0, sign: -1.0 };
    draw_lines(&chart_path(name), title, axis, lines).expect("a chart");
}

/// Draws a line chart whose points pair a number of items with a figure.
pub fn against_size(name: &str, title: &str, lines: &[(&str, Vec<(f64, f64)>)]) {
    let axis = Axis { name: "Items", decades: 3.0..7.0, sign: 1.0 };
    draw_lines(&chart_path(name), title, axis, lines).expect("a chart");
}

/// A logarithmic axis. It runs from 10^(sign × start) to 10^(sign × end).
struct Axis {
    name: &'static str,
    decades: std::ops::Range<f64>,
    sign: f64,
}

fn draw_lines(
    path: &Path,
    title: &str,
    axis: Axis,
    lines: &[(&str, Vec<(f64, f64)>)],
) -> Result<(), Box<dyn std::error::Error>> {
    let highest = lines.iter().flat_map(|line| &line.1).map(|point| point.1).fold(0.0, f64::max);
    let canvas = SVGBackend::new(path, (700, 420)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption(title, ("sans-serif", 20))
        .margin(24)
        .set_left_and_bottom_label_area_size(44)
        .build_cartesian_2d(axis.decades, 0.0..highest * 1.1)?;
    let mut mesh = chart.configure_mesh();
    mesh.label_style(FONT).max_light_lines(0).x_labels(5).x_desc(axis.name);
    mesh.x_label_formatter(&|it| format!("1e{}", axis.sign * it))
        .y_label_formatter(&|it| format!("{it}"))
        .draw()?;
    for ((name, points), colour) in
        lines.iter().zip([BLACK, OURS, RGBColor(0x2f, 0x6f, 0xd0), PEER])
    {
        let points = points.iter().map(|&(x, figure)| (axis.sign * x.log10(), figure));
        let style = colour.stroke_width(3);
        let line = chart.draw_series(LineSeries::new(points, style))?;
        line.label(*name).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(FONT)
        .draw()?;
    Ok(canvas.present()?)
}
