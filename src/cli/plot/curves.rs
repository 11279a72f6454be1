//! Training curves.

use indicatif::HumanCount;

use super::{Figure, LEARNED, SIDE, round_up};
use crate::cli::training::Point;

/// A curve is averaged down to at most this many points.
const POINTS: usize = 200;

impl Figure {
    /// The loss, and the total variation where that is known or else the mean log reward.
    pub fn curves(&mut self, points: &[Point]) {
        let series = |of: fn(&Point) -> Option<f64>| -> Vec<[f64; 2]> {
            points.iter().filter_map(|point| Some([point.metrics.trajectories as f64, of(point)?])).collect()
        };
        self.curve("Loss", &series(|point| Some(point.metrics.loss)), true);
        match series(|point| point.total_variation) {
            distances if distances.is_empty() => {
                self.curve("Mean log reward", &series(|p| Some(p.metrics.log_reward)), false)
            }
            distances => self.curve("Total variation (exact)", &distances, true),
        }
    }

    fn curve(&mut self, title: &str, series: &[[f64; 2]], logarithmic: bool) {
        let Some(&[last, _]) = series.last() else { return };
        let mean = |run: &[[f64; 2]]| {
            [0, 1].map(|axis| run.iter().map(|point| point[axis]).sum::<f64>() / run.len() as f64)
        };
        let scaled = |[x, y]: [f64; 2]| [x, if logarithmic { y.max(1e-12).log10() } else { y }];
        let series: Vec<[f64; 2]> =
            series.chunks(series.len().div_ceil(POINTS)).map(mean).map(scaled).collect();

        let mut panel = self.panel(title);
        let height = panel.value_axis(series.iter().map(|point| point[1]), logarithmic);
        for tick in (0..=last as u64).step_by(round_up((last / 4.0).max(1.0)) as usize) {
            panel.text([SIDE * tick as f64 / last, SIDE + 18.0], "middle", HumanCount(tick));
        }
        panel.text([SIDE / 2.0, SIDE + 38.0], "middle", "trajectories");
        let line: Vec<String> =
            series.iter().map(|&[x, y]| format!("{:.1} {:.1}", SIDE * x / last, height(y))).collect();
        panel.path(&format!("M{}h0", line.join("L")), LEARNED, 2.0);
    }
}
