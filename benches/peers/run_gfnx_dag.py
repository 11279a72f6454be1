"""Trajectory balance on Bayesian networks with gfnx, and the exact total variation from their posterior."""

import json
from pathlib import Path
from typing import Any

import gfnx
import jax
import jax.numpy as jnp
import numpy as np
from gfnx.reward.dag_likelihood import BGeScore
from gfnx.reward.dag_prior import UniformDAGPrior

import protocol
from gfnx_trainer import GfnxTrainer
from protocol import Recipe


class Graphs(GfnxTrainer):
    def __init__(self, recipe: Recipe) -> None:
        data = jnp.array(json.loads(Path(recipe.problem).read_text()))
        self.nodes = nodes = data.shape[1]
        reward = gfnx.DAGRewardModule(prior=UniformDAGPrior(nodes), likelihood=BGeScore(data))
        env = gfnx.DAGEnvironment(reward, nodes)
        super().__init__(recipe, env, env.init(jax.random.PRNGKey(0)), nodes**2, nodes**2)

        # gfnx lists the graphs as packed bits, the first edge highest. A child is legal if it is in that list.
        codes = np.asarray(env.all_adjacencies_flat_bits).astype(np.int64) & 0xFFFFFFFF
        codes.sort()
        bits = 1 << (31 - np.arange(nodes**2))
        self.edges = (codes[:, None] & bits) != 0
        self.children = np.searchsorted(codes, codes[:, None] | bits).clip(max=len(codes) - 1)
        self.legal = (codes[self.children] == codes[:, None] | bits) & ~self.edges
        self.graphs = jnp.array(self.edges.reshape(-1, nodes, nodes))
        states = env.get_init_state(len(codes)).replace(adjacency_matrix=self.graphs)
        self.target = np.asarray(jax.nn.softmax(jax.jit(reward.log_reward)(states, self.env_params)))
        self.forward = jax.jit(lambda layers: self.network(layers, self.graphs)[0])

    def first_layer(self, weight: Any, observations: Any) -> Any:
        return observations.reshape(*observations.shape[:-2], -1).astype(jnp.float32) @ weight


def total_variation(_: Recipe, learner: Graphs) -> float:
    logits = np.array(learner.forward(learner.carry[0][0]), dtype=np.float64)
    logits[:, :-1][~learner.legal] = -np.inf
    policy = np.exp(logits - logits.max(axis=1, keepdims=True))
    policy /= policy.sum(axis=1, keepdims=True)
    sizes = learner.edges.sum(axis=1)
    reach = (sizes == 0).astype(np.float64)
    for size in range(sizes.max()):
        here = sizes == size
        flows = reach[here, None] * policy[here, :-1]
        reach += np.bincount(learner.children[here].ravel(), flows.ravel(), len(reach))
    assert abs((reach * policy[:, -1]).sum() - 1) < 1e-6
    return float(np.abs(reach * policy[:, -1] - learner.target).sum() / 2)


if __name__ == "__main__":
    protocol.main(Graphs, total_variation, "error")
