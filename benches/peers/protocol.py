"""What the peers' runners share: the settings, an exact total variation, and the timing loop."""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Cells = NDArray[np.int64]

# The start of each layer's weights and the first layer's learning rate are kepflow's, so that every tool learns alike.
FIRST_VARIANCE, HIDDEN_VARIANCE, LAST_VARIANCE = 0.1, 3.0, 0.03
FIRST_RATE, LOG_Z_RATE, LEAK = 2.0, 0.03, 0.1


@dataclass
class Recipe:
    """kepflow's flags of the same names: trajectory balance with a learned backward policy and log Z."""

    dims: int
    side: int
    layers: int
    width: int
    batch: int
    schedule: int
    lr: float
    heat: float
    seed: int
    until: float
    evaluate_every: int
    # If above 0: time iterations for this long, at the length of a trained policy's trajectories.
    seconds: float
    # The longest gradient, if above 0.
    clip: float
    # For the tasks other than the hypergrid: the JSON file that holds the problem.
    problem: str


class Trainer(Protocol):
    def train(self, steps: int) -> float:
        """Takes some steps, waits for them, and returns the last batch's mean length."""


class Learner(Trainer, Protocol):
    def logits(self, cells: Cells) -> Floats:
        """The forward logits in each cell: one for each coordinate, then stop."""


AnyLearner = TypeVar("AnyLearner", bound=Trainer)


def total_variation(recipe: Recipe, learner: Learner) -> float:
    dims, side = recipe.dims, recipe.side
    cells = np.indices((side,) * dims).reshape(dims, -1).T
    logits = np.array(learner.logits(cells), dtype=np.float64)
    logits[:, :dims][cells == side - 1] = -np.inf
    policy = np.exp(logits - logits.max(axis=1, keepdims=True))
    policy /= policy.sum(axis=1, keepdims=True)
    reach, depths = np.zeros(len(cells)), cells.sum(axis=1)
    reach[0] = 1.0
    for depth in range(dims * (side - 1)):
        for dim in range(dims):
            here = np.flatnonzero((depths == depth) & (cells[:, dim] < side - 1))
            reach[here + side ** (dims - 1 - dim)] += reach[here] * policy[here, dim]
    m, w = side - 1, np.abs(2 * cells - (side - 1))
    reward = 0.001 + 0.5 * (2 * w > m).all(axis=1) + 2.0 * ((3 * m < 5 * w) & (5 * w < 4 * m)).all(axis=1)
    return float(np.abs(reach * policy[:, dims] - reward / reward.sum()).sum() / 2)


def main(make: Callable[[Recipe], AnyLearner], measure: Callable[[Recipe, AnyLearner], float], name: str) -> None:
    """Prints one JSON document, with the last `measure` as `name`.

    `training_seconds` leaves out imports, compiling and evaluation.
    """
    parser = argparse.ArgumentParser()
    for field, kind in Recipe.__annotations__.items():
        parser.add_argument("--" + field.replace("_", "-"), type=kind, default=0)
    recipe = Recipe(**vars(parser.parse_args()))
    learner = make(recipe)
    steps, trained, lengths = max(recipe.evaluate_every // recipe.batch, 1), 0.0, []
    distance = None
    while True:
        start = time.perf_counter()
        lengths.append(learner.train(steps))
        trained += time.perf_counter() - start
        if recipe.seconds:
            if trained >= recipe.seconds:
                break
            continue
        distance = measure(recipe, learner)
        if distance <= recipe.until or len(lengths) * steps * recipe.batch >= recipe.schedule:
            break
    result = {
        name: distance,
        "trajectories": len(lengths) * steps * recipe.batch,
        "training_seconds": trained,
        "length": float(np.mean(lengths)),
    }
    print(json.dumps(result))
