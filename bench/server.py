"""A masthead server as a child process, for the benchmarks."""

from __future__ import annotations

import http.client
import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def pinned(core: int | None, *command: str) -> list[str]:
    return list(command) if core is None else ["taskset", "--cpu-list", str(core), *command]


def wait_for_port(port: int, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.002)
    raise SystemExit(f"{process.args!r} did not start")


@contextmanager
def nginx(folder: Path, directives: str, core: int | None = None) -> Iterator[int]:
    """The port of one worker that answers every request by `directives`, and logs nothing."""
    port, config = free_port(), folder / "nginx.conf"
    config.write_text(f"""
        daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
        http {{
            access_log off; keepalive_requests 1000000000; default_type application/json;
            server {{ listen 127.0.0.1:{port}; location / {{ {directives} }} }}
        }}""")
    with subprocess.Popen(pinned(core, "nginx", "-e", "stderr", "-c", str(config))) as process:
        try:
            wait_for_port(port, process)
            yield port
        finally:
            process.terminate()


class Server:
    """Runs on one core, if it is given one, with default settings."""

    def __init__(self, binary: str, data: Path, core: int | None, *flags: str, key: str | None = None) -> None:
        self.port, self.key = free_port(), key or secrets.token_hex(16)
        command = pinned(core, binary, "serve", "--data", str(data), "--listen", f"127.0.0.1:{self.port}", *flags)
        started = time.monotonic()
        self.process = subprocess.Popen(command, env=os.environ | {"MASTHEAD_ADMIN_KEY": self.key})
        wait_for_port(self.port, self.process)
        self.connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        self.fetch("/readyz")
        self.seconds_to_start = time.monotonic() - started

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def fetch(self, path: str, body: object = None) -> bytes:
        method, payload = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        self.connection.request(method, path, payload, {"Authorization": f"Bearer {self.key}"})
        response = self.connection.getresponse()
        reply = response.read()
        if response.status >= http.HTTPStatus.MULTIPLE_CHOICES:
            raise SystemExit(f"{path}: {response.status} {reply!r}")
        return reply

    def call(self, path: str, body: object = None) -> Any:
        return json.loads(self.fetch(path, body))

    def metric(self, name: str) -> float:
        lines = self.fetch("/metrics").decode().splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"masthead_{name} "))

    def megabytes(self, field: str) -> float:
        """`VmRSS` is the memory now, and `VmHWM` its peak."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith(f"{field}:"))
