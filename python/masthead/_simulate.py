"""Policies on simulated traffic."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

import pyarrow as pa

from . import _native
from ._call import Call, Progress, listed
from ._model import Model
from ._setup import Config, setup
from ._tables import FilePath
from ._times import Length, spelt


class World(TypedDict, total=False):
    """The simulated site, as `masthead simulate --help` describes it."""

    visits_a_day: int
    users: int
    anonymous: float
    no_features: bool
    modules: int
    pool: int
    slots: int
    lifetime: Length
    click_rate: float
    click_delay: Length
    editors_skill: float
    rivalry: float


def simulate(
    policies: str | Sequence[str] = (),
    *,
    days: int = 7,
    config: Config | None = None,
    model: Model | FilePath | None = None,
    out: FilePath | None = None,
    items_out: FilePath | None = None,
    seed: int = 1,
    progress: bool | Progress = True,
    **world: Unpack[World],
) -> pa.Table:
    """As `masthead simulate`: a row for each policy, and for `editorial` and `random`.

    The first policy's traffic is written to `out` as a log, and the items to `items_out`.
    """
    arguments = {
        "policies": listed(policies),
        "world": {name: spelt(value) for name, value in world.items()},
        "days": days,
        "out": out,
        "items_out": items_out,
        "seed": seed,
    }
    with Call({"progress": progress}) as call, setup(config, model) as site:
        return pa.Table.from_pylist(_native.simulate(arguments, site, call.tell))
