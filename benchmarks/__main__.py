"""Times lidaranchors beside its peers, and prints a Markdown table.

python -m benchmarks [SUITE ...] [--seed N] [--match TEXT]
"""

import argparse
import importlib
import secrets

import numpy as np

import lidaranchors as la

from .timing import best_times, traced

SUITES = [
    "geometry",
    "heads",
    "reading",
    "loading",
    "tuning",
    "evaluation",
    "waymo",
    "training",
    "detector",
    "frameworks",
    "family",
    "interfaces",
    "growth",
    "floors",
]


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:,.0f}" if seconds >= 0.1 else f"{1e3 * seconds:.3g}"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join([*SUITES, "gpu"]))
parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000), help="fresh by default")
parser.add_argument("--match", default="", help="run only the rows whose name has this text")
parser.add_argument("--rounds", type=int, default=9)
options = parser.parse_args()

print(f"Seed {options.seed}, {la.get_num_threads()} threads")
for suite in options.suites or SUITES:
    module = importlib.import_module(f"benchmarks.{suite}")
    print(f"\n### {module.__doc__.splitlines()[0].rstrip('.')}\n")
    print("| Work | Ours, ms | Peak MB | Beside | Theirs, ms | Ratio | Target |")
    print("|---|--:|--:|---|--:|--:|--:|")
    for case in module.cases(np.random.default_rng(options.seed)):
        if options.match not in case.name:
            continue
        times = (
            [] if case.is_slow else best_times([case.ours, *case.peers.values()], options.rounds)
        )
        seconds, peak = traced(case.ours)
        ours, *theirs = times or [seconds]
        cells = [case.name, milliseconds(ours), f"{peak / 1e6:.1f}"]
        if theirs:
            seconds, peer = min(zip(theirs, case.peers, strict=True))
            ratio = case.peer_scale * seconds / ours
            goal = f"{case.target:,g}x{' **short**' * (ratio < case.target)}" if case.target else ""
            shown = f"{ratio:,.{0 if ratio >= 20 else 1 if ratio >= 2 else 2}f}x"
            cells += [peer, milliseconds(ours * ratio), shown, goal]
        print("|", " | ".join(cells + [""] * (7 - len(cells))), "|", flush=True)
