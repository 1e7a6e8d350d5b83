import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score, log_loss
from sklearn.model_selection import GridSearchCV, KFold

import masthead


def test_a_model_is_the_file_that_the_command_writes(log, items, files, command, tmp_path):
    model = masthead.train("rlfm", pl.from_arrow(log), items=items, rank=2, sweeps=5)
    model.save(tmp_path / "python")
    inputs = "--observations", files[0], "--items", files[1]
    assert model.summary_ == command(
        "train", "rlfm", *inputs, "--rank", 2, "--sweeps", 5, "--out", tmp_path / "command"
    )
    assert (tmp_path / "python").read_bytes() == (tmp_path / "command").read_bytes()

    metrics = command("predict", tmp_path / "python", *inputs, "--learn-every", "1h", "--out", tmp_path / "out.parquet")
    frame = log.to_pandas()
    predictions = masthead.predict(tmp_path / "command", frame, items=items, learn_every=pd.Timedelta("1h"))
    assert predictions.metrics == metrics
    assert list(predictions.rows["prediction"]) == pq.read_table(tmp_path / "out.parquet")["prediction"].to_pylist()
    assert "prediction" not in frame
    assert model.score(frame) == pytest.approx(-log_loss(frame["click"], model.predict(frame)))


def test_scikit_learn_can_clone_tune_and_pickle_a_model():
    rng = np.random.default_rng(1)
    users, items = rng.normal(size=(60, 2)), rng.normal(size=(40, 2))
    X = pd.DataFrame({"user": rng.integers(60, size=2_000), "item": rng.integers(40, size=2_000)})
    y = (users[X["user"]] * items[X["item"]]).sum(axis=1) + rng.normal(0, 0.1, 2_000)
    search = GridSearchCV(masthead.Model("factor-only"), {"rank": [1, 2]}, cv=KFold(3), error_score="raise").fit(X, y)
    best = search.best_estimator_
    assert repr(best) == "Model(kind='factor-only', rank=2)" and search.best_score_ > -0.3
    assert np.array_equal(pickle.loads(pickle.dumps(best)).predict(X), best.predict(X))
    with pytest.raises(masthead.Error, match="has not been fitted"):
        clone(best).predict(X)
    with pytest.raises(masthead.Error, match="`rank` is from 1 to 62"):
        clone(best).set_params(rank=0).fit(X, y)


def test_a_segmenter_finds_groups_and_places_new_users(command, tmp_path):
    rng = np.random.default_rng(2)
    truth = rng.integers(3, size=600)
    users = pd.DataFrame(8 * np.eye(3)[truth] + rng.normal(size=(600, 3)), columns=list("abc")).rename_axis("id")
    segmenter = masthead.segment("kmeans", users[:400], segments=3)
    assert adjusted_rand_score(truth[:400], segmenter.assignments_["segment"]) == 1
    assert segmenter.segments_["users"].sum() == 400
    assert adjusted_rand_score(truth[400:], pickle.loads(pickle.dumps(segmenter)).predict(users[400:])) == 1

    users[:400].to_csv(tmp_path / "users.csv")
    command("segment", "kmeans", "--users", tmp_path / "users.csv", "--segments", 3, "--out", tmp_path / "model")
    assert masthead.Segmenter.load(tmp_path / "model").assign(users[:400]).equals(segmenter.assignments_)


def test_shape_gives_the_plan_worked_out_by_hand():
    cells = pl.DataFrame(
        {"segment": ["s", "s"], "item": ["a", "b"], "visits": 100, "ctr": [0.1, 0.05], "value": [1, 9]}
    )
    shaped = masthead.shape(cells, keep_clicks=0.9)
    assert dict(shaped.plan.select("item", "share").rows()) == pytest.approx({"a": 0.8, "b": 0.2})
    assert (shaped.clicks, shaped.value) == pytest.approx((9, 17))


def test_simulate_agrees_with_the_command(command):
    results = masthead.simulate("emp", days=1, visits_a_day=2_000, lifetime=pd.Timedelta("3h"), seed=4)
    flags = "--policy", "emp", "--days", 1, "--visits-a-day", 2_000, "--lifetime", "3h", "--seed", 4
    assert results.to_pylist() == command("simulate", *flags)["results"]


@pytest.mark.parametrize("kind", ["logistic", "gbdt"])
def test_features_count_however_the_response_is_given(kind):
    rng = np.random.default_rng(3)
    X = pd.DataFrame(
        {"time": 1_767_225_600 + np.arange(4_000), "user": np.arange(4_000), "item": rng.integers(4, size=4_000)}
    )
    X["age"] = pd.cut(rng.integers(20, 60, 4_000), [0, 40, 99])
    is_older = X["age"].cat.codes == 1
    log = X.assign(click=rng.random(4_000) < np.where(is_older, 0.4, 0.05))
    tables = (log, None), (X, log["click"]), (log, log["click"]), (log.drop(columns="time"), None)
    for model in (masthead.Model(kind).fit(*given) for given in tables):
        assert np.array_equal(model.predict(X), model.predict(log))
        assert model.predict(X)[is_older].mean() == pytest.approx(0.4, abs=0.07) and model.predict(log).max() < 0.7
    with pytest.warns(masthead.MastheadWarning, match="lack the features"):
        model.predict(X.drop(columns="age"))
