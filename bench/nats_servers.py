"""Three NATS servers as child processes, on loopback."""

import json
import subprocess
import urllib.request
from pathlib import Path
from typing import Any, Self

from server import free_port, wait_for_port


class Nats:
    def __init__(self, folder: Path) -> None:
        self.folder, self.children = folder, dict[int, subprocess.Popen[bytes]]()
        self.clients, self.routes, self.monitors = ([free_port() for _ in range(3)] for _ in range(3))
        self.urls = addresses(self.clients)
        for server in range(3):
            self.revive(server)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for server in range(3):
            self.kill(server)

    @property
    def pids(self) -> list[int]:
        return [child.pid for child in self.children.values()]

    def revive(self, server: int) -> None:
        flags = (
            f"-js -sd nats-{server} -n n{server} -a 127.0.0.1 -p {self.clients[server]} -m {self.monitors[server]} "
            f"--cluster_name bench --cluster nats://127.0.0.1:{self.routes[server]} --routes {addresses(self.routes)}"
        )
        self.children[server] = subprocess.Popen(
            ["nats-server", *flags.split()], cwd=self.folder, stderr=subprocess.DEVNULL
        )
        wait_for_port(self.clients[server], self.children[server])

    def kill(self, server: int) -> None:
        self.children[server].kill()
        self.children[server].wait()

    def stream(self) -> Any:
        report = json.load(urllib.request.urlopen(f"http://127.0.0.1:{self.monitors[0]}/jsz?streams=true"))
        return next(own for own in report["account_details"][0]["stream_detail"] if own["name"] == "MASTHEAD")

    def leader(self) -> int:
        return int(self.stream()["cluster"]["leader"][1:])


def addresses(ports: list[int]) -> str:
    return ",".join(f"nats://127.0.0.1:{port}" for port in ports)
