//! A model's own draws, for a user who wants no correction.

use serde::Serialize;

use super::context::Context;
use super::samplers::{self, BATCH};
use crate::control::{Deadline, Progress, Stage};
use crate::error::require;
use crate::kidney::plan::Decoder;
use crate::kidney::{Model, ModelKind, Plan, Pool, SampleSettings};
use crate::random::random_at;
use crate::{Error, Gpu, Outcome, Result};

/// What [`sample_raw`] drew.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RawSample {
    /// How the job ended. Unless it is `Done`, there are fewer plans than were asked for.
    pub outcome: Outcome,
    /// The model's draws.
    pub plans: Vec<Plan>,
}

/// Plans just as a model draws them, on any pool: with no solving, no training and no correction. They are seldom
/// optimal. Of the settings, only `rules`, `plans`, `seed`, `time_limit` and `control` count.
///
/// # Errors
/// For a model of [`ModelKind::Flow`], which only starts a training; for a ranked objective or a pool that requires
/// anyone; and if the pool is too large for the network, or the device fails.
pub fn sample_raw(gpu: &Gpu, pool: &Pool, model: &Model, settings: &SampleSettings) -> Result<RawSample> {
    settings.check()?;
    require(model.settings().policy != ModelKind::Flow, "a model for flow cannot draw without training")?;
    let mut plans = Vec::new();
    match draw_into(&mut plans, gpu, pool, model, settings) {
        Ok(()) => Ok(RawSample { outcome: Outcome::Done, plans }),
        Err(Error::Unfinished { outcome, .. }) => Ok(RawSample { outcome, plans }),
        Err(error) => Err(error),
    }
}

fn draw_into(
    plans: &mut Vec<Plan>,
    gpu: &Gpu,
    pool: &Pool,
    model: &Model,
    settings: &SampleSettings,
) -> Result<()> {
    let context =
        Context::new(gpu, pool, &settings.rules, Deadline::new(&settings.control, settings.time_limit))?;
    let mut sampler = samplers::of_model(&context, model)?;
    let mut decoder = Decoder::new(pool, &settings.rules);
    let mut random = random_at(settings.seed, 0);
    while plans.len() < settings.plans {
        context.deadline.report(Progress::counted(Stage::Drawing, plans.len(), settings.plans));
        for draw in sampler.draw(BATCH.min(settings.plans - plans.len()), &mut random)? {
            let exchanges: Vec<_> =
                draw.exchanges().iter().map(|&exchange| context.people(exchange)).collect();
            plans.push(decoder.plan(exchanges.iter().map(Vec::as_slice))?);
        }
    }
    Ok(())
}
