"""Training trajectories a second: `kepflow train` beside the PyTorch model, on the same pools and batch."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from safetensors.torch import load_file

from table6 import Bundle, Network, in_rows, read_pool, walk

BETA, RATE = 4.0, 0.003


def time_torch(bundle: Bundle, model: Path, witnesses: int, seconds: float) -> float:
    network, stored = Network().to(bundle.pool.device), load_file(model)
    for name, own in network.named().items():
        in_rows(name, own.data).copy_(stored[name].view(in_rows(name, own.data).shape))
    optimiser, start, steps = network.optimiser(RATE, 1e-8), 0.0, -1
    while steps < 1 or time.perf_counter() - start < seconds:
        optimiser.zero_grad()
        loss = walk(network, bundle, BETA, witnesses=witnesses).loss.mean()
        loss.backward()
        optimiser.step()
        loss.item()
        steps += 1
        start = start or time.perf_counter()
    return steps * len(bundle.pool) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kepflow", default="target/release/kepflow")
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--pools", type=int, default=8)
    parser.add_argument("--each", type=int, nargs="+", default=[16])
    parser.add_argument("--seconds", type=float, default=10)
    args = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_float32_matmul_precision("high")

    def kepflow(command: str) -> dict[str, float]:
        done = subprocess.run([args.kepflow, *command.split(), "--json"], stdout=subprocess.PIPE, check=False)
        result: dict[str, float] = json.loads(done.stdout)
        return result

    with tempfile.TemporaryDirectory() as folder:
        kepflow(f"generate --pairs {args.pairs} --poisson --count {args.pools} --out {folder}/pool.json")
        paths, model = sorted(Path(folder).glob("*.json")), Path(folder) / "model.safetensors"
        pools = [read_pool(path) for path in paths]
        for each in args.each:
            train = f"train {' '.join(map(str, paths))} --pools {args.pools} --each {each} --beta {BETA} --lr {RATE}"
            train += " --plain"
            # Both start from the same few steps, which also compile the shaders.
            kepflow(f"{train} --trajectories {10 * args.pools * each} --schedule {10**9} --out {model}")
            ours = kepflow(f"{train} --resume {model} --out {model}.more --time-limit {args.seconds}")
            rate, bundle = ours["trajectories_per_second"], Bundle(pools, each, device)
            print(f"batch {args.pools} x {each}: kepflow {rate:,.0f} a second on {ours['adapter']}", flush=True)
            for name, witnesses in [("exact gradients", 0), ("kepflow's sampled gradients", 8)]:
                theirs = time_torch(bundle, model, witnesses, args.seconds)
                print(f"  PyTorch on {device}, {name}: {theirs:,.0f} ({rate / theirs:.1f}x)", flush=True)


if __name__ == "__main__":
    main()
