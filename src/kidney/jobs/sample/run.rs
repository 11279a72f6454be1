//! A run of `sample`, in bounded steps: solve, get the chances from a source of plans, then draw the plans to return.

use std::ops::ControlFlow;

use super::collector::Collector;
use super::{Chance, Diagnostics, Sample, SampleSettings};
use crate::control::{Background, Deadline, Progress, Stage};
use crate::kidney::jobs::problem::Optimum;
use crate::kidney::plan::Decoder;
use crate::kidney::search::Listing;
use crate::kidney::source::{Effort, Findings, PlanSource, Prepared, UNKNOWN_CHANCE};
use crate::kidney::{Policy, Pool, Problem, SampleMethod, Status};
use crate::{Error, Estimate, Gpu, Outcome, Result};

/// So many gradient steps are queued before the device is waited for, which keeps it busy.
const TRAINING_STEPS: usize = 4;

/// [`sample`](super::sample) in steps, for a program that has other work to do. Dropping a run cancels it.
///
/// ```
/// # use kepflow::{Gpu, kidney::{PoolBuilder, Run, SampleSettings, Stage}};
/// # let mut pool = PoolBuilder::new();
/// # pool.pair("d1", "r1")?.pair("d2", "r2")?.arc("d1", "r2", 1.0)?.arc("d2", "r1", 1.0)?;
/// # let pool = pool.build()?;
/// let mut run = Run::new(&Gpu::new()?, &pool, &SampleSettings::default())?;
/// while run.advance(4)?.stage != Stage::Done {
///     // Draw a frame, or look for a request to stop.
/// }
/// assert_eq!(run.finish()?.chances[0].chance, 1.0);
/// # Ok::<(), kepflow::Error>(())
/// ```
pub struct Run {
    gpu: Option<Gpu>,
    pool: Pool,
    settings: SampleSettings,
    deadline: Deadline,
    /// The host's work before sampling, until it is done.
    solving: Option<Background<Solved>>,
    optimum: Option<Optimum>,
    /// Absent while solving, and if the run was stopped before it had one.
    source: Option<Box<dyn PlanSource>>,
    /// Present once the source has the chances.
    findings: Option<Findings>,
    plans: Collector,
    stage: Stage,
}

struct Solved {
    optimum: Optimum,
    prepared: Option<Prepared>,
}

impl Run {
    /// Starts a run. The time limit counts from here.
    ///
    /// # Errors
    /// If a setting is out of its range.
    pub fn new<'a>(gpu: impl Into<Option<&'a Gpu>>, pool: &Pool, settings: &SampleSettings) -> Result<Self> {
        Self::start(gpu.into(), pool, None, settings)
    }

    /// Starts a run, on a problem of the pool if there is one already.
    pub(super) fn start(
        gpu: Option<&Gpu>,
        pool: &Pool,
        problem: Option<Problem>,
        settings: &SampleSettings,
    ) -> Result<Self> {
        settings.check()?;
        let deadline = Deadline::new(&settings.control, settings.time_limit);
        let solving = Background::spawn({
            let (pool, settings, deadline) = (pool.clone(), settings.clone(), deadline.unwatched());
            let has_adapter = gpu.is_some();
            move || prepare(&pool, problem, has_adapter, &settings, &deadline)
        });
        Ok(Self {
            gpu: gpu.cloned(),
            pool: pool.clone(),
            plans: Collector::new(pool, settings),
            settings: settings.clone(),
            deadline,
            solving: Some(solving),
            optimum: None,
            source: None,
            findings: None,
            stage: Stage::Solving,
        })
    }

    /// Takes up to `steps` steps, and waits for the device to finish them. A step is one gradient step, one batch
    /// of draws or of the worm's moves, or a wait of 10 ms for the solver's thread. The result does not depend on how they are grouped.
    ///
    /// # Errors
    /// As for [`sample`](super::sample). The run cannot go on after one.
    pub fn advance(&mut self, steps: usize) -> Result<Progress> {
        for _ in 0..steps {
            if self.stage == Stage::Done {
                break;
            }
            let stage = self.step()?;
            if stage != self.stage {
                log::info!("stage: {stage}");
            }
            self.stage = stage;
        }
        let mut progress = Progress::at(self.stage);
        if let Some(source) = &mut self.source {
            source.wait()?;
            progress = Progress { stage: self.stage, ..source.progress() };
        }
        if self.stage == Stage::Drawing {
            progress.share = Some(self.plans.share_done());
        }
        self.deadline.report(progress);
        Ok(progress)
    }

    /// Runs to the end, calling `watch` between steps.
    ///
    /// # Errors
    /// As for [`sample`](super::sample), and [`Error::Cancelled`] if `watch` breaks.
    pub fn complete(mut self, mut watch: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<Sample> {
        loop {
            let progress = self.advance(if self.stage == Stage::Training { TRAINING_STEPS } else { 1 })?;
            if watch(&progress).is_break() {
                return Err(Error::Cancelled);
            }
            if progress.stage == Stage::Done {
                return self.result();
            }
        }
    }

    /// The result. A run that is not done is interrupted, and gives what it knows.
    ///
    /// # Errors
    /// As for [`sample`](super::sample).
    pub fn finish(self) -> Result<Sample> {
        self.deadline.cancel();
        self.complete(|_| ControlFlow::Continue(()))
    }

    /// Takes one step, and returns the stage after it.
    fn step(&mut self) -> Result<Stage> {
        if let Some(solving) = &self.solving {
            let Some(Solved { optimum, prepared }) = solving.poll()? else { return Ok(Stage::Solving) };
            if let Some(prepared) = prepared {
                self.source = prepared.start(self.gpu.as_ref(), &self.pool, &self.deadline)?;
            }
            self.optimum = Some(optimum);
            self.solving = None;
            return Ok(self
                .source
                .as_ref()
                .map_or(Stage::Done, |source| source.progress().stage.min(Stage::Drawing)));
        }
        let Some(source) = &mut self.source else { return Ok(Stage::Done) };
        let Some(findings) = &mut self.findings else {
            source.step()?;
            return Ok(match source.progress().stage {
                Stage::Done => {
                    self.findings = Some(source.findings());
                    Stage::Drawing
                }
                stage => stage,
            });
        };

        if self.plans.wanted() > 0 && findings.can_draw {
            let plans = source.draw(self.plans.wanted())?;
            self.plans.add(&source.problem().items, plans);
        }
        if self.plans.wanted() == 0 {
            Ok(Stage::Done)
        } else if self.deadline.passed() || !findings.can_draw {
            findings.outcome = findings.outcome.and(self.deadline.unfinished());
            Ok(Stage::Done)
        } else {
            Ok(Stage::Drawing)
        }
    }

    fn result(mut self) -> Result<Sample> {
        let Optimum { best, bound, outcome, time } =
            self.optimum.take().expect("a run that is done has been solved");
        let rules = &self.settings.rules;
        let recipients = self.pool.recipients();
        let findings = self
            .findings
            .take()
            .unwrap_or_else(|| unknown(recipients.len(), outcome.and(self.deadline.unfinished())));
        let chances = recipients.iter().zip(findings.chances).zip(findings.statuses);
        let chances = chances.map(|((recipient, Estimate { value, stderr }), status)| Chance {
            recipient: recipient.id.clone(),
            chance: value,
            stderr,
            status,
        });

        // The source's memory goes before that of the plans is needed.
        let method = self.source.as_ref().map(|source| source.method());
        let trajectories = self.source.as_ref().map_or(0, |source| source.progress().trajectories);
        let presolved = self.source.take().map(|source| source.problem().clone());
        let (presolved, exhausted) = (presolved.as_deref(), self.plans.is_exhausted());
        let mut plans = Vec::new();
        if let Some(presolved) = presolved {
            let mut decoder = Decoder::new(&self.pool, rules);
            plans.reserve_exact(self.plans.found.len());
            for plan in self.plans.found.drain(..) {
                plans.push(presolved.decode(&mut decoder, &plan)?);
            }
        }
        let drawn = !plans.is_empty() || self.settings.plans == 0;
        if !drawn {
            plans.push(best.clone());
        }

        // A source takes an optimal plan's reward as 1.
        let sense = rules.objective[rules.objective.len() - 1].sense() as f64;
        let log_best = self.settings.target.beta() * best.value.to_f64() * sense;
        let Effort { training_trajectories, draws, effective_samples, missed_share } = findings.effort;
        let adapter = self.gpu.as_ref().filter(|_| method == Some(SampleMethod::Flow));
        Ok(Sample {
            outcome: findings.outcome,
            method,
            optimum: best.value,
            optima: best.values,
            proved: outcome.is_done(),
            bound,
            log_z: findings.log_z.map(|log_z| Estimate { value: log_z.value + log_best, ..log_z }),
            chances: chances.collect(),
            plans,
            drawn,
            exhausted,
            converged: findings.outcome.is_done(),
            diagnostics: Diagnostics {
                adapter: adapter.map_or("none".into(), |gpu| gpu.adapter().to_string()),
                exchanges: presolved.map_or(0, |presolved| presolved.listed),
                presolved_exchanges: presolved.map_or(0, |presolved| presolved.items.len()),
                trajectories,
                training_trajectories,
                draws,
                effective_samples,
                missed_share,
                seconds: (time + self.deadline.elapsed()).as_secs_f64(),
            },
        })
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.deadline.cancel();
    }
}

/// All that the host does before the device has work.
fn prepare(
    pool: &Pool,
    given: Option<Problem>,
    has_adapter: bool,
    settings: &SampleSettings,
    deadline: &Deadline,
) -> Result<Solved> {
    // The paper's policy adds whole exchanges, so it cannot use the arc formulation.
    let listing = if matches!(settings.policy, Policy::Paper(_)) { Listing::ALWAYS } else { Listing::Auto };
    let has_arcs =
        |problem: &Problem| problem.proved().is_ok_and(|presolved| presolved.items.split().is_some());
    let is_held = Problem::shortlist_holds(pool, &settings.rules, settings.target);
    let problem = match given {
        Some(problem) if problem.presolved.is_none() => problem,
        Some(problem) if is_held && (listing == Listing::Auto || !has_arcs(&problem)) => problem,
        _ => {
            let mut problem = if listing == Listing::Auto {
                Problem::holding(pool, &settings.rules, settings.target, deadline)?
            } else {
                Problem::with_deadline(pool, &settings.rules, listing, deadline)?
            };
            // The run's own clock has counted this.
            problem.optimum.time = Default::default();
            problem
        }
    };
    let prepared = match &problem.presolved {
        Some(presolved) => {
            let on_target = presolved.with_slack(settings.target.slack()).probed(deadline)?;
            Prepared::new(on_target, pool, has_adapter, &settings.request(), deadline)?
        }
        None => None,
    };
    Ok(Solved { optimum: problem.optimum, prepared })
}

/// The findings of a run that has no source.
fn unknown(recipients: usize, outcome: Outcome) -> Findings {
    Findings {
        outcome,
        statuses: vec![Status::Unknown; recipients],
        chances: vec![UNKNOWN_CHANCE; recipients],
        log_z: None,
        can_draw: false,
        effort: Effort::default(),
    }
}
