"""Times as the native code takes them. One without a zone is in UTC, as in tables."""

from datetime import UTC, date, datetime, time, timedelta
from typing import TypeAlias

from ._native import Error

Moment: TypeAlias = str | date | datetime
Length: TypeAlias = str | timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def milliseconds(argument: str, moment: Moment | None) -> int | None:
    if moment is None:
        return None
    # NumPy's times, and pandas' missing one, spell themselves.
    if not isinstance(moment, date) or str(moment) == "NaT":
        try:
            moment = datetime.fromisoformat(str(moment))
        except ValueError:
            raise Error(f"{argument}: {moment!r} is not a time such as 2026-01-08 or 2026-01-08T06:00+01:00") from None
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND


def from_milliseconds(count: int) -> datetime:
    return _EPOCH + count * _MILLISECOND


def spelt(value: object) -> object:
    """The value as JSON would have it, where it is a time, a length of time, or one of NumPy's."""
    if isinstance(value, timedelta):
        return f"{value // _MILLISECOND}ms"
    if isinstance(value, date):
        return from_milliseconds(milliseconds("time", value) or 0).isoformat()
    return value.tolist() if hasattr(value, "tolist") else value
