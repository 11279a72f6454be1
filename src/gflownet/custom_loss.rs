//! A user's own loss, and a check of its gradients.

use rand::{RngExt, SeedableRng};

use super::{LogZ, Loss, Settings, names};
use crate::gpu::{Gpu, Source, Stream};
use crate::random::Random;
use crate::train::{Batch, LogZSource, LossFunction, Score, Trajectory};
use crate::{Error, Result};

/// The lengths of the trajectories on which gradients are checked.
const LENGTHS: [usize; 4] = [1, 4, 2, 3];
const LONGEST: usize = 4;
/// A gradient must agree with a central difference of one of these widths. The narrow one gets past a nearby kink, and the
/// wide one past rounding.
const WIDTHS: [f32; 2] = [1.0 / 64.0, 1.0 / 1024.0];
/// The difference that is allowed, as a share of the largest gradient.
const TOLERANCE: f32 = 0.01;

type Field = fn(&mut Score) -> &mut f32;
/// The scores whose gradients reach the network.
const FIELDS: [(&str, Field); 5] = [
    ("logit", |score| &mut score.logit),
    ("log_sum", |score| &mut score.log_sum),
    ("log_back", |score| &mut score.log_back),
    ("log_flow", |score| &mut score.log_flow),
    ("log_inflow", |score| &mut score.log_inflow),
];

/// A loss of your own, as one WGSL file over the scores that the built-in losses read. `docs/gflownets.md` lists those.
///
/// The file defines `trajectory_loss(trajectory: u32) -> f32`. That returns one trajectory's loss, and sets the gradients
/// of the sum of the batch's losses with respect to that trajectory's scores.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CustomLoss {
    /// The WGSL file's name, for messages and checkpoints.
    pub file: String,
    /// Its text.
    pub wgsl: String,
    /// A number that it reads as `args.parameter`.
    pub parameter: f64,
}

impl CustomLoss {
    /// A loss whose parameter is 0.
    pub fn new(file: &str, wgsl: &str) -> Self {
        Self { file: file.into(), wgsl: wgsl.into(), parameter: 0.0 }
    }

    /// The same loss, with this parameter.
    #[must_use]
    pub fn with_parameter(self, parameter: f64) -> Self {
        Self { parameter, ..self }
    }

    /// Compares the gradients that the loss sets with finite differences of its values, on a batch of random scores.
    ///
    /// # Errors
    ///
    /// [`Error::Shader`] for a mistake in the WGSL, and for a wrong gradient, whose score and step it names.
    pub fn check(&self, gpu: &Gpu) -> Result<()> {
        let loss = self.compile(gpu, &Settings::default())?;
        let (mut stream, batch) = (Stream::new(gpu)?, Batch::new(gpu, LENGTHS.len(), LONGEST)?);
        let (trajectories, mut scores) = random_batch();
        stream.write(&batch.trajectories, &trajectories)?;
        let mean_loss = |stream: &mut Stream, scores: &[Score]| -> Result<f32> {
            stream.write(&batch.scores, scores)?;
            loss.differentiate(stream, &batch)?;
            let trajectories = stream.read(&batch.trajectories, batch.size)?;
            Ok(trajectories.iter().map(|trajectory| trajectory.loss).sum::<f32>() / batch.size as f32)
        };
        mean_loss(&mut stream, &scores)?;
        let mut gradients = stream.read(&batch.gradients, scores.len())?;
        let mut largest = f32::MIN_POSITIVE;
        for gradient in &mut gradients {
            largest = FIELDS.iter().fold(largest, |largest, (_, field)| largest.max(field(gradient).abs()));
        }

        for at in (0..scores.len()).filter(|at| at / batch.size < LENGTHS[at % batch.size]) {
            for (name, field) in FIELDS {
                let (value, set) = (*field(&mut scores[at]), *field(&mut gradients[at]));
                let mut differences = Vec::new();
                for width in WIDTHS {
                    *field(&mut scores[at]) = value + width;
                    let above = mean_loss(&mut stream, &scores)?;
                    *field(&mut scores[at]) = value - width;
                    differences.push((above - mean_loss(&mut stream, &scores)?) / (2.0 * width));
                }
                *field(&mut scores[at]) = value;
                if !differences.iter().any(|difference| (difference - set).abs() <= TOLERANCE * largest) {
                    let [set, true_slope] = [set, differences[0]].map(|slope| slope * batch.size as f32);
                    return Err(Error::Shader(format!(
                        "{}: the gradient of `{name}` at step {} of {} is set to {set}, but the loss has the slope {true_slope}",
                        self.file,
                        at / batch.size,
                        LENGTHS[at % batch.size],
                    )));
                }
            }
        }
        Ok(())
    }

    pub(super) fn compile(&self, gpu: &Gpu, settings: &Settings) -> Result<LossFunction> {
        if !names::declared(&self.wgsl).contains("trajectory_loss") {
            return Err(Error::Shader(format!("{}: there is no function `trajectory_loss`", self.file)));
        }
        let log_z = match (settings.loss, settings.log_z) {
            (Loss::Fm, _) => LogZSource::Sum,
            (_, LogZ::Batch) => LogZSource::Ratio,
            (_, LogZ::Learned) => LogZSource::Flow,
        };
        LossFunction::custom(gpu, Source { name: &self.file, text: &self.wgsl }, self.parameter as f32, log_z)
    }
}

/// Scores of a plausible size, in which every probability is below 1.
fn random_batch() -> (Vec<Trajectory>, Vec<Score>) {
    let mut random = Random::seed_from_u64(0);
    let mut near = |centre: f32| centre + random.random_range(-0.4..0.4);
    let trajectory =
        |length| Trajectory { length: length as u32, log_reward: near(0.0), ..Trajectory::default() };
    let trajectories = LENGTHS.map(trajectory).to_vec();
    let score = |_| Score {
        logit: near(0.0),
        log_sum: near(1.0),
        best: 0.5,
        log_back: near(-0.8),
        log_flow: near(0.5),
        log_inflow: near(0.5),
        log_drawn: near(-1.0),
    };
    (trajectories, (0..LONGEST * LENGTHS.len()).map(score).collect())
}
