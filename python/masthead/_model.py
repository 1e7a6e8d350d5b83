"""Models of what each user will click, or how they will rate."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, TypeVar, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._call import Call, Options, listed, warn
from ._estimator import Estimator
from ._tables import FilePath, Source, Table, is_path, to_arrow, with_column
from ._times import Length, spelt

_T = TypeVar("_T")


@dataclass(eq=False, repr=False)
class Model(Estimator):
    """Any kind that `masthead train` fits, with that command's settings. `None` is the kind's own default.

    `users` and `items` are tables of features. They are parameters, so that scikit-learn does not split them with the
    observations. After `fit`, `summary_` says what it was fitted on.
    """

    kind: str = "rlfm"
    _: KW_ONLY
    users: Source | None = None
    items: Source | None = None
    rank: int | None = None
    sweeps: int | None = None
    prior: str | None = None
    words: int | None = None
    graph: Source | None = None
    contexts: Sequence[str] = ()

    def fit(self, X: Source, y: ArrayLike | None = None) -> Self:
        """`X` is a log, or a table of user, item and response. `y`, if given, is the response."""
        with self._call() as call:
            self._fitted, self.summary_ = self._train_by(_native.train, call, X, y)
            warn(self.summary_)
        return self

    def predict(self, X: Source, *, learn_every: Length | None = None) -> NDArray[np.float64]:
        """A rating or a chance of a click for each row. With `learn_every`, see `masthead.predict`."""
        return np.array(self._predict(X, None, learn_every)[0])

    def score(self, X: Source, y: ArrayLike | None = None) -> float:
        """Higher is better: minus the log loss for clicks, and minus the RMSE for ratings."""
        metrics = self._predict(X, y, None)[1]
        if metrics["rmse"] is None:
            raise _native.Error("no row has a response to score against")
        return -float(metrics["rmse"] if metrics["log_loss"] is None else metrics["log_loss"])

    def save(self, path: FilePath) -> None:
        """Writes the file that a server loads."""
        self._check_fitted()
        self._fitted.save(path)

    @classmethod
    def load(cls, path: FilePath, **params: Any) -> Self:
        """Reads a file from `save` or `masthead train`. It holds no parameter but the kind."""
        fitted = _native.Trained.load(path)
        model = cls(fitted.kind, **params)
        model._fitted = fitted
        return model

    def _train_by(self, step: Callable[..., _T], call: Call, X: Source, y: ArrayLike | None = None) -> _T:
        arguments = self.get_params() | {"graph": call.table("graph", self.graph), "contexts": listed(self.contexts)}
        return step(self._paths(call, X, y), arguments, call, call.tell)

    def _predict(self, X: Source, y: ArrayLike | None, learn_every: Length | None) -> tuple[pa.Array, dict[str, Any]]:
        self._check_fitted()
        with self._call() as call:
            interval = None if learn_every is None else str(spelt(learn_every))
            column, metrics = self._fitted.predict(self._paths(call, X, y), interval, call, call.tell)
            warn(metrics)
        return pa.array(column), metrics

    def _paths(
        self, call: Call, X: Source, y: ArrayLike | None
    ) -> tuple[FilePath | None, FilePath | None, FilePath | None]:
        if y is not None:
            if is_path(X):
                raise _native.Error("y goes with a table in memory; a file has its responses in a column")
            X = self._with_response(to_arrow("observations", X), np.asarray(y, dtype=float))
        return call.table("observations", X), call.table("users", self.users), call.table("items", self.items)

    def _with_response(self, table: pa.Table, y: NDArray[np.float64]) -> pa.Table:
        """`y` takes the place of any response that the table has, which would otherwise be a feature."""
        reserved = ("response", "click", "rating")
        mapped = [own for name, own in (self.columns or {}).items() if name in reserved]
        present = [name for name in table.column_names if name in mapped or name.strip().lower() in reserved]
        usual = "click" if np.isin(y, (0, 1)).all() else "response"
        return with_column(table.drop_columns(present), mapped[0] if mapped else usual, y)


@dataclass(frozen=True)
class Predictions:
    rows: Table
    """The observations with a `prediction` column. For a file, only that column."""
    metrics: dict[str, Any]
    """As in `masthead predict --json`."""


def train(kind: str, observations: Source, **params: Any) -> Model:
    """Short for `Model(kind, **params).fit(observations)`."""
    return Model(kind, **params).fit(observations)


def predict(
    model: Model | FilePath,
    observations: Source,
    *,
    users: Source | None = None,
    items: Source | None = None,
    learn_every: Length | None = None,
    **options: Unpack[Options],
) -> Predictions:
    """Predicts each row, by default with the model's own `users` and `items`.

    With `learn_every`, such as "5m", it learns from each interval after predicting it. The model itself does not change.
    """
    given = {name: table for name, table in {"users": users, "items": items}.items() if table is not None}
    fitted = copy.copy(model) if isinstance(model, Model) else Model.load(model)
    column, metrics = fitted.set_params(**given, **options)._predict(observations, None, learn_every)
    rows = (
        pa.table({"prediction": column}) if is_path(observations) else with_column(observations, "prediction", column)
    )
    return Predictions(rows, metrics)
