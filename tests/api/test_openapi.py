"""Schemathesis, against a running server and its OpenAPI document.

MASTHEAD names the binary. MASTHEAD_EXAMPLES, the random cases for each call, makes a run deeper.
"""

import itertools
import json
import os
import re
import subprocess
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import hypothesis
import pytest
import schemathesis
from schemathesis.specs.openapi.checks import (
    allow_header_conformance,
    negative_data_rejection,
    positive_data_acceptance,
)

DOCUMENT = Path(__file__).parents[2] / "crates/server/src/assets/openapi.json"
EXAMPLES = int(os.environ.get("MASTHEAD_EXAMPLES", "10"))
KEY = {"Authorization": "Bearer the-admin-key"}
CONFIG = """
[buckets.trial]
share = 0.3
policy = "emp-kmeans"
"""
FEED = b'<rss version="2.0"><channel><item><link>/f1</link><title>From a feed</title></item></channel></rss>'

# Reasons to refuse a request that fits the document, which a schema cannot state.
BEYOND_A_SCHEMA = [
    # They depend on what the server holds.
    "there is no module",
    "there is no item",
    # They depend on another field.
    "is before the start",
    "must be after",
    "repeats the id of",
    "the limit is 256 values in conditions",
    "takes an `id` or a `token`, not both",
    r"candidates\[\d+\]: (must not be empty|is \d+ bytes long)",
    "give `each`, `items` or both",
    "give `item` or `items`",
    # The text has a grammar of its own.
    "is not a length of time",
    "is not a time zone",
    # A schema counts characters, and to it 4.0 is an integer.
    "the body is past the limit",
    r"bytes long, and the limit is 512",
    r"floating point `\d+\.0`",
]

schema = schemathesis.openapi.from_path(DOCUMENT)


class FeedAndWebhook(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Length", str(len(FEED)))
        self.end_headers()
        self.wfile.write(FEED)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def mock_urls():
    """Endless addresses of one mock, since a module's feeds must differ."""
    with ThreadingHTTPServer(("127.0.0.1", 0), FeedAndWebhook) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        yield (f"http://127.0.0.1:{mock.server_port}/{n}" for n in itertools.count())
        mock.shutdown()


@pytest.fixture
def server(tmp_path, mock_urls):
    """The address of a server with something behind every path, and a visit's token. No two operations share one."""
    (tmp_path / "masthead.toml").write_text(CONFIG)
    command = [os.path.abspath(os.environ["MASTHEAD"]), "serve", "--listen", "127.0.0.1:0", "--data", "data"]
    command += ["--config", "masthead.toml", "--clock", "manual", "--seed", "1"]
    environment = os.environ | {"MASTHEAD_ADMIN_KEY": "the-admin-key"}
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = process.stdout.readline().split()[-1]
            yield address, fill(address, mock_urls)
            assert process.poll() is None, "the server ended"
        finally:
            process.kill()


def fill(address, mock_urls):
    """Gives the token of a visit."""

    def call(method, path, body):
        request = urllib.request.Request(address + path, json.dumps(body).encode(), KEY, method=method)
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)

    call("POST", "/v1/clock", {"time": "2026-01-02T05:00:00Z"})
    items = [{"id": f"a{n}", "title": f"Story {n}", "url": f"/a{n}", "features": {"section": n % 2}} for n in range(6)]
    items[1]["variants"] = [{"id": "plain"}, {"id": "question", "title": "Why?"}]
    call("POST", "/v1/modules/front/items", items)
    call("PATCH", "/v1/modules/front", {"feeds": [{"url": next(mock_urls), "private": True}]})
    call("PATCH", "/v1/site", {"webhook": next(mock_urls)})
    call("POST", "/v1/rules", {"type": "pin", "module": "front", "item": "a1", "slot": 1})
    call("POST", "/v1/keys", {"name": "known", "role": "serving"})
    for age in range(20, 30):
        user = {"id": f"u{age}", "features": {"age": age}}
        visit = call("POST", "/v1/rank", {"modules": [{"id": "front", "slots": 3}], "user": user})["visit"]
        event = {"visit": visit, "module": "front", "item": "a1"}
        seconds = {"type": "outcome", "name": "seconds", "value": age}
        call("POST", "/v1/events", [event | {"type": "click"}, event | seconds])
    call("POST", "/v1/clock", {"time": "2026-01-02T05:30:00Z"})
    return visit


def with_mock_urls(value, urls, is_url=False):
    """A string in a list is replaced too, in case the server reads the list as an object's fields in order."""
    match value:
        case dict():
            return {name: with_mock_urls(own, urls, name in ("url", "webhook")) for name, own in value.items()}
        case list():
            return [with_mock_urls(own, urls, True) for own in value]
        case str() if is_url:
            return next(urls)
        case bytes():
            return b"\xff" + value
    return value


def aim(case, visit):
    """Swaps generated names for ones that exist, so that the call gets past looking them up."""
    known = {"module": "front", "name": "kmeans" if "/models/" in case.path else "known"}
    known["id"] = 1 if "/rules/" in case.path else "a1"
    case.path_parameters = {name: known[name] for name in case.path_parameters}
    match case.path, case.body:
        case "/v1/rank", {"modules": [first, *_]}:
            first["id"] = "front"
            case.body["modules"] = [first]
        case "/v1/events", list(events):
            for event in events:
                event |= {"visit": visit, "module": "front", "item": "a1"}
        case "/v1/rules" | "/v1/rules/price", dict(rule):
            known = {"module": "front", "item": "a2", "age": "36h", "half_life": "1h"}
            rule |= {name: own for name, own in known.items() if rule.get(name)}


def inapplicable_checks(case, response):
    if response.status_code in (400, 413) and any(re.search(reason, response.text) for reason in BEYOND_A_SCHEMA):
        return [positive_data_acceptance]
    # Each event is judged alone, so a bad one is refused within a 200.
    if case.path == "/v1/events" and response.status_code == 200 and response.json()["rejected"]:
        return [negative_data_rejection]
    # An id may hold slashes, so such a path does take DELETE as well, for the item `a1/related`.
    if case.path.startswith("/v1/modules/{module}/items/{id}/") and response.status_code == 405:
        return [allow_header_conformance]
    return []


def send(case, address, mock_urls):
    # The server contacts these addresses, so it must never be given a generated one.
    if case.path in ("/v1/site", "/v1/modules/{module}"):
        case.body = with_mock_urls(case.body, mock_urls)
    response = case.call(base_url=address, headers=KEY)
    case.validate_response(response, excluded_checks=inapplicable_checks(case, response))


@schema.parametrize()
@hypothesis.settings(
    max_examples=EXAMPLES,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
def test_call_keeps_to_the_document(case, server, mock_urls):
    address, visit = server
    send(case, address, mock_urls)
    if case.meta.generation.mode.is_positive and (case.path_parameters or case.body):
        aim(case, visit)
        send(case, address, mock_urls)
