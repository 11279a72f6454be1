"""Trajectory balance with gfnx on any of its environments, with many steps in one compiled scan."""

from itertools import pairwise
from typing import Any

import gfnx
import jax
import jax.numpy as jnp
import numpy as np
import optax

import protocol
from protocol import Recipe


class GfnxTrainer:
    """It learns as kepflow does, from the same kind of start and with a log Z that follows the heat."""

    def __init__(self, recipe: Recipe, env: Any, env_params: Any, features: int, slots: int) -> None:
        self.recipe, self.env, self.env_params = recipe, env, env_params
        self.actions = env.action_space.n
        random = np.random.default_rng(recipe.seed)
        sizes = [features, *[recipe.width] * recipe.layers, self.actions + env.backward_action_space.n]
        variances = [protocol.HIDDEN_VARIANCE / recipe.width] * (recipe.layers - 1)
        variances = [protocol.FIRST_VARIANCE / slots, *variances, protocol.LAST_VARIANCE / recipe.width]
        layers = [
            (jnp.array(random.uniform(-1, 1, shape) * variance**0.5), jnp.zeros(shape[1]))
            for shape, variance in zip(pairwise(sizes), variances, strict=True)
        ]
        params = (layers, jnp.zeros(()))
        self.rates = (
            [(protocol.FIRST_RATE * recipe.lr,) * 2] + [(recipe.lr,) * 2] * recipe.layers,
            protocol.LOG_Z_RATE,
        )
        clipping = [optax.clip_by_global_norm(recipe.clip)] if recipe.clip else []
        self.adam = optax.chain(*clipping, optax.scale_by_adam())
        self.carry = (params, self.adam.init(params), jax.random.PRNGKey(recipe.seed), jnp.zeros((), jnp.int32))
        steps = max(recipe.evaluate_every // recipe.batch, 1)
        self.run = jax.jit(lambda carry: jax.lax.scan(self.step, carry, length=steps)).lower(self.carry).compile()
        self.observed: Any = None

    def first_layer(self, weight: Any, observations: Any) -> Any:
        return observations @ weight

    def observe(self, final_states: Any) -> Any:
        """What a task keeps of each batch, in `observed`."""
        return None

    def network(self, layers: Any, observations: Any) -> tuple[Any, Any]:
        sums = self.first_layer(layers[0][0], observations) + layers[0][1]
        for weight, bias in layers[1:]:
            sums = jax.nn.leaky_relu(sums, protocol.LEAK) @ weight + bias
        return sums[..., : self.actions], sums[..., self.actions :]

    def schedule(self, step: Any) -> tuple[Any, Any]:
        """The share of the schedule that is left, and what multiplies the log rewards."""
        left = jnp.maximum(1.0 - step * self.recipe.batch / self.recipe.schedule, 0.0)
        return left, self.recipe.heat ** -jnp.maximum(2.0 * left - 1.0, 0.0)

    def step(self, carry: Any, _: None) -> tuple[Any, Any]:
        params, moments, key, step = carry
        key, own = jax.random.split(key)
        left, beta = self.schedule(step)

        def policy(_: Any, observations: Any, layers: Any) -> tuple[Any, dict[str, Any]]:
            return self.network(layers, observations)[0], {}

        walks, ends = gfnx.utils.forward_rollout(own, self.recipe.batch, policy, params[0], self.env, self.env_params)

        def loss(params: Any) -> tuple[Any, Any]:
            forward, backward = self.network(params[0], walks.obs)
            scored = walks.replace(info={"forward_logits": forward, "backward_logits": backward})
            log_pf, log_pb = gfnx.utils.forward_trajectory_log_probs(self.env, scored, self.env_params)
            ratios = beta * ends["log_gfn_reward"] + log_pb - log_pf
            log_z = params[1] + jnp.where(step == 0, jax.lax.stop_gradient(ratios.mean()), 0.0)
            return jnp.mean((log_z - ratios) ** 2), log_z

        gradients, log_z = jax.grad(loss, has_aux=True)(params)
        log_z += (self.schedule(step + 1)[1] - beta) * ends["log_gfn_reward"].mean()
        updates, moments = self.adam.update(gradients, moments)
        cooling = jnp.clip(2.0 * left, 0.02, 1.0)
        params = jax.tree.map(lambda p, u, rate: p - cooling * rate * u, (params[0], log_z), updates, self.rates)
        kept = (ends["trajectory_length"].mean(), self.observe(ends["final_env_state"]))
        return (params, moments, key, step + 1), kept

    def train(self, steps: int) -> float:
        self.carry, (lengths, self.observed) = self.run(self.carry)
        assert len(lengths) == steps
        return float(np.asarray(lengths)[-1])
