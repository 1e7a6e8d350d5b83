"""The server's loop, in your own process."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Unpack

from . import _native
from ._call import Call, Options
from ._model import Model
from ._native import Visit
from ._setup import Config, setup
from ._tables import FilePath, Source
from ._times import Moment, from_milliseconds, milliseconds, spelt

_PLAIN = (str, int, float, bool, list)


class Ask(NamedTuple):
    """One module of a page."""

    module: str
    slots: int
    candidates: Sequence[str | int] | None = None
    """Restricts the pool, and is the editors' order for this visit."""
    exclude: Sequence[str | int] = ()


class Engine:
    """Ranks and learns as a server would, with no journal: what it has learnt ends with it. Threads may share it.

    Without a `time` it keeps the real time. With one, its clock moves only when `time` is set.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        model: Model | FilePath | None = None,
        time: Moment | None = None,
        seed: int = 1,
    ) -> None:
        with Call({}), setup(config, model) as site:
            self._engine = _native.Engine(site, milliseconds("time", time), seed)

    @property
    def time(self) -> datetime:
        return from_milliseconds(self._engine.time)

    @time.setter
    def time(self, time: Moment) -> None:
        self._engine.time = milliseconds("time", time) or 0

    def add_items(
        self,
        module: str,
        items: Sequence[Mapping[str, Any]] | Source,
        *,
        replace: bool = False,
        **options: Unpack[Options],
    ) -> None:
        """Adds items, or with `replace` makes them the whole pool. It creates the module.

        Give an items table, or a list of dicts as the HTTP API takes them, whose fields merge into items that are there.
        """
        with Call(options) as call:
            if isinstance(items, list | tuple):
                self._engine.add_records(module, [_plain(item) for item in items], replace)
            else:
                self._engine.add_table(module, call.table("items", items), replace, call)

    def rank(
        self,
        module: str,
        slots: int,
        *,
        user: str | int | None = None,
        features: Mapping[str, Any] | None = None,
        candidates: Sequence[str | int] | None = None,
        exclude: Sequence[str | int] = (),
    ) -> Visit:
        """Decides a visit to one module, and counts it. Tell the visit what its visitor then does."""
        return self._engine.rank([(module, slots, candidates, exclude)], user, _plain(features))

    def rank_page(
        self, modules: Sequence[Ask], *, user: str | int | None = None, features: Mapping[str, Any] | None = None
    ) -> Visit:
        """Likewise for several modules. No item is on the page twice."""
        return self._engine.rank(modules, user, _plain(features))

    def report(self, module: str) -> dict[str, Any]:
        """As `GET /v1/modules/{module}/report`."""
        return self._engine.report(module)


def _plain(fields: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if fields is None:
        return None
    return {
        name: value if type(value) in _PLAIN else _plain(value) if isinstance(value, Mapping) else spelt(value)
        for name, value in fields.items()
    }
