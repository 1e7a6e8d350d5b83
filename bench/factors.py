"""Checks the factor models on simulated data, where the truth is known.

    pip install numpy pandas
    python bench/factors.py target/release/masthead [--contexts FOLDER] [--parts rare priors topics modules graph]

FOLDER is test-data/multicontext_model/simulated-mtx-uvw-10K of github.com/beechung/Latent-Factor-Models.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Row = tuple[str, dict[str, float]]


@dataclass
class Lab:
    masthead: str
    folder: Path
    seed: int

    def write(self, **tables: Any) -> None:
        for name, table in tables.items():
            pd.DataFrame(table).to_csv(self.folder / f"{name}.csv", index=False)

    def run(self, command: str, *options: str) -> Any:
        sides = [f"--{side}={side}.csv" for side in ("users", "items") if (self.folder / f"{side}.csv").exists()]
        words = [self.masthead, command, *options, *sides, "--json"]
        return json.loads(subprocess.run(words, cwd=self.folder, check=True, stdout=subprocess.PIPE).stdout)

    def train(self, kind: str, table: str = "train") -> None:
        self.run("train", *kind.split(), f"--observations={table}.csv", f"--seed={self.seed}", "--out=model")

    def predict(self, *options: str) -> dict[str, float]:
        metrics = self.run("predict", "model", "--observations=test.csv", "--out=out.csv", *options)
        if metrics["auc"] is None:
            return {"RMSE": metrics["rmse"]}
        ratio = metrics["mean_prediction"] / metrics["mean_response"]
        return {"Log loss": metrics["log_loss"], "AUC": metrics["auc"], "Predicted over actual clicks": ratio}

    def compare(self, *kinds: str) -> Iterator[Row]:
        for kind in kinds:
            self.train(kind)
            yield kind, self.predict()


def ids(prefix: str, numbers: Any) -> Any:
    return prefix + pd.Series(numbers).astype(str)


def columns(prefix: str, matrix: Any) -> dict[str, Any]:
    return {"id": ids(prefix, np.arange(len(matrix))), **{f"x{at}": each.round(3) for at, each in enumerate(matrix.T)}}


def affinity(users: Any, items: Any) -> Any:
    """The first coordinate of each is its bias."""
    return users[:, 0] + items[:, 0] + (users[:, 1:] * items[:, 1:]).sum(axis=1)


def chances(scores: Any, rate: float) -> Any:
    odds = np.exp(scores) * rate / np.exp(scores).mean()
    return odds / (1 + odds)


def rare(lab: Lab, rng: Any) -> Iterator[Row]:
    """Clicks at 0.5%: 20,000 users, a third of visits anonymous, 200 items, 3 slots, 2 million training rows."""
    users, items, rows, rank = 20_000, 200, 2_500_000, 3
    of_users, of_items = rng.normal(size=(users, 5)), rng.normal(size=(items, 4))
    u = of_users @ rng.normal(0, 0.2, (5, rank + 1)) + rng.normal(0, 0.45, (users, rank + 1))
    v = of_items @ rng.normal(0, 0.2, (4, rank + 1)) + rng.normal(0, 0.45, (items, rank + 1))
    activity = rng.lognormal(0, 1, users)
    user, item = rng.choice(users, rows, p=activity / activity.sum()), rng.integers(items, size=rows)
    slot, is_anonymous = rng.integers(1, 4, rows), rng.random(rows) < 1 / 3
    chance = chances(affinity(u[user], v[item]), 0.005 / np.mean(1 / slot)) / slot
    click = (rng.random(rows) < chance).astype(int)
    table = pd.DataFrame({"time": 1_767_225_600 + np.arange(rows) // 4, "slot": slot, "response": click})
    table["user"], table["item"] = ids("u", user).mask(is_anonymous, ""), ids("i", item)
    cut = rows * 4 // 5
    lab.write(train=table[:cut], test=table[cut:], users=columns("u", of_users), items=columns("i", of_items))
    yield from lab.compare("popularity", "feature-only", "factor-only", "rlfm")
    yield "rlfm, learning every 5 minutes", lab.predict("--learn-every=5m")
    yield "The true chances", {"Log loss": -np.log(np.where(click, chance, 1 - chance))[cut:].mean()}


def priors(lab: Lab, rng: Any) -> Iterator[Row]:
    """Ratings whose factors are steps, waves and products of the features. Test users and items are all new."""
    users, items, rows = 3_000, 1_500, 120_000

    def factors(x: Any) -> Any:
        shapes = [np.abs(x[:, 0]) - 0.8, np.sin(2 * x[:, 1]), np.sign(x[:, 2] * x[:, 3]), (x[:, 4] > 0.5) + x[:, 0] / 2]
        return 0.8 * np.stack(shapes, axis=1) + rng.normal(0, 0.2, (len(x), 4))

    def ratings(first: float, last: float, count: int) -> Any:
        user, item = (rng.integers(int(first * each), int(last * each), count) for each in (users, items))
        response = affinity(u[user], v[item]) + rng.normal(0, 0.5, count)
        return {"user": ids("u", user), "item": ids("i", item), "response": response.round(3)}

    of_users, of_items = rng.normal(size=(users, 8)), rng.normal(size=(items, 8))
    u, v = factors(of_users), factors(of_items)
    lab.write(train=ratings(0, 0.8, rows), test=ratings(0.8, 1, rows // 4))
    lab.write(users=columns("u", of_users), items=columns("i", of_items))
    yield from lab.compare(
        *(f"rlfm --prior {prior}" for prior in ("zero", "linear", "lasso", "forest", "gbdt", "bart"))
    )


def topics(lab: Lab, rng: Any) -> Iterator[Row]:
    """Clicks at 10% that follow tastes for 12 topics. Items have 40 words and a section, and test items are all new."""
    users, items, rows, count, vocabulary = 1_000, 1_500, 500_000, 12, 3_000
    wording = rng.dirichlet(np.full(vocabulary, 0.05), count)
    shares = rng.dirichlet(np.full(count, 0.15), items)
    texts = [" ".join(f"w{word}" for word in rng.choice(vocabulary, 40, p=mix @ wording)) for mix in shares]
    u = rng.normal(0, [0.4] + [1.2] * count, (users, count + 1))
    v = np.column_stack([rng.normal(0, 0.3, items), shares])
    user, item = rng.integers(users, size=rows), rng.integers(items, size=rows)
    click = (rng.random(rows) < chances(affinity(u[user], v[item]), 0.12)).astype(int)
    table, is_new = (
        pd.DataFrame({"user": ids("u", user), "item": ids("i", item), "response": click}),
        item >= items * 0.75,
    )
    described = {"id": ids("i", np.arange(items)), "text": texts, "section": ids("s", shares.argmax(axis=1) // 3)}
    lab.write(train=table[~is_new], test=table[is_new], items=described)
    yield from lab.compare("rlfm --words 0", "rlfm", "lda", "flda")


def modules(lab: Lab, rng: Any) -> Iterator[Row]:
    """Clicks at 4% in a small module, whose users see ten times as much in another, with other items and scales."""
    users, items, rows, rank = 3_000, 40, 1_200_000, 3
    u, v = rng.normal(0, 0.7, (users, rank + 1)), rng.normal(0, 0.7, (2 * items, rank + 1))
    v[items:, 1:] *= rng.uniform(0.5, 1.3, rank)
    is_small = rng.random(rows) < 1 / 6
    user, item = rng.integers(users, size=rows), rng.integers(items, size=rows) + items * is_small
    scores = affinity(u[user], v[item]) + rng.normal(0, 0.3, (users, 2))[user, is_small.astype(int)]
    click = (rng.random(rows) < chances(scores, 0.045)).astype(int)
    table = pd.DataFrame({"user": ids("u", user), "item": ids("i", item), "response": click})
    table["module"], is_test = np.where(is_small, "small", "large"), is_small & (rng.random(rows) < 0.5)
    lab.write(train=table[~is_test], alone=table[is_small & ~is_test], test=table[is_test])
    for name, source in (("the small module alone", "alone"), ("both modules", "train")):
        lab.train("rlfm", source)
        yield f"rlfm on {name}", lab.predict()


def graph(lab: Lab, rng: Any) -> Iterator[Row]:
    """Users have about 5 ratings each, and 8 edges that mostly stay within one of 40 communities of like tastes."""
    users, items, rows, rank = 4_000, 200, 40_000, 3
    community = np.arange(users) % 40
    u = rng.normal(0, 0.7, (40, rank + 1))[community] + rng.normal(0, 0.3, (users, rank + 1))
    v = rng.normal(0, 0.7, (items, rank + 1))
    user, item = rng.integers(users, size=rows), rng.integers(items, size=rows)
    response = (affinity(u[user], v[item]) + rng.normal(0, 0.5, rows)).round(3)
    table = pd.DataFrame({"user": ids("u", user), "item": ids("i", item), "response": response})
    one = np.repeat(np.arange(users), 4)
    other = rng.integers(users, size=len(one))
    other = np.where(rng.random(len(one)) < 0.9, other - other % 40 + community[one], other)
    lab.write(
        train=table[: rows // 2], test=table[rows // 2 :], graph={"user": ids("u", one), "neighbour": ids("u", other)}
    )
    yield from lab.compare("rlfm", "rlfm --graph graph.csv")


def contexts(lab: Lab, folder: Path) -> Iterator[Row]:
    """The authors' simulated ratings. Their own model's RMSE is 1.3321 at rank 1 and 0.3776 at rank 2."""

    def read(name: str) -> Any:
        return pd.read_csv(folder / f"{name}.txt", sep="\t", header=None)

    for part in ("train", "test"):
        table = read(f"obs-{part}").set_axis(["user", "item", "of_user", "of_item", "module", "response"], axis=1)
        table["of_user"], table["of_item"] = ids("c", table["of_user"]), ids("c", table["of_item"])
        lab.write(**{part: table.join(read(f"dense-feature-obs-{part}").add_prefix("x"))})
    for side in ("user", "item"):
        lab.write(**{f"{side}s": read(f"dense-feature-{side}").add_prefix("x").rename(columns={"x0": "id"})})
    yield from lab.compare(*(f"rlfm --context of_user --context of_item --rank {rank}" for rank in (1, 2)))


PARTS: dict[str, Callable[[Lab, Any], Iterator[Row]]] = {
    part.__name__: part for part in (rare, priors, topics, modules, graph)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("masthead", type=Path, help="the release binary")
    parser.add_argument("--contexts", type=Path, metavar="FOLDER", help="the authors' multi-context data")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seed", type=int, default=1, help="makes other data, and seeds the fits")
    options = parser.parse_args()

    parts = [(PARTS[name], np.random.default_rng(options.seed)) for name in options.parts]
    for part, source in parts + ([(contexts, options.contexts)] if options.contexts else []):
        print(f"\n{part.__doc__}\n")
        with tempfile.TemporaryDirectory() as folder:
            header: list[str] = []
            for name, figures in part(Lab(str(options.masthead.resolve()), Path(folder), options.seed), source):
                if not header:
                    header = list(figures)
                    print(f"| Model | {' | '.join(header)} |\n{'|---' * (len(header) + 1)}|")
                cells = (f"{figures[column]:.5f}" if column in figures else "" for column in header)
                print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
