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


def to_arrow(name: str, table: Table) -> Table:
    """The table, with Arrow's stream interface. Columns that are already in Arrow's layout are not copied."""
    if _is(table, "pandas"):
        # An index with a name is a column. Any other is only the numbers that rows once had.
        is_named = any(level is not None and level not in table.columns for level in table.index.names)
        try:
            return pa.Table.from_pandas(table, preserve_index=is_named)
        except (pa.ArrowException, ValueError) as cause:
            raise Error(f"<{name}>: {'; '.join(map(str, cause.args))}") from cause
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(f"{name} must be a path, or a pandas, Polars or Arrow table, and not {type(table).__name__}")
    return table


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
