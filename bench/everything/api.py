"""Every operation of the OpenAPI document, one request at a time."""

import itertools
import json
import math
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import Any
from xml.etree import ElementTree

from server import Server, nginx
from timing import Timing

from everything import inputs
from everything.client import Client
from everything.jobs import Case, Job, Peer, Table, Work, call, elapsed, forget_peak, memory

DOCUMENT = json.loads((Path(__file__).parents[2] / "crates/server/src/assets/openapi.json").read_text())
ROUTES = {
    operation["operationId"]: (method.upper(), path)
    for path, methods in DOCUMENT["paths"].items()
    for method, operation in methods.items()
    if method != "parameters"
}
TURNS, SECONDS = 21, 0.7
PASSWORD = "a password of usual length"
CONFIG = """
models.trained.file = "front.model"
policies.personal.trained = "trained"
policies.shaped.shaping.outcome = "seconds"
buckets.personal = { share = 0.1, policy = "personal" }
buckets.shaped.share = 0.1
"""
# A POST gets the file too, and a feed is never answered as unchanged.
FILES = "root {}; error_page 405 =200 $uri; etag off; if_modified_since off; client_max_body_size 0;"


@dataclass
class Ask:
    """A request's body, and the values in its path."""

    body: object = None
    id: object = "story-1"
    name: str = "trained"
    module: str = "front"


@dataclass
class Site:
    """A server with a few hours of traffic, and nginx beside it. Its methods set the scene for a request, untimed."""

    case: Case
    server: Server
    files: int
    now: datetime = datetime(2026, 1, 5, tzinfo=UTC)
    numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    last: tuple[bytes, bytes] = (b"", b"")

    def request(self, client: Client, operation: str, ask: Ask) -> bytes:
        method, path = ROUTES[operation]
        return client.encode(method, path.format(**vars(ask)), ask.body)

    def connect(self, port: int | None = None) -> Client:
        return Client(port or self.server.port, self.server.key, self.case.timeout)

    def do(self, operation: str, body: object = None, **path: Any) -> Any:
        client = self.connect()
        return json.loads(client.exchange(self.request(client, operation, Ask(body, **path))) or "null")

    def fill(self) -> None:
        size, rng = self.case.size, random.Random(self.case.seed)
        self.do("setClock", self.later(0))
        self.do("mergeItems", self.stories())
        for number in range(size // 10):
            self.do("mergeItems", inputs.stories(10), module=f"module-{number}")
            self.do("addRule", self.boost())
            self.key()
        for _ in range(size // 50):
            self.account()
        for _ in range(10):
            inputs.browse(self.connect(), 1_000, 3_000, rng)
            self.do("setClock", self.later(1_200))
        self.do("setSite", {"webhook": f"http://127.0.0.1:{self.files}/hook"})

    def later(self, seconds: float) -> dict[str, str]:
        self.now += timedelta(seconds=seconds)
        return {"time": self.now.isoformat()}

    def visit(self) -> dict[str, Any]:
        return inputs.visit(next(self.numbers))

    def news(self) -> Ask:
        """A visit and an epoch, so that no reply can come from a cache of the last one."""
        self.do("rank", self.visit())
        self.do("setClock", self.later(1))
        return Ask()

    def epoch(self) -> Ask:
        self.clicks()
        return Ask(self.later(1))

    def clicks(self) -> list[dict[str, Any]]:
        client, size = self.connect(), self.case.size
        batches = ([self.visit() for _ in range(10)] for _ in range(size // 10))
        return [inputs.click(reply) for batch in batches for reply in client.pipeline("/v1/rank", batch)]

    def stories(self) -> list[dict[str, Any]]:
        return inputs.stories(self.case.size, self.case.seed + next(self.numbers))

    def spare_item(self) -> Ask:
        self.do("mergeItems", [{"id": (name := self.name())}])
        return Ask(id=name)

    def feed(self) -> Ask:
        entries = (f"<item><title>{own['title']}</title><link>{own['url']}</link></item>" for own in self.stories())
        (self.case.folder / "out/feed").write_text(f"<rss version='2.0'><channel>{''.join(entries)}</channel></rss>")
        return Ask(module="fed")

    def subscribe(self) -> Ask:
        self.feed()
        url = f"http://127.0.0.1:{self.files}/feed?{self.name()}"
        return Ask({"feeds": [{"url": url, "private": True}]}, module="fed")

    def subscribed(self) -> Ask:
        self.do("setModule", self.subscribe().body, module="fed")
        return self.feed()

    def boost(self) -> dict[str, Any]:
        return {"type": "boost", "module": "front", "item": f"story-{next(self.numbers) % self.case.size}", "factor": 2}

    def rule(self) -> Ask:
        return Ask(id=self.do("addRule", self.boost())["id"])

    def name(self) -> str:
        return f"name-{next(self.numbers)}"

    def key(self) -> str:
        self.do("createKey", {"name": (name := self.name()), "role": "serving"})
        return name

    def account(self) -> str:
        self.do("createAccount", {"name": (name := self.name()), "role": "editor", "password": PASSWORD})
        return name

    def retrained(self) -> Ask:
        train(self.case, next(self.numbers))
        return Ask()

    def refitted(self) -> Ask:
        self.retrained()
        self.do("refitModel")
        return Ask()

    def time(self, operation: str, scene: Callable[["Site"], Ask]) -> Timing:
        def turn() -> float:
            request = self.request(client, operation, scene(self))
            started = time.perf_counter()
            try:
                self.last = request, client.exchange(request)
            except TimeoutError:
                return math.inf
            return time.perf_counter() - started

        client = self.connect()
        forget_peak(self.server.process.pid)
        return elapsed(typical(turn), memory("VmHWM", self.server.process.pid))


SITES: dict[Case, Site] = {}


def typical(turn: Callable[[], float]) -> float:
    deadline, seconds = time.monotonic() + SECONDS, [turn()]
    while len(seconds) < TURNS and time.monotonic() < deadline:
        seconds.append(turn())
    return median(seconds)


def train(case: Case, seed: int) -> None:
    case.run(f"masthead train rlfm --observations clicks.csv --sweeps 6 --seed {seed} --out out/front.model")


def clicks(case: Case) -> None:
    """What the served model is trained on."""
    rng = random.Random(case.seed)
    rows = (f"u{rng.randrange(3_000)},story-{n % case.size},{rng.random() < 0.1:d}\n" for n in range(10_000))
    (case.folder / "clicks.csv").write_text("user,item,response\n" + "".join(rows))


@contextmanager
def sites(cases: list[Case]) -> Iterator[None]:
    with ExitStack() as stack:
        for case in cases:
            out = case.clear()
            train(case, 0)
            (out / "masthead.toml").write_text(CONFIG)
            (out / "hook").touch()
            flags = "--clock=manual", f"--seed={case.seed}", f"--config={out}/masthead.toml"
            server = stack.enter_context(Server(case.binary, out / "data", None, *flags))
            SITES[case] = Site(case, server, stack.enter_context(nginx(out, FILES.format(out))))
            SITES[case].fill()
        yield


def floor(name: str, sync: bool = False, feed: bool = False) -> Peer:
    """nginx takes the last request's bytes and gives its reply's."""

    def measure(case: Case) -> Timing:
        site, out = SITES[case], case.folder / "out"
        client, (request, reply) = site.connect(site.files), site.last
        (out / "reply").write_bytes(reply)
        request = b"GET /reply HTTP/1.1\r\n" + request.split(b"\r\n", 1)[1]

        def turn() -> float:
            started = time.perf_counter()
            client.exchange(request)
            written = client.exchange(client.encode("GET", "/feed")) if feed else request
            if feed:
                ElementTree.fromstring(written)
            if sync:
                journal.write(written)
                os.fdatasync(journal)
            return time.perf_counter() - started

        with (out / "journal").open("wb", buffering=0) as journal:
            return elapsed(typical(turn))

    return Peer(name, measure)


def argon2(_: Case) -> Work:
    """With the server's settings."""
    from argon2 import PasswordHasher

    return lambda: PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1).hash(PASSWORD)


def hashing(case: Case) -> Timing:
    # A call clears its case's output, where the server lives.
    return call(argon2)(Case(case.binary, case.clear("hashing"), 0, case.seed, case.timeout))


def jobs(peer: Peer, scenes: dict[str, Callable[[Site], Ask]]) -> Iterator[Job]:
    def job(operation: str, scene: Callable[[Site], Ask]) -> Job:
        return Job(" ".join(ROUTES[operation]), lambda case: SITES[case].time(operation, scene), peer)

    return (job(operation, scene) for names, scene in scenes.items() for operation in names.split())


# Reads come first, and each write is repeated only a few times, so that the site stays near its stated size.
READS: dict[str, Callable[[Site], Ask]] = {
    "health readiness console script description signingKey getSession signOut getSite": lambda _: Ask(),
    "listModules getModule getItem listItems listRules listModels listKeys listAccounts listAlarms": lambda _: Ask(),
    "metrics checkModules report overview tradeOffs shaping related showing course": Site.news,
    "getRule priceOfKeeping": lambda _: Ask(id=1),
    "priceOfAdding": lambda _: Ask({"type": "pin", "module": "front", "item": "story-1", "slot": 1}),
    "rank": lambda site: Ask(site.visit()),
    "testWebhook": lambda _: Ask(),
}
WRITES: dict[str, Callable[[Site], Ask]] = {
    "refitModel": Site.retrained,
    "rollBackModel": Site.refitted,
    "sendEvents": lambda site: Ask(site.clicks()),
    "setClock": Site.epoch,
    "forgetUser": lambda site: Ask(id=f"u{next(site.numbers) % site.case.size}"),
    "mergeItems replaceItems": lambda site: Ask(site.stories()),
    "removeItem": Site.spare_item,
    "endRule undoRule": Site.rule,
    "addRule": lambda site: Ask(site.boost()),
    "revokeKey": lambda site: Ask(name=site.key()),
    "createKey": lambda site: Ask({"name": site.name(), "role": "serving"}),
    "removeAccount": lambda site: Ask(name=site.account()),
    "setSite": lambda site: Ask({"time_zone": ["Europe/Paris", "Asia/Tokyo"][next(site.numbers) % 2]}),
}
FEEDS: dict[str, Callable[[Site], Ask]] = {"setModule": Site.subscribe, "refreshFeeds": Site.subscribed}
PASSWORDS: dict[str, Callable[[Site], Ask]] = {
    "createAccount": lambda site: Ask({"name": site.name(), "role": "editor", "password": PASSWORD}),
    "changeAccount": lambda site: Ask({"password": PASSWORD.upper()}, name=site.account()),
    "signIn": lambda site: Ask({"name": site.account(), "password": PASSWORD}),
}
TABLE = Table(
    "HTTP",
    "items",
    (10, 100, 1_000),
    clicks,
    "The median of up to 21 requests, one at a time over loopback, under a manual clock. The site has had 10,000 "
    "visits, and has a module, a boost and a key for every 10 items. An upload or a feed changes every item, and a "
    "call to `/v1/events` or `/v1/clock` has as many clicks or visits as there are items. A refit and a rollback go "
    "through all the visits. nginx takes the same request and gives the same reply from a file. Peak memory is the "
    "server's.",
    [
        *jobs(floor("*nginx*"), READS),
        *jobs(floor("*nginx, and a sync of the request*", sync=True), WRITES),
        *jobs(floor("*nginx, ElementTree and a sync of the feed*", sync=True, feed=True), FEEDS),
        *jobs(Peer("*Argon2's reference code, one hash*", hashing), PASSWORDS),
    ],
    sites,
)


def uncovered() -> set[str]:
    return {" ".join(route) for route in ROUTES.values()} - {job.name for job in TABLE.jobs}
