from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import masthead

START = datetime(2026, 1, 5, tzinfo=UTC)


def stocked(config=None):
    engine = masthead.Engine(config, time=START)
    engine.add_items("front", pd.DataFrame({"id": list("abcd")}))
    return engine


@pytest.mark.parametrize("policy", ["auto", "emp-kmeans"])
def test_it_learns_what_each_kind_of_visitor_clicks(policy):
    engine, rng, suited = (
        stocked({"policy": policy, "buckets": {"random": {"share": 0.2, "policy": "random"}}}),
        np.random.default_rng(1),
        [],
    )
    for number in range(20_000):
        engine.time += timedelta(seconds=1)
        region, liked = [("north", "a"), ("south", "c")][number % 2]
        visit = engine.rank("front", 1, features={"region": region, "age": np.int64(30), "height": float("nan")})
        if rng.random() < (0.3 if visit.items == [liked] else 0.02):
            visit.click(visit.items[0])
        if visit.bucket == "main":
            suited.append(visit.items == [liked])
    assert np.mean(suited[-1_000:]) > 0.9


def test_events_count_once_and_only_for_what_was_shown():
    engine = stocked()
    engine.add_items("side", [{"id": "a"}, {"id": "z", "features": {"section": "sport"}}])
    visit = engine.rank_page([masthead.Ask("front", 1, candidates=["a"]), masthead.Ask("side", 2)], user="u1")
    assert [(own["module"], own["slot"], own["item"]) for own in visit.showings] == [
        ("front", 1, "a"),
        ("side", 1, "z"),
    ]
    assert (visit.click("z"), visit.click("z"), visit.outcome("z", "seconds", 40)) == (True, False, True)
    with pytest.raises(masthead.Error, match="did not show `b`"):
        visit.click("b")
    assert [engine.report(module)["clicks"] for module in ("front", "side")] == [0, 1]
    engine.time += timedelta(days=2)
    with pytest.raises(masthead.Error, match="has expired"):
        visit.click("a")


def test_items_come_and_go_with_the_clock():
    engine = masthead.Engine(time=START)
    engine.add_items(
        "front", [{"id": "old", "ends": START + timedelta(hours=1)}, {"id": "new", "starts": "2026-01-05T01:00:00Z"}]
    )
    assert engine.rank("front", 2).items == ["old"]
    engine.time = "2026-01-05T01:00"
    assert engine.rank("front", 2).items == ["new"]
    with pytest.raises(masthead.Error, match="cannot move back"):
        engine.time = START
    with pytest.raises(masthead.Error, match=r"items\[0\].priority"):
        engine.add_items("front", [{"id": "x", "priority": "high"}])
    engine.add_items("numbered", pd.DataFrame({"id": [7, 8]}))
    assert engine.rank("numbered", 1, user=np.int64(3), candidates=[8], features=pd.Series({"age": 4})).click(8)
    assert abs(masthead.Engine().time - datetime.now(UTC)) < timedelta(minutes=1)


def test_threads_can_share_it():
    engine = stocked()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: (visit := engine.rank("front", 2)).click(visit.items[1]), range(2_000)))
    assert engine.report("front")["clicks"] == 2_000
