//! Asking a model for objects, and for their probabilities.

use rand::SeedableRng;

use super::exact::StateGraph;
use super::inspect::Inspector;
use super::network::{WalkKeys, check_faults};
use super::settings::ScheduleState;
use super::{Evaluation, GFlowNet, RewardScale, State};
use crate::error::require;
use crate::eval::{Estimate, Importance};
use crate::random::{Random, key};
use crate::{Error, Result};

/// The policy as it is, and the reward as the environment gives it.
const UNTEMPERED: ScheduleState = ScheduleState {
    learning_rate: 0.0,
    epsilon: 0.0,
    inverse_temperature: 1.0,
    beta: 1.0,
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
        let mut random = Random::seed_from_u64(seed);
        let size = self.prepare_queries()?;
        let Self { network, stream, queries: Some(space), .. } = self else { unreachable!() };
        let mut objects = Vec::new();
        while objects.len() < count {
            network.walk(stream, space, size, UNTEMPERED, WalkKeys::one_way(key(&mut random)))?;
            let wanted = size.min(count - objects.len());
            objects.extend(network.objects(stream, space, wanted)?);
        }
        Ok(objects)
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
        require(trajectories > 0, "at least one trajectory is needed")?;
        self.check_final(std::slice::from_ref(object))?;
        let mut random = Random::seed_from_u64(seed);
        let size = self.prepare_queries()?;
        let Self { network, stream, trainer, queries: Some(space), .. } = self else { unreachable!() };
        space.objects.write(stream, 0, &vec![object; size])?;
        let mut ratios = Importance::new(0);
        while ratios.draws < trajectories as u64 {
            network.walk(
                stream,
                space,
                0,
                ScheduleState { beta: 0.0, ..UNTEMPERED },
                WalkKeys::one_way(key(&mut random)),
            )?;
            network.score(stream, space, 0.0)?;
            trainer.loss.log_ratios(stream, &space.batch)?;
            for trajectory in stream.read(&space.batch.trajectories, size)? {
                check_faults(trajectory.faults)?;
                ratios.add((-trajectory.log_ratio).into(), []);
            }
            ratios.draws += size as u64;
        }
        let (value, stderr) = ratios.log_z();
        Ok(Estimate { value, stderr })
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
            None => StateGraph::whole(
                &mut Inspector::new(&self.gpu, &self.network.definition)?,
                StateGraph::LIMIT,
            )?,
        };
        let evaluation =
            self.log_reach(&graph).map(|reach| graph.evaluate(&reach, self.settings.reward_temperature));
        self.graph = Some(graph);
        evaluation
    }

    fn log_reach(&mut self, graph: &StateGraph) -> Result<Vec<f64>> {
        self.prepare_queries()?;
        let Self { network, stream, queries: Some(space), .. } = self else { unreachable!() };
        graph.log_reach(network.definition.actions, |states| network.log_probabilities(stream, space, states))
    }

    /// Returns how many trajectories there is room for.
    fn prepare_queries(&mut self) -> Result<usize> {
        let size = self.network.query_size(&self.gpu);
        if self.queries.is_none() {
            self.queries = Some(self.network.workspace(&self.gpu, size, false)?);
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
