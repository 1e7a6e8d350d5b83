"""Compares personal models on simulated clicks, and times two of them beside their peers.

    pip install lightgbm numpy pyarrow scikit-learn scipy
    python bench/personal.py target/release/masthead [--parts roc low-rank site speed] [--chart roc.png]

Models have default settings, train on the first three quarters of a log and predict the rest. An online model learns
every five minutes. Each seed is another world, and intervals are 95% over seeds.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, parquet
from scipy import sparse, stats

# The size of the talk's front-page data: 2 million showings to 30,000 known users, of 4,000 items.
SITE = "--days 30 --visits-a-day 67000 --users 30000 --anonymous 0 --pool 66 --slots 1 --click-rate 0.04"
FEATURES = ["region", "age", "gender", "habits"]
# A name, a kind, and whether it learns online.
ROC_MODELS = [
    ("RLFM, online", "rlfm", True),
    ("RLFM, static", "rlfm", False),
    ("Online-UU", "online-uu", True),
    ("Online-PLSI", "online-plsi", True),
    ("Popularity, online", "popularity", True),
]
TALKS_KINDS = ["reduced-rank", "no-init", "offline", "pcr", "pcr-b"]
OTHER_KINDS = ["logistic", "gbdt", "linucb", "linucb-hybrid"]


@dataclass
class World:
    """A folder with train.parquet, test.parquet, and items.parquet if items are described."""

    masthead: str
    folder: Path
    seed: int

    def run(self, *words: object) -> Any:
        command = [self.masthead, *map(str, words), "--json"]
        return json.loads(subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.PIPE).stdout)

    def tables(self, observations: str) -> list[str]:
        described = (self.folder / "items.parquet").exists()
        return ["--observations", observations, *(["--items", "items.parquet"] if described else [])]

    def train(self, kind: str) -> None:
        self.run("train", kind, *self.tables("train.parquet"), "--seed", self.seed, "--out", kind)

    def predict(self, kind: str, online: bool) -> dict[str, float]:
        if not (self.folder / kind).exists():
            self.train(kind)
        learning = ["--learn-every", "5m"] if online else []
        return dict(self.run("predict", kind, *self.tables("test.parquet"), *learning, "--out", "predicted.parquet"))

    def split(self, log: pa.Table, only_new_items: bool) -> None:
        log = log.sort_by("time")
        train, test = log.slice(0, len(log) * 3 // 4), log.slice(len(log) * 3 // 4)
        if only_new_items:
            test = test.filter(compute.invert(compute.is_in(test["item"], train["item"].unique())))
        parquet.write_table(train, self.folder / "train.parquet")
        parquet.write_table(test, self.folder / "test.parquet")


def site(world: World, only_new_items: bool = True) -> None:
    """The site of `masthead simulate`, served at random."""
    files = ["--out", "log.parquet", "--items-out", "items.parquet"]
    world.run("simulate", "--policy", "random", *SITE.split(), "--seed", world.seed, *files)
    world.split(
        parquet.read_table(world.folder / "log.parquet", columns=["time", "user", "item", "click", *FEATURES]),
        only_new_items,
    )


def low_rank(world: World) -> None:
    """The model that reduced-rank regression assumes: items differ along 5 hidden directions in 1,000 user features."""
    users, features, groups, habits, rank = 50_000, 1_000, 30, 20, 5
    items, categories, showings, life = 600, 10, 3_000, 12 * 3_600
    rng = np.random.default_rng(world.seed)
    # Users draw half of their habits from their group's tastes and half from everyone's.
    tastes = (rng.dirichlet(np.full(features, 0.5)) + rng.dirichlet(np.full(features, 0.03), groups)) / 2
    drawn = np.concatenate([rng.choice(features, (users // groups + 1, habits), p=own) for own in tastes])[:users]
    matrix = sparse.csr_matrix((np.ones(drawn.size), (np.repeat(np.arange(users), habits), drawn.ravel())))
    matrix.data[:] = 1
    hidden = matrix @ rng.normal(size=(matrix.shape[1], rank))
    hidden = (hidden - hidden.mean(axis=0)) / hidden.std(axis=0)
    # A third of the variance of an item's direction belongs to its category.
    category = rng.integers(categories, size=items)
    direction = rng.normal(0, 0.2, (categories, rank))[category] + rng.normal(0, 0.28, (items, rank))
    bias = rng.normal(-3.4, 0.4, items)

    item, user = np.repeat(np.arange(items), showings), rng.integers(users, size=items * showings)
    score = bias[item] + (hidden[user] * direction[item]).sum(axis=1)
    seconds = 1_767_571_200 + item * life // 30 + rng.integers(life, size=len(item))
    names, ids = pa.array([f"h{column}" for column in range(features)]), pa.array([f"s{each}" for each in range(items)])
    log = {
        "time": pa.array(seconds, pa.timestamp("s", "UTC")),
        "user": pa.array([f"u{each}" for each in range(users)]).take(user),
        "item": ids.take(item),
        "click": (rng.random(len(item)) < 1 / (1 + np.exp(-score))).astype(np.int8),
        "habits": pa.ListArray.from_arrays(matrix.indptr, names.take(matrix.indices)).take(user),
    }
    world.split(pa.table(log), only_new_items=True)
    parquet.write_table(
        pa.table({"id": ids, "category": [f"c{own}" for own in category]}), world.folder / "items.parquet"
    )


def each_world(options: argparse.Namespace, make: Callable[[World], None], work: Callable[[World], None]) -> None:
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as folder:
            world = World(str(Path(options.masthead).resolve()), Path(folder), seed)
            make(world)
            work(world)


def interval(values: Any, spelling: str) -> str:
    if len(values) < 2:
        return format(values[0], spelling)
    reach = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{np.mean(values):{spelling}} ± {reach:{spelling.lstrip('+')}}"


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def roc(options: argparse.Namespace) -> None:
    from sklearn.metrics import roc_auc_score, roc_curve

    results: dict[str, list[dict[str, float]]] = defaultdict(list)
    curves: dict[str, Any] = {}

    def work(world: World) -> None:
        for name, kind, online in ROC_MODELS:
            results[name].append(world.predict(kind, online))
            rows = parquet.read_table(world.folder / "predicted.parquet")
            clicks, predictions = rows["click"].to_numpy().astype(float), rows["prediction"].to_numpy()
            assert abs(roc_auc_score(clicks, predictions) - results[name][-1]["auc"]) < 1e-5
            curves.setdefault(name, roc_curve(clicks, predictions)[:2])

    each_world(options, lambda world: site(world, only_new_items=False), work)
    first = ROC_MODELS[0][0]

    def row(name: str) -> list[str]:
        own, best = (
            {key: np.array([each[key] for each in results[of]]) for key in ["auc", "auc_per_user", "log_loss"]}
            for of in [name, first]
        )
        gaps = [interval(own[key] - best[key], "+.3f") if name != first else "" for key in ["auc", "auc_per_user"]]
        return [
            name,
            interval(own["auc"], ".3f"),
            gaps[0],
            interval(own["auc_per_user"], ".3f"),
            gaps[1],
            f"{own['log_loss'].mean():.4f}",
        ]

    header = ["Model", "AUC", "Against online RLFM", "AUC per user", "Against online RLFM", "Log loss"]
    print_table("The simulated site", header, [row(name) for name in results])
    if options.chart:
        draw(curves, options.chart)


def draw(curves: dict[str, Any], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 5), layout="tight")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, (misses, hits) in curves.items():
        axes.plot(misses, hits, label=name, linewidth=1.3)
    axes.set(xlabel="Share of showings without a click", ylabel="Share of clicks", title="Simulated clicks, first seed")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def new_items(options: argparse.Namespace, title: str, make: Callable[[World], None], kinds: list[str]) -> None:
    losses: dict[str, list[float]] = defaultdict(list)

    def work(world: World) -> None:
        for kind in kinds:
            losses[kind].append(world.predict(kind, online=True)["log_loss"])

    each_world(options, make, work)
    lifts = {kind: 100 * (1 - np.array(own) / losses["offline"]) for kind, own in losses.items()}
    rows = [
        [f"`{kind}`", interval(own, "+.2f"), interval(own - lifts[kinds[0]], "+.2f")] for kind, own in lifts.items()
    ]
    print_table(title, ["Kind", "Lift in log-likelihood over `offline`, %", "Against `reduced-rank`"], rows)


def processor_seconds() -> float:
    """Of this process and its children."""
    return sum(os.times()[:4])


def speed(options: argparse.Namespace) -> None:
    """Masthead is timed as a whole command. The peers are timed from a matrix in memory, which has no words.

    Each has one thread, so that no time goes to spinning.
    """
    from lightgbm import LGBMClassifier, early_stopping
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from threadpoolctl import threadpool_limits

    os.environ["RAYON_NUM_THREADS"] = "1"
    threadpool_limits(1)

    results: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def work(world: World) -> None:
        items = parquet.read_table(world.folder / "items.parquet", columns=["id", "category", "breaking", "region"])
        parquet.write_table(items, world.folder / "items.parquet")
        for kind in ["logistic", "gbdt"]:
            start = processor_seconds()
            world.train(kind)
            results[f"`train {kind}`"].append(
                (processor_seconds() - start, world.predict(kind, online=False)["log_loss"])
            )

        train, test = (parquet.read_table(world.folder / f"{part}.parquet") for part in ["train", "test"])
        log = pa.concat_tables([train, test])
        _, firsts, user = np.unique(log["user"].to_numpy(), return_index=True, return_inverse=True)
        item = compute.index_in(log["item"], items["id"]).to_numpy()

        def encode(rows: list[dict[str, Any]]) -> Any:
            given = [{name: value for name, value in row.items() if value is not None} for row in rows]
            return DictVectorizer(dtype=np.float32).fit_transform(
                [{**row, "age": (row.get("age", 48) - 48) / 37} for row in given]
            )

        users, stories = (
            encode(log.take(firsts).select(FEATURES).to_pylist())[user],
            encode(items.drop_columns("id").to_pylist())[item],
        )
        plain = sparse.hstack([users, stories], format="csr")
        crossed = sparse.hstack([plain, *(users.multiply(column.T) for column in stories.T.tocsr())], format="csr")
        for matrix in [plain, crossed]:
            matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
        clicks, count = log["click"].to_numpy().astype(int), len(train)

        def boosted(rows: Any, clicks: Any) -> Any:
            held = item[:count] % 4 == 0
            model = LGBMClassifier(
                max_depth=5,
                learning_rate=0.15,
                n_estimators=200,
                reg_lambda=50,
                colsample_bynode=0.5,
                n_jobs=1,
                verbose=-1,
            )
            model.fit(
                rows[~held],
                clicks[~held],
                eval_set=[(rows[held], clicks[held])],
                callbacks=[early_stopping(8, verbose=False)],
            )
            return model.set_params(n_estimators=model.best_iteration_).fit(rows, clicks)

        logistic = LogisticRegression(C=0.01, max_iter=1_000).fit
        for name, fit, matrix in [("scikit-learn, one penalty", logistic, crossed), ("LightGBM", boosted, plain)]:
            rows, start = matrix[:count], processor_seconds()
            model = fit(rows, clicks[:count])
            results[name].append(
                (processor_seconds() - start, log_loss(clicks[count:], model.predict_proba(matrix[count:])))
            )

    each_world(options, site, work)
    rows = [
        [name, f"{np.median([run[0] for run in runs]):.1f}", f"{np.mean([run[1] for run in runs]):.5f}"]
        for name, runs in results.items()
    ]
    print_table(
        "1.5 million showings", ["Tool", "Processor seconds", "Log loss on new items, with no online learning"], rows
    )


def main() -> None:
    parts: dict[str, Callable[[argparse.Namespace], None]] = {
        "roc": roc,
        "low-rank": lambda options: new_items(options, "New items, with a truth of low rank", low_rank, TALKS_KINDS),
        "site": lambda options: new_items(options, "New items, on the simulated site", site, TALKS_KINDS + OTHER_KINDS),
        "speed": speed,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("masthead", help="the release binary")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--chart", help="where to draw the ROC curves, which needs matplotlib")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
