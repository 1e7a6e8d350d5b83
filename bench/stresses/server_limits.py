"""The server's stated limits: at each it must work, and just or far past it refuse at once, naming it."""

from __future__ import annotations

import itertools
import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from server import Server

from stresses.harness import Reply, Trial, ask, moment, processor_seconds

MIB = 1 << 20
# A page waits for a rank call, and a person for the others.
RANK_SECONDS, OTHER_SECONDS, REFUSAL_SECONDS = 1, 10, 3
ITEMS = "/v1/modules/front/items"


def items(count: int, prefix: str = "a", **fields: object) -> list[dict[str, object]]:
    return [
        {"id": f"{prefix}{n}", "title": f"Story w{n} of w{n % 97}", "features": {"section": f"s{n % 50}"}} | fields
        for n in range(count)
    ]


def visit(slots: int = 4, user: object = None, **fields: object) -> dict[str, object]:
    return {"modules": [{"id": "front", "slots": slots} | fields], "user": user}


def features(count: int, value: object = 1) -> dict[str, object]:
    return {f"f{n}": value for n in range(count)}


def padded(body: object, size: int) -> bytes:
    return json.dumps(body).encode().ljust(size)


def names(text: str, limit: int | str) -> bool:
    return re.search(rf"\b{limit}\b", text.replace(",", "")) is not None


@dataclass
class Probe:
    trial: Trial
    server: Server
    hours: float = 0

    def works(self, what: str, path: str, body: object = None, method: str | None = None) -> Reply:
        before = processor_seconds(self.server)
        reply = ask(self.server, path, body, method)
        times = f"{reply.seconds * 1e3:,.0f} ms ({(processor_seconds(self.server) - before) * 1e3:,.0f} of processor)"
        is_quick = reply.seconds < (RANK_SECONDS if path == "/v1/rank" else OTHER_SECONDS)
        is_done = 200 <= reply.status < 300
        outcome = "" if is_done else f", {reply.status} {reply.body[:200]!r}"
        self.trial.expect(is_done and is_quick, f"{what}: {times}{outcome}")
        return reply

    def refuses(self, what: str, limit: int | str, path: str, body: object, method: str | None = None) -> None:
        reply = ask(self.server, path, body, method)
        detail = reply.json()["detail"] if reply.status in (400, 409, 413) else ""
        self.trial.expect(
            names(detail, limit) and reply.seconds < REFUSAL_SECONDS,
            f"{what}: {reply.status} in {reply.seconds * 1e3:,.0f} ms, {detail[-120:] or reply.body[:100]!r}",
        )

    def edge(self, what: str, limit: int, far: int, path: str, body: Callable[[int], object]) -> None:
        for count in (limit + 1, far):
            self.refuses(f"{count:,} {what}", limit, path, body(count))
        self.works(f"{limit:,} {what}", path, body(limit))

    def learn(self, what: str) -> None:
        self.hours += 0.1
        self.works(f"learning from {what}", "/v1/clock", {"time": moment(self.hours)})

    def traffic(self, bodies: list[dict[str, object]]) -> None:
        """Each visit clicks its first item."""
        for body in bodies:
            reply = self.server.call("/v1/rank", body)
            first = reply["modules"][0]
            click = {"visit": reply["visit"], "type": "click", "module": first["id"], "item": first["items"][0]["id"]}
            self.server.call("/v1/events", [click])


@contextmanager
def probing(trial: Trial, what: str, megabytes: int) -> Iterator[Probe]:
    with trial.server("--clock", "manual") as (server, watchdog, _):
        server.call("/v1/clock", {"time": moment(0)})
        server.call(ITEMS, items(10))
        yield Probe(trial, server)
        is_alive = ask(server, "/healthz").status == 200
        peak = f"{what}: peak memory {watchdog.look():,.0f} MB, of {megabytes:,} allowed"
        trial.expect(is_alive and watchdog.megabytes < megabytes, peak + ("" if is_alive else "; it stopped answering"))


def requests(trial: Trial) -> None:
    with probing(trial, "the limits of one request", 500) as probe:
        for path, body, size in (("/v1/rank", visit(), 1), ("/v1/events", [], 1), (ITEMS, [], 32)):
            probe.works(f"{size} MiB to {path}", path, padded(body, size * MIB))
            probe.refuses("a byte more", f"{size} MiB", path, padded(body, size * MIB + 1))
            probe.refuses("256 MiB in chunks", f"{size} MiB", path, itertools.repeat(b" " * MIB, 256))
        rank = "/v1/rank"
        probe.edge("events", 16_384, 250_000, "/v1/events", lambda n: [{}] * n)
        probe.edge("slots", 100, 2**63, rank, visit)
        probe.edge("bytes of a user's id", 512, 10**6, rank, lambda n: visit(user={"id": "u" * n}))
        probe.edge("bytes of an item's id", 512, 10**7, ITEMS, lambda n: [{"id": "a" * n}])
        probe.edge("bytes of a feature's name", 512, 10**6, rank, lambda n: visit(user={"features": {"f" * n: 1}}))
        probe.edge("features of a user", 4_096, 70_000, rank, lambda n: visit(user={"features": features(n)}))
        probe.edge("members of a list", 4_096, 10**5, rank, lambda n: visit(user={"features": {"f": [*range(n)]}}))
        probe.edge("values of a filter", 256, 10**5, rank, lambda n: visit(filter={"section": [*range(n)]}))
        probe.edge("links", 1_000, 10**5, rank, lambda n: visit(match_links=True, candidates=["/a"] * n))
        probe.edge(
            "variants", 32, 10**5, ITEMS, lambda n: [{"id": "v", "variants": [{"id": f"{v}"} for v in range(n)]}]
        )
        probe.works("150,000 candidates", rank, visit(candidates=["a1"] * 150_000))
        probe.works("150,000 exclusions", rank, visit(exclude=["a1"] * 150_000))
        probe.refuses("500,000 brackets deep", "column", rank, b'{"modules":[{"filter":{"a":' + b"[" * 500_000)
        outcomes(probe)
        probe.learn("all that")


def outcomes(probe: Probe) -> None:
    reply = probe.server.call("/v1/rank", visit())
    event = {"visit": reply["visit"], "type": "outcome", "module": "front", "value": 1}
    events = [event | {"item": reply["modules"][0]["items"][0]["id"], "name": f"o{n}"} for n in range(1_000)]
    receipt = probe.server.call("/v1/events", events)
    is_named = all(names(rejection["reason"], 256) for rejection in receipt["rejected"])
    probe.trial.expect(
        receipt["accepted"] == 256 and is_named, f"1,000 outcomes of a visit: {receipt['accepted']} kept"
    )


def uploads(trial: Trial) -> None:
    with probing(trial, "32 MiB of features for one item", 500) as probe:
        probe.edge("features of an item", 4_096, 2_000_000, ITEMS, lambda n: [{"id": "a", "features": features(n)}])
    with probing(trial, "32 MiB of small values", 500) as probe:
        nested = b'[{"id":"a","features":{"f":[' + b'{"":0},' * 4_500_000 + b"0]}}]"
        probe.refuses("4.5 million objects as a feature", "(expected a string|4096)", ITEMS, nested)
    with probing(trial, "32 MiB of small items", 500) as probe:
        tiny = b"[" + b",".join(b'{"id":"%d"}' % n for n in range(1_900_000)) + b"]"
        probe.refuses("1.9 million items", 10_000, ITEMS, tiny)


def pools(trial: Trial) -> None:
    with probing(trial, "a full module", 500) as probe:
        probe.edge("live items", 10_000, 100_000, ITEMS, lambda n: items(n, ends=moment(100)))
        probe.edge("scheduled items", 10_000, 100_000, ITEMS, lambda n: items(n, "later", starts=moment(100)))
        probe.traffic([visit(100, {"id": f"u{n}", "features": {"age": n}}) for n in range(100)])
        probe.learn("100 visits")
        for view in ("report", "overview", "items", "trade-offs", "items/a1/related", "items/a1/showing"):
            probe.works(f"its {view}", f"/v1/modules/front/{view}")


def page(modules: int, user: int = 0, slots: int = 100) -> dict[str, object]:
    asks = [{"id": f"m{n}", "slots": slots} for n in range(modules)]
    return {"modules": asks, "user": {"id": f"u{user}", "features": {"age": user, "city": f"c{user % 5}"}}}


def full_pages(trial: Trial) -> None:
    for kind in ("their own", "the same"):
        with probing(trial, f"20 modules with {kind} 10,000 items", 2_000) as probe:
            for module in range(20):
                probe.server.call(
                    f"/v1/modules/m{module}/items", items(10_000, "a" if kind == "the same" else f"{module}-")
                )
            probe.edge(f"modules of 100 slots, with {kind} items", 20, 20_000, "/v1/rank", page)
            probe.traffic([page(20, user) for user in range(3)])
            probe.learn("4 such pages")
            reply = probe.works("such a page, once it has learnt", "/v1/rank", page(20))
            shown = {item["id"] for module in reply.json()["modules"] for item in module["items"]}
            trial.expect(len(shown) == 2_000, f"it has {len(shown):,} different items")
            probe.works("such a page, explained", "/v1/rank", page(20) | {"explain": True})
            probe.works("5 modules of 10 slots", "/v1/rank", page(5, slots=10))


def wide_features(trial: Trial) -> None:
    with probing(trial, "4,096 features all round", 1_000) as probe:
        probe.works("300 items of 4,096 features", ITEMS, items(300, "wide", features=features(4_096, "x")))
        for turn in range(3):
            users = [{"id": f"u{n}", "features": features(4_096, f"v{turn}-{n % 20}")} for n in range(100)]
            probe.traffic([visit(100, user) for user in users])
            probe.learn("100 users of 4,096 features")
        probe.works("a slate for one", "/v1/rank", visit(100, users[0]))
        probe.works("the overview", "/v1/modules/front/overview")


def modules(trial: Trial) -> None:
    with probing(trial, "1,000 modules", 1_000) as probe:
        for module in range(998):
            probe.server.call(f"/v1/modules/m{module}/items", items(10))
        probe.works("the 1,000th module", "/v1/modules/last/items", items(10))
        probe.refuses("one more", 1_000, "/v1/modules/more/items", items(10))
        probe.refuses("one more, by its settings", 1_000, "/v1/modules/more", {"public": True}, "PATCH")
        probe.traffic([{"modules": [{"id": f"m{n}", "slots": 4}]} for n in range(998)])
        probe.learn("a visit to each")
        probe.works("their health", "/v1/health")
        probe.works("their metrics", "/metrics")


RULES: dict[str, Callable[[int], dict[str, object]]] = {
    "boost": lambda n: {"item": f"a{n}", "factor": 2},
    "minimum": lambda n: {"item": f"a{n}", "share": 0.0005},
    "at_most": lambda n: {"count": 3, "items": {"section": [f"s{n % 50}", *range(n, n + 255)]}},
    "target": lambda n: {"items": {"section": f"s{n % 50}"}, "users": {"city": {"not": [*range(n, n + 256)]}}},
}


def rules(trial: Trial) -> None:
    for kind, fields in RULES.items():
        limit = 100 if kind == "minimum" else 1_000
        with probing(trial, f"{limit:,} rules of type {kind}", 1_000) as probe:
            probe.server.call(ITEMS, items(1_000))
            for n in range(limit - 1):
                probe.server.call("/v1/rules", {"type": kind} | fields(n))
            probe.works(f"the last rule of type {kind}", "/v1/rules", {"type": kind} | fields(999))
            probe.refuses("one more", limit, "/v1/rules", {"type": kind} | fields(0))
            probe.works("a pull besides", "/v1/rules", {"type": "pull", "item": "a7"})
            probe.works("10,000 items under them", ITEMS, items(10_000))
            for which, slots in (("first", 4), ("second", 4), ("third", 100)):
                user = {"id": which, "features": {"city": 7}}
                probe.works(f"a {which} visit under {kind}, of {slots} slots", "/v1/rank", visit(slots, user))
            probe.learn("them")
            probe.works("a visit in the next epoch", "/v1/rank", visit())
            probe.works(f"the price of one {kind}", "/v1/rules/1/price")


class Feeds(BaseHTTPRequestHandler):
    """The path is the number of entries."""

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        try:
            self.wfile.write(b'<rss version="2.0"><channel>')
            for n in range(int(self.path[1:])):
                self.wfile.write(b"<item><link>/%d</link><title>%s</title></item>" % (n, b"word " * 400))
            self.wfile.write(b"</channel></rss>")
        except ConnectionError:
            pass  # The server has had enough.

    def log_message(self, *_: object, **__: object) -> None:
        pass


def feeds(trial: Trial) -> None:
    with probing(trial, "feeds", 500) as probe, ThreadingHTTPServer(("127.0.0.1", 0), Feeds) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()

        def of(*sizes: int) -> object:
            return {"feeds": [{"url": f"http://127.0.0.1:{mock.server_port}/{n}", "private": True} for n in sizes]}

        probe.refuses("17 feeds", 16, "/v1/modules/fed", of(*range(17)), "PATCH")
        reply = probe.works("a feed of 10 MB and an endless one", "/v1/modules/fed", of(5_000, 10**12), "PATCH")
        full, endless = (feed["reading"] for feed in reply.json()["feeds"])
        trial.expect(full["items"] == 1_000, f"the first gives {full['items']:,} items")
        trial.expect(names(endless["error"] or "", 10), f"the second: {endless['error']}")
        mock.shutdown()


def run(trial: Trial) -> None:
    for group in (requests, uploads, pools, full_pages, wide_features, modules, rules, feeds):
        started = time.monotonic()
        try:
            group(trial)
        except (OSError, SystemExit, ValueError) as error:
            trial.expect(False, f"{group.__name__} was cut short after {time.monotonic() - started:.0f} s: {error!r}")
