"""What a site could use instead.

A peer reads what masthead is sent: features, titles, user ids and when items end. In their favour, peers are
also tuned for each world and given the true age bands; Thompson and LinUcb get the true slot weights, and
LinUcb's components are fitted on all readers in advance.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Protocol

import numpy as np
from world import STEP, Floats, Ints, Outcome, Step, World


class Player(Protocol):
    def rank(self, step: Step) -> Ints: ...
    def learn(self, step: Step, slates: Ints, outcome: Outcome) -> None: ...


class Scorer:
    """A player that fills the slots by descending score."""

    def __init__(self, world: World) -> None:
        self.world, self.rng = world, np.random.default_rng([world.seed, 3])

    def scores(self, step: Step) -> Floats:
        return self.rng.random((len(step.readers), len(step.pool)))

    def rank(self, step: Step) -> Ints:
        return step.pool[np.argsort(-self.scores(step), axis=1)[:, : self.world.spec.slots]]

    def learn(self, step: Step, slates: Ints, outcome: Outcome) -> None:
        pass


class Oracle(Scorer):
    """Knows every reader's true appeal. Greedy, so it is a reference and not a strict upper bound."""

    def scores(self, step: Step) -> Floats:
        return self.world.appeal(step)


class Emp(Scorer):
    """The paper's baseline: estimated most popular, learnt from a random bucket alone."""

    def __init__(self, world: World, bucket: float, half_life: float) -> None:
        super().__init__(world)
        self.bucket, self.keep = bucket, 0.5 ** (STEP / 3600 / half_life)
        self.clicks, self.views = np.zeros((2, len(world.item_features)))

    def scores(self, step: Step) -> Floats:
        self.random = self.rng.random(len(step.readers)) < self.bucket
        prior = (self.clicks.sum() + 1) / (self.views.sum() + 100)
        rate = (self.clicks + 100 * prior) / (self.views + 100)
        return np.where(self.random[:, None], super().scores(step), rate[step.pool])

    def learn(self, step: Step, slates: Ints, outcome: Outcome) -> None:
        self.clicks *= self.keep
        self.views *= self.keep
        np.add.at(self.clicks, slates[self.random], outcome.clicked[self.random])
        np.add.at(self.views, slates[self.random], 1)


class Thompson(Scorer):
    """Discounted Thompson sampling with an empirical prior. It is given the true slot weights."""

    def __init__(self, world: World, prior_clicks: float, half_life: float) -> None:
        super().__init__(world)
        self.prior_clicks, self.keep = prior_clicks, 0.5 ** (STEP / 3600 / half_life)
        self.clicks, self.views = np.zeros((2, len(world.item_features)))

    def scores(self, step: Step) -> Floats:
        prior_views = self.prior_clicks * (self.views.sum() + 100) / (self.clicks.sum() + 1)
        shape = (len(step.readers), len(step.pool))
        return self.rng.gamma(
            self.clicks[step.pool] + self.prior_clicks, 1 / (self.views[step.pool] + prior_views), shape
        )

    def learn(self, step: Step, slates: Ints, outcome: Outcome) -> None:
        self.clicks *= self.keep
        self.views *= self.keep
        np.add.at(self.clicks, slates, outcome.clicked)
        np.add.at(self.views, slates, np.broadcast_to(self.world.examine, slates.shape))


def tokens(features: dict[str, object]) -> list[str]:
    """Features as Vowpal Wabbit words; age becomes the paper's three bands."""
    words: list[str] = []
    for name, value in features.items():
        if name == "age" and isinstance(value, int):
            value = np.digitize(value, [21, 41])
        words += [f"{name}={v}" for v in (value if isinstance(value, list) else [value])]
    return words


class LinUcb(Scorer):
    """Per-item LinUCB on five principal components of the reader, with discounting and the true slot weights."""

    def __init__(self, world: World, alpha: float, ridge: float, half_life: float) -> None:
        super().__init__(world)
        self.alpha, self.keep = alpha, 0.5 ** (STEP / 3600 / half_life)
        columns: dict[str, int] = {}
        rows = [[columns.setdefault(word, len(columns)) for word in tokens(f)] for f in world.reader_features]
        x = np.zeros((len(rows), len(columns)))
        for reader, row in enumerate(rows):
            x[reader, row] = 1
        if columns:
            x[world.known] -= x[world.known].mean(0)
            x = x @ np.linalg.eigh(x.T @ x)[1][:, -5:]
            x /= x[world.known].std(0)
        self.x = np.c_[np.ones(len(rows)), x]
        size = self.x.shape[1]
        self.ridge = np.diag([ridge] + [8 * ridge] * (size - 1))
        self.a, self.b = np.zeros((len(world.item_features), size, size)), np.zeros((len(world.item_features), size))

    def scores(self, step: Step) -> Floats:
        rate = (self.b[:, 0].sum() + 1) / (self.a[:, 0, 0].sum() + 100)
        inverse, x = np.linalg.inv(self.a[step.pool] + self.ridge), self.x[step.readers]
        theta = np.einsum("ide,ie->id", inverse, self.b[step.pool] + rate * self.ridge[0])
        width = np.sqrt(rate * np.einsum("vd,ide,ve->vi", x, inverse, x, optimize=True))
        return np.asarray(x @ theta.T + self.alpha * width + 1e-9 * super().scores(step))

    def learn(self, step: Step, slates: Ints, outcome: Outcome) -> None:
        self.a *= self.keep
        self.b *= self.keep
        x = self.x[step.readers]
        np.add.at(self.a, slates, np.einsum("s,vd,ve->vsde", self.world.examine, x, x))
        np.add.at(self.b, slates, outcome.clicked[:, :, None] * x[:, None, :])


class VowpalWabbit:
    """What the two Vowpal Wabbit players share: an expert's features, with item age and exposure history."""

    def __init__(self, world: World, arguments: str) -> None:
        from vowpalwabbit import Workspace

        self.world, self.rng = world, np.random.default_rng([world.seed, 3])
        self.vw = Workspace(f"--quiet -b 22 {arguments}")
        self.readers = [" ".join(tokens(f)) or "none" for f in world.reader_features]
        self.history = np.zeros(world.shown.shape, np.int8)  # times shown, or -1 once read
        self.first_seen: dict[int, int] = {}

    def describe(self, item: int, time: int) -> str:
        first = self.first_seen.setdefault(item, time)
        age, life = int(np.log2(1 + (time - first) / 1800)), int(4 * (time - first) / (self.world.ends[item] - first))
        words = re.findall(r"\w+", self.world.titles[item].lower())
        title = f" |Title:{len(words) ** -0.5:.2f} {' '.join(f'w{word}' for word in words)}" if words else ""
        return f"|Item i{item} |Meta {' '.join(tokens(self.world.item_features[item]))} |Age a{age} life{life}{title}"

    def remember(self, reader: int, slate: Ints, clicked: Ints) -> None:
        if self.world.known[reader]:
            before = self.history[reader, slate]
            self.history[reader, slate] = np.where(clicked | (before < 0), -1, np.minimum(before + 1, 6))


class VwSlots(VowpalWabbit):
    """Its conditional contextual bandit, the multi-slot learner that Azure Personalizer ran."""

    def __init__(self, world: World, arguments: str) -> None:
        super().__init__(world, f"--ccb_explore_adf --cb_type mtr --ccb_no_slot_index {arguments}")

    def rank(self, step: Step) -> Ints:
        items = [self.describe(item, step.time) for item in step.pool.tolist()]
        slots = [f"ccb slot |Slot s{slot}" for slot in range(self.world.spec.slots)]
        self.contexts = [
            [
                f"ccb shared |User {self.readers[r]}",
                *(
                    f"ccb action {item} |History seen{seen}"
                    for item, seen in zip(items, self.history[r, step.pool].tolist(), strict=True)
                ),
            ]
            for r in step.readers
        ]
        self.choices = [[slot[0] for slot in self.vw.predict(context + slots)] for context in self.contexts]
        return step.pool.take([[action for action, _ in choice] for choice in self.choices])

    def learn(self, step: Step, slates: Ints, outcome: Outcome) -> None:
        for visit, (context, choice) in enumerate(zip(self.contexts, self.choices, strict=True)):
            clicked = outcome.clicked[visit]
            self.vw.learn(
                context
                + [
                    f"ccb slot {action}:{-int(clicked[slot])}:{chance} |Slot s{slot}"
                    for slot, (action, chance) in enumerate(choice)
                ]
            )
            self.remember(step.readers[visit], slates[visit], clicked)


class VwExpert(VowpalWabbit):
    """Its logistic regression with epsilon-greedy around it, which also learns from clicks elsewhere."""

    def __init__(self, world: World, epsilon: float, arguments: str) -> None:
        super().__init__(world, f"--loss_function logistic {arguments}")
        self.epsilon = epsilon

    def line(self, reader: int, item: int, slot: int, elsewhere: bool) -> str:
        user = f"|User {self.readers[reader]} |Reader r{reader}" if self.world.known[reader] else "|User none"
        return f"{user} {self.items[item]} |Context slot{slot} seen{self.history[reader, item]} away{elsewhere:d}"

    def rank(self, step: Step) -> Ints:
        self.items = {item: self.describe(item, step.time) for item in step.pool.tolist()}
        scores = np.array([[self.vw.predict(self.line(r, i, 0, False)) for i in self.items] for r in step.readers])
        scores += 1e-6 * self.rng.random(scores.shape)
        explore = self.rng.random(len(step.readers)) < self.epsilon
        scores[explore] = self.rng.random((explore.sum(), len(step.pool)))
        return step.pool[np.argsort(-scores, axis=1)[:, : self.world.spec.slots]]

    def learn(self, step: Step, slates: Ints, outcome: Outcome) -> None:
        for reader, slate, clicked, elsewhere in zip(
            step.readers, slates, outcome.clicked, outcome.elsewhere, strict=True
        ):
            for slot, (item, click) in enumerate(zip(slate, clicked, strict=True)):
                self.vw.learn(f"{1 if click else -1} {self.line(reader, item, slot, bool(elsewhere))}")
            self.remember(reader, slate, clicked)


PEERS: dict[str, Callable[..., Player]] = {
    "random": Scorer,
    "oracle": Oracle,
    "emp": Emp,
    "thompson": Thompson,
    "linucb": LinUcb,
    "vw-slots": VwSlots,
    "vw-expert": VwExpert,
}
