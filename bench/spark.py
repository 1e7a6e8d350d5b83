"""Trains on Spark beside one machine: MovieLens 1M for accuracy, and simulated ratings under a cap on memory.

    pip install './python[spark]'
    python bench/spark.py [--movielens FOLDER] [--ratings 20000000]

FOLDER is as for bench/movielens.py. Spark runs on loopback, with two executors of one core each.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

import masthead
import masthead.spark

ITEMS, RATINGS_A_USER, RATINGS_A_FILE = 2_000, 40, 1_000_000
RANK, SWEEPS = 7, 30


def session(megabytes: int | None = None) -> SparkSession:
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    builder = SparkSession.builder.master("local-cluster[2,1,1024]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.ui.showConsoleProgress", "false")
    return (builder.config("spark.executor.pyspark.memory", f"{megabytes}m") if megabytes else builder).getOrCreate()


def movielens(folder: Path, plans: list[str]) -> None:
    train, test, users, items = (folder / f"{name}.csv" for name in ("train", "test", "users", "items"))
    start = time.perf_counter()
    alone = masthead.train("rlfm", train, users=users, items=items)
    print(f"One machine: RMSE {-alone.score(test):.4f} in {time.perf_counter() - start:.0f} s", flush=True)
    with session() as spark:
        rows, people = (spark.read.csv(str(path), header=True, inferSchema=True) for path in (train, users))
        for ensemble, rounds in (map(int, plan.split("x")) for plan in plans):
            start = time.perf_counter()
            model = masthead.spark.train(
                "rlfm", rows, users=people, items=items, partitions=4, ensemble=ensemble, rounds=rounds
            )
            seconds, rmse = time.perf_counter() - start, -model.set_params(users=users).score(test)
            print(f"4 partitions, ensemble {ensemble}, rounds {rounds}: RMSE {rmse:.4f} in {seconds:.0f} s", flush=True)


def generate(folder: Path, ratings: int) -> None:
    rng = np.random.default_rng(1)
    users, items = rng.normal(0, 0.6, (ratings // RATINGS_A_USER, 4)), rng.normal(0, 0.6, (ITEMS, 4))
    (folder / "train").mkdir()
    for name in ["test", *(f"train/{part}" for part in range(ratings // RATINGS_A_FILE))]:
        user, item = rng.integers(len(users), size=RATINGS_A_FILE), rng.integers(ITEMS, size=RATINGS_A_FILE)
        response = 3 + (users[user] * items[item]).sum(axis=1) + rng.normal(0, 0.7, RATINGS_A_FILE)
        pd.DataFrame({"user": user, "item": item, "response": response}).to_parquet(folder / f"{name}.parquet")


def alone(folder: Path) -> tuple[float, float]:
    """Its RMSE, and the megabytes that it had in memory at its peak."""
    model = masthead.train("rlfm", folder / "train", rank=RANK, sweeps=SWEEPS)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return -model.score(folder / "test.parquet"), peak


def capped(ratings: int, megabytes: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        generate(folder := Path(name), ratings)
        start = time.perf_counter()
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            rmse, peak = pool.submit(alone, folder).result()
        print(f"One process: RMSE {rmse:.4f} in {time.perf_counter() - start:.0f} s and {peak:.0f} MB", flush=True)
        with session(megabytes) as spark:
            start, rows = time.perf_counter(), spark.read.parquet(str(folder / "train"))
            model = masthead.spark.train("rlfm", rows, partitions=16, ensemble=1, rounds=1, rank=RANK, sweeps=SWEEPS)
            seconds, rmse = time.perf_counter() - start, -model.score(folder / "test.parquet")
        print(f"16 partitions, each worker capped at {megabytes} MB: RMSE {rmse:.4f} in {seconds:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--movielens", type=Path)
    parser.add_argument("--plans", nargs="+", default=["3x1"], metavar="ENSEMBLExROUNDS")
    parser.add_argument("--ratings", type=int)
    parser.add_argument("--megabytes", type=int, default=1_200, help="the cap on each worker's address space")
    options = parser.parse_args()
    warnings.simplefilter("ignore", masthead.MastheadWarning)
    if options.movielens:
        movielens(options.movielens, options.plans)
    if options.ratings:
        capped(options.ratings, options.megabytes)
