#!/usr/bin/env python3
"""Time /v1/rank beside nginx and Vowpal Wabbit, and watch memory, restart time and the console over ten million visits.

    bench/serve.py target/release/masthead [rate] [peer] [rules] [soak]

Needs Linux, two cores, wrk, nginx, the vowpalwabbit package and what `./test` installs.
The server gets one core, and wrk and this script the other.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

from server import Server, nginx, pinned

SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
VISIT = {"modules": [{"id": "front", "slots": 4}], "user": {"id": "watcher"}}
RULES: list[dict[str, object]] = [
    {"type": "pin", "module": "front", "item": "story-12", "slot": 2},
    {"type": "pull", "item": "story-13"},
    {"type": "pull", "item": "story-24"},
    {"type": "boost", "item": "story-15", "factor": 2},
    {"type": "minimum", "item": "story-16", "share": 0.1},
    {"type": "max_age", "age": "36h"},
    {"type": "at_most", "count": 1, "each": "section"},
    {"type": "target", "items": {"section": "s7"}, "users": {"age": {"above": 30}}},
    {"type": "hide_read"},
    {"type": "exempt", "item": "story-18"},
]
STORIES_PAGE = ["session", "site", "rules?module=front"] + [
    f"modules/front{part}" for part in ("", "/items", "/overview", "/report")
]
ROUNDS, SECONDS, CONNECTIONS = 5, 8, 64


def items(count: int) -> list[dict[str, object]]:
    title = "The headline of story number {}, of a usual length"
    return [
        {"id": f"story-{n}", "title": title.format(n), "url": f"/news/story-{n}", "features": {"section": f"s{n % 10}"}}
        for n in range(10, 10 + count)
    ]


@dataclass
class Load:
    rate: float
    p99_ms: float
    errors: int


def load(
    port: int,
    key: str,
    users: str,
    connections: int,
    meanwhile: Callable[[], None] = lambda: None,
    seconds: int = SECONDS,
) -> Load:
    script = str(Path(__file__).with_name("rank.lua"))
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "-s", script]
    command = pinned(LOAD_CORE, "wrk", *options, f"http://127.0.0.1:{port}", "--", key, users)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as wrk:
        while wrk.poll() is None:
            time.sleep(0.25)
            meanwhile()
        result = Load(**json.loads(wrk.communicate()[0].splitlines()[-1]))
    if result.errors:
        raise SystemExit(f"{result.errors} requests failed")
    return result


class Watcher:
    """A reader who clicks during the load, and notes how far behind the learner is."""

    def __init__(self, server: Server) -> None:
        self.server, self.worst_lag = server, 0.0

    def __call__(self) -> None:
        reply = self.server.call("/v1/rank", VISIT)
        item = reply["modules"][0]["items"][0]["id"]
        self.server.call("/v1/events", [{"visit": reply["visit"], "type": "click", "module": "front", "item": item}])
        lags = (self.server.metric("learner_lag_seconds"), self.server.metric("snapshot_age_seconds"))
        self.worst_lag = max(self.worst_lag, *lags)


def check_all_was_learnt(server: Server) -> None:
    if server.metric("dropped_visits_total") or server.call("/v1/alarms"):
        raise SystemExit("the server dropped visits or raised an alarm, so it did not do the whole job")


@contextmanager
def warmed_up(binary: str, data: Path, pool: int) -> Iterator[Server]:
    """A server whose users have clicked over a few five-minute steps, so that every part of `auto` is at work."""
    with Server(binary, data, SERVER_CORE, "--clock", "manual") as server:
        for minutes in (15, 10, 5):
            server.call("/v1/clock", {"time": (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()})
            server.call("/v1/modules/front/items", items(pool))
            load(server.port, server.key, "clicking", CONNECTIONS, seconds=3)
    with Server(binary, data, SERVER_CORE) as server:
        # These readers have no real tastes, so few are given any that are large enough to be named.
        users = (
            {"age": 14 + at, "gender": "male", "f4": f"v{at}", "f5": f"v{at}", "f6": at / 50} for at in range(1, 51)
        )
        asks = (
            {"modules": [{"id": "front", "slots": 40}], "user": {"features": own}, "explain": True} for own in users
        )
        if not any(b'"tastes"' in server.fetch("/v1/rank", ask) for ask in asks):
            raise SystemExit("the server is not personalising, so it would not do the whole job")
        yield server


def vowpal_wabbit(folder: Path, pool: int) -> float:
    """Slates a second from a file, with a model that crosses users' features with items', and no learning."""

    def visits(count: int, labelled: bool) -> str:
        rng, lines = random.Random(1), []
        for _ in range(count):
            lines.append("ccb shared |User " + " ".join(f"f{name}={rng.randrange(50)}" for name in range(15)))
            lines += [f"ccb action |Item story-{n} s{n % 10}" for n in range(pool)]
            for slot, item in enumerate(rng.sample(range(pool), 4)):
                label = f"{item}:{-(rng.random() < 0.05)}:{1 / pool}" if labelled else ""
                lines.append(f"ccb slot {label} |Slot s{slot}")
            lines.append("")
        return "\n".join(lines) + "\n"

    def seconds(count: int, labelled: bool, *options: str) -> float:
        (folder / "visits").write_text(visits(count, labelled))
        command = [sys.executable, "-m", "vowpalwabbit", "--quiet", "-d", str(folder / "visits"), *options]
        started = time.perf_counter()
        subprocess.run(pinned(SERVER_CORE, *command), check=True)
        return time.perf_counter() - started

    model, count = str(folder / "model"), 400_000 // pool
    seconds(200, True, "--ccb_explore_adf", "-q", "UI", "-f", model)
    # Starting Python and loading the model are left out.
    return count / (seconds(count + 1, False, "-t", "-i", model) - seconds(1, False, "-t", "-i", model))


def peer(binary: str, folder: Path) -> None:
    for pool in (40, 500):
        with warmed_up(binary, folder / f"data-{pool}", pool) as server:
            ours = median(
                load(server.port, server.key, "rotating", CONNECTIONS, Watcher(server)).rate for _ in range(3)
            )
            check_all_was_learnt(server)
        theirs = vowpal_wabbit(folder, pool)
        print(f"{pool} items: {ours:,.0f} slates a second, {ours / theirs:.1f}x Vowpal Wabbit's {theirs:,.0f}")


def rate(binary: str, folder: Path) -> None:
    with warmed_up(binary, folder / "data", 40) as server:
        watcher, reply = Watcher(server), server.fetch("/v1/rank", VISIT)
        with nginx(folder, f"return 200 '{reply.decode()}';", SERVER_CORE) as port:
            rounds = [
                (
                    load(port, server.key, "rotating", CONNECTIONS).rate,
                    load(server.port, server.key, "rotating", CONNECTIONS, watcher).rate,
                )
                for _ in range(ROUNDS)
            ]
        theirs, ours = (median(rates) for rates in zip(*rounds, strict=True))
        shares = sorted(mine / other for other, mine in rounds)
        print(f"nginx, for a fixed reply of {len(reply)} bytes: {theirs:,.0f} requests a second")
        print(f"masthead: {ours:,.0f}, or {median(shares):.0%} of nginx ({shares[0]:.0%} to {shares[-1]:.0%})")
        print(f"the learner's worst lag: {watcher.worst_lag:.2f} s")

        # wrk has no set rate, so connections that pause between requests are added until they reach half the load.
        connections = CONNECTIONS // 4
        while (half := load(server.port, server.key, "paced", connections, watcher)).rate < ours / 2:
            connections = int(connections * ours / 2 / half.rate * 1.03) + 1
        print(f"at {half.rate:,.0f} requests a second over {connections} connections: p99 {half.p99_ms:.2f} ms")
        check_all_was_learnt(server)


def rules(binary: str, folder: Path) -> None:
    with warmed_up(binary, folder / "data", 40) as server:
        rounds = []
        # Short rounds in turn, as the machine's own speed wanders by more than the rules cost.
        for _ in range(4 * ROUNDS):
            free = load(server.port, server.key, "rotating", CONNECTIONS, Watcher(server), seconds=2).rate
            added = [server.call("/v1/rules", rule)["id"] for rule in RULES]
            rounds.append(
                1 - load(server.port, server.key, "rotating", CONNECTIONS, Watcher(server), seconds=2).rate / free
            )
            for rule in added:
                server.call(f"/v1/rules/{rule}/undo", {})
        check_all_was_learnt(server)
    print(f"{len(RULES)} rules cost {median(rounds):.0%} of the rate ({min(rounds):.0%} to {max(rounds):.0%})")


def console(server: Server) -> None:
    """Times its pages, and ranking while the calls of its busiest page are made ten times as often as it makes them."""
    script = [str(Path(__file__).with_name("console.js")), f"http://127.0.0.1:{server.port}", server.key]
    subprocess.run(["taskset", "--cpu-list", f"{SERVER_CORE},{LOAD_CORE}", "node", *script], check=True)
    turns = itertools.count()

    def refresh() -> None:
        for call in STORIES_PAGE if next(turns) % 2 else []:
            server.fetch(f"/v1/{call}")

    def rate_while(meanwhile: Callable[[], None]) -> float:
        return load(server.port, server.key, "rotating", CONNECTIONS, meanwhile, seconds=2).rate

    costs = [1 - rate_while(refresh) / rate_while(lambda: None) for _ in range(3 * ROUNDS)]
    print(f"ten open consoles cost {median(costs):.1%} of the rate ({min(costs):.0%} to {max(costs):.0%})")


def soak(binary: str, folder: Path, visits: int = 10_000_000) -> None:
    data = folder / "data"
    with Server(binary, data, SERVER_CORE) as server:
        server.call("/v1/modules/front/items", items(40))
        watcher = Watcher(server)
        while (report := server.call("/v1/modules/front/report"))["visits"] < visits:
            print(f"{report['visits']:>12,} visits, {report['clicks']:>8,} clicks: {server.megabytes('VmRSS'):.0f} MB")
            load(server.port, server.key, "new", CONNECTIONS, watcher)
        check_all_was_learnt(server)
        disk = sum(file.stat().st_size for file in data.iterdir()) / report["visits"]
        print(f"peak memory {server.megabytes('VmHWM'):.0f} MB; worst lag {watcher.worst_lag:.2f} s")
        print(f"{disk:.0f} bytes of disk a visit")
    with Server(binary, data, SERVER_CORE) as server:
        kept = server.call("/v1/modules/front/report")["visits"]
        print(f"ready {server.seconds_to_start:.2f} s after kill -9, with {kept:,} of {report['visits']:,} visits")
        console(server)
    for name in ("log.parquet", "log.csv"):
        started = time.monotonic()
        export = subprocess.Popen([binary, "export", "--data", str(data), "--out", str(folder / name)])
        os.sched_setaffinity(export.pid, {SERVER_CORE, LOAD_CORE})
        peak = os.wait4(export.pid, 0)[2].ru_maxrss * 1024 / 1e6
        print(f"export to {name}: {time.monotonic() - started:.1f} s, peak memory {peak:.0f} MB")
        (folder / name).unlink()


def main() -> None:
    parts: dict[str, Callable[[str, Path], None]] = {"rate": rate, "peer": peer, "rules": rules, "soak": soak}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("parts", nargs="*", metavar="PART", help="rate, peer, rules or soak; by default all")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {LOAD_CORE})
    for part in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](arguments.binary, Path(folder))


if __name__ == "__main__":
    main()
