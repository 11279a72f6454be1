"""The Python package beside the Rust library (`library.rs`), and `solve` beside kep_solver in one interpreter."""

import argparse
import functools
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kepflow
from kep_solver import model
from kep_solver.fileio import read_file
from kep_solver.programme import Programme

from pools import PAIRS_PER_ALTRUIST

JOBS: dict[str, Callable[..., Any]] = {
    "solve": kepflow.solve,
    "sample": kepflow.sample,
    "plans": functools.partial(kepflow.sample, plans=100_000),
    "lottery": kepflow.lottery,
    "explain": kepflow.explain,
}
LEAST_RUNS = 3


def beside_the_library(path: Path, library: str, jobs: list[str], seconds: float) -> None:
    """The two take turns, and each has read the pool and opened its device beforehand."""
    pool = kepflow.read_pool(path)
    with subprocess.Popen([library, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as rust:
        assert rust.stdin and rust.stdout
        for job in jobs:
            ours: list[float] = []
            theirs: list[float] = []
            while len(ours) <= LEAST_RUNS or sum(ours[1:]) < seconds:
                print(job, file=rust.stdin, flush=True)
                taken, optimum = map(float, rust.stdout.readline().split())
                theirs.append(taken)
                start = time.perf_counter()
                optima = JOBS[job](pool).optima
                ours.append(time.perf_counter() - start)
                assert optima == [optimum]
            python, native = 1000 * statistics.median(ours[1:]), 1000 * statistics.median(theirs[1:])
            print(f"{path.stem:8} {job:8} Rust {native:9.2f} ms  Python {python:9.2f} ms  {python / native - 1:+6.1%}")


def beside_kep_solver(path: Path) -> None:
    """From an `Instance` to a plan. kep_solver has the better of its two models."""
    instance = read_file(str(path))
    altruists = sum(donor.NDD for donor in instance.allDonors())
    ours, theirs = [], []
    for _ in range(LEAST_RUNS):
        start = time.perf_counter()
        transplants = len(kepflow.solve(instance).plan)
        ours.append(time.perf_counter() - start)
        for formulation in (model.CycleAndChainModel, model.PICEF):
            start = time.perf_counter()
            programme = Programme([model.TransplantCount()], 3, 3, "", model=formulation, full_details=False)
            value = programme.solve_single(instance)[0].values[0]
            theirs.append(time.perf_counter() - start)
            assert round(value) - altruists == transplants
    peer, python = 1000 * min(theirs), 1000 * min(ours)
    print(f"{path.stem:8} solve    kep_solver {peer:9.1f} ms  kepflow {python:7.1f} ms  {peer / python:5.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", nargs="+", type=int, default=[50, 100, 250, 500], help="the sizes of the UK pools")
    parser.add_argument("--jobs", nargs="*", choices=JOBS, default=list(JOBS))
    parser.add_argument("--seconds", type=float, default=1, help="the least time for each job")
    parser.add_argument("--library", default="target/release/examples/library")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for pairs in args.pairs:
            path = Path(folder) / f"uk{pairs}.json"
            kepflow.generate(model="uk", pairs=pairs, altruists=pairs // PAIRS_PER_ALTRUIST, out=path)
            beside_the_library(path, args.library, args.jobs, args.seconds)
            beside_kep_solver(path)


if __name__ == "__main__":
    main()
