"""Real headline tests, from a file that the user supplies."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from pathlib import Path

CREDIT = "Upworthy Research Archive (Matias, Munger, Aubin Le Quere and Ebersole, 2021), CC BY 4.0"
COLUMNS = ("test", "headline", "impressions", "clicks")


@dataclass(frozen=True)
class Arm:
    headline: str
    impressions: int
    clicks: int


def read_arms(path: Path) -> list[Arm]:
    """The last arm of each test, in the file's order of tests."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, restval="")
            if missing := [column for column in COLUMNS if column not in (rows.fieldnames or ())]:
                raise SystemExit(f"{path} has no column named {', '.join(missing)}")
            try:
                arms = {row["test"]: Arm(row["headline"], int(row["impressions"]), int(row["clicks"])) for row in rows}
            except ValueError as error:
                raise SystemExit(f"{path}, line {rows.line_num}: {error}") from error
    except (OSError, UnicodeDecodeError) as error:
        raise SystemExit(f"cannot read {path}: {error}") from error
    return list(arms.values())
