from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, final

from ._call import Call, Progress
from ._setup import Setup
from ._tables import FilePath

_Document: TypeAlias = dict[str, Any]
_Paths: TypeAlias = tuple[FilePath | None, FilePath | None, FilePath | None]
_Request: TypeAlias = tuple[str, int, Sequence[str | int] | None, Sequence[str | int]]

class Error(ValueError):
    """Bad input. The message names the cause and the place."""

@final
class Visit:
    """What a visit was shown. Each of its events gives False if it has been counted before."""

    @property
    def items(self) -> list[str]:
        """Their ids, from the top slot down, and module after module."""

    @property
    def bucket(self) -> str:
        """The name of the bucket that served it."""

    @property
    def showings(self) -> list[dict[str, Any]]:
        """For each item, its module, slot, variant and propensities, under the names that a log has for them."""

    def click(self, item: str | int) -> bool:
        """The visitor clicked this item."""

    def click_other(self) -> bool:
        """The visitor clicked elsewhere on the page."""

    def view(self, item: str | int) -> bool:
        """The visitor saw this item. Only a module that waits for views needs to be told."""

    def outcome(self, item: str | int, name: str, value: float) -> bool:
        """Something followed a click, such as `seconds` of reading."""

@final
class Engine:
    time: int
    def __new__(cls, setup: Setup, time: int | None, seed: int) -> Engine: ...
    def add_records(self, module: str, items: Sequence[object], replace: bool) -> None: ...
    def add_table(self, module: str, items: FilePath | None, replace: bool, reading: Call) -> None: ...
    def rank(self, requests: Sequence[_Request], user: str | int | None, features: object) -> Visit: ...
    def report(self, module: str) -> _Document: ...

@final
class Trained:
    @staticmethod
    def load(path: FilePath) -> Trained: ...
    def save(self, path: FilePath) -> None: ...
    @property
    def kind(self) -> str: ...
    def predict(
        self, paths: _Paths, learn_every: str | None, reading: Call, progress: Progress
    ) -> tuple[Any, _Document]: ...

@final
class Segmentation:
    @staticmethod
    def load(path: FilePath) -> Segmentation: ...
    def save(self, path: FilePath) -> None: ...
    def assign(self, users: FilePath | None, reading: Call, progress: Progress) -> tuple[Any, Any]: ...

def evaluate(
    log: FilePath | None, arguments: Mapping[str, object], setup: Setup, reading: Call, progress: Progress
) -> _Document: ...
def check(
    log: FilePath | None, items: FilePath | None, module: str | None, reading: Call, progress: Progress
) -> _Document: ...
def simulate(arguments: Mapping[str, object], setup: Setup, progress: Progress) -> list[_Document]: ...
def shape(cells: FilePath | None, arguments: Mapping[str, object], reading: Call, progress: Progress) -> _Document: ...
def train(
    paths: _Paths, arguments: Mapping[str, object], reading: Call, progress: Progress
) -> tuple[Trained, _Document]: ...
def segment(
    users: FilePath | None, arguments: Mapping[str, object], reading: Call, progress: Progress
) -> tuple[Segmentation, tuple[Any, Any], _Document]: ...
def blueprint(
    paths: _Paths, arguments: Mapping[str, object], reading: Call, progress: Progress
) -> tuple[bytes, list[str]]: ...
def fit_part(
    blueprint: bytes, paths: _Paths, arguments: Mapping[str, object], reading: Call, progress: Progress
) -> bytes: ...
def examine_part(
    blueprint: bytes,
    consensus: bytes,
    keeps_users: bool,
    paths: _Paths,
    arguments: Mapping[str, object],
    reading: Call,
    progress: Progress,
) -> bytes: ...
def combine(fits: Sequence[bytes]) -> bytes: ...
def update(consensus: bytes, reports: Sequence[bytes]) -> bytes: ...
def assemble(blueprint: bytes, consensus: bytes, reports: Sequence[bytes]) -> Trained: ...
def evaluate_part(
    log: FilePath | None, arguments: Mapping[str, object], setup: Setup, reading: Call, progress: Progress
) -> bytes: ...
def conclude(parts: Sequence[bytes]) -> _Document: ...
