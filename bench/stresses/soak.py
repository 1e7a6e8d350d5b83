"""Thirty days on a manual clock, in which items, users, features and rules never stop changing."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from server import Server

from stresses.harness import Trial, ask, moment

DAYS, VISITS_AN_HOUR = 30, 60
MODULES = ("front", "side")
# The last third's mean may exceed the middle third's by this factor, which allows for the day's ups and downs.
FLAT = 1.1
# Outcomes have a mean of 60, and hardly one is past 700.
ABSURD = 10_000
CONFIG = """
user_megabytes = 2
report_by = ["region"]
journal.retention = "3d"
modules.side.steady = "30m"
models.nightly = { kind = "rlfm", rank = 4, sweeps = 10, refit_every = "2d" }
models.tastes = { kind = "kmeans", segments = 4, refit_every = "2d" }
policies.trained = { trained = "nightly" }
policies.segmented = { segments = "tastes" }
buckets.random.share = 0.1
buckets.editorial.share = 0.05
buckets.trained.share = 0.2
buckets.segmented.share = 0.2
buckets.linucb.share = 0.1
"""
ESTIMATES = {"estimate", "standard_deviation", "estimates", "slot_weights", "chance_of_being_best", "outcome_totals"}
ESTIMATES |= {"lift", "low", "high", "rate", "factor", "share", "shown", "clicks", "value", "log_loss"}


class Site:
    def __init__(self, server: Server) -> None:
        self.server, self.rng, self.serial = server, random.Random(1), itertools.count()
        self.appeal: dict[str, float] = {}
        self.newest = ""

    def publish(self, hour: int) -> None:
        for module in MODULES:
            stories = [self.story(hour) for _ in range(3)]
            self.server.call(f"/v1/modules/{module}/items", stories)
        if hour % 6 == 0:
            self.server.call("/v1/rules", self.rule(hour) | {"module": MODULES[-1], "ends": moment(hour + 9)})
        if hour % 24 == 12:
            ask(self.server, f"/v1/users/{self.user(hour)['id']}", method="DELETE")

    def story(self, hour: int) -> dict[str, object]:
        n = next(self.serial)
        self.newest = f"story-{n}"
        self.appeal[self.newest] = self.rng.lognormvariate(-2.7, 0.5)
        return {
            "id": self.newest,
            # So many new words fill the models' 8,192 terms in the first third. With few, that would take months.
            "title": " ".join(f"word{self.rng.randrange(10**7)}" for _ in range(24)),
            "ends": moment(hour + self.rng.randint(6, 30)),
            "features": {"section": f"s{n % 6}", "tags": [f"tag{n // 10}", f"tag{n}"], f"series{hour // 24}": "yes"},
            "variants": [{"id": name, "title": f"{name} {n}"} for name in "abc"] if n % 4 == 0 else None,
        }

    def rule(self, hour: int) -> dict[str, object]:
        rules: list[dict[str, object]] = [
            {"type": "pin", "item": self.newest, "slot": 2},
            {"type": "boost", "item": self.newest, "factor": 3},
            {"type": "minimum", "item": self.newest, "share": 0.2},
            {"type": "pull", "item": self.newest},
            {"type": "at_most", "count": 2, "each": "section"},
            {"type": "target", "item": self.newest, "users": {"age": {"above": 40}}},
            {"type": "frequency_cap", "times": 5},
        ]
        return rules[hour // 6 % len(rules)]

    def user(self, hour: int) -> dict[str, Any]:
        """Half come once, and the others for a few days."""
        n = hour * 10 + self.rng.randrange(700) if self.rng.random() < 0.5 else self.rng.randrange(10**6, 10**12)
        features = {
            "age": 18 + n % 60,
            "region": f"r{hour // 48 + n % 5}",
            "referrer": f"site{self.rng.randrange(10**9)}",
            f"experiment{hour // 6}": f"arm{n % 3}",
        }
        return {"id": f"u{n}", "features": features}

    def visit(self, hour: int) -> Iterator[dict[str, object]]:
        user = self.user(hour)
        reply = self.server.call("/v1/rank", {"modules": [{"id": id, "slots": 4} for id in MODULES], "user": user})
        for module in reply["modules"]:
            for slot, item in enumerate(module["items"], 1):
                is_to_taste = int(item["id"].split("-")[1]) % 6 == (user["features"]["age"] - 18) // 10
                if self.rng.random() < self.appeal[item["id"]] * (3 if is_to_taste else 1) / slot:
                    event = {"visit": reply["visit"], "module": module["id"], "item": item["id"]}
                    yield event | {"type": "click"}
                    name = self.rng.choice(["seconds", f"campaign{hour // 24}"])
                    yield event | {"type": "outcome", "name": name, "value": self.rng.expovariate(1 / 60)}

    def live(self, hour: int) -> None:
        self.publish(hour)
        events = [event for _ in range(VISITS_AN_HOUR) for event in self.visit(hour)]
        if rejected := self.server.call("/v1/events", events)["rejected"]:
            raise SystemExit(f"an event was rejected: {rejected[0]}")
        self.server.call("/v1/clock", {"time": moment(hour + 1)})

    def unsound_estimates(self, hour: int) -> Iterator[str]:
        """Of the reports each hour, and of the other views once a day."""
        views = [f"modules/{module}/report" for module in MODULES]
        if hour % 24 == 23:
            views += [f"modules/{module}/{view}" for module in MODULES for view in ("overview", "trade-offs")]
            views += [f"modules/{MODULES[-1]}/items/{self.newest}/course", "models"]
        for view in views:
            yield from unsound(self.server.call(f"/v1/{view}"), view)


def unsound(value: object, path: str, is_estimate: bool = False) -> Iterator[str]:
    """JSON has no NaN or infinity, so the server would write null."""
    if isinstance(value, dict):
        for name, own in value.items():
            yield from unsound(own, f"{path}.{name}", is_estimate or name in ESTIMATES)
    elif isinstance(value, list):
        for own in value:
            yield from unsound(own, path, is_estimate)
    elif (value is None and is_estimate) or (isinstance(value, float) and not math.isfinite(value)):
        yield f"{path} is {value}"
    elif isinstance(value, float) and path.endswith(".estimate") and value > ABSURD:
        yield f"{path} is {value:.0e}"


@dataclass
class Sizes:
    """In megabytes."""

    memory: float
    disk: float
    checkpoint: float

    @staticmethod
    def of(server: Server, data: Path) -> Sizes:
        files = {}
        for file in data.iterdir():
            with suppress(FileNotFoundError):
                files[file.name] = file.stat().st_size / 1e6
        newest = max((name for name in files if name.startswith("checkpoint-")), default="")
        return Sizes(server.megabytes("VmRSS"), sum(files.values()), files.get(newest, 0))


def run(trial: Trial) -> None:
    with trial.server("--clock", "manual", "--seed", "1", config=CONFIG) as (server, _, data):
        server.call("/v1/clock", {"time": moment(0)})
        site, days, faults = Site(server), list[Sizes](), set[str]()
        for day in range(DAYS):
            for hour in range(24 * day, 24 * day + 24):
                site.live(hour)
                faults |= {f"hour {hour}: {fault}" for fault in site.unsound_estimates(hour)}
            days.append(now := Sizes.of(server, data))
            sizes = f"memory {now.memory:.0f} MB, disk {now.disk:.1f} MB, checkpoint {now.checkpoint:.2f} MB"
            print(f"day {day + 1}: {sizes}", flush=True)
        for name in ("memory", "disk", "checkpoint"):
            series = [getattr(sizes, name) for sizes in days]
            middle, last = mean(series[DAYS // 3 : -DAYS // 3]), mean(series[-DAYS // 3 :])
            trial.expect(last < FLAT * middle, f"{name}: {middle:.2f} MB in the middle third, {last:.2f} in the last")
        trial.expect(not faults, f"{len(faults)} estimates were absurd or not numbers: {sorted(faults)[:20]}")
        visits = server.call("/v1/modules/front/report")["visits"]
        trial.expect(visits == DAYS * 24 * VISITS_AN_HOUR, f"{visits:,} visits were counted")
        for model in server.call("/v1/models"):
            outcome = (model["last_attempt"] or {}).get("outcome")
            is_sound = outcome not in ("failed", "too_little_traffic")
            trial.expect(is_sound, f"model {model['name']}: version {model['version']}, last attempt {outcome}")
        alarms = server.call("/v1/alarms")
        trial.expect(not alarms, f"alarms: {alarms or 'none'}")
