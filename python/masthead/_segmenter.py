"""Groups of users with like tastes."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import _native
from ._call import warn
from ._estimator import Estimator
from ._tables import FilePath, Source, Table, like


@dataclass(eq=False, repr=False)
class Segmenter(Estimator):
    """Any method of `masthead segment`, with that command's settings.

    After `fit`, `segments_` is a table that describes each segment, `assignments_` one of id and segment, and
    `summary_` the command's JSON document.
    """

    method: Literal["kmeans", "tensor", "tree", "hierarchical"] = "kmeans"
    _: KW_ONLY
    segments: int | Literal["auto"] = 8
    observations: Source | None = None
    items: Source | None = None
    min_support: float | None = None
    min_clicker_ratio: float | None = None

    def fit(self, X: Source, y: None = None) -> Self:
        """`X` is a table of id and features, or a log."""
        with self._call() as call:
            arguments = self.get_params() | {
                "segments": str(self.segments),
                "observations": call.table("observations", self.observations),
                "items": call.table("items", self.items),
            }
            self._fitted, columns, self.summary_ = _native.segment(call.table("users", X), arguments, call, call.tell)
            warn(self.summary_)
        self.assignments_ = like(X, _assignments(columns))
        described = enumerate(self.summary_["segments"])
        self.segments_ = like(
            X, [{"segment": at, "users": own["users"], "description": own["description"]} for at, own in described]
        )
        return self

    def assign(self, X: Source) -> Table:
        """A table of each user's id and segment. It need not have been fitted on them."""
        return like(X, self._assign(X))

    def predict(self, X: Source) -> NDArray[np.int32]:
        """The `segment` column of `assign`. For a table with a row for each user, it is in the same order."""
        return np.array(self._assign(X)["segment"])

    def fit_predict(self, X: Source, y: None = None) -> NDArray[np.int32]:
        return np.array(self.fit(X).assignments_["segment"])

    def save(self, path: FilePath) -> None:
        """Writes the file that a server loads."""
        self._check_fitted()
        self._fitted.save(path)

    @classmethod
    def load(cls, path: FilePath, **params: Any) -> Self:
        """Reads a file from `save` or `masthead segment`, to place users with. It holds no parameter."""
        segmenter = cls(**params)
        segmenter._fitted = _native.Segmentation.load(path)
        return segmenter

    def _assign(self, X: Source) -> pa.Table:
        self._check_fitted()
        with self._call() as call:
            return _assignments(self._fitted.assign(call.table("users", X), call, call.tell))


def segment(method: Literal["kmeans", "tensor", "tree", "hierarchical"], users: Source, **params: Any) -> Segmenter:
    """Short for `Segmenter(method, **params).fit(users)`."""
    return Segmenter(method, **params).fit(users)


def _assignments(columns: tuple[Any, Any]) -> pa.Table:
    return pa.table([pa.array(column) for column in columns], names=["id", "segment"])
