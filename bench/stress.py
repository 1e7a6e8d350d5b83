#!/usr/bin/env python3
"""Try to break masthead: at and past its limits, under twice the load that it can serve, and over a month of change.

    bench/stress.py target/release/masthead [limits] [overload] [soak]

Needs Linux, two cores, 5 GB of memory and 8,192 descriptors. It fails if any expectation is not met.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from stresses import file_limits, overload, server_limits, soak
from stresses.harness import Trial

PARTS: dict[str, list[Callable[[Trial], None]]] = {
    "limits": [server_limits.run, file_limits.run],
    "overload": [overload.run],
    "soak": [soak.run],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("parts", nargs="*", metavar="PART", help="limits, overload or soak; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    failures = []
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(str(Path(arguments.binary).resolve()), Path(folder))
            for run in PARTS[part]:
                run(trial)
        failures += [f"{part}: {failure}" for failure in trial.failures]
    if failures:
        raise SystemExit("\n".join(["Not as expected:", *failures]))


if __name__ == "__main__":
    main()
