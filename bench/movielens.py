"""Prints the MovieLens 1M tables of Agarwal's talk beside Masthead's figures, and times training beside myFM.

    pip install myfm numpy pandas scipy
    python bench/movielens.py target/release/masthead FOLDER [--parts table online speed scaling]

FOLDER has train.csv and test.csv (time, user, item, response: the first 75% of the ratings by time, and the rest),
users.csv (id and categories) and items.csv (id, year, genres, text). The ratings are GroupLens's, for research use.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from timing import execute

# The talk's figure for fLDA, and the last digits of that for LDA, cannot be read in our copy of its slides.
TABLE = {
    "constant": "1.1190",
    "feature-only --words 0": "1.0906",
    "feature-only": "",
    "popularity": "0.9726",
    "item-neighbours": "",
    "user-neighbours": "",
    "blend": "",
    "fill-up": "",
    "filterbot": "0.9517",
    "lda": "0.95",
    "factor-only": "0.9422",
    "flda": "",
    "rlfm": "0.9363",
    "rlfm --prior lasso": "",
    "rlfm --prior gbdt": "0.9344",
    "rlfm --prior forest": "0.9343",
    "rlfm --prior bart": "0.9340",
}
INTERVALS = ["1d", "1h", "5m", "0s"]
QUICK = "rlfm --rank 7 --sweeps 20 --words 0"


@dataclass
class Run:
    output: str
    seconds: float
    cpu_seconds: float
    peak_mib: float

    def cells(self) -> str:
        return f"{self.seconds:.2f} | {self.cpu_seconds:.2f} | {self.peak_mib:.0f}"


def measure(command: list[object]) -> Run:
    output, timing = execute([str(word) for word in command])
    return Run(output.decode(), timing.seconds, timing.processor, timing.mebibytes)


@dataclass
class Bench:
    masthead: Path
    data: Path
    scratch: Path
    seeds: list[int]

    def command(self, data: Path, part: str, *words: object) -> Run:
        tables = [f"--observations={data / part}.csv", f"--users={data}/users.csv", f"--items={data}/items.csv"]
        return measure([self.masthead, *words, *tables, "--json"])

    def train(self, kind: str, seed: int, data: Path | None = None) -> Run:
        options = [f"--seed={seed}", f"--out={self.scratch}/model"]
        return self.command(data or self.data, "train", "train", *kind.split(), *options)

    def rmse(self, *options: str) -> float:
        words = ["predict", self.scratch / "model", f"--out={self.scratch}/out.csv", *options]
        return float(json.loads(self.command(self.data, "test", *words).output)["rmse"])

    def table(self) -> None:
        print("| Model | The talk | Masthead | Seconds to train |\n|---|---|---|---|")
        for kind, published in TABLE.items():
            runs = [(self.train(kind, seed), self.rmse()) for seed in self.seeds[: None if kind == "rlfm" else 1]]
            errors = [error for _, error in runs]
            each = f" ({', '.join(f'{error:.4f}' for error in errors)})" if len(errors) > 1 else ""
            row = [f"`{kind}`", published, f"{statistics.mean(errors):.4f}{each}", f"{runs[0][0].seconds:.1f}"]
            print(f"| {' | '.join(row)} |", flush=True)

    def online(self) -> None:
        errors = []
        for seed in self.seeds:
            self.train("rlfm", seed)
            errors.append([self.rmse(), *(self.rmse(f"--learn-every={interval}") for interval in INTERVALS)])
        print(f"| `--learn-every` | Never | {' | '.join(INTERVALS)} |\n{'|---' * (len(INTERVALS) + 2)}|")
        print(f"| `rlfm` | {' | '.join(f'{statistics.mean(each):.4f}' for each in zip(*errors, strict=True))} |")

    def speed(self) -> None:
        print("| Tool | RMSE | Seconds | CPU seconds | Peak MiB |\n|---|---|---|---|---|")
        for kind in (QUICK, "rlfm"):
            for seed in self.seeds:
                run = self.train(kind, seed)
                print(f"| `{kind}`, seed {seed} | {self.rmse():.4f} | {run.cells()} |", flush=True)
        run = measure([sys.executable, __file__, "--job", "myfm", self.data, self.scratch])
        error, run.seconds, run.cpu_seconds = map(float, run.output.split())
        print(f"| myFM, rank 5, 200 sweeps, the fit alone | {error:.4f} | {run.cells()} |")

    def scaling(self) -> None:
        measure([sys.executable, __file__, "--job", "tenfold", self.data, self.scratch])
        once, tenfold = (self.train("rlfm", self.seeds[0], data) for data in (self.data, self.scratch))
        print("| Data | Seconds | CPU seconds | Peak MiB |\n|---|---|---|---|")
        print(f"| As it is | {once.cells()} |\n| Ten times the users and ratings | {tenfold.cells()} |")
        ratios = (getattr(tenfold, name) / getattr(once, name) for name in ("seconds", "cpu_seconds", "peak_mib"))
        print(f"| Ratio | {' | '.join(f'{ratio:.1f}' for ratio in ratios)} |")


def myfm_steps(data: Path) -> tuple[Callable[[], object], Callable[[], float]]:
    """The fit, and then its test RMSE. Ids and features go in as relational blocks, which is myFM's fastest form."""
    import numpy as np
    import pandas as pd
    from myfm import MyFMRegressor, RelationBlock
    from scipy import sparse

    train, test = (pd.read_csv(data / f"{part}.csv") for part in ("train", "test"))
    users, items = (pd.read_csv(data / f"{side}.csv", index_col="id") for side in ("users", "items"))
    of_users = [sparse.identity(len(users)), *(pd.get_dummies(users[column]) for column in users)]
    of_items = [sparse.identity(len(items)), pd.get_dummies(items["year"] // 10), items["genres"].str.get_dummies()]

    def stack(groups: list[Any]) -> Any:
        return sparse.hstack([sparse.csr_matrix(each, dtype=float) for each in groups], "csr")

    def blocks(rows: Any) -> list[Any]:
        sides = [(users.index.get_indexer(rows["user"]), of_users), (items.index.get_indexer(rows["item"]), of_items)]
        return [RelationBlock(indexes, stack(groups)) for indexes, groups in sides]

    def error() -> float:
        errors = model.predict(None, blocks(test)).clip(1, 5) - test["response"]
        return float(np.sqrt(np.mean(errors**2)))

    model, inputs, shapes = MyFMRegressor(rank=5), blocks(train), [each.shape[1] for each in of_users + of_items]
    responses = train["response"].to_numpy(float)
    return lambda: model.fit(None, responses, inputs, n_iter=200, n_kept_samples=195, group_shapes=shapes), error


def myfm(data: Path, _scratch: Path) -> None:
    fit, error = myfm_steps(data)
    start, cpu_start = time.perf_counter(), time.process_time()
    fit()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    print(error(), seconds, cpu_seconds)


def tenfold(data: Path, scratch: Path) -> None:
    """Each user has nine twins, who rate the same items at the same times."""
    import pandas as pd

    for name, column in (("train", "user"), ("users", "id")):
        table = pd.read_csv(data / f"{name}.csv", dtype={column: str})
        twins = pd.concat(table.assign(**{column: table[column] + f"-{twin}"}) for twin in range(10))
        twins.sort_index(kind="stable").to_csv(scratch / f"{name}.csv", index=False)
    (scratch / "items.csv").write_bytes((data / "items.csv").read_bytes())


def main() -> None:
    parts = {part.__name__: part for part in (Bench.table, Bench.online, Bench.speed, Bench.scaling)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("masthead", type=Path, help="the release binary")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="for rlfm; other rows take the first")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts:
            parts[name](Bench(options.masthead.resolve(), options.folder, Path(scratch), options.seeds))
            print(flush=True)


if __name__ == "__main__":
    # Jobs are processes of their own, so that the one which starts Masthead stays small.
    if sys.argv[1:2] == ["--job"]:
        {"myfm": myfm, "tenfold": tenfold}[sys.argv[2]](Path(sys.argv[3]), Path(sys.argv[4]))
    else:
        main()
