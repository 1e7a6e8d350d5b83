"""Twice the load that the server can serve, and clients that are slow or greedy: each alone, and then all at once.

The server gets one core, and the clients the other.
"""

from __future__ import annotations

import asyncio
import json
import os
import re
import resource
import socket
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field

from server import Server

from stresses.harness import Trial, Watchdog
from stresses.server_limits import ITEMS, MIB, items, padded, visit

# An answer later than PROMPT is of no use to a page, and after PATIENCE seconds a client hangs up.
PROMPT, PATIENCE = 1, 5
SECONDS, MEGABYTES = 12, 1_000
# What a shell or systemd gives by default.
DESCRIPTORS = 1_024
CLOSED, TIMED_OUT = 0, -1
COSTLY = json.dumps(visit(100, {"id": "u", "features": {"age": 30}}, filter={"section": ["s1", "s2"]})).encode()

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Nuisance = Callable[[Server], Coroutine[None, None, None]]


def head(method: str, path: str, length: int = 0, key: str | None = None) -> bytes:
    access = f"Authorization: Bearer {key}\r\n" if key else ""
    return f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{access}Content-Length: {length}\r\n\r\n".encode()


@dataclass
class Caller:
    """Sends one request over and over, on a new connection whenever none is free."""

    port: int
    request: bytes
    keeps_connections: bool = True
    free: list[Stream] = field(default_factory=list)
    answers: list[tuple[int, float]] = field(default_factory=list)

    async def call(self) -> None:
        started, stream = time.monotonic(), None
        try:
            async with asyncio.timeout(PATIENCE):
                stream = self.free.pop() if self.free else await asyncio.open_connection("127.0.0.1", self.port)
                stream[1].write(self.request)
                headers = await stream[0].readuntil(b"\r\n\r\n")
                length = re.search(rb"content-length: (\d+)", headers)
                await stream[0].readexactly(int(length[1]) if length else 0)
            status = int(headers.split()[1])
            if self.keeps_connections and b"connection: close" not in headers:
                self.free.append(stream)
                stream = None
        except TimeoutError:
            status = TIMED_OUT
        except (OSError, asyncio.IncompleteReadError):
            status = CLOSED
        if stream:
            stream[1].transport.abort()
        self.answers.append((status, time.monotonic() - started))

    async def offer(self, rate: float, seconds: float) -> float:
        """On a fixed schedule, whatever the answers. Gives the rate that it managed."""
        started = time.monotonic()
        async with asyncio.TaskGroup() as calls:
            for n in range(int(rate * seconds)):
                if (wait := started + n / rate - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                calls.create_task(self.call())
            offered = int(rate * seconds) / max(seconds, time.monotonic() - started)
        self.hang_up()
        return offered

    def hang_up(self) -> None:
        while self.free:
            self.free.pop()[1].transport.abort()

    def share(self, *statuses: int) -> float:
        """That were answered promptly with one of these."""
        return sum(status in statuses and seconds < PROMPT for status, seconds in self.answers) / len(self.answers)

    def __str__(self) -> str:
        waits = sorted(seconds for _, seconds in self.answers)
        words = {CLOSED: "closed", TIMED_OUT: "timed out"}
        counts = Counter(words.get(status, status) for status, _ in self.answers)
        tally = ", ".join(f"{count:,} x {status}" for status, count in counts.most_common())
        return (
            f"{tally}; median {waits[len(waits) // 2] * 1e3:,.0f} ms, p99 {waits[len(waits) * 99 // 100] * 1e3:,.0f} ms"
        )


def ranker(server: Server) -> Caller:
    return Caller(server.port, head("POST", "/v1/rank", len(COSTLY), server.key) + COSTLY)


async def capacity(server: Server) -> float:
    caller, started = ranker(server), time.monotonic()

    async def keep_calling() -> None:
        while time.monotonic() < started + 3:
            await caller.call()

    await asyncio.gather(*(keep_calling() for _ in range(8)))
    caller.hang_up()
    return sum(status == 200 for status, _ in caller.answers) / (time.monotonic() - started)


async def hold(server: Server, *parts: bytes, drip: bytes = b"") -> None:
    """Sends the parts and then a drip each second, and never reads."""
    loop = asyncio.get_running_loop()
    with socket.socket() as client, suppress(OSError):
        client.setblocking(False)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4_096)
        await loop.sock_connect(client, ("127.0.0.1", server.port))
        for part in parts:
            await loop.sock_sendall(client, part)
        while True:
            await asyncio.sleep(1)
            await loop.sock_sendall(client, drip)


async def many(count: int, server: Server, *parts: bytes, drip: bytes = b"") -> None:
    async with asyncio.TaskGroup() as clients:
        for _ in range(count):
            clients.create_task(hold(server, *parts, drip=drip))
            await asyncio.sleep(0.001)


async def idle_connections(server: Server) -> None:
    await many(DESCRIPTORS + 100, server)


async def slow_headers(server: Server) -> None:
    await many(DESCRIPTORS + 100, server, b"POST /v1/rank HTTP/1.1\r\nX-Slow: ", drip=b"x")


async def slow_bodies(server: Server) -> None:
    """Without a key, and all but the end of the largest that is allowed."""
    await many(900, server, head("POST", "/v1/rank", MIB), b" " * (MIB - 100), drip=b" ")


async def unread_replies(server: Server) -> None:
    await many(200, server, head("GET", "/v1/modules/archive/items", key=server.key) * 3)


async def large_uploads(server: Server) -> None:
    body = padded(items(10_000, text="word " * 600), 32 * MIB)
    await many(40, server, head("POST", "/v1/modules/bulk/items", len(body), server.key), body)


def descriptors(server: Server) -> int:
    try:
        return len(os.listdir(f"/proc/{server.process.pid}/fd"))
    except FileNotFoundError:
        return 0


async def strain(trial: Trial, server: Server, watchdog: Watchdog, load: float, nuisances: list[Nuisance]) -> None:
    rate, at_rest = await capacity(server), descriptors(server)
    company = "all of them" if len(nuisances) > 1 else nuisances[0].__name__ if nuisances else "nothing else"
    name = f"{load:g}x with {company}"
    print(f"it can serve {rate:,.0f} requests a second")
    others = [asyncio.create_task(nuisance(server)) for nuisance in nuisances]
    await asyncio.sleep(2 if others else 0)
    visits, health = ranker(server), Caller(server.port, head("GET", "/healthz"), keeps_connections=False)
    calls = asyncio.gather(visits.offer(load * rate, SECONDS), health.offer(4, SECONDS))
    most_open = 0
    while not calls.done():
        most_open = max(most_open, descriptors(server))
        await asyncio.sleep(0.25)
    for other in others:
        other.cancel()
    await asyncio.gather(*others, return_exceptions=True)

    if server.process.poll() is not None:
        return trial.expect(False, f"{name}: it ended, or was killed, at {watchdog.megabytes:,.0f} MB")

    def expect(holds: bool, finding: str) -> None:
        trial.expect(holds, f"{name}: {finding}")

    offered = calls.result()[0]
    served = visits.share(200) * offered
    expect(offered > 0.95 * load * rate, f"offered {offered:,.0f} a second")
    expect(served > 0.5 * min(offered, rate), f"served {served:,.0f} a second within {PROMPT} s")
    expect(visits.share(200, 429, 503, CLOSED) > 0.99, f"served or shed at once: {visits}")
    expect(health.share(200) > 0.95, f"/healthz: {health}")
    expect(watchdog.look() < MEGABYTES, f"peak memory {watchdog.megabytes:,.0f} MB")
    # The journal needs descriptors too.
    expect(most_open < DESCRIPTORS, f"at most {most_open:,} of {DESCRIPTORS:,} descriptors")

    await asyncio.sleep(PATIENCE)
    after, left_open = ranker(server), descriptors(server) - at_rest
    await after.offer(rate / 4, 2)
    recovery = f"{PATIENCE} s later: {after}; {max(left_open, 0)} descriptors still held"
    expect(after.share(200) == 1 and left_open < 10, recovery)


def run(trial: Trial) -> None:
    cores = os.sched_getaffinity(0)
    server_core, client_core = sorted(cores)[:2]
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    nuisances: list[Nuisance] = [idle_connections, slow_headers, slow_bodies, unread_replies, large_uploads]
    os.sched_setaffinity(0, {client_core})
    for load, chosen in [(2, []), *((0.25, [nuisance]) for nuisance in nuisances), (2, nuisances[::-1])]:
        with trial.server(core=server_core) as (server, watchdog, _):
            resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
            server.call(ITEMS, items(10_000))
            server.call("/v1/modules/archive/items", items(2_000, text="word " * 1_000))
            asyncio.run(strain(trial, server, watchdog, load, chosen))
    os.sched_setaffinity(0, cores)
