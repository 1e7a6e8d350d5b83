"""Times tools side by side, each in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

# Each imports its library and returns the work, so that the two are timed apart and the first process stays small.
Jobs = Mapping[str, Callable[..., Callable[[], float | None]]]

HEADER = "| Rows | Task | Tool | Seconds | Work | Processor seconds | Peak MiB |\n|---|---|---|---|---|---|---|"


def job(name: str, *arguments: object) -> list[str]:
    """The command that runs one of this script's jobs."""
    return [sys.executable, sys.argv[0], "--job", name, *map(str, arguments)]


def run(main: Callable[[], None], jobs: Jobs) -> None:
    if sys.argv[1:2] != ["--job"]:
        return main()
    work = jobs[sys.argv[2]](*sys.argv[3:])
    start = time.perf_counter()
    ctr = work()
    print(json.dumps({"work": time.perf_counter() - start, "results": [{"ctr": ctr}]}))


@dataclass
class Timing:
    seconds: float
    work: float
    processor: float
    mebibytes: float
    ctr: float | None


def measure(command: list[str]) -> Timing:
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors)
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
    document = json.loads(output)
    processor = usage.ru_utime + usage.ru_stime
    return Timing(
        seconds, document.get("work", seconds), processor, usage.ru_maxrss / 1024, document["results"][0]["ctr"]
    )


def compare(rows: int, task: str, commands: dict[str, list[str]], repeats: int) -> list[float | None]:
    """Prints each tool's fastest run, and returns their estimates. Tools take turns, so they share any noise."""
    rounds = [[measure(command) for command in commands.values()] for _ in range(repeats)]
    fastest = [min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True)]
    for tool, run in zip(commands, fastest, strict=True):
        figures = f"{run.seconds:.3f} | {run.work:.3f} | {run.processor:.3f} | {run.mebibytes:.0f}"
        print(f"| {rows:,} | {task} | {tool} | {figures} |", flush=True)
    return [run.ctr for run in fastest]
