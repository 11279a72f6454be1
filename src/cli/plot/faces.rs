//! Smiley faces under their probabilities.

use kepflow::envs::Smiley;
use kepflow::gflownet::ObjectProbability;

use super::{Figure, LEARNED, SIDE, TARGET};

impl Figure {
    pub fn faces(&mut self, faces: &[&ObjectProbability]) {
        let highest = faces.iter().fold(0.0, |highest, face| face.target.max(face.learned).max(highest));
        let (room, floor) = (SIDE / faces.len() as f64, SIDE - 50.0);
        for (title, colour, learned) in [("Target", TARGET, false), ("Learned", LEARNED, true)] {
            let mut panel = self.panel(title);
            for (place, object) in faces.iter().enumerate() {
                let probability = if learned { object.learned } else { object.target };
                let (x, y, height) =
                    ((place as f64 + 0.5) * room, floor + 28.0, (floor - 20.0) * probability / highest);
                panel.rect([x - 15.0, floor - height], [30.0, height], colour);
                panel.text([x, floor - height - 6.0], "middle", format_args!("{probability:.3}"));

                let face = Smiley::face(&object.state);
                panel.disc([x, y], 20.0, "#ffd95a");
                for (side, up) in [-1.0, 1.0].into_iter().zip(face.brows_up) {
                    let slope = if up { -4.0 } else { 4.0 };
                    panel.disc([x + 7.0 * side, y - 2.0], 2.0, "#1f2933");
                    panel.path(
                        &format!("M{} {}l{} {slope}", x + 11.0 * side, y - 9.0 - slope / 2.0, -8.0 * side),
                        "#1f2933",
                        1.6,
                    );
                }
                let (corners, bend) = if face.smiles { (6.0, 11.0) } else { (12.0, -10.0) };
                panel.path(&format!("M{} {}q9 {bend} 18 0", x - 9.0, y + corners), "#1f2933", 1.8);
            }
        }
    }
}
