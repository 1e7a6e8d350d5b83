"""RLFM by divide and conquer."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from .. import _native
from .._call import warn
from .._model import Model
from .._tables import Source
from ._parts import divided, each_part, for_executors, owner, together, user_id

_T = TypeVar("_T")


def train(
    kind: str,
    observations: DataFrame,
    *,
    partitions: int,
    users: DataFrame | None = None,
    items: Source | None = None,
    ensemble: int = 3,
    rounds: int = 1,
    **params: Any,
) -> Model:
    """Fits "rlfm" or "factor-only", with the parameters of `masthead.Model`.

    Each of `ensemble` members splits the users at random into `partitions`, fits each, averages those fits, and redoes the
    E-step `rounds` times. The members are then averaged. An executor holds one part at a time.
    """
    if ensemble < 1 or rounds < 0:
        raise _native.Error("ensemble must be at least 1, and rounds at least 0")
    model = Model(kind, items=for_executors("items", items), **params)
    rows = together(
        observations=(observations, owner(observations, model.columns)),
        users=None if users is None else (users, user_id(users, model.columns)),
    )
    sample = rows.where(F.pmod(F.xxhash64("owner"), F.lit(max(partitions, 1))) == 0)
    [(blueprint, warnings)] = _on_each(divided(sample, 1, 0), model, 0, _native.blueprint)
    warn({"warnings": warnings})

    members = []
    for member in range(ensemble):
        parts = divided(rows, partitions, model.seed + member).persist()
        try:
            fits = _on_each(parts, model, member * partitions, partial(_native.fit_part, blueprint))
            consensus = _native.combine(fits)
            for _ in range(rounds):
                examine = partial(_native.examine_part, blueprint, consensus, False)
                consensus = _native.update(consensus, _on_each(parts, model, 0, examine))
            members.append(consensus)
            if len(members) == ensemble:
                consensus = _native.combine(members)
                reports = _on_each(parts, model, 0, partial(_native.examine_part, blueprint, consensus, True))
        finally:
            parts.unpersist()
    model._fitted = _native.assemble(blueprint, consensus, reports)
    return model


def _on_each(parts: DataFrame, model: Model, first_seed: int, step: Callable[..., _T]) -> list[_T]:
    def work(part: int, tables: dict[str, pa.Table]) -> _T:
        own = copy.copy(model).set_params(
            users=tables.get("users"), seed=model.seed + first_seed + part, progress=False
        )
        with own._call() as call:
            return own._train_by(step, call, tables["observations"])

    return each_part(parts, "observations", work)
