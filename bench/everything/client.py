"""An HTTP client that costs little beside the server's own work."""

import json
import socket
from collections.abc import Iterable
from typing import Any


class Client:
    def __init__(self, port: int, key: str, timeout: float) -> None:
        self.key, self.socket = key, socket.create_connection(("127.0.0.1", port), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.socket.makefile("rb")

    def encode(self, method: str, path: str, body: object = None) -> bytes:
        payload = b"" if body is None else json.dumps(body).encode()
        headers = f"Host: 127.0.0.1\r\nAuthorization: Bearer {self.key}\r\nContent-Type: application/json"
        if path == "/v1/session" and method != "GET":
            headers += "\r\nX-Masthead-Console: 1"
        return f"{method} {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(payload)}\r\n\r\n".encode() + payload

    def exchange(self, request: bytes) -> bytes:
        self.socket.sendall(request)
        return self._reply()

    def call(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.exchange(self.encode(method, path, body)) or "null")

    def pipeline(self, path: str, bodies: Iterable[object]) -> list[bytes]:
        """Posts them all before reading any reply, so they must be few enough for the socket's buffers."""
        requests = [self.encode("POST", path, body) for body in bodies]
        self.socket.sendall(b"".join(requests))
        return [self._reply() for _ in requests]

    def _reply(self) -> bytes:
        status, length = self.replies.readline(), 0
        while line := self.replies.readline().rstrip().lower():
            if line.startswith(b"content-length:"):
                length = int(line[15:])
            elif line.startswith(b"transfer-encoding:"):
                raise SystemExit("this client cannot read a reply in chunks")
        body = self.replies.read(length)
        if not status.startswith(b"HTTP/1.1 2"):
            raise SystemExit(f"the server answered {status!r}: {body!r}")
        return body
