"""Times tools side by side, each in a process of its own."""

import json
import math
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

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
    ctr: float | None = None


def execute(command: list[str], folder: Path | None = None, timeout: float = 86_400) -> tuple[bytes, Timing]:
    """The output and what it took. A command that passes the timeout takes infinite time."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors)
        handle = os.pidfd_open(process.pid)
        ended = select.select([handle], [], [], timeout)[0]
        seconds = time.perf_counter() - start if ended else math.inf
        os.close(handle)
        if not ended:
            process.kill()
        _, status, usage = os.wait4(process.pid, 0)
        if status and ended:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
        output.seek(0)
        processor = usage.ru_utime + usage.ru_stime if ended else math.inf
        return output.read(), Timing(seconds, seconds, processor, usage.ru_maxrss / 1024)


def measure(command: list[str]) -> Timing:
    output, timing = execute(command)
    document = json.loads(output)
    return replace(timing, work=document.get("work", timing.seconds), ctr=document["results"][0]["ctr"])


def compare(rows: int, task: str, commands: dict[str, list[str]], repeats: int) -> list[float | None]:
    """Prints each tool's fastest run, and returns their estimates. Tools take turns, so they share any noise."""
    rounds = [[measure(command) for command in commands.values()] for _ in range(repeats)]
    fastest = [min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True)]
    for tool, run in zip(commands, fastest, strict=True):
        figures = f"{run.seconds:.3f} | {run.work:.3f} | {run.processor:.3f} | {run.mebibytes:.0f}"
        print(f"| {rows:,} | {task} | {tool} | {figures} |", flush=True)
    return [run.ctr for run in fastest]
