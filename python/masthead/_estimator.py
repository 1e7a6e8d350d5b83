"""What scikit-learn expects of an estimator, without depending on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from ._call import Call, Progress
from ._native import Error


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator:
    """Its fields are its parameters. Those here are as in `Options`."""

    seed: int = 1
    columns: Mapping[str, str] | None = None
    features: Sequence[str] | None = None
    time_format: str | None = None
    decimal: Literal["point", "comma"] | None = None
    progress: bool | Progress = True

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise Error(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def __repr__(self) -> str:
        def brief(value: object) -> str:
            return "<table>" if hasattr(value, "__arrow_c_stream__") else repr(value)

        shown = (
            (field, brief(getattr(self, field.name)))
            for field in sorted(fields(self), key=lambda own: bool(own.kw_only))
        )
        changed = (f"{field.name}={text}" for field, text in shown if text != repr(field.default))
        return f"{type(self).__name__}({', '.join(changed)})"

    def _call(self) -> Call:
        return Call(
            {
                "columns": self.columns,
                "features": self.features,
                "time_format": self.time_format,
                "decimal": self.decimal,
                "progress": self.progress,
            }
        )

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise Error(f"this {type(self).__name__} has not been fitted; call fit or load first")
