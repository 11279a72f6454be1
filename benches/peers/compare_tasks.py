"""Times kepflow and gfnx on Bayesian networks and bit sequences in one run, and prints a Markdown table."""

import argparse
import subprocess
import tempfile
from pathlib import Path

from compare_hypergrid import HERE, Flags, best_time

# Each task's title, its target, and the settings that each tool tries. See `examples/time_to_accuracy.rs`.
TASKS: dict[str, tuple[str, float, list[Flags]]] = {
    "dag": (
        "Graphs of 5 nodes, to a total variation of 0.1",
        0.1,
        [
            {"layers": 2, "width": 32, "batch": 32, "lr": 0.006, "heat": 25, "clip": 1, "schedule": 64_000},
            {"layers": 2, "width": 32, "batch": 128, "lr": 0.012, "heat": 25, "clip": 1, "schedule": 128_000},
        ],
    ),
    "bits": (
        "120 bits in tokens of 4, to 10 of 60 modes",
        50.5 / 60,
        [
            {"layers": 1, "width": 32, "batch": 32, "lr": 0.0015, "heat": 1, "clip": 1, "schedule": 32_000},
            {"layers": 1, "width": 32, "batch": 64, "lr": 0.003, "heat": 1, "clip": 1, "schedule": 32_000},
        ],
    ),
}
# kepflow is held to the algorithm that gfnx's runner has.
SAME_ALGORITHM = ["--auto-heat", "false", "--loss", "tb", "--forward-looking", "false", "--backward", "learned"]
SAME_ALGORITHM += ["--replay", "0"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kepflow", default="target/release/examples/time_to_accuracy")
    parser.add_argument("--gfnx-python", required=True)
    parser.add_argument("--limit", type=float, default=120, help="seconds for one run")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    args = parser.parse_args()
    print("| Seconds: whole (training alone) | kepflow | gfnx |\n|---|---|---|")
    for task in args.tasks:
        title, target, candidates = TASKS[task]
        with tempfile.TemporaryDirectory() as folder:
            problem = Path(folder, "problem.json")
            problem.write_bytes(subprocess.run([args.kepflow, task], stdout=subprocess.PIPE, check=True).stdout)
            commands = [
                [args.kepflow, task, *SAME_ALGORITHM],
                [args.gfnx_python, str(HERE / f"run_gfnx_{task}.py"), "--problem", str(problem)],
            ]
            cells = [best_time(command, candidates, "error", target, args.limit) for command in commands]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
