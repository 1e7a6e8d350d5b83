"""Expectations, and processes under a cap on memory and time."""

from __future__ import annotations

import http.client
import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from server import Server

MEGABYTES_CAP = 4_000
START = datetime(2026, 1, 1, tzinfo=UTC)


def moment(hours: float) -> str:
    return (START + timedelta(hours=hours)).isoformat()


@dataclass
class Reply:
    """The status is 0 if no answer came."""

    status: int
    body: bytes
    seconds: float

    def json(self) -> Any:
        return json.loads(self.body)


def ask(server: Server, path: str, body: object = None, method: str | None = None, timeout: float = 30) -> Reply:
    """On a connection of its own. Bytes are sent as they are, and an iterator of them in chunks."""
    payload = body if body is None or isinstance(body, bytes | Iterator) else json.dumps(body).encode()
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=timeout)
    method, started = method or ("GET" if body is None else "POST"), time.monotonic()
    try:
        connection.request(method, path, payload, {"Authorization": f"Bearer {server.key}"})
        response = connection.getresponse()
        return Reply(response.status, response.read(), time.monotonic() - started)
    except (OSError, http.client.HTTPException) as error:
        return Reply(0, repr(error).encode(), time.monotonic() - started)
    finally:
        connection.close()


def processor_seconds(server: Server) -> float:
    """So far. Unlike a wait, this hardly depends on what else the machine is doing."""
    user, system = Path(f"/proc/{server.process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Watchdog:
    """Notes a process's peak memory, and kills it past the cap or the deadline."""

    def __init__(self, process: subprocess.Popen[bytes], seconds: float) -> None:
        self.process, self.deadline, self.megabytes = process, time.monotonic() + seconds, 0.0
        threading.Thread(target=self.watch, daemon=True).start()

    def watch(self) -> None:
        while self.process.poll() is None:
            self.look()
            if self.megabytes > MEGABYTES_CAP or time.monotonic() > self.deadline:
                self.process.kill()
            time.sleep(0.02)

    def look(self) -> float:
        try:
            status = Path(f"/proc/{self.process.pid}/status").read_text()
            self.megabytes = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        except (OSError, IndexError):
            pass  # It has ended, and the last reading stands.
        return self.megabytes


@dataclass
class Trial:
    binary: str
    folder: Path
    failures: list[str] = field(default_factory=list)

    def expect(self, holds: bool, finding: str) -> None:
        print(f"{'ok  ' if holds else 'FAIL'} {finding}", flush=True)
        if not holds:
            self.failures.append(finding)

    @contextmanager
    def server(self, *flags: str, config: str = "", core: int | None = None) -> Iterator[tuple[Server, Watchdog, Path]]:
        """A new server, and its data folder."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            data, file = Path(folder, "data"), Path(folder, "masthead.toml")
            file.write_text(config)
            with Server(self.binary, data, core, "--config", str(file), *flags) as server:
                yield server, Watchdog(server.process, seconds=900), data
