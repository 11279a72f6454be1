//! Figures, as SVG: square panels, two to a row. No text in them comes from the user's files.

mod boxes;
mod curves;
mod faces;
mod graph;
mod grids;

use std::fmt::Write;

/// The side of a panel's drawing area, and the room around it.
const SIDE: f64 = 360.0;
const MARGIN: f64 = 56.0;
const TARGET: &str = "#9aa5b1";
const LEARNED: &str = "#1f6fb2";

#[derive(Default)]
pub struct Figure {
    panels: Vec<String>,
}

/// A panel being drawn, with (0, 0) at its top left.
struct Panel<'a>(&'a mut String);

impl Figure {
    fn panel(&mut self, title: &str) -> Panel<'_> {
        let mut panel = Panel(self.panels.push_mut(String::new()));
        panel.add(format_args!(r#"<text y="-16" font-size="15" font-weight="bold">{title}</text>"#));
        panel
    }

    pub fn to_svg(&self) -> String {
        let cell = SIDE + 2.0 * MARGIN;
        let (width, height) = (2.0 * cell, self.panels.len().div_ceil(2).max(1) as f64 * cell);
        let mut svg = format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#1f2933"><rect width="100%" height="100%" fill="white"/>"##
        );
        for (index, panel) in self.panels.iter().enumerate() {
            let [x, y] = [index % 2, index / 2].map(|place| place as f64 * cell + MARGIN);
            let _ = write!(svg, "\n<g transform=\"translate({x} {y})\">{panel}</g>");
        }
        svg + "\n</svg>\n"
    }
}

impl Panel<'_> {
    fn add(&mut self, element: std::fmt::Arguments) {
        let _ = self.0.write_fmt(element);
    }

    /// Draws round ticks that cover the values, which are logs if `logarithmic`. Returns the height of a value.
    fn value_axis<V: Iterator<Item = f64>>(
        &mut self,
        values: V,
        logarithmic: bool,
    ) -> impl Fn(f64) -> f64 + use<V> {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), y| (low.min(y), high.max(y)));
        let spacing = round_up(((high - low) / 6.0).max(if logarithmic { 1.0 } else { 1e-3 }));
        let low = (low / spacing).floor();
        let high = (high / spacing).ceil().max(low + 1.0);
        let height = move |y: f64| SIDE * (high - y / spacing) / (high - low);
        for tick in (0..=(high - low) as usize).map(|tick| (low + tick as f64) * spacing) {
            self.path(&format!("M0 {:.1}h{SIDE}", height(tick)), "#e4e7eb", 1.0);
            let label = if logarithmic { format!("1e{tick:.0}") } else { (tick as f32).to_string() };
            self.text([-6.0, height(tick) + 4.0], "end", label);
        }
        height
    }

    fn text(&mut self, [x, y]: [f64; 2], anchor: &str, text: impl std::fmt::Display) {
        self.add(format_args!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#));
    }

    fn rect(&mut self, [x, y]: [f64; 2], [width, height]: [f64; 2], fill: &str) {
        self.add(format_args!(
            r#"<rect x="{x:.2}" y="{y:.2}" width="{width:.2}" height="{height:.2}" fill="{fill}" shape-rendering="crispEdges"/>"#
        ));
    }

    fn path(&mut self, outline: &str, stroke: &str, width: f64) {
        self.add(format_args!(
            r#"<path d="{outline}" fill="none" stroke="{stroke}" stroke-width="{width:.2}" stroke-linecap="round" stroke-linejoin="round"/>"#
        ));
    }

    fn disc(&mut self, [x, y]: [f64; 2], radius: f64, fill: &str) {
        self.add(format_args!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" fill="{fill}"/>"#));
    }
}

/// The least of 1, 2, 5, 10, 20 and so on, either way, that is at least `size`.
fn round_up(size: f64) -> f64 {
    let power = 10_f64.powf(size.log10().floor());
    [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&step| step >= size).unwrap_or(10.0 * power)
}
