"""Divides tables by user, and runs a function on each part."""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from .._native import Error
from .._tables import Source, is_path, to_arrow

_T = TypeVar("_T")

Columns = Mapping[str, str] | None


def column(table: DataFrame, reserved: str, columns: Columns, *aliases: str) -> Column | None:
    """The column that has a reserved name or stands for it, as text."""
    wanted = [columns[reserved]] if columns and reserved in columns else [reserved, f"{reserved}_id", *aliases]
    found = (own for name in wanted for own in table.columns if own.strip().lower() == name.lower())
    return next((table[f"`{own}`"].cast("string") for own in found), None)


def owner(rows: DataFrame, columns: Columns) -> Column:
    """What keeps rows together: their user, or else their visit, or else their time, or else nothing."""
    ids = [column(rows, "user", columns), column(rows, "visit", columns), column(rows, "time", columns, "timestamp")]
    whole = F.xxhash64(*(f"`{name}`" for name in rows.columns)).cast("string")
    return F.coalesce(*(F.nullif(own, F.lit("")) for own in ids if own is not None), whole)


def user_id(users: DataFrame, columns: Columns) -> Column:
    found = column(users, "id", columns, "user_id", "user")
    if found is None:
        raise Error(f"<users>: there is no id column among {users.columns}")
    return found


def together(**tables: tuple[DataFrame, Column] | None) -> DataFrame:
    """One table with `owner`, and a column of structs for each of these, of which each row fills one."""
    given = {name: table for name, table in tables.items() if table is not None}
    first, *others = (rows.select(key.alias("owner"), F.struct("*").alias(name)) for name, (rows, key) in given.items())
    for other in others:
        first = first.unionByName(other, allowMissingColumns=True)
    return first


def divided(rows: DataFrame, partitions: int, seed: int) -> DataFrame:
    if partitions < 1:
        raise Error("partitions must be at least 1")
    return rows.repartition(partitions, F.xxhash64("owner", F.lit(seed)))


def each_part(parts: DataFrame, needed: str, work: Callable[[int, dict[str, pa.Table]], _T]) -> list[_T]:
    """`work` gets the number and the tables of each part that has rows in the `needed` one. There is at least one."""

    def task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        assert context is not None
        os.environ["RAYON_NUM_THREADS"] = str(context.cpus())
        tables = _tables(batches)
        if len(tables.get(needed, ())):
            result: _T | Error
            try:
                result = work(context.partitionId(), tables)
            except Error as error:
                # Spark would try again, and then bury the message in a trace.
                result = error
            yield pa.record_batch({"result": [pickle.dumps(result)]})

    results = [pickle.loads(row.result) for row in parts.mapInArrow(task, "result binary").collect()]
    if error := next((result for result in results if isinstance(result, Error)), None):
        raise error
    if not results:
        raise Error(f"<{needed}>: the table has no rows")
    return results


def for_executors(name: str, table: Source | None) -> Any:
    """A small table that every task is sent whole. A path must be there on each executor."""
    if table is None or is_path(table):
        return table
    return table.toArrow() if isinstance(table, DataFrame) else to_arrow(name, table)


def _tables(batches: Iterable[pa.RecordBatch]) -> dict[str, pa.Table]:
    pieces: dict[str, list[pa.RecordBatch]] = {}
    for batch in batches:
        for name in batch.schema.names[1:]:
            pieces.setdefault(name, []).append(pa.RecordBatch.from_struct_array(batch[name].drop_null()))
    return {name: pa.Table.from_batches(own) for name, own in pieces.items()}
