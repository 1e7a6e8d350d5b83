"""Tables of pandas, Polars and Arrow, in and out. Neither of the first two is imported unless the caller has done so."""

import sys
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

import pyarrow as pa

from ._native import Error

FilePath: TypeAlias = str | PathLike[str]
Table: TypeAlias = Any
"""A pandas or Polars DataFrame, or anything with Arrow's stream interface."""
Source: TypeAlias = FilePath | Table


def is_path(source: Source) -> bool:
    return isinstance(source, str | PathLike)


def to_arrow(name: str, table: Table) -> pa.Table:
    """Columns that are already in Arrow's layout are not copied."""
    if not hasattr(table, "__arrow_c_stream__"):
        advice = "; collect it first" if hasattr(table, "collect") else ""
        kinds = "a path, or a pandas, Polars or Arrow table"
        raise TypeError(f"{name} must be {kinds}, and not {type(table).__name__}{advice}")
    try:
        return _from_pandas(table) if _is(table, "pandas") else pa.table(table)
    except (pa.ArrowException, ValueError) as cause:
        raise Error(f"<{name}>: {'; '.join(map(str, cause.args))}") from cause


def _from_pandas(frame: Table) -> pa.Table:
    # The bins of `pandas.cut` are categories, which Arrow would make structs.
    binned = (name for name, kind in frame.dtypes.items() if hasattr(getattr(kind, "categories", None), "closed"))
    frame = frame.assign(**{name: frame[name].cat.rename_categories(str) for name in binned})
    # An index with a name is a column. Any other is only the numbers that rows once had.
    is_named = any(level is not None and level not in frame.columns for level in frame.index.names)
    return pa.Table.from_pandas(frame, preserve_index=is_named)


def like(source: Source, rows: Sequence[Mapping[str, Any]] | pa.Table) -> Table:
    """A table of the same kind as `source`, or else of Arrow."""
    table = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows)
    if _is(source, "pandas"):
        return table.to_pandas()
    return sys.modules["polars"].from_arrow(table) if _is(source, "polars") else table


def with_column(table: Table, name: str, values: Any) -> Table:
    """A new table, in which the values replace any column of that name."""
    values = pa.array(values)
    if len(values) != len(table):
        raise Error(f"{name} has {len(values)} values, and the table has {len(table)} rows")
    if _is(table, "pandas"):
        return table.assign(**{name: values.to_numpy(zero_copy_only=False)})
    if _is(table, "polars"):
        return table.with_columns(sys.modules["polars"].Series(name, values))
    table = pa.table(table)
    return table.drop_columns([name] if name in table.column_names else []).append_column(name, values)


def _is(table: Source, library: str) -> bool:
    return library in sys.modules and isinstance(table, sys.modules[library].DataFrame)
