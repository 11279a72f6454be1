"""The three methods of `kepflow mis` at equal time, on RB graphs whose optima HiGHS proves."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import highspy

METHODS = ["policy", "both", "moves"]


def optimum(path: Path) -> int:
    """Covers the edges with cliques, which makes the LP far tighter than one row an edge does."""
    head, *lines = [line.split() for line in path.read_text().splitlines()]
    edges = [(int(a) - 1, int(b) - 1) for _, a, b in lines]
    neighbours: list[set[int]] = [set() for _ in range(int(head[2]))]
    for a, b in edges:
        neighbours[a].add(b)
        neighbours[b].add(a)
    model: Any = highspy.Highs()
    model.silent()
    chosen = [model.addBinary() for _ in neighbours]
    covered: set[tuple[int, int]] = set()
    for a, b in sorted(edges, key=lambda edge: edge[1] - edge[0]):
        if (a, b) not in covered:
            clique, common = [a, b], neighbours[a] & neighbours[b]
            while common:
                clique.append(min(common, key=lambda vertex: abs(vertex - a)))
                common &= neighbours[clique[-1]]
            covered |= {(u, v) for u in clique for v in clique}
            model.addConstr(model.qsum([chosen[vertex] for vertex in clique]) <= 1)
    model.maximize(model.qsum(chosen))
    assert model.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return round(float(model.getObjectiveValue()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kepflow", default="target/release/kepflow")
    parser.add_argument("--graphs", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=2)
    args = parser.parse_args()
    totals = dict.fromkeys(["optimum", *METHODS], 0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.mis")
        for seed in range(args.graphs):
            graph = ["--generate", "rb", "--graph-seed", str(seed), "--save-graph", str(path)]
            command = [args.kepflow, "mis", "--json", *graph]
            # A first short run compiles the shaders for this size, which no method should be charged for.
            for method in METHODS[:2]:
                subprocess.check_output([*command, "--method", method, "--time-limit", "0"])
            proved = None
            for method in METHODS:
                output = subprocess.check_output([*command, "--method", method, "--time-limit", str(args.seconds)])
                found = json.loads(output)
                totals[method] += found["best"]
                proved = found["best"] if found["proved"] else proved
            totals["optimum"] += proved or optimum(path)
    for name, total in totals.items():
        print(f"{name:8} mean {total / args.graphs:.2f}, {100 * (1 - total / totals['optimum']):.2f}% short")


if __name__ == "__main__":
    main()
