import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import SparkSession

import masthead
import masthead.spark

pytestmark = pytest.mark.filterwarnings("ignore::masthead.MastheadWarning")


@pytest.fixture(scope="module")
def spark():
    package = str(Path(masthead.__file__).parents[1])
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}.items():
            patch.setenv(name, value)
        patch.setenv("PYTHONPATH", package, prepend=os.pathsep)
        builder = SparkSession.builder.master("local-cluster[2,1,1024]").config("spark.ui.enabled", "false")
        with builder.config("spark.executorEnv.PYTHONPATH", package).getOrCreate() as session:
            yield session


def test_training_in_parts_comes_near_one_machine_and_gives_an_ordinary_model(spark, command, tmp_path):
    rng = np.random.default_rng(1)
    kinds = rng.integers(3, size=900)
    tastes, items = rng.normal(size=(3, 2))[kinds] + rng.normal(0, 0.5, (900, 2)), rng.normal(size=(40, 2))
    rows = pd.DataFrame({"user": rng.integers(900, size=24_000), "item": rng.integers(40, size=24_000)})
    rows["response"] = 3 + (tastes[rows["user"]] * items[rows["item"]]).sum(axis=1) + rng.normal(0, 0.5, len(rows))
    users = pd.DataFrame({"id": range(900), "kind": [f"k{kind}" for kind in kinds]})
    is_held_out = (rows["user"] >= 800) | (rows.index % 10 == 0)
    train, test = rows[~is_held_out], rows[is_held_out]

    tables = {"observations": spark.createDataFrame(train), "users": spark.createDataFrame(users)}
    masthead.spark.train("rlfm", **tables, partitions=2, ensemble=2, rounds=1, rank=3, sweeps=60).save(
        tmp_path / "model"
    )
    test.to_csv(tmp_path / "test.csv", index=False)
    users.to_csv(tmp_path / "users.csv", index=False)
    inputs = "--observations", tmp_path / "test.csv", "--users", tmp_path / "users.csv"
    rmse = command("predict", tmp_path / "model", *inputs, "--out", tmp_path / "out.csv")["rmse"]
    alone = -masthead.train("rlfm", train, users=users, rank=3, sweeps=60).score(test)
    assert rmse < alone + 0.02 < 0.6 * test["response"].std()
    with pytest.raises(masthead.Error, match="only rlfm and factor-only"):
        masthead.spark.train("gbdt", **tables, partitions=2)


def test_evaluation_in_parts_equals_that_of_the_whole_log(spark, files):
    log, items = files
    settings = {"items": items, "estimators": ["ips", "snips"], "baseline": "random"}
    whole = masthead.evaluate(log, "editorial", **settings)
    parts = masthead.spark.evaluate(spark.read.parquet(str(log)), "editorial", partitions=3, **settings)
    assert (parts.rows, parts.clicks) == (whole.rows, whole.clicks)
    assert parts.results.to_pylist() == [pytest.approx(result) for result in whole.results.to_pylist()]
    with pytest.raises(masthead.Error, match="`auto` learns"):
        masthead.spark.evaluate(spark.read.parquet(str(log)), "auto", partitions=2, items=items)


def test_segments_that_are_fitted_on_a_sample_are_given_to_all(spark):
    users = pd.DataFrame({"id": range(3_000), "region": ["north", "south", "west"] * 1_000})
    table = spark.createDataFrame(users)
    segmenter = masthead.spark.segment("kmeans", table, segments=3, sample=300)
    assert 200 < segmenter.summary_["users"] < 400
    assigned = masthead.spark.assign(segmenter, table).toPandas().astype({"id": int}).merge(users)
    assert list(assigned.groupby(["segment", "region"]).size()) == [1_000] * 3
