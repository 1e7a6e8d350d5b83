"""Times `masthead evaluate` beside its peers on simulated logs, and checks that their estimates agree.

    pip install numpy polars pyarrow vowpalwabbit
    python bench/evaluate.py target/release/masthead

Each run is a process of its own, so Python's peers pay for their imports; "work" is their time without those.
Peers are told the size of the pool, and neither parse times nor sort. Masthead does all three.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import HEADER, Jobs, compare, job, measure, run

ITEMS = 40
SLOTS = 4
VISITS_A_SECOND = 50


def generate(folder: Path, rows: int, seed: int = 1) -> Callable[[], None]:
    """A log that favours some items, as CSV, as Parquet and in Vowpal Wabbit's format."""
    import numpy as np
    import polars as pl

    def work() -> None:
        rng = np.random.default_rng(seed)
        chances = 0.5 / ITEMS + 0.5 * rng.dirichlet(np.ones(ITEMS))
        rates = rng.gamma(4, 0.005, ITEMS)
        visit, slot = np.divmod(np.arange(rows), SLOTS)
        item = rng.choice(ITEMS, rows, p=chances)
        log = pl.DataFrame(
            {
                "time": 1_767_225_600_000 + visit * (1_000 // VISITS_A_SECOND),
                "visit": visit * 2_654_435_761,
                "slot": slot + 1,
                "item": item,
                "click": (rng.random(rows) < rates[item] / (1 + slot)).astype(np.int32),
                "propensity": chances[item].round(6),
                "age": rng.integers(18, 80, rows)[visit],
                "device": rng.choice(["phone", "tablet", "desktop"], rows)[visit],
            }
        )
        examples = log.select(pl.format("{}:{}:{} | s{}", pl.col("item") + 1, -pl.col("click"), "propensity", "slot"))
        examples.write_csv(folder / "log.vw", include_header=False)
        log = log.with_columns(
            pl.col("time").cast(pl.Datetime("ms", "UTC")),
            visit=pl.format("v{}", "visit"),
            item=pl.format("story-{}", "item"),
        )
        log.write_csv(folder / "log.csv")
        log.write_parquet(folder / "log.parquet", row_group_size=1 << 18)

    return work


def polars_ips(log: Path, with_interval: bool) -> Callable[[], float]:
    import polars as pl

    def work() -> float:
        rows = pl.scan_csv(log) if log.suffix == ".csv" else pl.scan_parquet(log)
        term = (pl.col("click") / ITEMS / pl.col("propensity")).alias("term")
        if not with_interval:
            return float(rows.select(term.mean()).collect().item())
        visits = rows.group_by("visit").agg(term.sum(), pl.len())
        ctr = pl.col("term").sum() / pl.col("len").sum()
        error = ((pl.col("term") - ctr * pl.col("len")) ** 2).sum().sqrt() / pl.col("len").sum()
        return float(visits.select(ctr=ctr, error=error).collect()["ctr"].item())

    return work


def pyarrow_ips(log: Path) -> Callable[[], float]:
    """Reads the columns that Masthead reads, and gives no interval."""
    from pyarrow import csv, parquet

    def work() -> float:
        names = ["time", "visit", "slot", "item", "click", "propensity"]
        if log.suffix == ".csv":
            table = csv.read_csv(log, convert_options=csv.ConvertOptions(include_columns=names))
        else:
            table = parquet.read_table(log, columns=names)
        return float((table["click"].to_numpy() / ITEMS / table["propensity"].to_numpy()).mean())

    return work


def vowpal_wabbit(log: Path) -> Callable[[], None]:
    """Progressive validation of an epsilon-greedy learner."""
    from vowpalwabbit import Workspace

    return lambda: Workspace(arg_list=["--cb_explore", str(ITEMS), "--quiet", "--data", str(log)]).finish()


JOBS: Jobs = {
    "generate": lambda folder, rows: generate(Path(folder), int(rows)),
    "Polars, with interval": lambda log: polars_ips(Path(log), with_interval=True),
    "Polars, mean only": lambda log: polars_ips(Path(log), with_interval=False),
    "PyArrow, mean only": lambda log: pyarrow_ips(Path(log)),
    "Vowpal Wabbit": lambda log: vowpal_wabbit(Path(log)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("masthead", help="the release binary")
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 5_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    def masthead(log: Path, policy: str, estimator: str) -> list[str]:
        return [options.masthead, "evaluate", str(log), "--policy", policy, "--estimator", estimator, "--json"]

    print(HEADER)
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            measure(job("generate", folder, rows))
            for log in folder / "log.csv", folder / "log.parquet":
                peers = {peer: job(peer, log) for peer in JOBS if peer.startswith(("Polars", "PyArrow"))}
                commands = {"Masthead": masthead(log, "random", "ips"), **peers}
                ours, *theirs = compare(rows, f"ips, {log.suffix[1:]}", commands, options.repeats)
                if not all(ours and other and math.isclose(ours, other, rel_tol=1e-9) for other in theirs):
                    sys.exit(f"the estimates differ: {ours} against {theirs}")
            commands = {
                "Masthead": masthead(folder / "log.csv", "thompson", "replay"),
                "Vowpal Wabbit": job("Vowpal Wabbit", folder / "log.vw"),
            }
            compare(rows, "a learner, text", commands, options.repeats)


if __name__ == "__main__":
    run(main, JOBS)
