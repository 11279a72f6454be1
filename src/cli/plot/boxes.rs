//! Box plots.

use super::{Figure, LEARNED, SIDE, TARGET};

impl Figure {
    /// A box for each group: quartiles, whiskers to the last value within 1.5 boxes, and circles for the rest.
    pub fn boxes(&mut self, title: &str, groups: &[(String, Vec<f64>)]) {
        let mut panel = self.panel(title);
        let height = panel.value_axis(groups.iter().flat_map(|group| &group.1).copied(), false);
        let spacing = SIDE / groups.len() as f64;
        for (index, (name, values)) in groups.iter().enumerate() {
            let mut values = values.clone();
            values.sort_by(f64::total_cmp);
            let [low, median, high] = [0.25, 0.5, 0.75].map(|share| {
                let place = share * (values.len() - 1) as f64;
                let [below, above] = [place.floor(), place.ceil()].map(|place| values[place as usize]);
                below + place.fract() * (above - below)
            });
            let reach = low - 1.5 * (high - low)..=high + 1.5 * (high - low);
            let (inside, outliers): (Vec<f64>, Vec<f64>) =
                values.iter().partition(|value| reach.contains(value));
            let (x, half) = ((index as f64 + 0.5) * spacing, (0.3 * spacing).min(24.0));
            let [bottom, top] = [inside[0], inside[inside.len() - 1]].map(&height);
            panel.path(
                &format!("M{x:.1} {bottom:.1}V{top:.1}m-4 0h8M{x:.1} {bottom:.1}m-4 0h8"),
                TARGET,
                1.5,
            );
            panel.rect([x - half, height(high)], [2.0 * half, height(low) - height(high)], "#bcd7ee");
            panel.path(&format!("M{:.1} {:.1}h{:.1}", x - half, height(median), 2.0 * half), LEARNED, 2.0);
            for y in outliers.into_iter().map(&height) {
                panel.add(format_args!(
                    r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="none" stroke="{LEARNED}"/>"#
                ));
            }
            panel.add(format_args!(
                r#"<text transform="translate({x:.1} {}) rotate(-28)" text-anchor="end" font-size="11">{name}</text>"#,
                SIDE + 12.0
            ));
        }
    }
}
