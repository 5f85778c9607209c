//! Bars for the medians of the peers, with a line for each spread.

use std::fmt::Write;

use anyhow::{Context, Result};

use super::figures::{Figures, Metric, Tool};
use super::table::{PEERS, time};

const LEFT: f64 = 90.0;
const LONGEST: f64 = 460.0;
const ROW: f64 = 24.0;

pub fn draw(figures: &Figures) -> Result<String> {
    let mut svg = String::from(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 290" width="640" font-family="sans-serif" font-size="13">
<rect width="640" height="290" fill="#fff"/>
"##,
    );
    let panels = [
        ("First apply of 1,000 objects", Metric::FirstApply(1000)),
        ("One of them changed", Metric::Change),
    ];
    let mut y = 0.0;
    for (title, metric) in panels {
        let bars =
            PEERS.iter().map(|&(tool, name)| Some((tool, name, figures.of((tool, metric))?)));
        let bars: Vec<_> =
            bars.collect::<Option<_>>().context("--plot needs the scenes peers and objects")?;
        let scale = LONGEST / bars.iter().map(|bar| bar.2.most).fold(0.0, f64::max);
        y += ROW;
        writeln!(svg, r#"<text x="12" y="{y}" font-weight="bold">{title}</text>"#)?;
        for (tool, name, spread) in bars {
            y += ROW;
            let colour = if tool == Tool::Freshet { "#0b6bcb" } else { "#aab2bb" };
            let (top, middle, width) = (y - 13.0, y - 5.0, (spread.median * scale).max(1.0));
            let [from, to] = [spread.least, spread.most].map(|it| LEFT + it * scale);
            writeln!(
                svg,
                r##"<text x="12" y="{y}">{name}</text><rect x="{LEFT}" y="{top}" width="{width:.1}" height="16" fill="{colour}"/><path d="M{from:.1} {middle}H{to:.1}" stroke="#000"/><text x="{:.1}" y="{y}">{}</text>"##,
                to + 8.0,
                time(spread.median)
            )?;
        }
        y += ROW * 0.75;
    }
    Ok(svg + "</svg>\n")
}
