"""One call into the native code: its tables, its progress, and what it has to say."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import TracebackType
from typing import Any, Literal, Self, TypeAlias, TypedDict

from ._native import Error
from ._tables import FilePath, Source, Table, is_path, to_arrow

Progress: TypeAlias = Callable[[str, int, int], object]
"""Told a stage, the work done and the total. An exception that it raises stops the call."""

# Messages are shared with the command line, and name its options.
_RENAMED = {"from": "start", "to": "end", "column": "columns", "context": "contexts", "estimator": "estimators"}
_RENAMED |= {"policy": "policies", "slot": "slots"}
_OPTION = re.compile(r"""("[^"]*"|`[^`]*`)|(?<![\w/-])--([a-z]+(?:-[a-z]+)*)""")


class MastheadWarning(UserWarning):
    """A reason to doubt a result, or rows that were left out."""


class Options(TypedDict, total=False):
    """What every call that reads a table takes."""

    columns: Mapping[str, str] | None
    """Your own column for each reserved one, as in `{"item": "article_id"}`."""
    features: Sequence[str] | None
    """The columns that are features. By default, all that are not reserved."""
    time_format: str | None
    decimal: Literal["point", "comma"] | None
    progress: bool | Progress
    """By default a bar, on a terminal or in a notebook."""


class Call:
    """The native code reads its attributes."""

    def __init__(self, options: Options, allowed: Any = Options) -> None:
        if unknown := options.keys() - allowed.__optional_keys__:
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        features = options.get("features")
        self.frames: list[tuple[str, Table]] = []
        self.columns = list((options.get("columns") or {}).items())
        self.features = None if features is None else listed(features)
        self.time_format = options.get("time_format")
        self.decimal = options.get("decimal")
        self._progress = options.get("progress", True)
        self._bar: Any = None

    def table(self, name: str, source: Source | None) -> FilePath | None:
        """The path by which the native code knows the table."""
        if source is None or is_path(source):
            return source
        self.frames.append((f"<{name}>", to_arrow(name, source)))
        return f"<{name}>"

    def tell(self, stage: str, done: int, total: int) -> None:
        if callable(self._progress):
            self._progress(stage, done, total)
        elif self._progress:
            self._draw(stage, done, total)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._bar is not None:
            self._bar.close()
        if isinstance(error, Error):
            error.args = (in_python(str(error)),)

    def _draw(self, stage: str, done: int, total: int) -> None:
        if self._bar is None:
            # Importing it takes longer than most calls do.
            from tqdm.auto import tqdm

            self._bar = tqdm(leave=False, disable=None, bar_format="{desc} {bar} {percentage:.0f}%, {remaining} left")
        if not self._bar.disable:
            if stage != self._bar.desc:
                self._bar.set_description_str(stage)
                self._bar.reset(total)
            self._bar.update(done - self._bar.n)


def warn(document: dict[str, Any]) -> None:
    """Call it from the function that the user called."""
    document["warnings"] = [in_python(text) for text in document["warnings"]]
    for text in document["warnings"]:
        warnings.warn(text, MastheadWarning, stacklevel=3)


def listed(values: object) -> list[object]:
    """One name or number may stand for a list of one."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def in_python(message: str) -> str:
    """The message with each of the command line's options under its name here. Quoted text stays as it is."""
    return _OPTION.sub(lambda found: found[1] or f"`{_RENAMED.get(found[2], found[2].replace('-', '_'))}`", message)
