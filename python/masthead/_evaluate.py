"""What each policy would have got on a log, and what is wrong with one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from . import _native
from ._call import Call, Options, in_python, listed
from ._model import Model
from ._setup import Config, setup
from ._tables import FilePath, Source, Table, like
from ._times import Moment, milliseconds, spelt


@dataclass(frozen=True)
class Evaluation:
    """The fields are those of `masthead evaluate --json`."""

    rows: int
    clicks: int
    outcome: str | None
    logged: dict[str, float]
    baseline: str
    results: Table
    """A row for each policy and estimator. One that is not `reliable` is no answer, and a warning says why."""
    precision: Table
    traffic: dict[str, float | None]
    warnings: list[str]
    breakdown: dict[str, Any] | None = None


@dataclass(frozen=True)
class Checkup:
    """The fields are those of `masthead check --json`."""

    rows: int
    clicks: int
    visits: int
    items: int
    modules: int
    slots: int
    start: str | None
    end: str | None
    findings: Table
    """Kind, severity and detail, with the errors first."""
    ok: bool
    """Whether no finding is an error."""


def evaluate(
    log: Source,
    policies: str | Sequence[str] = (),
    *,
    items: Source | None = None,
    estimators: str | Sequence[str] = (),
    baseline: str | None = None,
    config: Config | None = None,
    model: Model | FilePath | None = None,
    grid: Mapping[str, Sequence[object]] | None = None,
    scores: Source | Mapping[str, Source] | None = None,
    rewards: Source | None = None,
    trained_until: Moment | None = None,
    start: Moment | None = None,
    end: Moment | None = None,
    module: str | None = None,
    slots: int | Sequence[int] = (),
    outcome: str | None = None,
    precision: int | Sequence[int] = (),
    detect: float | None = None,
    megabytes: int | None = None,
    report: FilePath | None = None,
    segments: FilePath | None = None,
    topic: str | None = None,
    seed: int = 1,
    **options: Unpack[Options],
) -> Evaluation:
    """As `masthead evaluate`, whose `--from` and `--to` are `start` and `end`.

    `grid` is like `{"ucb.optimism": [0.5, 1, 2]}`, `scores` has a table for each name, and `model` is the policy "model".
    """
    if scores is not None and not isinstance(scores, Mapping):
        scores = {"scores": scores}
    with Call(options) as call, setup(config, model) as site:
        arguments = {
            "policies": listed(policies),
            "items": call.table("items", items),
            "estimators": listed(estimators),
            "baseline": baseline,
            "grid": [f"{name}={','.join(map(_setting, listed(values)))}" for name, values in (grid or {}).items()],
            "scores": [(name, call.table(f"scores: {name}", table)) for name, table in (scores or {}).items()],
            "rewards": call.table("rewards", rewards),
            "trained_until": milliseconds("trained_until", trained_until),
            "start": milliseconds("start", start),
            "end": milliseconds("end", end),
            "module": module,
            "slots": listed(slots),
            "outcome": outcome,
            "precision": listed(precision),
            "detect": detect,
            "megabytes": megabytes,
            "report": report,
            "segments": None if segments is None else str(segments),
            "topic": topic,
            "seed": seed,
        }
        found = _native.evaluate(call.table("log", log), arguments, site, call, call.tell)
        call.warn(found)
    return Evaluation(**found | {name: like(log, found.get(name, [])) for name in ("results", "precision")})


def check(
    log: Source, *, items: Source | None = None, module: str | None = None, **options: Unpack[Options]
) -> Checkup:
    """As `masthead check`. A log that cannot be read is a finding, and no exception."""
    with Call(options) as call:
        found = _native.check(call.table("log", log), call.table("items", items), module, call, call.tell)
    findings = [finding | {"detail": in_python(finding["detail"])} for finding in found.pop("findings")]
    ok = all(finding["severity"] != "error" for finding in findings)
    start, end = found.pop("from"), found.pop("to")
    return Checkup(**found, start=start, end=end, findings=like(log, findings), ok=ok)


def _setting(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(spelt(value))
