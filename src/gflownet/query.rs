//! Asking a model for objects, and for their probabilities.

use rand::SeedableRng;

use super::exact::StateGraph;
use super::inspect::Inspector;
use super::network::check_faults;
use super::settings::ScheduleState;
use super::walk::WalkKeys;
use super::workspace::Workspace;
use super::{Evaluation, GFlowNet, LogZ, Loss, RewardScale, State};
use crate::error::require;
use crate::eval::{Estimate, Importance};
use crate::random::{Random, key};
use crate::{Error, Result};

/// The policy as it is, with no reward, so that a trajectory's log ratio is log(P_B / P_F).
const UNREWARDED: ScheduleState = ScheduleState {
    learning_rate: 0.0,
    epsilon: 0.0,
    inverse_temperature: 1.0,
    beta: 0.0,
    scale: RewardScale { heat: 1.0, centre: 0.0, shift: 0.0 },
};

/// A finished object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Object {
    /// Its final state.
    pub state: State,
    /// Its log reward.
    pub log_reward: f64,
}

impl GFlowNet {
    /// Draws `count` objects from the policy, with no exploration. This does not disturb training.
    ///
    /// # Errors
    ///
    /// [`Error::Rule`] if a trajectory shows the environment's rules to be broken.
    pub fn sample(&mut self, count: usize, seed: u64) -> Result<Vec<Object>> {
        self.draw(count, 0.0, &mut Random::seed_from_u64(seed), None)
    }

    /// Draws objects, taking each step evenly with chance `epsilon`. Given a place for them, it also finds each
    /// trajectory's log(P_B / P_F).
    pub(super) fn draw(
        &mut self,
        count: usize,
        epsilon: f64,
        random: &mut Random,
        mut log_ratios: Option<&mut Vec<f64>>,
    ) -> Result<Vec<Object>> {
        let size = self.prepare_draws()?;
        let Self { network, stream, trainer, queries: Some(space), .. } = self else { unreachable!() };
        let mut objects = Vec::new();
        while objects.len() < count {
            let part = space.part(0..size.min(count - objects.len()));
            let now = ScheduleState { epsilon, ..UNREWARDED };
            network.walk(stream, &part, size, now, WalkKeys::one_way(key(random)))?;
            if let Some(log_ratios) = &mut log_ratios {
                log_ratios.extend(network.log_ratios(stream, &part, &trainer.loss)?);
            } else {
                for trajectory in stream.read(&part.batch.trajectories, part.batch.size)? {
                    check_faults(trajectory.faults)?;
                }
            }
            objects.extend(network.objects(stream, space, part.range)?);
        }
        Ok(objects)
    }

    /// Walks back from each of some final states, and shows `visit` each trajectory's number and log(P_B / P_F).
    pub(super) fn retrace<'a>(
        &mut self,
        mut objects: impl Iterator<Item = &'a State>,
        seed: u64,
        mut visit: impl FnMut(usize, f64),
    ) -> Result<()> {
        let mut random = Random::seed_from_u64(seed);
        let size = self.prepare_queries()?;
        let Self { network, stream, trainer, queries: Some(space), .. } = self else { unreachable!() };
        for first in (0..).step_by(size) {
            let batch: Vec<&State> = objects.by_ref().take(size).collect();
            if batch.is_empty() {
                break;
            }
            space.objects.write(stream, 0, &batch)?;
            let part = space.part(0..batch.len());
            network.walk(stream, &part, 0, UNREWARDED, WalkKeys::one_way(key(&mut random)))?;
            for (log_ratio, number) in
                network.log_ratios(stream, &part, &trainer.loss)?.into_iter().zip(first..)
            {
                visit(number, log_ratio);
            }
        }
        Ok(())
    }

    /// The log reward of each object, as the environment gives it.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if an object is not a final state, or the reward fails.
    pub fn log_rewards(&mut self, objects: &[State]) -> Result<Vec<f64>> {
        let mut inspector = self.check_final(objects)?;
        match &mut self.network.host_reward {
            Some(reward) => reward.log_rewards(objects),
            None => Ok(inspector.facts(objects)?.iter().map(|facts| facts.log_reward).collect()),
        }
    }

    /// The exact log-probability that the policy builds each object, summed over all its trajectories.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if an object is not a final state, and [`Error::Limit`] if the objects have more than four million
    /// ancestors, where [`estimate_log_probability`](Self::estimate_log_probability) still works.
    pub fn log_probabilities(&mut self, objects: &[State]) -> Result<Vec<f64>> {
        let mut inspector = self.check_final(objects)?;
        let graph = StateGraph::ancestors(&mut inspector, objects)?;
        let reach = self.log_reach(&graph)?;
        Ok(objects.iter().map(|object| reach[graph.index_of(object)]).collect())
    }

    /// An object's log-probability, from at least `trajectories` walks back from it: the mean of P_F / P_B.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] if `trajectories` is 0, [`Error::Input`] if the object is not a final state, and [`Error::Rule`]
    /// if its parents do not lead back to the initial state.
    pub fn estimate_log_probability(
        &mut self,
        object: &State,
        trajectories: usize,
        seed: u64,
    ) -> Result<Estimate> {
        let trajectories = trajectories.next_multiple_of(self.prepare_queries()?);
        Ok(self.estimate_log_probabilities(std::slice::from_ref(object), trajectories, seed)?[0])
    }

    /// The same for many objects at once, from exactly `trajectories` walks each. No reward is computed.
    ///
    /// # Errors
    ///
    /// Those of [`estimate_log_probability`](Self::estimate_log_probability).
    pub fn estimate_log_probabilities(
        &mut self,
        objects: &[State],
        trajectories: usize,
        seed: u64,
    ) -> Result<Vec<Estimate>> {
        require(trajectories > 0, "at least one trajectory is needed")?;
        self.check_final(objects)?;
        let mut ratios = vec![Importance::new(0); objects.len()];
        let repeated = objects.iter().flat_map(|object| std::iter::repeat_n(object, trajectories));
        self.retrace(repeated, seed, |number, log_ratio| {
            ratios[number / trajectories].add(-log_ratio, []);
            ratios[number / trajectories].draws += 1;
        })?;
        Ok(ratios.iter().map(Importance::log_z).map(|(value, stderr)| Estimate { value, stderr }).collect())
    }

    /// The network's own log Z, at the reward's present temperature and under the condition that was set.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`] if log Z comes from each batch, so that the network has none.
    pub fn predicted_log_z(&mut self) -> Result<f64> {
        require(self.settings.log_z == LogZ::Learned, "with log-z batch, the network has no log Z")?;
        let beta = self.beta(self.steps());
        self.prepare_draws()?;
        let Self { network, stream, queries: Some(space), .. } = self else { unreachable!() };
        let part = space.part(0..1);
        network.walk(stream, &part, 1, UNREWARDED, WalkKeys::one_way(glam::UVec2::ZERO))?;
        network.score(stream, &part, beta)?;
        let first = stream.read(&part.batch.scores, 1)?[0];
        let log_flow = if self.settings.loss == Loss::Fm { first.log_sum } else { first.log_flow };
        Ok(f64::from(log_flow) + self.scale.level(beta))
    }

    /// The policy's exact distribution beside the target, by dynamic programming over all states.
    ///
    /// The states are listed at the first call only.
    ///
    /// # Errors
    ///
    /// [`Error::Limit`] past four million states, and [`Error::Rule`] if a state breaks one of the environment's rules.
    pub fn evaluate(&mut self) -> Result<Evaluation> {
        let graph = match self.graph.take() {
            Some(graph) => graph,
            None => {
                let mut inspector = Inspector::new(&self.gpu, &self.network.definition)?;
                let initial = self.under_condition(&inspector.initial()?)?;
                let mut graph = StateGraph::whole(&mut inspector, &initial, |_| false)?;
                if let Some(reward) = &mut self.network.host_reward {
                    graph.set_rewards(reward.log_rewards(&graph.objects())?);
                }
                graph
            }
        };
        let evaluation =
            self.log_reach(&graph).map(|reach| graph.evaluate(&reach, self.settings.reward_temperature));
        self.graph = Some(graph);
        evaluation
    }

    fn log_reach(&mut self, graph: &StateGraph) -> Result<Vec<f64>> {
        self.prepare_queries()?;
        let Self { network, stream, queries: Some(space), .. } = self else { unreachable!() };
        let at_once = space.levels * space.batch.size;
        graph.log_reach(at_once, |states| network.log_probabilities(stream, space, states))
    }

    /// Returns how many trajectories there is room for.
    fn prepare_queries(&mut self) -> Result<usize> {
        let space = match self.queries.take() {
            Some(space) => space,
            None => Workspace::for_queries(&self.gpu, &self.network)?,
        };
        Ok(self.queries.insert(space).batch.size)
    }

    /// The same, and gives each of them the condition that was set.
    fn prepare_draws(&mut self) -> Result<usize> {
        let size = self.prepare_queries()?;
        let blank = self.under_condition(&vec![0; self.network.definition.words])?;
        if let Some(space) = self.queries.as_ref().filter(|_| !self.condition.is_empty()) {
            space.objects.write(&mut self.stream, 0, &vec![blank; size])?;
        }
        Ok(size)
    }

    /// Fails unless every object is a final state.
    pub(super) fn check_final(&self, objects: &[State]) -> Result<Inspector> {
        self.network.check_objects(objects)?;
        let mut inspector = Inspector::new(&self.gpu, &self.network.definition)?;
        match objects.iter().zip(inspector.facts(objects)?).find(|(_, facts)| !facts.is_final) {
            Some((object, _)) => Err(Error::Input(format!("the object {object:?} is not a final state"))),
            None => Ok(inspector),
        }
    }
}
