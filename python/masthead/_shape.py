"""Trading a few clicks for the value that follows them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Unpack

from . import _native
from ._call import Call, Options
from ._tables import Source, Table, like


@dataclass(frozen=True)
class Shaped:
    clicks: float
    value: float
    best_clicks: float
    """The clicks of the plan that has the most."""
    value_at_best_clicks: float
    plan: Table
    """Segment, item and share."""
    sections: Table
    """Each section's clicks, before and after."""
    curve: Table
    """The most value under other click floors, if that was asked for."""


def shape(
    cells: Source,
    *,
    keep_clicks: float | None = None,
    floors: Mapping[str, float] | None = None,
    targets: Mapping[str, float] | None = None,
    lambda_: float | None = None,
    curve: bool = False,
    **options: Unpack[Options],
) -> Shaped:
    """As `masthead shape`, on a table of segment, item, visits, ctr, value and optionally section.

    By default it keeps 0.95 of the most clicks. `floors` and `targets` are by section.
    """
    if lambda_ is not None and (keep_clicks is not None or floors or targets):
        raise _native.Error("lambda_ takes no constraint, so it goes without keep_clicks, floors and targets")
    arguments = {
        "keep_clicks": 0.95 if keep_clicks is None else keep_clicks,
        "floors": list((floors or {}).items()),
        "targets": list((targets or {}).items()),
        "lambda": lambda_,
        "curve": curve,
    }
    with Call(options) as call:
        found = _native.shape(call.table("cells", cells), arguments, call, call.tell)
    return Shaped(**found | {name: like(cells, found.get(name, [])) for name in ("plan", "sections", "curve")})
