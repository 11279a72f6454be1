"""Trajectory balance on the hypergrid with torchgfn. Run it with `python -O`, which drops its checks."""

import numpy as np
import torch
from gfn.estimators import DiscretePolicyEstimator
from gfn.gflownet import TBGFlowNet
from gfn.gym import HyperGrid
from gfn.preprocessors import KHotPreprocessor
from gfn.samplers import Sampler
from gfn.utils.modules import MLP

import protocol
from protocol import Cells, Floats, Recipe

# On the 4-D grid of side 20, this gives the 39 steps of a trained policy.
STOP_BIAS = -2.55


class Torchgfn:
    def __init__(self, recipe: Recipe) -> None:
        torch.manual_seed(recipe.seed)
        self.recipe, self.steps = recipe, 0
        rewards = {"R0": 0.001, "R1": 0.5, "R2": 2.0}
        self.env = HyperGrid(recipe.dims, recipe.side, reward_fn_kwargs=rewards, validate_modes=False)
        encode = KHotPreprocessor(recipe.side, recipe.dims)
        self.forward = MLP(encode.output_dim, recipe.dims + 1, recipe.width, recipe.layers, activation_fn="leaky_relu")
        backward = MLP(encode.output_dim, recipe.dims, trunk=self.forward.trunk)
        first, *hidden = [layer for layer in self.forward.trunk if isinstance(layer, torch.nn.Linear)]
        heads = [self.forward.last_layer, backward.last_layer]
        starts = [(first, protocol.FIRST_VARIANCE / recipe.dims)]
        starts += [(layer, protocol.HIDDEN_VARIANCE / recipe.width) for layer in hidden]
        starts += [(layer, protocol.LAST_VARIANCE / recipe.width) for layer in heads]
        for layer, variance in starts:
            torch.nn.init.uniform_(layer.weight, -(variance**0.5), variance**0.5)
            torch.nn.init.zeros_(layer.bias)
        for layer in self.forward.trunk:
            if isinstance(layer, torch.nn.LeakyReLU):
                layer.negative_slope = protocol.LEAK
        if recipe.seconds:
            self.forward.last_layer.bias.data[-1] = STOP_BIAS

        pf = DiscretePolicyEstimator(self.forward, self.env.n_actions, preprocessor=encode)
        pb = DiscretePolicyEstimator(backward, self.env.n_actions, preprocessor=encode, is_backward=True)
        self.model, self.sampler = TBGFlowNet(pf, pb), Sampler(pf)
        groups = [first.parameters(), [p for layer in hidden + heads for p in layer.parameters()], [self.model.logZ]]
        self.rates = [protocol.FIRST_RATE * recipe.lr, recipe.lr, protocol.LOG_Z_RATE]
        self.adam = torch.optim.Adam([{"params": group} for group in groups], fused=True)

    def train(self, steps: int) -> float:
        recipe = self.recipe
        for _ in range(steps):
            left = max(1.0 - self.steps * recipe.batch / recipe.schedule, 0.0)
            for group, rate in zip(self.adam.param_groups, self.rates, strict=True):
                group["lr"] = 0.0 if recipe.seconds else rate * min(max(2.0 * left, 0.02), 1.0)
            with torch.no_grad():
                walks = self.sampler.sample_trajectories(self.env, n=recipe.batch)
            log_rewards = walks.log_rewards * recipe.heat ** -max(2.0 * left - 1.0, 0.0)
            if self.steps == 0:
                scores = self.model.get_scores(walks, log_rewards=log_rewards)
                self.model.logZ.data.fill_(-scores.mean().item())
            self.adam.zero_grad()
            self.model.loss(self.env, walks, log_rewards=log_rewards).backward()
            self.adam.step()
            self.steps += 1
        return float(walks.terminating_idx.float().mean())

    def logits(self, cells: Cells) -> Floats:
        inputs = torch.nn.functional.one_hot(torch.tensor(cells), self.recipe.side).flatten(1).float()
        return np.asarray(self.forward(inputs).detach().numpy(), dtype=np.float64)


if __name__ == "__main__":
    protocol.main(Torchgfn, protocol.total_variation, "total_variation")
