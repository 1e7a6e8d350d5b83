"""What each policy would have got on a log, and what is wrong with one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, Unpack

from . import _native
from ._call import Call, Options, in_python, listed, warn
from ._model import Model
from ._setup import Config, setup
from ._tables import FilePath, Source, Table, like
from ._times import Moment, milliseconds, spelt

_T = TypeVar("_T")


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


class Settings(Options, total=False):
    """The options of `masthead evaluate`, whose `--from` and `--to` are `start` and `end`."""

    items: Source | None
    estimators: str | Sequence[str]
    baseline: str | None
    config: Config | None
    model: Model | FilePath | None
    """It is the policy "model"."""
    grid: Mapping[str, Sequence[object]] | None
    """As in `{"ucb.optimism": [0.5, 1, 2]}`."""
    scores: Source | Mapping[str, Source] | None
    """A table, or one for each name."""
    rewards: Source | None
    trained_until: Moment | None
    start: Moment | None
    end: Moment | None
    module: str | None
    slots: int | Sequence[int]
    outcome: str | None
    precision: int | Sequence[int]
    detect: float | None
    megabytes: int | None
    report: FilePath | None
    segments: FilePath | None
    topic: str | None
    seed: int


def evaluate(log: Source, policies: str | Sequence[str] = (), **settings: Unpack[Settings]) -> Evaluation:
    """What each policy would have got on the log, as `masthead evaluate` has it."""
    found = evaluate_by(_native.evaluate, log, policies, settings)
    warn(found)
    return as_evaluation(found, log)


def evaluate_by(step: Callable[..., _T], log: Source, policies: str | Sequence[str], settings: Settings) -> _T:
    given: dict[str, Any] = dict(settings)
    with Call(settings, Settings) as call, setup(given.get("config"), given.get("model")) as site:
        axes = (settings.get("grid") or {}).items()
        arguments = {
            "policies": listed(policies),
            "grid": [f"{name}={','.join(map(_setting, listed(values)))}" for name, values in axes],
            "scores": [(name, call.table(f"scores: {name}", table)) for name, table in named_scores(settings).items()],
            "segments": given.get("segments") and str(given["segments"]),
            "seed": given.get("seed", 1),
            **{name: call.table(name, given.get(name)) for name in ("items", "rewards")},
            **{name: milliseconds(name, given.get(name)) for name in ("trained_until", "start", "end")},
            **{name: listed(given.get(name, ())) for name in ("estimators", "slots", "precision")},
            **{
                name: given.get(name)
                for name in ("baseline", "module", "outcome", "detect", "megabytes", "report", "topic")
            },
        }
        return step(call.table("log", log), arguments, site, call, call.tell)


def named_scores(settings: Settings) -> Mapping[str, Source]:
    scores = settings.get("scores")
    return {} if scores is None else scores if isinstance(scores, Mapping) else {"scores": scores}


def as_evaluation(found: dict[str, Any], log: Source) -> Evaluation:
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
