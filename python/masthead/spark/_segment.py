"""Segments that are fitted on a sample of the users, and given to all."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .._call import warn
from .._segmenter import Segmenter
from .._tables import Source
from ._parts import divided, each_part, for_executors, owner, together, user_id

_LOTS = 1 << 30


def segment(
    method: Literal["kmeans", "tensor", "tree", "hierarchical"],
    users: DataFrame,
    *,
    observations: DataFrame | None = None,
    items: Source | None = None,
    sample: int = 1_000_000,
    **params: Any,
) -> Segmenter:
    """Fits a `masthead.Segmenter` on one executor, to about `sample` of the users and their observations."""
    template = Segmenter(method, items=for_executors("items", items), **params).set_params(progress=False)
    rows = together(
        users=(users, user_id(users, template.columns)),
        observations=None if observations is None else (observations, owner(observations, template.columns)),
    )
    share = sample / max(users.count(), 1)
    chosen = rows.where(F.pmod(F.xxhash64("owner", F.lit(template.seed)), F.lit(_LOTS)) < share * _LOTS)

    def work(_: int, tables: dict[str, pa.Table]) -> Segmenter:
        fitted = template.set_params(observations=tables.get("observations")).fit(tables["users"])
        del fitted.assignments_
        return fitted.set_params(observations=None)

    [segmenter] = each_part(divided(chosen, 1, 0), "users", work)
    warn(segmenter.summary_)
    return segmenter


def assign(segmenter: Segmenter, users: DataFrame) -> DataFrame:
    """The id and segment of each row of a table of users."""

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            assignments = segmenter.assign(pa.Table.from_batches([batch]))
            yield from assignments.cast(pa.schema({"id": pa.string(), "segment": pa.int32()})).to_batches()

    return users.mapInArrow(task, "id string, segment int")
