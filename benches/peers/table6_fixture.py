"""Writes tests/data/table6.safetensors: what the PyTorch model gives, in f64, on three small pools."""

import json
import random
import subprocess
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file

from table6 import WIDTH, Bundle, Network, Pool, in_rows, read_pool, walk

POOLS = [("saidman", 12, 1, 5), ("uk", 22, 2, 1), ("saidman", 18, 0, 2)]
EACH, BETA, RATE, EPSILON = 4, 0.5, 0.003, 1e-4


def make_network(last_relu: bool) -> Network:
    """The parameters follow a formula, which the test repeats."""
    network = Network(last_relu)
    network.double()
    for name, own in network.named().items():
        index, view = torch.arange(own.numel()), in_rows(name, own.data)
        view.copy_((((31 * index + 7919) * index + 13 * sum(name.encode())) % 2003 - 1001).view(view.shape) / 3500)
    return network


def random_plan(pool: Pool, generator: random.Random) -> list[int]:
    plan: list[int] = []
    for index in generator.sample(range(len(pool.exchanges)), len(pool.exchanges)):
        fits = not any(set(pool.exchanges[index]) & set(pool.exchanges[other]) for other in plan)
        if fits and generator.random() < 0.6:
            plan.append(index)
    return plan


def main() -> None:
    pools, texts = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "pool.json"
        for model, pairs, altruists, seed in POOLS:
            flags = f"--model {model} --pairs {pairs} --altruists {altruists} --seed {seed}".split()
            subprocess.run(["target/release/kepflow", "generate", *flags, "--out", path], check=True)
            pools.append(read_pool(path))
            texts.append(path.read_text())
    assert all(len(pool.exchanges) < 64 for pool in pools), "the test is exact only with few choices"
    generator, bundle = random.Random(0), Bundle(pools, EACH, "cpu")
    plans = [(pool, random_plan(pool, generator)) for pool in pools for _ in range(EACH)]
    given = bundle.stops[bundle.pool].repeat(max(len(plan) for _, plan in plans) + 1, 1)
    for trajectory, (_, plan) in enumerate(plans):
        given[: len(plan), trajectory] += 1 + torch.tensor(plan, dtype=torch.long)

    case = {"pools": texts, "plans": [[pool.exchanges[index] for index in plan] for pool, plan in plans]}
    tensors: dict[str, torch.Tensor] = {}
    for prefix, network in [("relu.", make_network(True)), ("", make_network(False))]:
        optimiser = network.optimiser(RATE, EPSILON)
        for step in range(1 if prefix else 10):
            optimiser.zero_grad()
            found = walk(network, bundle, BETA, given)
            found.loss.mean().backward()
            if step == 0:
                tensors |= {prefix + name: value for name, value in vars(found).items()}
                for name, own in network.named().items():
                    assert own.grad is not None
                    if not prefix or own.numel() <= 4 * WIDTH:
                        tensors[f"{prefix}gradient.{name}"] = in_rows(name, own.grad).clone()
            optimiser.step()
    tensors |= {f"trained.{name}": in_rows(name, own.data) for name, own in network.named().items()}
    tensors = {name: tensor.detach().float().contiguous() for name, tensor in tensors.items()}
    tensors["case"] = torch.tensor(list(json.dumps(case).encode()), dtype=torch.uint8)
    save_file(tensors, "tests/data/table6.safetensors")
    print([len(pool.exchanges) for pool in pools], "exchanges")


if __name__ == "__main__":
    main()
