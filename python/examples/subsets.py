"""A GFlowNet that picks 4 of 12 items, with its rules in WGSL and its reward in NumPy."""

from pathlib import Path

import numpy
from numpy.typing import NDArray

from kepflow.gflownet import Environment, GFlowNet, States

ITEMS, PICKS = 12, 4
synergy = numpy.random.default_rng(0).normal(scale=0.4, size=(ITEMS, ITEMS))


def log_reward(states: States) -> NDArray[numpy.float64]:
    """The sum over each set's pairs of items. A trained proxy would go here."""
    chosen = (states >> numpy.arange(ITEMS)) & 1
    return numpy.asarray(((chosen @ synergy) * chosen).sum(axis=1))


wgsl = Path(__file__).with_suffix(".wgsl").read_text()
subsets = Environment(wgsl, words=1, actions=ITEMS, steps=PICKS, features=ITEMS, slots=ITEMS, reward=log_reward)
print(subsets.check())

model = GFlowNet(subsets, width=64, schedule=40_000)
print(model.fit(until=0.05, out="subsets.safetensors"))

states, log_rewards = model.sample(5)
for state, reward, log_probability in zip(states, log_rewards, model.log_probabilities(states), strict=True):
    print(f"{state[0]:012b}  log reward {reward:5.2f}  log Z + log probability {model.log_z + log_probability:5.2f}")
