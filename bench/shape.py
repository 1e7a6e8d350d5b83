"""Checks `masthead shape` against HiGHS on random programs, and times the two.

    pip install numpy pandas scipy
    python bench/shape.py target/release/masthead

Masthead is timed as a whole command from CSV, and HiGHS from matrices in memory, by the faster of its two methods.
"""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog

SECTIONS = 6


@dataclass
class Program:
    cells: Any
    keep: float
    floors: dict[int, float] = field(default_factory=dict)
    targets: dict[int, float] = field(default_factory=dict)

    def by_masthead(self, binary: str, folder: Path) -> tuple[float | None, float]:
        """The value of its plan, after a check that the plan is feasible, and the seconds taken."""
        self.cells.to_csv(folder / "cells.csv", index=False)
        command = [binary, "shape", str(folder / "cells.csv"), f"--keep-clicks={self.keep}", "--json"]
        command += [f"--floor={section}={ratio}" for section, ratio in self.floors.items()]
        command += [f"--target={section}={share}" for section, share in self.targets.items()]
        started = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - started
        if "cannot be met" in done.stderr:
            return None, seconds
        plan = pd.DataFrame(json.loads(done.stdout)["plan"]).astype({"segment": int, "item": int})
        shares = self.cells.merge(plan, how="left")["share"].fillna(0).to_numpy()
        value, bounded, bounds, exact, totals = self.matrices()
        assert (bounded @ shares <= bounds + 1e-7).all() and np.allclose(exact @ shares, totals, 0, 1e-7)
        return float(value @ shares), seconds

    def by_highs(self, method: str = "highs-ds") -> tuple[float | None, float]:
        value, *constraints = self.matrices()
        started = time.perf_counter()
        result = linprog(-value, *constraints, method=method)
        assert result.status in (0, 2), result.message
        return -result.fun if result.success else None, time.perf_counter() - started

    def matrices(self) -> tuple[Any, ...]:
        """Clicks are shares of the most that can be had."""
        segment, section = self.cells["segment"].to_numpy(), self.cells["section"].to_numpy()
        clicks = (self.cells["visits"] * self.cells["ctr"]).to_numpy()
        best = np.zeros(len(clicks))
        best[self.cells.groupby("segment")["ctr"].idxmax()] = 1
        share = clicks / (clicks @ best)
        floors = [(share, self.keep)]
        floors += [
            (share * (section == own), ratio * share @ (best * (section == own))) for own, ratio in self.floors.items()
        ]
        whole = sparse.csr_matrix((np.ones(len(clicks)), (segment, np.arange(len(clicks)))))
        targets = [sparse.csr_matrix(share * ((section == own) - target)) for own, target in self.targets.items()]
        totals = np.r_[np.ones(whole.shape[0]), np.zeros(len(targets))]
        rows, bounds = (-np.array(each) for each in zip(*floors, strict=True))
        return clicks * self.cells["value"].to_numpy(), rows, bounds, sparse.vstack([whole, *targets]), totals


def draw(rng: Any, segments: int, items: int, floors: int = 0, targets: int = 0) -> Program:
    segment, item = np.divmod(np.arange(segments * items), items)
    cells = pd.DataFrame({"segment": segment, "item": item, "section": item % SECTIONS})
    cells["visits"] = rng.integers(1, 10_000, segments)[segment]
    cells["ctr"] = (0.02 * rng.lognormal(0, 0.3, items)[item] * rng.lognormal(0, 0.4, len(item))).clip(0, 1)
    cells["value"] = (rng.lognormal(2, 0.7, items)[item] * rng.lognormal(0, 0.5, len(item))).round(rng.integers(6))
    return Program(
        cells,
        rng.uniform(0.7, 1),
        {section: rng.uniform(0.5, 1.2) for section in range(floors)},
        {SECTIONS - 1 - section: rng.uniform(0.05, 0.3) for section in range(targets)},
    )


def gap(ours: float | None, theirs: float | None) -> float:
    assert (ours is None) == (theirs is None), "only one of the two finds the program feasible"
    return abs(ours / theirs - 1) if ours and theirs else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    with tempfile.TemporaryDirectory() as folder:
        values = []
        for _ in range(300):
            program = draw(rng, *rng.integers([1, SECTIONS, 0, 0], [80, 30, 5, 3]))
            values.append((program.by_masthead(arguments.binary, Path(folder))[0], program.by_highs()[0]))
        worst, infeasible = max(gap(*pair) for pair in values), sum(ours is None for ours, _ in values)
        print(
            f"{len(values)} programs, {infeasible} of them infeasible to both: values differ by at most {worst:.0e}\n"
        )
        print("| Program | Masthead, seconds | HiGHS | Values differ by |\n|---|---|---|---|")
        for name, sizes in {
            "20 by 30": (20, 30),
            "2,000 by 100": (2_000, 100),
            "With 4 floors and a target": (2_000, 100, 4, 1),
        }.items():
            program = draw(rng, *sizes)
            program.keep = 0.95 if len(sizes) == 2 else 0.85
            ours, seconds = min(
                (program.by_masthead(arguments.binary, Path(folder)) for _ in range(3)), key=lambda run: run[1]
            )
            theirs, peer_seconds = min(map(program.by_highs, ["highs-ds", "highs-ipm"]), key=lambda run: run[1])
            print(f"| {name} | {seconds:.3f} | {peer_seconds:.3f} | {gap(ours, theirs):.0e} |", flush=True)


if __name__ == "__main__":
    main()
