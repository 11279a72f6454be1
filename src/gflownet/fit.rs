//! A whole training run, with exact evaluations on the way.

use super::{Evaluation, GFlowNet, Metrics, NotLearned};
use crate::error::require;
use crate::train::{Session, Trainable};
use crate::{Destination, Outcome, Result};

/// How many evaluations a run has by default: enough to draw a curve, and cheap beside the training.
const EVALUATIONS: u64 = 20;

/// When [`GFlowNet::fit`] ends, and how it is evaluated. The default runs the whole schedule, and evaluates nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FitGoal {
    /// The trajectories to have trained on in all, those before a resume included. The default is the schedule's length.
    pub trajectories: Option<u64>,
    /// Whether to [evaluate](GFlowNet::evaluate) the policy exactly. That is done at the end and, with `until` or a
    /// session that keeps its curve, on the way.
    pub evaluate: bool,
    /// The trajectories between two evaluations. The default is a twentieth of the run.
    pub evaluate_every: Option<u64>,
    /// Ends the run at the first evaluation whose total variation is at most this.
    pub until: Option<f64>,
}

/// How [`GFlowNet::fit`] ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit {
    /// `Done` if the run reached its trajectories or its total variation, and otherwise why it was stopped.
    pub outcome: Outcome,
    /// The policy as it now stands, if the goal asked for evaluation.
    pub evaluation: Option<Evaluation>,
    /// Set if the run came to its last trajectory, and the policy has plainly not learned. That is judged by the evaluation
    /// if there is one, and otherwise by [`diagnose`](GFlowNet::diagnose).
    pub not_learned: Option<NotLearned>,
}

impl GFlowNet {
    /// Trains until the goal is reached or the session's control stops the run, and then writes the session's checkpoint.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`](crate::Error::Setting) if the goal has `until` without `evaluate`, and the errors of
    /// [`train`](Self::train), [`evaluate`](Self::evaluate) and [`Checkpoint::write`](super::Checkpoint::write).
    pub fn fit(&mut self, session: &mut Session, goal: &FitGoal) -> Result<Fit> {
        require(goal.until.is_none() || goal.evaluate, "until needs exact evaluation")?;
        let batch = self.settings.batch as u64;
        let last = goal.trajectories.unwrap_or(self.settings.schedule).div_ceil(batch);
        let interval = goal.evaluate_every.map_or(last / EVALUATIONS, |every| every / batch).max(1);
        let evaluates_on_the_way = goal.evaluate && (goal.until.is_some() || session.keeps_curve());
        loop {
            let pause = if evaluates_on_the_way { (self.steps() / interval + 1) * interval } else { last };
            let mut outcome = session.train(self, pause.min(last), Some(last), |_| false)?;
            let mut is_over = !outcome.is_done() || self.steps() >= last;
            let evaluation = goal.evaluate.then(|| self.evaluate()).transpose()?;
            let mut is_judged = outcome.is_done() && self.steps() > 0 && self.has_its_condition();
            if let Some(Evaluation { total_variation, .. }) = evaluation {
                log::debug!("the total variation after {} steps is {total_variation}", self.steps());
                session.record_total_variation(total_variation);
                if goal.until.is_some_and(|until| total_variation <= until) {
                    log::info!(
                        "the total variation that was asked for is reached after {} steps",
                        self.steps()
                    );
                    outcome = Outcome::Done;
                    is_over = true;
                    is_judged = false;
                }
            }
            if is_over {
                session.save(self)?;
                let not_learned = match &evaluation {
                    _ if !is_judged => None,
                    Some(evaluation) => NotLearned::by(evaluation),
                    None => self.diagnose()?,
                };
                if let Some(sign) = not_learned {
                    log::info!("{sign}");
                }
                return Ok(Fit { outcome, evaluation, not_learned });
            }
        }
    }
}

impl Trainable for GFlowNet {
    fn steps(&self) -> u64 {
        GFlowNet::steps(self)
    }

    fn trajectories(&self) -> u64 {
        GFlowNet::trajectories(self)
    }

    fn advance(&mut self, steps: usize) -> Result<Vec<Metrics>> {
        self.train(steps)
    }

    fn save(&mut self, destination: &Destination) -> Result<()> {
        self.checkpoint()?.write(destination)
    }
}
