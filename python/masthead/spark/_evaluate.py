"""Fixed policies, judged on each part of a log."""

from collections.abc import Sequence
from typing import Unpack

import pyarrow as pa
from pyspark.sql import DataFrame

from .. import _native
from .._call import warn
from .._evaluate import Evaluation, Settings, as_evaluation, evaluate_by, named_scores
from ._parts import column, divided, each_part, for_executors, owner, together


def evaluate(
    log: DataFrame, policies: str | Sequence[str] = (), *, partitions: int, **settings: Unpack[Settings]
) -> Evaluation:
    """As `masthead.evaluate`, for `random`, `editorial` and tables of scores. Those tables are sent whole to every task."""
    columns = settings.get("columns")
    if settings.get("items") is None and column(log, "pool", columns) is None:
        raise _native.Error("a part of a log cannot tell which items were live; give `items`, or a pool column")
    settings["scores"] = {name: for_executors(name, table) for name, table in named_scores(settings).items()}
    settings["items"] = for_executors("items", settings.get("items"))
    settings["rewards"] = for_executors("rewards", settings.get("rewards"))
    named = policies or (() if settings["scores"] else "random")

    def work(part: int, tables: dict[str, pa.Table]) -> bytes:
        own: Settings = {**settings, "seed": settings.get("seed", 1) + part, "progress": False}
        return evaluate_by(_native.evaluate_part, tables["log"], named, own)

    parts = divided(together(log=(log, owner(log, columns))), partitions, 0)
    found = _native.conclude(each_part(parts, "log", work))
    warn(found)
    return as_evaluation(found, None)
