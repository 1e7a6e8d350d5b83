"""Three nodes on three NATS servers: faults under load, how soon a change shows, and what a visit costs.

    python bench/cluster.py target/release/masthead [faults] [delay] [costs]

Needs Linux, nats-server and wrk. Everything runs on loopback, and the traffic is simulated.
"""

import argparse
import http.client
import itertools
import json
import os
import random
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from nats_servers import Nats
from serve import items, load
from server import Server

KEY = "the-key-of-this-benchmark"
RANK = {"modules": [{"id": "front", "slots": 4}]}


class Cluster:
    def __init__(self, binary: str, folder: Path, nats: Nats, *flags: str) -> None:
        self.binary, self.folder, self.nats, self.flags = binary, folder, nats, flags
        self.nodes = [self.start(at) for at in range(3)]
        self.nodes[0].call("/v1/modules/front/items", items(40))
        time.sleep(1)

    def start(self, at: int) -> Server:
        flags = (flag.format(at + 1) for flag in self.flags)
        return Server(self.binary, self.folder / f"node-{at}", None, "--nats", self.nats.urls, *flags, key=KEY)

    def totals(self) -> list[tuple[int, int]]:
        reports = (post(node, "/v1/modules/front/report")[1] for node in self.nodes)
        return [(report["visits"], report["clicks"]) for report in reports]


@contextmanager
def running(binary: str, *flags: str) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as name, Nats(Path(name)) as nats:
        cluster = Cluster(binary, Path(name), nats, *flags)
        try:
            yield cluster
        finally:
            for node in cluster.nodes:
                node.__exit__()


def post(node: Server, path: str, body: object = None) -> tuple[int, Any]:
    """The status is 0 if the node is not there."""
    connection = http.client.HTTPConnection("127.0.0.1", node.port, timeout=30)
    try:
        method, payload = ("GET", None) if body is None else ("POST", json.dumps(body))
        connection.request(method, path, payload, {"Authorization": f"Bearer {KEY}"})
        response = connection.getresponse()
        return response.status, json.loads(response.read())
    except (OSError, http.client.HTTPException):
        return 0, None
    finally:
        connection.close()


def click_on(visit: Any) -> list[dict[str, str]]:
    return [
        {"visit": visit["visit"], "type": "click", "module": "front", "item": visit["modules"][0]["items"][0]["id"]}
    ]


def faults(binary: str) -> None:
    """Clicks go to any node, and are sent again until one answers. In the end each is sent once more."""
    with running(binary, "--users", "{}/3") as cluster:
        living, stop, unsent, sent = [0, 1, 2], threading.Event(), list[Any](), list[Any]()
        counts = [Counter[str]() for _ in range(4)]
        answered: list[float] = []

        def visit(count: Counter[str]) -> None:
            while not stop.is_set():
                at = random.choice(living)
                status, reply = post(
                    cluster.nodes[at], "/v1/rank", RANK | {"user": {"id": str(random.randrange(9_999))}}
                )
                count["visits" if status == 200 else "failed" if at in living else "cut off"] += 1
                count["stale"] += status == 200 and "stale" in reply
                if status == 200 and random.random() < 0.1:
                    unsent.append(click_on(reply)[0])

        def click() -> None:
            while unsent or not stop.is_set():
                batch = unsent[:200]
                if batch and post(cluster.nodes[random.choice(living)], "/v1/events", batch)[0] == 200:
                    del unsent[: len(batch)]
                    sent.extend(batch)
                    answered.append(time.monotonic())
                time.sleep(0.02)

        threads = [threading.Thread(target=visit, args=[count]) for count in counts]
        clicker = threading.Thread(target=click)
        for thread in [*threads, clicker]:
            thread.start()

        def suffer(fault: str, seconds: float) -> None:
            start = time.monotonic()
            time.sleep(seconds)
            times = [start, *(at for at in answered if at > start), time.monotonic()]
            print(
                f"{fault}: events waited at most {max(b - a for a, b in itertools.pairwise(times)):.1f} s", flush=True
            )

        suffer("No fault", 5)
        living.remove(2)
        cluster.nodes[2].__exit__()
        suffer("A node killed", 8)
        cluster.nats.kill(leader := cluster.nats.leader())
        suffer("The stream's leader killed", 25)
        cluster.nats.revive(leader)
        suffer("It is back", 8)
        for server in range(3):
            cluster.nats.kill(server)
        time.sleep(30)
        for server in range(3):
            cluster.nats.revive(server)
        suffer("NATS back after 30 s", 25)
        cluster.nodes[2] = cluster.start(2)
        living.append(2)
        suffer("The node back", 5)
        stop.set()
        for thread in threads:
            thread.join()
        clicker.join()

        batches = (sent[first : first + 500] for first in range(0, len(sent), 500))
        lost = sum(post(cluster.nodes[2], "/v1/events", batch)[1]["accepted"] for batch in batches)
        time.sleep(2)
        print(f"Ranking: {dict(sum(counts, Counter()))}")
        print(
            f"{len(sent)} clicks were answered, and {lost} were lost. Each node's visits and clicks: {cluster.totals()}"
        )


def delay(binary: str) -> None:
    with running(binary) as cluster:
        one, other, _ = cluster.nodes
        clicks, pulls = [], []
        for count in range(1, 31):
            visit = one.call("/v1/rank", RANK)
            start = time.monotonic()
            one.call("/v1/events", click_on(visit))
            while other.call("/v1/modules/front/report")["clicks"] < count:
                pass
            clicks.append(time.monotonic() - start)
            start, item = time.monotonic(), click_on(visit)[0]["item"]
            one.call("/v1/rules", {"type": "pull", "item": item})
            while other.call("/v1/rank", {"modules": [{"id": "front", "slots": 1, "candidates": [item]}]})["modules"][
                0
            ]["items"]:
                pass
            pulls.append(time.monotonic() - start)
        for name, times in {"click": clicks, "pull": pulls}.items():
            print(f"A {name} showed on another node in {median(times):.3f} s, and at worst {max(times):.3f} s")


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def costs(binary: str) -> None:
    """One node takes all the requests, so the others show the cost of following alone."""
    for flags in [(), ("--users", "{}/3")]:
        with running(binary, *flags) as cluster:
            processes = [node.process.pid for node in cluster.nodes] + cluster.nats.pids
            before = [processor_seconds(pid) for pid in processes]
            rate = load(cluster.nodes[0].port, KEY, "new", 64, seconds=15).rate
            time.sleep(3)
            visits = cluster.totals()[0][0]
            each = [
                1e6 * (processor_seconds(pid) - start) / visits for pid, start in zip(processes, before, strict=True)
            ]
            print(
                f"{' '.join(flags) or 'All users'}: {rate:,.0f} visits a second. Processor microseconds a visit: "
                f"{each[0]:.1f} on the node that ranks, {median(each[1:3]):.1f} on each other, {max(each[3:]):.1f} on the "
                f"busiest NATS server. The stream has {cluster.nats.stream()['state']['bytes'] / visits:.0f} bytes a visit."
            )


if __name__ == "__main__":
    parts = {"faults": faults, "delay": delay, "costs": costs}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default all")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments.binary)
