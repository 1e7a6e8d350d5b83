from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import masthead

pytestmark = pytest.mark.filterwarnings("ignore::masthead.MastheadWarning")

KINDS = {"arrow": lambda table: table, "pandas": lambda table: table.to_pandas(), "polars": pl.from_arrow}
SMALL = {"time": [1, 2, 3], "item": ["x", "x", "y"], "click": [1, 0, 1], "propensity": [0.5, 0.25, 0.75]}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_table_gives_the_commands_results_in_its_own_kind(kind, log, items, files, command):
    given = KINDS[kind](log)
    evaluation = masthead.evaluate(given, ["auto", "editorial"], items=KINDS[kind](items), seed=3)
    expected = command("evaluate", files[0], "--items", files[1], "--policy", "auto,editorial", "--seed", 3)
    assert type(evaluation.results) is type(given)
    assert pa.table(evaluation.results).to_pylist() == expected["results"]
    assert (evaluation.rows, evaluation.traffic) == (expected["rows"], expected["traffic"])


def test_a_table_is_read_where_it_lies(log):
    pool = pa.proxy_memory_pool(pa.default_memory_pool())
    usual = pa.default_memory_pool()
    frame = pd.DataFrame({name: list(values) * 50_000 for name, values in SMALL.items()})
    pa.set_memory_pool(pool)
    try:
        masthead.evaluate(log, "random")
        masthead.evaluate(frame, "random")
    finally:
        pa.set_memory_pool(usual)
    assert pool.max_memory() < 100_000


def test_categories_and_a_named_index_are_columns_and_row_numbers_are_not():
    frame = pd.DataFrame(SMALL).astype({"item": "category"}).rename(columns={"item": "story"})
    for table in frame.set_index("time"), frame.iloc[[2, 0, 1]], pl.from_pandas(frame).with_columns(nothing=None):
        results = masthead.evaluate(table, "random", estimators="ips", columns={"item": "story"}).results
        assert results["ctr"][0] == pytest.approx((1 + 0.5 / 0.75) / 3)


def test_own_scores_are_a_policy_after_their_training():
    scores = {"mine": pd.DataFrame({"item": ["x", "y"], "score": [0.1, 0.9]})}
    arguments = {"scores": scores, "estimators": "ips", "trained_until": datetime.fromtimestamp(2, UTC)}
    with pytest.raises(masthead.Error, match="with `start` 1970-01-01T00:00:03Z"):
        masthead.evaluate(pa.table(SMALL), **arguments)
    [result] = masthead.evaluate(pa.table(SMALL), start="1970-01-01T01:00:03+01:00", **arguments).results.to_pylist()
    assert (result["policy"], result["ctr"]) == ("mine", pytest.approx(1 / 0.75))


def test_a_grid_and_a_config_name_the_same_policy(log):
    config = {"policies": {"own": {"preset": "ucb", "optimism": 3, "fatigue": False}}}
    grid = {"ucb.optimism": [3, 0.1], "ucb.fatigue": [False]}
    results = masthead.evaluate(log, "own", config=config, grid=grid, estimators="ips").results.to_pydict()
    assert results["policy"] == ["own", "ucb optimism=3 fatigue=false", "ucb optimism=0.1 fatigue=false"]
    assert results["ctr"][0] == results["ctr"][1] != results["ctr"][2]


def test_a_doubt_is_a_warning_and_a_mistake_names_its_place():
    with pytest.warns(masthead.MastheadWarning, match="too few to judge"):
        assert not masthead.evaluate(pa.table(SMALL), "random").results["reliable"][0].as_py()
    with pytest.raises(ValueError, match=r'<log>, row 2, column click: "--to" is not'):
        masthead.evaluate(pd.DataFrame(SMALL | {"click": ["1", "--to", "0"]}))
    with pytest.raises(TypeError, match="log must be a path"):
        masthead.evaluate(SMALL)
    with pytest.raises(TypeError, match="unexpected keyword argument 'policy'"):
        masthead.evaluate(pa.table(SMALL), policy="auto")


def test_check_names_what_is_wrong(log, items):
    assert masthead.check(log, items=items).ok
    checkup = masthead.check(log.to_pandas().assign(click=0), items=items)
    assert (checkup.ok, checkup.rows, list(checkup.findings["kind"])) == (False, len(log), ["no_clicks"])
