"""Redoes Tables 3-5 and Figures 3-11 of Bian et al., "User Action Interpretation for Online Content Optimization",
on simulated traffic.

    pip install matplotlib numpy pyarrow scipy
    python bench/bian.py target/release/masthead --charts docs/bian

Each seed is another site. Tables go to standard output as Markdown, with 95% intervals.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from bian_results import DEPTHS, DROPPED_FROM, HISTORIES, SEGMENT_COUNTS, SLOTS, Array, Site, show

# The paper's module has 10 slots, and its readers have ids and features. It also has far more traffic than can be
# replayed here, which a small pool and keen readers make up for in part. The rest is the simulator's default.
WORLD = ["--slots", str(SLOTS), "--anonymous", "0.1", "--pool", "20", "--click-rate", "0.05"]
START = datetime(2026, 1, 5, tzinfo=UTC)
EARLIER_DAYS = 1
WARMING = timedelta(hours=12)
TEST_DAYS = 2
LIVE_DAYS = 2
RANDOM_SHARE = 0.25
# Stories live about this long, so the luck of one block says little of the next one's.
BLOCK = timedelta(hours=12)
USER_GROUPS = 64
HOUR = 3_600_000
# With steady engagement, leaving out idle visits changes little. In the swinging log, every other stretch of
# this many hours has only this share of its readers' attention.
SWING_HOURS, SWING_SHARE = 3, 1 / 9

Policies = dict[str, dict[str, str | int]]
MODELS = {f"kmeans-{count}": ("kmeans", count) for count in SEGMENT_COUNTS} | {"tensor-10": ("tensor", 10)}
CLICKS_ONLY: dict[str, str | int] = {"engagement": "clicks-only"}


def policies() -> Policies:
    """Named `segments/engagement/position`, without the parts that are plain. Each differs from the paper's EMP."""
    named: Policies = {"emp": {}} | {model: {"segments": model} for model in ["age-gender", *MODELS]}
    for name in "emp", "age-gender", "kmeans-10", "kmeans-20", "tensor-10":
        named[f"{name}/clicks-only"] = named[name] | CLICKS_ONLY
    kmeans = named["kmeans-20"]
    for engagement in "without-click-other", "soft-history":
        named[f"kmeans-20/{engagement}"] = kmeans | {"engagement": engagement}
    for least in HISTORIES:
        named[f"kmeans-20/history-{least}"] = kmeans | {"engagement": "history", "least_clicks": least}
    for position in "click-weights", "discounted-views", "click-context", "choice":
        named[f"kmeans-20/clicks-only/{position}"] = kmeans | CLICKS_ONLY | {"position": position}
    for position in "discounted-views", "click-context":
        named[f"kmeans-20/{position}"] = kmeans | {"position": position}
    for first in DROPPED_FROM:
        dropped: dict[str, str | int] = {"position": "dropped-views", "first_dropped_slot": first}
        named[f"kmeans-20/clicks-only/dropped-{first}"] = kmeans | CLICKS_ONLY | dropped
    return named


POLICIES = policies()
TWO_BY_TWO = ["emp", "emp/clicks-only", "age-gender", "age-gender/clicks-only"]


def in_config(name: str) -> str:
    return "paper-" + name.replace("/", "_")


def config(head: str = "") -> str:
    lines = ['epoch = "5m"', head]
    lines += [f'models.{model}.file = "{model}.model"' for model in MODELS]
    for name, parts in POLICIES.items():
        settings = {"preset": "emp", "position": "equal"} | parts
        lines += [f"policies.{in_config(name)}.{key} = {json.dumps(value)}" for key, value in settings.items()]
    return "\n".join(lines)


def milliseconds(moment: datetime) -> int:
    return int(moment.timestamp() * 1_000)


def times(log: pa.Table) -> Any:
    return log["time"].cast(pa.timestamp("ms", "UTC")).cast(pa.int64()).to_numpy()


def codes(column: pa.ChunkedArray) -> Any:
    return column.cast(pa.string()).combine_chunks().dictionary_encode().indices.to_numpy()


def replaced(log: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return log.set_column(log.column_names.index(name), name, values)


def with_shuffled_history(log: pa.Table, rng: np.random.Generator) -> pa.Table:
    """Each visit gets the past clicks of another in its hour, so a threshold drops as many visits, at random."""
    hours = times(log)[::SLOTS] // HOUR
    donors = np.lexsort((rng.random(len(hours)), hours))
    return replaced(log, "past_clicks", log["past_clicks"].take(np.repeat(donors * SLOTS, SLOTS)))


def with_swinging_engagement(log: pa.Table, rng: np.random.Generator) -> pa.Table:
    """A visit that would not have looked at the module loses its clicks there."""
    is_lull = times(log)[::SLOTS] // (SWING_HOURS * HOUR) % 2 == 1
    looks = ~is_lull | (rng.random(len(is_lull)) < SWING_SHARE)
    return replaced(log, "click", pa.array(log["click"].to_numpy() * np.repeat(looks, SLOTS)))


@dataclass
class Lab:
    """Runs Masthead on one site, in a folder of its own."""

    binary: Path
    folder: Path
    seed: int
    visits_a_day: int

    def masthead(self, *arguments: str) -> Any:
        command = [str(self.binary), *arguments, "--seed", str(self.seed), "--json"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"{' '.join(command)}\n{done.stderr}")
        return json.loads(done.stdout)

    def simulate(self, days: int, visits_a_day: int, *arguments: str) -> Any:
        return self.masthead("simulate", *WORLD, "--days", str(days), "--visits-a-day", str(visits_a_day), *arguments)

    def random_bucket(self) -> pa.Table:
        """Fits the segmentations on the earlier period, and returns the later one with the hours that warm its policies."""
        outputs = ["--out", "whole.parquet", "--items-out", "items.csv"]
        self.simulate(EARLIER_DAYS + TEST_DAYS, self.visits_a_day, "--policy", "random", *outputs)
        log = pq.read_table(self.folder / "whole.parquet")
        when, split = times(log), START + timedelta(days=EARLIER_DAYS)
        pq.write_table(log.filter(when < milliseconds(split)), self.folder / "earlier.parquet")
        for model, (method, count) in MODELS.items():
            clicks = ["--observations", "earlier.parquet", "--items", "items.csv"] if method == "tensor" else []
            users = ["--users", "earlier.parquet", "--features", "habits"]
            self.masthead("segment", method, *users, *clicks, "--segments", str(count), "--out", f"{model}.model")
        return log.filter(when >= milliseconds(split - WARMING))

    def evaluate(self, log: pa.Table, names: list[str], *arguments: str) -> Any:
        pq.write_table(log, self.folder / "log.parquet", row_group_size=1 << 18)
        (self.folder / "offline.toml").write_text(config())
        scored_from = (START + timedelta(days=EARLIER_DAYS)).isoformat()
        return self.masthead(
            *("evaluate", "log.parquet", "--items", "items.csv", "--config", "offline.toml", "--from", scored_from),
            *("--policy", ",".join(map(in_config, names)), "--precision", ",".join(map(str, DEPTHS))),
            *("--features", "age,gender,habits", *arguments),
        )

    def hits(self, log: pa.Table, names: list[str], prefix: str = "") -> dict[str, Array]:
        """For each policy, the weighted hits of each block of time at each depth."""
        hits = {name: np.zeros((timedelta(days=TEST_DAYS) // BLOCK, len(DEPTHS))) for name in names}
        by_config = {in_config(name): blocks for name, blocks in hits.items()}
        for result in self.evaluate(log, names)["precision"]:
            for period in result["periods"]:
                block = (datetime.fromisoformat(period["start"]) - START - timedelta(days=EARLIER_DAYS)) // BLOCK
                by_config[result["policy"]][block, DEPTHS.index(result["at"])] += period["hits"]
        return {prefix + name: blocks for name, blocks in hits.items()}

    def live(self, buckets: dict[str, float], *arguments: str) -> Any:
        """The whole site has twice the traffic of the offline log."""
        shares = buckets | {"random": RANDOM_SHARE, "editorial": 0}
        head = [f"buckets.{name}.share = {share}" for name, share in shares.items()]
        (self.folder / "live.toml").write_text(config("\n".join(head)))
        return self.simulate(LIVE_DAYS, 2 * self.visits_a_day, "--config", "live.toml", *arguments)

    def bucket_test(self) -> dict[str, Array]:
        """For each bucket, its clicks and rows by group of users, stretch of 6 hours and slot."""
        trial = in_config("age-gender/clicks-only")
        self.live({trial: (1 - RANDOM_SHARE) / 2}, "--policy", in_config("emp"), "--out", "live.parquet")
        log = pq.read_table(self.folder / "live.parquet", columns=["time", "visit", "user", "slot", "click", "bucket"])
        shape = (USER_GROUPS, 4 * LIVE_DAYS, SLOTS)
        group = codes(pc.coalesce(log["user"], log["visit"])) % USER_GROUPS
        stretch = (times(log) - milliseconds(START)) // (6 * HOUR)
        cell = np.ravel_multi_index((group, stretch, log["slot"].to_numpy() - 1), shape)
        counts = {}
        for name, bucket in {"random": "random", "emp": "main", "age-gender/clicks-only": trial}.items():
            own = pc.equal(log["bucket"], bucket).to_numpy()
            sums = [np.bincount(cell[own], each, np.prod(shape)) for each in (log["click"].to_numpy()[own], None)]
            counts[name] = np.stack(sums, axis=-1).reshape(*shape, 2).astype(np.float64)
        return counts

    def site(self) -> Site:
        log, rng = self.random_bucket(), np.random.default_rng(self.seed)
        hits = self.hits(log, list(POLICIES))
        histories = [f"kmeans-20/history-{least}" for least in HISTORIES]
        hits |= self.hits(with_shuffled_history(log, rng), histories, "shuffled/")
        filters = ["emp", "emp/clicks-only", "kmeans-20", "kmeans-20/clicks-only"]
        hits |= self.hits(with_swinging_engagement(log, rng), filters, "swinging/")
        breakdown = self.evaluate(log, ["kmeans-20"], "--report", "report.html", "--topic", "category")["breakdown"]
        results = self.live({}, *(f"--policy={in_config(name)}" for name in TWO_BY_TWO))["results"]
        clicks = {result["policy"]: result["expected_clicks"] for result in results}
        # Every policy's total holds the same random bucket.
        served = {name: clicks[in_config(name)] - RANDOM_SHARE * clicks["random"] for name in TWO_BY_TWO}
        return Site(hits, breakdown, self.bucket_test(), served)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("masthead", type=Path, help="the release binary")
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3, 4], help="at least two")
    parser.add_argument("--visits-a-day", type=int, default=200_000, help="in the offline log")
    parser.add_argument("--charts", type=Path, help="a folder for the figures")
    options = parser.parse_args()
    if len(set(options.seeds)) < 2:
        parser.error("intervals across sites need two seeds or more")

    sites = []
    for seed in sorted(set(options.seeds)):
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            sites.append(Lab(options.masthead.resolve(), Path(folder), seed, options.visits_a_day).site())
        print(f"site {seed} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    show(sites, options.charts)


if __name__ == "__main__":
    main()
