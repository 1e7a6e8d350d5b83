"""Times the replay of personalised learners beside their peers, and a shuffled log that is larger than memory.

    pip install mabwiser numpy polars vowpalwabbit ./python
    python bench/replay.py target/release/masthead

The logs are simulated. "Work" is a Python tool's time without its imports, and for MABWiser and for Masthead on a
DataFrame also without reading the log.
"""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

from timing import HEADER, Jobs, compare, job, measure, run

ITEMS = 40
START = 1_767_225_600_000
# With Masthead's epoch of a second, it too learns in batches of this many.
VISITS_A_SECOND = 200
CATEGORIES = {"gender": 2, "device": 3, "region": 8, "source": 4}
NUMBERS = ["age", "loyalty", "depth", "hour"]
ROWS_A_PART = 2_000_000


def generate(folder: Path, visits: int, seed: int = 1) -> Callable[[], None]:
    """One slot, served at random to visitors whose features move their tastes. Also in Vowpal Wabbit's two formats."""
    import numpy as np
    import polars as pl

    def work() -> None:
        rng = np.random.default_rng(seed)
        item, labels = (
            rng.integers(ITEMS, size=visits),
            {name: rng.integers(count, size=visits) for name, count in CATEGORIES.items()},
        )
        numbers = {name: rng.random(visits).round(3) for name in NUMBERS}
        tastes = [rng.normal(0, 0.3, (ITEMS, count))[item, labels[name]] for name, count in CATEGORIES.items()]
        tastes += [rng.normal(0, 0.5, ITEMS)[item] * (values - 0.5) for values in numbers.values()]
        click = (rng.random(visits) < rng.gamma(4, 0.008, ITEMS)[item] * np.exp(np.sum(tastes, axis=0))).astype(
            np.int32
        )
        time = START + np.arange(visits) * (1_000 // VISITS_A_SECOND)
        log = pl.DataFrame({"time": time, "item": item, "click": click, "propensity": 1 / ITEMS} | labels | numbers)
        log = log.with_columns(pl.format(name[0] + "{}", name).alias(name) for name in CATEGORIES)
        log.write_csv(folder / "log.csv")

        features = pl.concat_str(*CATEGORIES, *(pl.format(name + ":{}", name) for name in NUMBERS), separator=" ")
        cost = pl.format(":{}:{} ", -pl.col("click"), "propensity")
        actions = [
            pl.format(f"{{}}|A a{at}", pl.when(pl.col("item") == at).then("0" + cost).otherwise(pl.lit("")))
            for at in range(ITEMS)
        ]
        examples = {
            "fixed.vw": pl.format("{}{}|U {}", pl.col("item") + 1, cost, features),
            "pools.vw": pl.concat_str("shared |U " + features, *actions, pl.lit(""), separator="\n"),
        }
        for name, example in examples.items():
            log.lazy().select(example).sink_csv(folder / name, include_header=False, quote_style="never")

    return work


def generate_shuffled(folder: Path, rows: int) -> Callable[[], None]:
    """A month of visits of four slots, with the rows dealt to the parts at random."""
    import numpy as np
    import polars as pl

    def work() -> None:
        rng = np.random.default_rng(2)
        rates, order = rng.gamma(4, 0.005, ITEMS), rng.permutation(rows)
        for part, first in enumerate(range(0, rows, ROWS_A_PART)):
            visit, slot = np.divmod(order[first : first + ROWS_A_PART], 4)
            item = (visit * 2_654_435_761 // 4_096 + slot * 7) % ITEMS
            log = pl.DataFrame(
                {
                    "time": START + visit * (30 * 86_400_000) // (rows // 4),
                    "visit": visit,
                    "user": visit * 40_503 % (rows // 50),
                    "slot": slot + 1,
                    "item": item,
                    "click": rng.random(len(item)) < rates[item] / (1 + slot),
                    "propensity": 1 / ITEMS,
                    "age": 18 + visit * 40_503 % (rows // 50) % 60,
                }
            )
            (folder / f"part={part}").mkdir(parents=True)
            log.write_parquet(folder / f"part={part}" / "rows.parquet")

    return work


def vowpal_wabbit(log: Path, *flags: str) -> Callable[[], None]:
    """Progressive validation of an epsilon-greedy learner."""
    from vowpalwabbit import Workspace

    return lambda: Workspace(arg_list=[*flags, "--quiet", "--data", str(log)]).finish()


def mabwiser(log: Path) -> Callable[[], float]:
    """Chooses for a batch, and then learns from the visits on which it agreed with the log."""
    import numpy as np
    import polars as pl
    from mabwiser.mab import MAB, LearningPolicy

    rows = pl.read_csv(log)
    contexts = rows.select(*CATEGORIES, *NUMBERS).to_dummies(list(CATEGORIES)).to_numpy().astype(float)
    items, clicks = rows["item"].to_numpy(), rows["click"].to_numpy()

    def work() -> float:
        bandit = MAB(list(range(ITEMS)), LearningPolicy.LinUCB(alpha=0.1))
        kept: list[int] = []
        bandit.fit(items[:1], clicks[:1], contexts[:1])
        for first in range(0, len(items), VISITS_A_SECOND):
            batch = slice(first, first + VISITS_A_SECOND)
            agreed = first + np.flatnonzero(np.array(bandit.predict(contexts[batch])) == items[batch])
            if len(agreed):
                bandit.partial_fit(items[agreed], clicks[agreed], contexts[agreed])
                kept.extend(clicks[agreed])
        return float(np.mean(kept))

    return work


def package(log: Path, policy: str, source: str) -> Callable[[], float]:
    import polars as pl
    import pyarrow as pa

    import masthead

    # PyArrow imports pandas when it makes its first array.
    pa.array([0])
    warnings.simplefilter("ignore", masthead.MastheadWarning)
    rows = pl.read_csv(log) if source == "frame" else log
    return lambda: float(masthead.evaluate(rows, policy, estimators="replay").results["ctr"].to_numpy()[0])


JOBS: Jobs = {
    "generate": lambda folder, visits: generate(Path(folder), int(visits)),
    "shuffle": lambda folder, rows: generate_shuffled(Path(folder), int(rows)),
    "vw": lambda log, *flags: vowpal_wabbit(Path(log), *flags),
    "mabwiser": lambda log: mabwiser(Path(log)),
    "package": lambda log, policy, source: package(Path(log), policy, source),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("masthead", help="the release binary")
    parser.add_argument("--visits", type=int, nargs="*", default=[10_000, 1_000_000])
    parser.add_argument("--shuffled-rows", type=int, nargs="*", default=[100_000_000])
    parser.add_argument("--repeats", type=int, default=3, help="of Masthead's runs; the peers run once")
    options = parser.parse_args()

    def masthead(log: Path, policy: str) -> list[str]:
        return [options.masthead, "evaluate", str(log), "--policy", policy, "--estimator", "replay", "--json"]

    print(HEADER)
    for visits in options.visits:
        with tempfile.TemporaryDirectory() as name:
            log = Path(name, "log.csv")
            measure(job("generate", name, visits))
            peers = {
                "auto": {
                    "Vowpal Wabbit, pools": job("vw", Path(name, "pools.vw"), "--cb_explore_adf", "-q", "UA"),
                    "Vowpal Wabbit, fixed items": job("vw", Path(name, "fixed.vw"), "--cb_explore", ITEMS),
                },
                "linucb": {"MABWiser": job("mabwiser", log)},
            }
            for policy, theirs in peers.items():
                ours = {
                    f"Masthead in Python, {source}": job("package", log, policy, source) for source in ("file", "frame")
                }
                rates = compare(visits, policy, {"Masthead": masthead(log, policy), **ours}, options.repeats)
                print("Clicks a row:", rates + compare(visits, policy, theirs, 1))
    for rows in options.shuffled_rows:
        with tempfile.TemporaryDirectory() as name:
            measure(job("shuffle", Path(name, "log"), rows))
            for policy in "random", "auto":
                compare(rows, f"{policy}, shuffled", {"Masthead": masthead(Path(name, "log"), policy)}, 1)


if __name__ == "__main__":
    run(main, JOBS)
