"""Trajectory balance on the hypergrid with gfnx."""

import gfnx
import jax
import numpy as np

import protocol
from gfnx_trainer import GfnxTrainer
from protocol import Cells, Floats, Recipe


class Hypergrid(GfnxTrainer):
    def __init__(self, recipe: Recipe) -> None:
        env = gfnx.HypergridEnvironment(gfnx.EasyHypergridRewardModule(), dim=recipe.dims, side=recipe.side)
        super().__init__(recipe, env, env.init(jax.random.PRNGKey(0)), recipe.dims * recipe.side, recipe.dims)

    def logits(self, cells: Cells) -> Floats:
        inputs = jax.nn.one_hot(cells, self.recipe.side).reshape(len(cells), -1)
        return np.asarray(self.network(self.carry[0][0], inputs)[0], dtype=np.float64)


if __name__ == "__main__":
    protocol.main(Hypergrid, protocol.total_variation, "total_variation")
