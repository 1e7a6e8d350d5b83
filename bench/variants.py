#!/usr/bin/env python3
"""Replay real headline tests through a server, and count the clicks lost against always showing the best headline.

    bench/variants.py target/release/masthead upworthy.csv

The table has a row a variant: test, headline, image, impressions and clicks. Ours is from the Upworthy Research Archive
(Matias, Munger, Aubin Le Quere and Ebersole, 2021; CC BY 4.0). A variant's observed click rate is taken as its true one,
and each test gets its own number of impressions, in equal batches a minute apart. Readers are simulated from those rates.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import random
import re
import socket
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean

from server import Server

# Each module runs one test at a time, and one request serves them all.
MODULES = 20
REQUESTS_IN_FLIGHT = 32
VARIANT = re.compile(rb'"variant":"(\d+)"')
VISIT = re.compile(rb'"visit":"([^"]+)"')


@dataclass
class Test:
    name: str
    variants: list[dict[str, str]] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)
    impressions: int = 0
    lost: float = 0


def read_tests(path: Path) -> list[Test]:
    tests: dict[str, Test] = {}
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            test = tests.setdefault(row["test"], Test(row["test"]))
            test.variants.append({"id": str(len(test.rates)), "title": row["headline"], "image": row["image"]})
            test.rates.append(int(row["clicks"]) / int(row["impressions"]))
            test.impressions += int(row["impressions"])
    return list(tests.values())


def rank(server: Server, connection: socket.socket, modules: list[int], visits: int) -> Iterator[bytes]:
    """The replies to so many anonymous visits. Requests are pipelined, or Python would be most of the time."""
    body = json.dumps({"modules": [{"id": str(module), "slots": 1} for module in modules]})
    head = f"POST /v1/rank HTTP/1.1\r\nAuthorization: Bearer {server.key}\r\nContent-Length: {len(body)}\r\n\r\n"
    with connection.makefile("rb") as replies:
        for sent in range(0, visits, REQUESTS_IN_FLIGHT):
            count = min(REQUESTS_IN_FLIGHT, visits - sent)
            connection.sendall((head + body).encode() * count)
            for _ in range(count):
                headers = b"".join(iter(replies.readline, b"\r\n"))
                yield replies.read(int(headers.split(b"content-length:")[1].split()[0]))


def run_together(server: Server, tests: list[Test], start: datetime, batches: int, rng: random.Random) -> None:
    for module, test in enumerate(tests):
        ends = (start + timedelta(minutes=batches)).isoformat()
        server.call(f"/v1/modules/{module}/items", [{"id": test.name, "variants": test.variants, "ends": ends}])
    best = [max(test.rates) for test in tests]
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        for batch in range(batches):
            due = [test.impressions * (batch + 1) // batches - test.impressions * batch // batches for test in tests]
            clicks, served = [], 0
            for visits in sorted(set(due)):
                modules = [module for module, count in enumerate(due) if count >= visits]
                for reply in rank(server, connection, modules, visits - served):
                    for module, variant in zip(modules, VARIANT.findall(reply), strict=True):
                        test = tests[module]
                        rate = test.rates[int(variant)]
                        test.lost += best[module] - rate
                        if rng.random() < rate:
                            visit = VISIT.findall(reply)[0].decode()
                            clicks.append({"visit": visit, "type": "click", "module": str(module), "item": test.name})
                served = visits
            for first in range(0, len(clicks), 500):
                server.call("/v1/events", clicks[first : first + 500])
            server.call("/v1/clock", {"time": (start + timedelta(minutes=batch + 1)).isoformat()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("table", type=Path)
    parser.add_argument("--batches", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use only every Nth test")
    arguments = parser.parse_args()
    tests, rng = read_tests(arguments.table)[:: arguments.every], random.Random(arguments.seed)
    flags = ["--clock", "manual", "--seed", str(arguments.seed)]
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(arguments.binary, Path(folder), min(os.sched_getaffinity(0)), *flags) as server,
    ):
        start = datetime(2026, 1, 1, tzinfo=UTC)
        server.call("/v1/clock", {"time": start.isoformat()})
        for first in range(0, len(tests), MODULES):
            run_together(server, tests[first : first + MODULES], start, arguments.batches, rng)
            start += timedelta(minutes=arguments.batches)
    even = sum(test.impressions * (max(test.rates) - fmean(test.rates)) for test in tests)
    lost = sum(test.lost for test in tests)
    print(f"{len(tests):,} tests: an even split loses {even:,.0f} clicks, and Masthead {lost / even:.3f} of that")


if __name__ == "__main__":
    main()
