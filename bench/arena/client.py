"""Masthead as a player, through its HTTP API alone."""

from __future__ import annotations

import http.client
import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
from world import Ints, Outcome, Step, World


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    connection: http.client.HTTPConnection
    key: str

    def call(self, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        payload = None if body is None else json.dumps(body).encode()
        self.connection.request("GET" if body is None else "POST", path, payload, headers)
        response = self.connection.getresponse()
        text = response.read()
        if response.status >= 300:
            raise http.client.HTTPException(f"{path}: {response.status} {text[:300]!r}")
        return json.loads(text) if text and "json" in response.getheader("Content-Type", "") else None

    def wait_until_ready(self) -> None:
        for _ in range(600):
            try:
                self.call("/readyz")
                return
            except (OSError, http.client.HTTPException):
                if self.process.poll() is not None:
                    break
                self.connection.close()
                time.sleep(0.05)
        raise SystemExit("the server did not become ready")


@contextmanager
def serve(binary: str, *flags: str, data: str | None = None, key: str | None = None) -> Iterator[Server]:
    """Run `masthead serve` on a free loopback port, by default in a fresh data folder."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    key = key or secrets.token_hex(16)
    with tempfile.TemporaryDirectory() as scratch:
        process = subprocess.Popen(
            [binary, "serve", "--data", data or scratch, "--listen", f"127.0.0.1:{port}", *flags],
            env=os.environ | {"MASTHEAD_ADMIN_KEY": key},
            stdout=subprocess.DEVNULL,
        )
        try:
            server = Server(process, http.client.HTTPConnection("127.0.0.1", port, timeout=60), key)
            server.wait_until_ready()
            yield server
        finally:
            process.kill()
            process.wait()


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(np.ceil(seconds), UTC).isoformat()


class Masthead:
    def __init__(self, world: World, server: Server) -> None:
        self.world, self.call = world, server.call
        self.published: set[int] = set()

    def rank(self, step: Step) -> Ints:
        world = self.world
        self.call("/v1/clock", {"time": stamp(step.time)})
        if fresh := [i for i in step.pool.tolist() if i not in self.published]:
            self.call(
                "/v1/modules/front/items",
                [
                    {"id": str(i), "features": world.item_features[i], "ends": stamp(world.ends[i])}
                    | ({"title": world.titles[i]} if world.titles[i] else {})
                    for i in fresh
                ],
            )
            self.published.update(fresh)
        replies = [
            self.call(
                "/v1/rank",
                {"modules": [{"id": "front", "slots": world.spec.slots}]}
                | ({"user": {"id": f"r{r}", "features": world.reader_features[r]}} if world.known[r] else {}),
            )
            for r in step.readers
        ]
        self.visits = [reply["visit"] for reply in replies]
        return np.array([[int(item["id"]) for item in reply["modules"][0]["items"]] for reply in replies])

    def learn(self, step: Step, slates: Ints, outcome: Outcome) -> None:
        events = [
            {"visit": self.visits[v], "type": "click", "module": "front", "item": str(slates[v, slot])}
            for v, slot in np.argwhere(outcome.clicked)
        ]
        events += [{"visit": self.visits[v], "type": "click_other"} for v in np.flatnonzero(outcome.elsewhere)]
        if events and (reply := self.call("/v1/events", events))["accepted"] != len(events):
            raise SystemExit(f"events were refused: {reply}")
