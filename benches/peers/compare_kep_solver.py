"""`kepflow solve` beside kep_solver, from the file to the optimum, on whatever `kepflow convert` makes of each pool."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from kep_solver import model
from kep_solver.fileio import read_file
from kep_solver.programme import Programme


def peer(path: Path, objective: str, formulation: type) -> list[float]:
    """The optimum at each level, in kepflow's conventions."""
    instance = read_file(str(path))
    uk = [model.EffectiveTwoWay(), model.TransplantCount(), model.ThreeWay(), model.BackArcs(), model.UKScore()]
    levels = uk if objective == "uk" else [model.TransplantCount()]
    programme = Programme(
        levels,
        maxCycleLength=3,
        maxChainLength=3,
        description="",
        model=formulation,
        full_details=False,
        build_alt_embed=int(objective == "uk"),
    )
    values = [round(float(value), 5) for value in programme.solve_single(instance)[0].values]
    values[int(objective == "uk")] -= sum(donor.NDD for donor in instance.allDonors())
    return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", nargs="+", type=Path)
    parser.add_argument("--objective", choices=["transplants", "uk"], default="transplants")
    parser.add_argument("--format", default="json", help="the format that kep_solver is given")
    parser.add_argument("--kepflow", default="target/release/kepflow")
    args = parser.parse_args()
    formulations = [model.CycleAndChainModel] + [model.PICEF] * (args.objective != "uk")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"pool.{args.format}"
        for pool in args.pools:
            subprocess.run([args.kepflow, "convert", pool, path], check=True, capture_output=True)
            start = time.perf_counter()
            command = [args.kepflow, "solve", str(path), "--objective", args.objective, "--json"]
            optima = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["optima"]
            ours, theirs = time.perf_counter() - start, []
            for formulation in formulations:
                start = time.perf_counter()
                values = peer(path, args.objective, formulation)
                theirs.append(time.perf_counter() - start)
                assert values == optima, f"{pool}: kep_solver has {values}, and kepflow {optima}"
            print(f"{pool.name:28} {optima} {ours:7.3f} s {min(theirs):7.3f} s {min(theirs) / ours:6.1f}x", flush=True)


if __name__ == "__main__":
    main()
