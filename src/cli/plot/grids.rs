//! Heat maps of a hypergrid.

use glam::DVec3;
use kepflow::gflownet::ObjectProbability;

use super::{Figure, SIDE};

/// Wider grids are drawn with several cells to a square.
const MOST_SQUARES: usize = 128;

impl Figure {
    /// The target beside the policy, on one scale, over the first two coordinates.
    pub fn grids(&mut self, objects: &[ObjectProbability], dims: usize, side: usize) {
        let merged = side.div_ceil(MOST_SQUARES);
        let squares = side.div_ceil(merged);
        let rows = if dims == 1 { 1 } else { squares };
        let mut sums = vec![[0.0; 2]; squares * rows];
        for object in objects {
            let [x, y] = [0, 1].map(|dim| if dim < dims { object.state[dim] as usize / merged } else { 0 });
            let [target, learned] = &mut sums[y * squares + x];
            (*target, *learned) = (*target + object.target, *learned + object.learned);
        }
        let highest = sums.iter().flatten().fold(0.0, |highest: f64, &sum| highest.max(sum));
        let size = [SIDE / squares as f64, SIDE / rows as f64];

        for (which, title) in ["Target", "Learned"].into_iter().enumerate() {
            let mut panel = self.panel(&format!(
                "{title}{}",
                if dims > 2 { ", summed over the other coordinates" } else { "" }
            ));
            for (place, sums) in sums.iter().enumerate() {
                let corner =
                    [(place % squares) as f64 * size[0], SIDE - (place / squares + 1) as f64 * size[1]];
                panel.rect(corner, size, &colour(sums[which] / highest));
            }
            panel.text([-6.0, SIDE + 14.0], "end", 0);
            panel.text([SIDE, SIDE + 14.0], "end", side - 1);
            if dims > 1 {
                panel.text([-6.0, 10.0], "end", side - 1);
            }
            for step in 0..40 {
                panel.rect(
                    [120.0 + 3.0 * f64::from(step), SIDE + 24.0],
                    [3.0, 10.0],
                    &colour(f64::from(step) / 39.0),
                );
            }
            panel.text([114.0, SIDE + 33.0], "end", "probability 0");
            panel.text([246.0, SIDE + 33.0], "start", format_args!("{highest:.2e}"));
        }
    }
}

fn colour(share: f64) -> String {
    let mixed = DVec3::new(244.0, 247.0, 250.0).lerp(DVec3::new(10.0, 58.0, 110.0), share);
    format!("rgb({:.0},{:.0},{:.0})", mixed.x, mixed.y, mixed.z)
}
