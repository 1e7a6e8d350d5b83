"""A simulated site whose true click probabilities are known, so that players can be scored exactly.

Readers have hidden tastes, which their declared and behavioural features reveal only in part.
Items arrive, fade and expire. A reader may ignore the module, looks less at low slots, and tires of
what they have already seen. The effects are those the two papers report; their sizes are assumptions.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from upworthy import Arm

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

START = 1_767_225_600  # 2026-01-01T00:00:00Z
STEP = 60  # seconds; every player gets a step's feedback only when the step ends


@dataclass(frozen=True)
class Spec:
    slots: int = 4
    pool: int = 40
    days: float = 3
    visits_per_day: int = 60_000
    readers: int = 30_000
    anonymous: float = 0.3  # share of readers who bring neither an id nor features
    behaviours: int = 200
    categories: int = 10
    lifetime_hours: tuple[float, float] = (6, 24)
    base_logit: float = -2.9
    quality_sd: float = 0.5
    taste_sd: float = 0.7
    engaged: tuple[float, float] = (2.0, 2.0)  # Beta prior of a reader's chance to look at the module
    slot_decay: float = 0.7  # slot j is examined with probability j ** -slot_decay
    fatigue: float = 0.85  # factor on appeal for each earlier showing to the same reader


@dataclass
class Step:
    time: int
    pool: Ints
    readers: Ints


@dataclass
class Outcome:
    clicked: NDArray[np.bool_]  # visits x slots
    elsewhere: NDArray[np.bool_]  # the visit acted on another part of the page instead
    expected_clicks: float


@dataclass
class World:
    spec: Spec
    seed: int
    reader_features: list[dict[str, Any]] = field(init=False)
    item_features: list[dict[str, Any]] = field(init=False)

    def __post_init__(self) -> None:
        rng = np.random.default_rng([self.seed, 0])
        self.draw_readers(rng)
        self.draw_items(rng)
        self.examine = np.arange(1, self.spec.slots + 1) ** -self.spec.slot_decay
        self.shown = np.zeros((len(self.reader_features), len(self.item_features)), np.int32)
        self.read = np.zeros(self.shown.shape, bool)
        self.chance = np.random.default_rng([self.seed, 1])

    def draw_readers(self, rng: np.random.Generator) -> None:
        spec, n, rank = self.spec, self.spec.readers, 6
        age, gender = rng.integers(14, 80, n), rng.integers(0, 2, n)
        taste = (
            0.7 * rng.normal(size=(12, rank))[rng.integers(0, 12, n)]
            + 0.4 * rng.normal(size=(6, rank))[np.digitize(age, [21, 41]) * 2 + gender]
            + 0.55 * rng.normal(size=(n, rank))
        )
        self.taste = taste - taste.mean(0)
        loadings = rng.normal(size=(rank, spec.behaviours)) * (rng.random(spec.behaviours) < 0.5) * 0.6
        habits = rng.random((n, spec.behaviours)) < sigmoid(
            rng.normal(-3.4, 0.8, spec.behaviours) + self.taste @ loadings
        )
        self.known = rng.random(n) >= spec.anonymous
        declared = rng.random(n) < 0.8
        self.attention = rng.beta(*spec.engaged, n)
        visit_rate = rng.lognormal(0, 1.1, n)
        self.visit_cdf = np.cumsum(visit_rate) / visit_rate.sum()
        self.reader_features = [{} for _ in range(n)]
        for r in np.flatnonzero(self.known):
            self.reader_features[r]["habits"] = [f"h{b}" for b in np.flatnonzero(habits[r])]
            if declared[r]:
                self.reader_features[r] |= {"age": int(age[r]), "gender": ("female", "male")[gender[r]]}

    def draw_items(self, rng: np.random.Generator) -> None:
        spec, rank = self.spec, self.taste.shape[1]
        shortest, longest = (3600 * h for h in spec.lifetime_hours)
        span = spec.days * 86_400 + longest
        n = int(spec.pool * span / ((shortest + longest) / 2))
        self.starts = START - longest + (np.arange(n) + rng.random(n)) * span / n
        self.ends = self.starts + rng.uniform(shortest, longest, n)
        category = rng.integers(0, spec.categories, n)
        direction = 0.75 * rng.normal(size=(spec.categories, rank))[category] + 0.65 * rng.normal(size=(n, rank))
        self.direction = direction * spec.taste_sd / np.sqrt(rank)
        breaking = rng.random(n) < 0.04
        self.quality = (
            spec.quality_sd * (0.45 * rng.normal(size=spec.categories)[category] + 0.9 * rng.normal(size=n))
            + 1.2 * breaking
        )
        self.fade = rng.uniform(0.2, 1.2, n) * (1 + 2.5 * breaking) / (self.ends - self.starts)
        self.item_features = [{"category": f"c{c}"} for c in category]
        self.titles = [""] * n

    def steps(self) -> Iterator[Step]:
        """The traffic: the same for every player, whatever it shows."""
        rng = np.random.default_rng([self.seed, 2])
        for time in range(START, START + int(self.spec.days * 86_400), STEP):
            count = rng.poisson(self.spec.visits_per_day * STEP / 86_400 * (1 + 0.6 * daily(time)))
            pool = np.flatnonzero((self.starts <= time) & (time < self.ends))
            if count and len(pool) >= self.spec.slots:
                yield Step(time, pool, np.unique(np.searchsorted(self.visit_cdf, rng.random(count))))

    def appeal(self, step: Step) -> Floats:
        """Truth, for the oracle and the score only: P(click | examined), visits x pool."""
        readers, pool = step.readers, step.pool
        logit = (
            self.spec.base_logit
            + 0.25 * daily(step.time + 10_800)
            + self.quality[pool]
            - self.fade[pool] * (step.time - self.starts[pool])
            + self.taste[readers] @ self.direction[pool].T
        )
        pairs = np.ix_(readers, pool)
        return (
            sigmoid(logit) * self.spec.fatigue ** np.minimum(self.shown[pairs], 8) * np.where(self.read[pairs], 0.15, 1)
        )

    def respond(self, step: Step, slates: Ints) -> Outcome:
        """Show each visit its slate of item ids and draw what the reader does."""
        if slates.shape != (len(step.readers), self.spec.slots) or not np.isin(slates, step.pool).all():
            raise ValueError("each visit needs one live item a slot")
        if (np.diff(np.sort(slates, axis=1), axis=1) == 0).any():
            raise ValueError("a slate repeats an item")
        click_chance = np.take_along_axis(self.appeal(step), np.searchsorted(step.pool, slates), 1) * self.examine
        attention = self.attention[step.readers]
        engaged = self.chance.random(len(attention)) < attention
        clicked = engaged[:, None] & (self.chance.random(slates.shape) < click_chance)
        elsewhere = self.chance.random(len(attention)) < np.where(engaged, 0.1, 0.6)
        self.shown[step.readers[:, None], slates] += 1
        self.read[step.readers[:, None], slates] |= clicked
        return Outcome(clicked, elsewhere, float(attention @ click_chance.sum(1)))


@dataclass
class Headlines(World):
    """Items are real Upworthy headlines, at the click rates that real readers gave them."""

    arms: Sequence[Arm]

    def draw_items(self, rng: np.random.Generator) -> None:
        super().draw_items(rng)
        first = int(rng.integers(len(self.arms) - len(self.starts)))
        arms = self.arms[first : first + len(self.starts)]
        rate = np.array([(arm.clicks + 1) / arm.impressions for arm in arms])
        self.quality = np.log(rate / (1 - rate)) - self.spec.base_logit
        self.fade = rng.uniform(0, 0.6, len(arms)) / (self.ends - self.starts)
        self.item_features = [{} for _ in arms]
        self.titles = [arm.headline for arm in arms]


def sigmoid(x: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-x)))


def daily(time: int) -> float:
    return float(np.sin(2 * np.pi * (time % 86_400) / 86_400))


SPECS = {
    "portal": Spec(),
    "trending": Spec(slots=10, pool=30, base_logit=-3.3, engaged=(0.5, 2), lifetime_hours=(2, 10)),
    "small": Spec(
        slots=3,
        pool=25,
        days=10,
        visits_per_day=5_000,
        readers=8_000,
        behaviours=30,
        anonymous=0.5,
        lifetime_hours=(12, 72),
    ),
    "anonymous": Spec(slots=1, pool=30, anonymous=1, visits_per_day=40_000, fatigue=1),
    "headlines": Spec(slots=3, pool=30, anonymous=1, visits_per_day=50_000, taste_sd=0, engaged=(20, 1), fatigue=1),
}
