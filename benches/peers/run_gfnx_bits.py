"""Trajectory balance on bit sequences with gfnx, and the share of the modes that are still unseen."""

import json
from pathlib import Path
from typing import Any

import gfnx
import jax
import jax.numpy as jnp
import numpy as np
from gfnx.utils.bitseq import detokenize

import protocol
from gfnx_trainer import GfnxTrainer
from protocol import Recipe

# As in examples/time_to_accuracy.rs.
TOKEN_BITS, BETA, NEAR = 4, 2.0, 30
EMPTY = 2**TOKEN_BITS


class Strings(GfnxTrainer):
    def __init__(self, recipe: Recipe) -> None:
        self.modes = jnp.array(json.loads(Path(recipe.problem).read_text()))
        count, bits = self.modes.shape
        self.seen = np.zeros(count, dtype=bool)
        env = gfnx.BitseqEnvironment(gfnx.BitseqRewardModule(bits, TOKEN_BITS, count, BETA * bits), bits, TOKEN_BITS)
        env_params = env.init(jax.random.PRNGKey(0)).replace(reward_params={"mode_set": self.modes})
        super().__init__(recipe, env, env_params, bits, bits)

    def first_layer(self, weight: Any, observations: Any) -> Any:
        # An observation starts with a token that is always the same.
        tokens = observations[..., 1:, None]
        signs = 2.0 * (tokens >> jnp.arange(TOKEN_BITS) & 1) - 1.0
        inputs = jnp.where(tokens == EMPTY, 0.0, signs)
        return inputs.reshape(*inputs.shape[:-2], -1) @ weight

    def observe(self, final_states: Any) -> Any:
        strings = jax.vmap(lambda tokens: detokenize(tokens, TOKEN_BITS))(final_states.tokens)
        return ((strings[:, None] != self.modes).sum(axis=2) <= NEAR).any(axis=0)


def unseen_share(_: Recipe, learner: Strings) -> float:
    learner.seen |= np.asarray(learner.observed).any(axis=0)
    return float(1 - learner.seen.mean())


if __name__ == "__main__":
    protocol.main(Strings, unseen_share, "error")
