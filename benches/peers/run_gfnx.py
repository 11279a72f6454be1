"""Trajectory balance on the hypergrid with gfnx, with many steps in one compiled scan."""

from itertools import pairwise
from typing import Any

import gfnx
import jax
import jax.numpy as jnp
import numpy as np
import optax

import protocol
from protocol import Cells, Floats, Recipe


class Gfnx:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.env = gfnx.HypergridEnvironment(gfnx.EasyHypergridRewardModule(), dim=recipe.dims, side=recipe.side)
        self.env_params = self.env.init(jax.random.PRNGKey(0))
        random = np.random.default_rng(recipe.seed)
        sizes = [recipe.dims * recipe.side, *[recipe.width] * recipe.layers, 2 * recipe.dims + 1]
        variances = [protocol.HIDDEN_VARIANCE / recipe.width] * (recipe.layers - 1)
        variances = [protocol.FIRST_VARIANCE / recipe.dims, *variances, protocol.LAST_VARIANCE / recipe.width]
        layers = [
            (jnp.array(random.uniform(-1, 1, shape) * variance**0.5), jnp.zeros(shape[1]))
            for shape, variance in zip(pairwise(sizes), variances, strict=True)
        ]
        params = (layers, jnp.zeros(()))
        self.rates = (
            [(protocol.FIRST_RATE * recipe.lr,) * 2] + [(recipe.lr,) * 2] * recipe.layers,
            protocol.LOG_Z_RATE,
        )
        self.adam = optax.scale_by_adam()
        self.carry = (params, self.adam.init(params), jax.random.PRNGKey(recipe.seed), jnp.zeros((), jnp.int32))
        steps = max(recipe.evaluate_every // recipe.batch, 1)
        self.run = jax.jit(lambda carry: jax.lax.scan(self.step, carry, length=steps)).lower(self.carry).compile()

    def network(self, layers: Any, inputs: Any) -> tuple[Any, Any]:
        for weight, bias in layers[:-1]:
            inputs = jax.nn.leaky_relu(inputs @ weight + bias, protocol.LEAK)
        outputs = inputs @ layers[-1][0] + layers[-1][1]
        return outputs[..., : self.recipe.dims + 1], outputs[..., self.recipe.dims + 1 :]

    def step(self, carry: Any, _: None) -> tuple[Any, Any]:
        (params, moments, key, step), recipe = carry, self.recipe
        key, own = jax.random.split(key)
        left = jnp.maximum(1.0 - step * recipe.batch / recipe.schedule, 0.0)
        beta = recipe.heat ** -jnp.maximum(2.0 * left - 1.0, 0.0)

        def policy(_: Any, inputs: Any, layers: Any) -> tuple[Any, dict[str, Any]]:
            return self.network(layers, inputs)[0], {}

        walks, _ = gfnx.utils.forward_rollout(own, recipe.batch, policy, params[0], self.env, self.env_params)

        def loss(params: Any) -> tuple[Any, Any]:
            forward, backward = self.network(params[0], walks.obs)
            scored = walks.replace(info={"forward_logits": forward, "backward_logits": backward})
            log_pf, log_pb = gfnx.utils.forward_trajectory_log_probs(self.env, scored, self.env_params)
            ratios = beta * jnp.where(walks.pad, 0.0, walks.log_gfn_reward).sum(axis=1) + log_pb - log_pf
            log_z = params[1] + jnp.where(step == 0, jax.lax.stop_gradient(ratios.mean()), 0.0)
            return jnp.mean((log_z - ratios) ** 2), log_z

        gradients, log_z = jax.grad(loss, has_aux=True)(params)
        updates, moments = self.adam.update(gradients, moments)
        cooling = jnp.clip(2.0 * left, 0.02, 1.0)
        params = jax.tree.map(lambda p, u, rate: p - cooling * rate * u, (params[0], log_z), updates, self.rates)
        return (params, moments, key, step + 1), (~walks.pad).sum(axis=1).mean()

    def train(self, steps: int) -> float:
        self.carry, lengths = self.run(self.carry)
        assert len(lengths) == steps
        return float(np.asarray(lengths)[-1])

    def logits(self, cells: Cells) -> Floats:
        inputs = jax.nn.one_hot(cells, self.recipe.side).reshape(len(cells), -1)
        return np.asarray(self.network(self.carry[0][0], inputs)[0], dtype=np.float64)


if __name__ == "__main__":
    protocol.main(Gfnx)
