"""What a table of jobs is, and the ways to time one."""

import math
import multiprocessing
import os
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from timing import Timing, execute

REPEATS, SECONDS_FOR_REPEATS = 5, 0.4

# A process inherits its parent's peak memory, so libraries stay out of this one. A fork server imports them once.
os.environ["TQDM_DISABLE"] = "1"
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["mabwiser.mab", "pandas", "polars", "pyarrow.parquet", "sklearn.ensemble"])


@dataclass(frozen=True)
class Case:
    """One size of input, which is in `folder`. Jobs run there, and write to `out`."""

    binary: str
    folder: Path
    size: int
    seed: int
    timeout: float

    def clear(self, name: str = "out") -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir(parents=True)
        return self.folder / name

    def run(self, line: str) -> Timing:
        program, *words = shlex.split(line.format(size=self.size, seed=self.seed))
        return execute([self.binary if program == "masthead" else program, *words], self.folder, self.timeout)[1]


Measure = Callable[[Case], Timing]
# Of several calls, the mean is taken.
Work = Callable[[], object] | Sequence[Callable[[], object]]


@dataclass(frozen=True)
class Peer:
    name: str
    measure: Measure


@dataclass(frozen=True)
class Job:
    name: str
    ours: Measure
    peer: Peer


@dataclass(frozen=True)
class Table:
    title: str
    unit: str
    sizes: tuple[int, int, int]
    make: Callable[[Case], None]
    note: str
    jobs: list[Job]
    running: Callable[[list[Case]], AbstractContextManager[object]] = nullcontext


def fastest(measure: Callable[[], Timing]) -> Timing:
    deadline, runs = time.monotonic() + SECONDS_FOR_REPEATS, [measure()]
    while len(runs) < REPEATS and time.monotonic() < deadline:
        runs.append(measure())
    return min(runs, key=lambda run: run.seconds)


def elapsed(seconds: float, mebibytes: float = 0) -> Timing:
    return Timing(seconds, seconds, seconds, mebibytes)


def memory(field: str, process: int | str = "self") -> float:
    """In MiB. `VmRSS` is the memory now, and `VmHWM` its peak."""
    return int(Path(f"/proc/{process}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def forget_peak(process: int | str = "self") -> None:
    Path(f"/proc/{process}/clear_refs").write_text("5")


def command(line: str) -> Measure:
    def once(case: Case) -> Timing:
        case.clear()
        return case.run(line)

    return lambda case: fastest(lambda: once(case))


def call(prepare: Callable[..., Work], *arguments: object) -> Measure:
    """Times the work that `prepare(case, *arguments)` returns, in a process of its own. Jobs may share the result."""
    return cache(lambda case: apart(_time, case, prepare, arguments) or elapsed(math.inf))


def apart(function: Callable[..., object], *arguments: object) -> Any:
    """Calls it in another process. Gives None if that one's alarm goes off."""
    results = FORKS.SimpleQueue()
    process = FORKS.Process(target=_answer, args=(results, function, arguments))
    process.start()
    process.join()
    if process.exitcode == -signal.SIGALRM:
        return None
    return sys.exit(f"{function.__name__}{arguments} failed") if process.exitcode else results.get()


def _answer(results: Any, function: Callable[..., object], arguments: tuple[object, ...]) -> None:
    results.put(function(*arguments))


def _time(case: Case, prepare: Callable[..., Work], arguments: tuple[object, ...]) -> Timing:
    def once() -> Timing:
        case.clear()
        work = prepare(case, *arguments)
        calls = [work] if callable(work) else work
        forget_peak()
        before = memory("VmRSS")
        signal.setitimer(signal.ITIMER_REAL, case.timeout)
        processor_start, start = time.process_time(), time.perf_counter()
        for each in calls:
            each()
        seconds, processor = time.perf_counter() - start, time.process_time() - processor_start
        signal.alarm(0)
        return Timing(seconds / len(calls), seconds, processor / len(calls), max(memory("VmHWM") - before, 0))

    os.chdir(case.folder)
    # The first run pays for lazy imports and thread pools, so a quick one is repeated. Later ones reuse its memory.
    first = once()
    return first if first.work > 1 else replace(fastest(once), mebibytes=first.mebibytes)
