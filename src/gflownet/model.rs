//! A GFlowNet, and its training.

use std::ops::Range;

use rand::SeedableRng;

use super::exact::StateGraph;
use super::network::{Network, check_faults};
use super::off_policy::{Dataset, OffPolicySource, OnPolicy};
use super::settings::ScheduleState;
use super::walk::WalkKeys;
use super::{CustomLoss, Environment, LogZ, RewardScale, Settings, State, Workspace};
use crate::error::require;
use crate::gpu::{Gpu, Stream};
use crate::nn::{Adam, GradientClip};
use crate::random::{Random, key, random_at};
use crate::train::{LossFunction, Metrics, Replay, Steps, Summary, Trainer, take_steps};
use crate::{Error, Limit, Result};

/// The steps between two moves of the rewards' centre while the heat falls. Each move waits for the device.
const STEPS_AT_ONE_CENTRE: u64 = 16;

/// A policy for an environment, with its loss and optimiser, on a device.
pub struct GFlowNet {
    pub(super) gpu: Gpu,
    pub(super) settings: Settings,
    pub(super) network: Network,
    pub(super) trainer: Trainer,
    pub(super) replay: Option<Replay>,
    pub(super) custom_loss: Option<CustomLoss>,
    /// The condition for queries. It is empty until one is set.
    pub(super) condition: Vec<f32>,
    clip: Option<GradientClip>,
    pub(super) scale: RewardScale,
    pub(super) log_z: f64,
    /// How many of the last batch's objects the policy drew.
    pub(super) drawn: usize,
    /// Made when first needed: room for sampling, and the whole state graph.
    pub(super) queries: Option<Workspace>,
    pub(super) graph: Option<StateGraph>,
    pub(crate) space: Workspace,
    pub(crate) stream: Stream,
}

impl GFlowNet {
    /// An untrained model.
    ///
    /// # Errors
    ///
    /// [`Error::Shader`], with the file and line, for a mistake in the WGSL; [`Error::Setting`] if a setting or one of the
    /// environment's sizes is out of its range; and [`Error::Limit`] if the model is too large for the device.
    pub fn new(gpu: &Gpu, environment: &(impl Environment + ?Sized), settings: Settings) -> Result<Self> {
        Self::build(gpu, environment, settings, None)
    }

    /// An untrained model that minimises a loss of your own. The `loss` of the settings then says only which scores the
    /// policy supplies: log Z for `Tb`, each state's log flow for `Db` and `Subtb`, and log inflows for `Fm`.
    ///
    /// # Errors
    ///
    /// Those of [`new`](Self::new).
    pub fn with_loss(
        gpu: &Gpu,
        environment: &(impl Environment + ?Sized),
        settings: Settings,
        loss: &CustomLoss,
    ) -> Result<Self> {
        Self::build(gpu, environment, settings, Some(loss))
    }

    pub(super) fn build(
        gpu: &Gpu,
        environment: &(impl Environment + ?Sized),
        settings: Settings,
        custom_loss: Option<&CustomLoss>,
    ) -> Result<Self> {
        let definition = environment.definition();
        definition.check_sizes()?;
        settings.check()?;
        let rewards_every_state = !definition.has_host_reward();
        require(
            rewards_every_state || !settings.forward_looking,
            "forward-looking needs the reward in WGSL",
        )?;
        require(
            definition.conditions.is_none() || settings.log_z == LogZ::Learned,
            "log-z batch cannot serve a conditional policy, whose log Z differs within a batch",
        )?;
        let fresh = settings.batch.div_ceil(2);
        let replay =
            (settings.replay > 0).then(|| Replay::new(gpu, definition.state_words(), settings.replay, fresh));
        let network = Network::new(gpu, definition, &settings, &mut Random::seed_from_u64(settings.seed))?;
        let loss = match custom_loss {
            Some(loss) => loss.compile(gpu, &settings)?,
            None => LossFunction::new(gpu, settings.loss_kind(), 1, LossFunction::NO_CLIP)?,
        };
        let space = Workspace::for_training(gpu, &network, settings.batch)?;
        if settings.log_z == LogZ::Batch && space.part.size < 2 {
            return Err(Error::Limit(Limit::Batch { size: settings.batch }));
        }
        let adam = Adam::new(gpu, &network.parameters, Adam::SECOND_DECAY, Adam::EPSILON)?;
        Ok(Self {
            gpu: gpu.clone(),
            trainer: Trainer { loss, adam },
            space,
            custom_loss: custom_loss.cloned(),
            condition: Vec::new(),
            stream: Stream::new(gpu)?,
            replay: replay.transpose()?,
            clip: (settings.clip > 0.0).then(|| GradientClip::new(gpu, settings.clip as f32)).transpose()?,
            scale: RewardScale::default(),
            log_z: 0.0,
            drawn: 0,
            queries: None,
            graph: None,
            settings,
            network,
        })
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u64 {
        self.trainer.adam.steps
    }

    /// The trajectories in those steps.
    pub fn trajectories(&self) -> u64 {
        self.steps() * self.settings.batch as u64
    }

    /// The model's log Z at its last step. For a conditional policy, that is the mean over the step's conditions.
    pub fn log_z(&self) -> f64 {
        self.log_z
    }

    /// How many times higher the reward's temperature started. With `auto_heat`, the first step may raise it above that
    /// of the settings.
    pub fn heat(&self) -> f64 {
        self.settings.heat.max(self.scale.heat)
    }

    /// Takes `steps` steps, and returns the metrics of each. How a run is cut into calls does not change it.
    ///
    /// # Errors
    ///
    /// [`Error::Rule`] if a trajectory shows the environment's rules to be broken, [`Error::Diverged`] if the loss stops
    /// being finite, and [`Error::Device`] if the device fails.
    pub fn train(&mut self, steps: usize) -> Result<Vec<Metrics>> {
        let Some(mut replay) = self.replay.take() else { return self.train_with(steps, &mut OnPolicy) };
        let metrics = self.train_with(steps, &mut replay);
        self.replay = Some(replay);
        metrics
    }

    /// Like [`train`](Self::train), but `share` of each batch retraces objects picked from these, by the backward
    /// policy. The rest is drawn afresh. The target is still the reward.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] if there are no objects, the share is not in (0, 1] or the model has a replay buffer;
    /// [`Error::Input`] if an object is not a final state; and the errors of [`train`](Self::train).
    pub fn train_on(&mut self, objects: &[State], share: f64, steps: usize) -> Result<Vec<Metrics>> {
        require(!objects.is_empty(), "there are no objects to train on")?;
        require(share > 0.0 && share <= 1.0, "share must be above 0 and at most 1")?;
        require(self.replay.is_none(), "given objects take the place of replay, which must be 0")?;
        self.check_final(objects)?;
        let picks = (share * self.settings.batch as f64).ceil() as usize;
        self.train_with(steps, &mut Dataset { objects, picks })
    }

    pub(crate) fn train_with(
        &mut self,
        steps: usize,
        source: &mut dyn OffPolicySource,
    ) -> Result<Vec<Metrics>> {
        let mut metrics = Vec::new();
        while metrics.len() < steps {
            let first = self.steps();
            // The first step may set the heat, so it is taken alone.
            let follows = self.settings.centres_rewards() && self.beta(first) < self.beta(u64::MAX);
            let room = match first {
                0 => 1,
                _ if follows => (STEPS_AT_ONE_CENTRE - first % STEPS_AT_ONE_CENTRE) as usize,
                _ => usize::MAX,
            };
            let count = room.min(steps - metrics.len());
            for mut step in take_steps(&mut WithSource { model: self, source }, count)? {
                let beta = self.beta(step.step - 1);
                step.log_z += self.scale.level(beta);
                step.log_reward = (step.log_reward + self.scale.level(beta)) / beta;
                self.log_z = step.log_z;
                if follows && step.step.is_multiple_of(STEPS_AT_ONE_CENTRE) && beta < self.beta(u64::MAX) {
                    self.scale.recentre(beta, step.log_reward);
                }
                metrics.push(step);
            }
        }
        Ok(metrics)
    }

    /// What multiplies the log rewards at a step.
    pub(super) fn beta(&self, step: u64) -> f64 {
        self.settings.at(step, self.scale).beta
    }

    /// The generator for one step, which depends on nothing but the seed and the step's number.
    pub(crate) fn random_at(&self, step: u64) -> Random {
        random_at(self.settings.seed, step)
    }

    fn step(&mut self, step: u64, source: &mut dyn OffPolicySource) -> Result<()> {
        let mut random = self.random_at(step);
        self.drawn = self.settings.batch - source.fill(&mut self.stream, &self.space, step, &mut random)?;
        let keys = WalkKeys { backward: key(&mut random), forward: key(&mut random) };
        let definition = &self.network.definition;
        if definition.conditions.is_some() {
            let blank = vec![0; definition.words];
            let starts = (0..self.drawn).map(|_| definition.under_drawn(&blank, &mut random));
            self.space.objects.write(&mut self.stream, 0, &starts.collect::<Result<Vec<_>>>()?)?;
        }
        if step == 0 {
            self.fit_scale(keys)?;
        }
        let now = self.settings.at(step, self.scale);
        let differentiated = self.differentiate(now, keys);
        let Self { stream, network, space, trainer, .. } = self;
        // If the reward failed in a later part, this clears what the earlier ones added.
        network.gather(stream, space)?;
        differentiated?;
        if let Some(clip) = &self.clip {
            clip.apply(stream, &network.parameters)?;
        }
        trainer.adam.step(stream, &network.parameters, now.learning_rate as f32)?;
        source.observe(stream, space, step, &mut random)
    }

    /// Takes each part of the batch from its walk to its share of the gradients.
    fn differentiate(&mut self, now: ScheduleState, keys: WalkKeys) -> Result<()> {
        let Self { stream, network, space, trainer, .. } = self;
        for part in space.parts() {
            network.walk(stream, &part, self.drawn, now, keys)?;
            network.reward(stream, &part, now)?;
            network.score(stream, &part, now.beta)?;
            trainer.loss.differentiate(stream, &part.batch)?;
            network.backward(stream, &part)?;
        }
        Ok(())
    }

    /// Walks the first batch, to see where its rewards lie and how widely.
    fn fit_scale(&mut self, keys: WalkKeys) -> Result<()> {
        let Self { stream, network, space, trainer, settings, .. } = self;
        let now = ScheduleState { beta: 0.0, ..settings.at(0, RewardScale::default()) };
        let mut log_ratios = 0.0;
        for part in space.parts() {
            network.walk(stream, &part, self.drawn, now, keys)?;
            log_ratios += network.log_ratios(stream, &part, &trainer.loss)?.iter().sum::<f64>();
        }
        let objects = network.objects(stream, space, 0..settings.batch)?;
        let log_rewards: Vec<f64> = objects.iter().map(|object| object.log_reward).collect();
        self.scale = RewardScale::fitted(settings, &log_rewards, log_ratios / settings.batch as f64);
        log::debug!("by the first batch, the heat is {} and the centre {}", self.heat(), self.scale.centre);
        Ok(())
    }
}

/// A model, with the source of the off-policy part of its batches.
struct WithSource<'a> {
    model: &'a mut GFlowNet,
    source: &'a mut dyn OffPolicySource,
}

impl Steps for WithSource<'_> {
    fn next_step(&self) -> u64 {
        self.model.steps()
    }

    fn trajectories_in_a_step(&self) -> u64 {
        self.model.settings.batch as u64
    }

    fn take(&mut self, steps: Range<u64>) -> Result<Vec<Summary>> {
        let Self { model, source } = self;
        let count = (steps.end - steps.start) as usize;
        for (slot, step) in steps.enumerate() {
            model.step(step, *source)?;
            model.trainer.loss.summarise(&mut model.stream, &model.space.batch, slot)?;
        }
        model.trainer.loss.summaries(&mut model.stream, count)
    }

    fn check(&self, summary: &Summary) -> Result<()> {
        check_faults(summary.faults)?;
        if summary.log_reward.is_finite() {
            return Ok(());
        }
        let detail = "a log reward is not a finite number; give a reward of 0 a floor, such as -100";
        Err(Error::Rule { rule: "rewards", detail: detail.into() })
    }
}
