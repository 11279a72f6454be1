"""Times kepflow, gfnx and torchgfn on the hypergrid in one run, and prints two Markdown tables."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TARGET = 0.05
Flags = dict[str, float | int | str]

# For each grid, the best settings from a search with kepflow. The tools run the same algorithm, and each tries all.
CANDIDATES: dict[tuple[int, int], list[Flags]] = {
    (4, 8): [
        {"layers": 2, "width": 32, "batch": 32, "lr": 0.008, "heat": 1.5, "schedule": 40_000},
        {"layers": 1, "width": 64, "batch": 64, "lr": 0.012, "heat": 1.5, "schedule": 48_000},
    ],
    (2, 64): [
        {"layers": 1, "width": 32, "batch": 32, "lr": 0.01, "heat": 3, "schedule": 24_000},
        {"layers": 1, "width": 32, "batch": 64, "lr": 0.015, "heat": 3, "schedule": 32_000},
    ],
    (4, 20): [
        {"layers": 2, "width": 32, "batch": 32, "lr": 0.006, "heat": 2, "schedule": 152_000},
        {"layers": 1, "width": 64, "batch": 64, "lr": 0.01, "heat": 2, "schedule": 160_000},
    ],
}


def run(command: list[str], flags: Flags, limit: float) -> dict[str, Any] | None:
    """The tool's JSON, with its whole time added; or None if it takes too long."""
    words = [word for name, value in flags.items() for word in ("--" + name.replace("_", "-"), str(value))]
    # These variables hold OpenBLAS back on some machines.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    start = time.perf_counter()
    try:
        done = subprocess.run(command + words, stdout=subprocess.PIPE, check=True, timeout=limit, env=variables)
    except subprocess.TimeoutExpired:
        return None
    return {**json.loads(done.stdout), "whole": time.perf_counter() - start}


def best_time(command: list[str], candidates: list[Flags], measure: str, target: float, limit: float) -> str:
    """The best candidate's whole time and training time. One that ends short of the target gets longer schedules."""
    best: dict[str, Any] | None = None
    for candidate in candidates:
        schedule = int(candidate["schedule"])
        while True:
            flags: Flags = {"until": target, "evaluate_every": schedule // 1024 * 128}
            found = run(command, {**flags, **candidate, "schedule": schedule}, best["whole"] if best else limit)
            if not found or found[measure] <= target:
                break
            schedule += schedule // 3
        best = found or best
    return f"{best['whole']:.1f} ({best['training_seconds']:.1f})" if best else f"not within {limit:.0f}"


def iterations(name: str, command: list[str], batch: int) -> str:
    """Iterations a second with a 2 x 256 network, and the mean length of a trajectory."""
    flags: Flags = {"dims": 4, "side": 20, "layers": 2, "width": 256, "batch": batch, "lr": 0.003, "heat": 1}
    if name != "kepflow":
        found = run(command, {**flags, "schedule": 10**9, "seconds": 3, "evaluate_every": 2 * batch}, 600)
        assert found
        shown = "padded" if name == "gfnx" else f"{found['length']:.0f}"
        return f"{found['trajectories'] / batch / found['training_seconds']:.1f} ({shown})"
    # A flat reward is learned in a few steps, and gives the 39 steps of a trained policy.
    with tempfile.TemporaryDirectory() as folder:
        curve, steps = Path(folder, "curve.jsonl"), 400 if batch < 100 else 64
        own: Flags = {"reward_temperature": 1e6, "trajectories": steps * batch, "evaluate_every": 10**9}
        run(command, {**flags, **own, "curve": str(curve)}, 600)
        points = [json.loads(line) for line in curve.read_text().splitlines()][steps // 64 * 48 - 1 :]
    length = sum(point["length"] for point in points[1:]) / (len(points) - 1)
    return f"{(len(points) - 1) / (points[-1]['seconds'] - points[0]['seconds']):.1f} ({length:.0f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kepflow", default="target/release/kepflow")
    parser.add_argument("--gfnx-python", required=True)
    parser.add_argument("--torchgfn-python", help="without it, torchgfn is left out")
    parser.add_argument("--limit", type=float, default=120, help="seconds for one run")
    args = parser.parse_args()
    tools = {
        "kepflow": [args.kepflow, "hypergrid", "--json"],
        "gfnx": [args.gfnx_python, str(HERE / "run_gfnx.py")],
    }
    if args.torchgfn_python:
        tools["torchgfn"] = [args.torchgfn_python, "-O", str(HERE / "run_torchgfn.py")]
    head = " | ".join(tools) + " |\n|---|" + "---|" * len(tools)
    print(f"| Seconds to a total variation of {TARGET}: whole (training alone) | {head}")
    for (dims, side), candidates in CANDIDATES.items():
        on_grid = [{"dims": dims, "side": side, **candidate} for candidate in candidates]
        cells = [best_time(command, on_grid, "total_variation", TARGET, args.limit) for command in tools.values()]
        print(f"| {dims}-D, side {side} | {' | '.join(cells)} |", flush=True)
    print(f"\n| Iterations a second (mean length) | {head}")
    for batch in (16, 256):
        cells = [iterations(name, command, batch) for name, command in tools.items()]
        print(f"| Batch {batch} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
