"""Times every command, HTTP operation and Python function at three sizes, each beside a peer or a baseline.

    pip install argon2-cffi faiss-cpu implicit lightgbm mabwiser myfm pandas polars scikit-learn vowpalwabbit ./python
    python bench/everything target/release/masthead    # also needs curl and nginx

Inputs are simulated afresh from the seed. The tables go to standard output as Markdown, a row at a time.
"""

import argparse
import math
import os
import re
import secrets
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from timing import Timing

from everything import api, commands, package
from everything.jobs import Case, Job, Table, apart

SIZES = ["small", "usual", "tenfold"]
LEGEND = """\
Seed {seed}. A command is timed as a whole process, and a Python call or peer after its imports, as the fastest of up
to five runs. A lead is the peer's time over Masthead's, and growth is from the usual size to ten times that. Peak
memory is at the largest size. For a Python call it is what the call adds, and for a command it is never below this
script's own, about 25 MiB. A *baseline*, in italics, does less than the job, so it is a floor and not a rival."""


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:#.2g}".rstrip(".") if number >= 1e-3 else f"{number:.5f}"


def duration(seconds: float, timeout: float) -> str:
    if math.isinf(seconds):
        return f"> {timeout:g} s"
    unit, name = next((pair for pair in [(1, "s"), (1e-3, "ms")] if seconds >= pair[0]), (1e-6, "µs"))
    return f"{figure(seconds / unit)} {name}"


def ratio(over: float, under: float, timeout: float) -> str:
    if math.isinf(under):
        return "?" if math.isinf(over) else f"< {figure(over / timeout)}"
    return f"> {figure(timeout / under)}" if math.isinf(over) else figure(over / under)


def row(job: Job, cases: dict[str, Case], clock: str, timeout: float) -> Iterator[str]:
    runs: list[tuple[Timing, Timing]] = [(job.ours(case), job.peer.measure(case)) for case in cases.values()]
    ours, theirs = (
        dict(zip(cases, (getattr(run, clock) for run in side), strict=True)) for side in zip(*runs, strict=True)
    )
    yield f"`{job.name}`"
    yield from (duration(seconds, timeout) for seconds in ours.values())
    yield ratio(ours["tenfold"], ours["usual"], timeout) if {"usual", "tenfold"} <= cases.keys() else ""
    yield f"{runs[-1][0].mebibytes:,.0f}"
    yield job.peer.name
    yield ", ".join(duration(seconds, timeout) for seconds in theirs.values())
    yield ", ".join(ratio(theirs[size], ours[size], timeout) for size in cases)


def prepare(table: Table, size: int, root: Path, options: argparse.Namespace) -> Case:
    folder = root / f"{table.make.__name__}-{size}-{options.seed}"
    case = Case(str(options.binary.resolve()), folder, size, options.seed, options.timeout)
    if not (folder / "ready").exists():
        case.clear(".")
        apart(table.make, case)
        (folder / "ready").touch()
    return case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--only", default="", metavar="PATTERN", help="searched for in 'table title: job'")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="by default, a new one")
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help="of each run")
    parser.add_argument("--inputs", type=Path, metavar="FOLDER", help="keep the inputs here, and reuse them")
    parser.add_argument("--processor", action="store_true", help="give processor time, except for servers")
    options = parser.parse_args()
    sizes = [size for size in SIZES if size in options.sizes]
    clock = "processor" if options.processor else "seconds"

    # Whatever servers and peers print goes to standard error, and not into the tables.
    with os.fdopen(os.dup(1), "w", buffering=1) as page, tempfile.TemporaryDirectory() as scratch:
        os.dup2(2, 1)
        missing = commands.uncovered(str(options.binary)) | api.uncovered() | apart(package.uncovered)
        if missing:
            sys.exit(f"nothing times {', '.join(sorted(missing))}")
        root = Path(options.inputs or scratch).resolve()
        print(LEGEND.format(seed=options.seed), file=page)
        for table in [*commands.TABLES, api.TABLE, *package.TABLES]:
            if not (jobs := [job for job in table.jobs if re.search(options.only, f"{table.title}: {job.name}")]):
                continue
            cases = {size: prepare(table, table.sizes[SIZES.index(size)], root, options) for size in sizes}
            counts = [f"{case.size:,}" for case in cases.values()]
            columns = [table.unit.capitalize(), *counts, "Growth", "Peak MiB", "Beside", "Its times", "Lead"]
            print(f"\n### {table.title}\n\n{table.note}\n", file=page)
            print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|", file=page)
            with table.running(list(cases.values())):
                for job in jobs:
                    print(f"| {' | '.join(row(job, cases, clock, options.timeout))} |", file=page)


if __name__ == "__main__":
    main()
