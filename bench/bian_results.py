"""The tables and charts of `bian.py`, from what it measured on each site."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter
from numpy.typing import NDArray
from scipy import stats

Array: TypeAlias = NDArray[np.float64]

SLOTS = 10
DEPTHS = [1, 2, 3, 4, 10]
SEGMENT_COUNTS = [5, 10, 20, 30, 50, 100, 200]
HISTORIES = [1, 2, 4, 8]
DROPPED_FROM = list(range(SLOTS, 0, -1))
RESAMPLES = 4_000
COLOURS = ["#1f66b3", "#d1581a", "#12876a", "#a3479b"]

SEGMENTATIONS = ["age-gender", "kmeans-10", "tensor-10", "kmeans-20"]
TRIAL = "age-gender/clicks-only"
KMEANS, CLICKS = "kmeans-20", "kmeans-20/clicks-only"
# Relative gains in precision at each of DEPTHS, in percent, as the paper's Tables 3, 4 and 5 give them.
PAPER = {
    "emp/clicks-only": [1.81, -1.57, -1.79, -3.65, -1.72],
    TRIAL: [16.23, 16.07, 15.41, 13.65, 12.58],
    CLICKS: [20.54, 22.05, 26.39, 26.50, 22.44],
    "tensor-10/clicks-only": [22.86, 24.33, 21.02, 22.20, 19.79],
    "kmeans-20/without-click-other": [11.11, 7.05, 8.22, 7.70, 5.46],
    f"{CLICKS}/click-weights": [2.3, -0.4, -0.9, -0.1, -0.2],
}


@dataclass
class Site:
    hits: dict[str, Array]
    """For each policy, by block of time and depth."""
    breakdown: Any
    """That of `masthead evaluate --report`."""
    buckets: dict[str, Array]
    """For each bucket of the live test, clicks and rows by group of users, stretch of time and slot."""
    served: dict[str, float]
    """The expected clicks of each policy, serving the same visits."""


# A measure is an array whose first axis has the estimate and the two ends of its interval.


def resampled(blocks: Array) -> Array:
    """The total of the blocks, and then bootstrap totals. Arrays of one length draw the same blocks, so they pair."""
    count = len(blocks)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    # With few blocks the bootstrap is too narrow, so its draws are stretched to the width of Student's interval.
    stretch = np.sqrt(count / (count - 1)) * stats.t.ppf(0.975, count - 1) / stats.norm.ppf(0.975)
    return np.tensordot(np.vstack([np.ones(count), 1 + stretch * (draws - 1)]), blocks, 1)


def measure(values: Array) -> Array:
    return np.stack([values[0], *np.quantile(values[1:], [0.025, 0.975], axis=0)])


def across_sites(ratios: Sequence[Any]) -> Array:
    """The geometric mean of a ratio that each site gives once, with Student's interval."""
    logs = np.log(ratios)
    mean, reach = logs.mean(axis=0), stats.t.ppf(0.975, len(logs) - 1) * stats.sem(logs, axis=0)
    return np.asarray(np.exp([mean, mean - reach, mean + reach]))


def signed(percent: float) -> str:
    return f"{percent:+z.1f}".replace("-", "\N{MINUS SIGN}")


def spell(gain: Array) -> str:
    figure, low, high = map(signed, 100 * gain)
    return f"{figure} ({low}, {high})"


def table(title: str, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    names = list(header)
    print(f"\n### {title}\n\n| {' | '.join(names)} |\n|{'---|' * len(names)}")
    for row in rows:
        print(f"| {' | '.join(row)} |")


@dataclass
class Results:
    sites: list[Site]

    def gain(self, policy: str, baseline: str) -> Array:
        """In precision, at each depth."""
        own, base = (resampled(np.vstack([site.hits[name] for site in self.sites])) for name in (policy, baseline))
        return measure(own / base - 1)

    def gains_at_1(self, policies: Iterable[str], baseline: str) -> Array:
        return np.stack([self.gain(policy, baseline)[:, 0] for policy in policies], axis=1)

    def click_rates(self, bucket: str, summed: tuple[int, ...], sites: int | None = None) -> Array:
        """Resampled. Axis 1 of the counts is time, and axis 2 the slot."""
        counts = resampled(np.vstack([site.buckets[bucket] for site in self.sites[:sites]]).sum(axis=summed))
        return counts[..., 0] / counts[..., 1]

    def precision_table(self, title: str, pairs: Iterable[tuple[str, str]]) -> None:
        rows = []
        for policy, baseline in pairs:
            rows.append([f"`{policy}`", f"`{baseline}`", *map(spell, self.gain(policy, baseline).T)])
            if policy in PAPER and policy.rpartition("/")[0] == baseline:
                rows.append(["*the paper*", "", *(f"*{signed(gain)}*" for gain in PAPER[policy])])
        table(title, ["Policy", "Over", *(f"At {depth}" for depth in DEPTHS)], rows)

    def print_offline(self) -> None:
        def over_plainer(*policies: str) -> list[tuple[str, str]]:
            return [(policy, policy.rpartition("/")[0]) for policy in policies]

        filtered = [f"{name}/clicks-only" for name in ["emp", "age-gender", KMEANS, "tensor-10"]]
        histories = [f"{KMEANS}/history-{least}" for least in HISTORIES]
        positions = ["click-weights", "discounted-views", "click-context", "choice"]
        tables = {
            "Figure 4": [(name, "emp") for name in SEGMENTATIONS],
            "Figure 5": [(f"{name}/clicks-only", "emp/clicks-only") for name in SEGMENTATIONS],
            "Figure 7": [(f"kmeans-{count}", "emp") for count in SEGMENT_COUNTS],
            "Table 3": over_plainer(*filtered),
            "Table 3, as engagement swings": over_plainer("swinging/emp/clicks-only", f"swinging/{CLICKS}"),
            "Table 4": over_plainer(f"{KMEANS}/without-click-other", f"{KMEANS}/soft-history"),
            "Figure 8": [(name, f"{KMEANS}/without-click-other") for name in histories]
            + [(name, f"shuffled/{name}") for name in histories],
            "Table 5": over_plainer(*(f"{CLICKS}/{position}" for position in positions))
            + over_plainer(f"{KMEANS}/discounted-views", f"{KMEANS}/click-context"),
            "Figure 9": over_plainer(*(f"{CLICKS}/dropped-{first}" for first in DROPPED_FROM)),
        }
        for title, pairs in tables.items():
            self.precision_table(f"{title}: gain in precision, in percent", pairs)

    def print_live(self) -> None:
        def lift(summed: tuple[int, ...], sites: int | None = None) -> Array:
            return measure(self.click_rates(TRIAL, summed, sites) / self.click_rates("emp", summed, sites) - 1)

        rows = [["all", spell(lift((1, 2)))]]
        rows += [[f"slot {slot}", spell(each)] for slot, each in enumerate(lift((1,)).T, 1)]
        rows += [[f"first site, from hour {6 * at}", spell(each)] for at, each in enumerate(lift((2,), 1).T)]
        table(f"Figures 10 and 11: the bucket of `{TRIAL}` over that of `emp`", ["Rows", "Lift, in percent"], rows)

        pairs = [("emp/clicks-only", "emp"), ("age-gender", "emp"), (TRIAL, "age-gender"), (TRIAL, "emp")]
        rows = [
            [f"`{own}`", f"`{base}`", spell(across_sites([s.served[own] / s.served[base] for s in self.sites]) - 1)]
            for own, base in pairs
        ]
        table("The two changes apart, on the same visits", ["Policy", "Over", "Expected clicks, in percent"], rows)

    def slot_bias(self) -> Array:
        return across_sites([[1 + slot["lift"] for slot in s.breakdown["slot_bias"][0]["slots"]] for s in self.sites])

    def draw_segments(self, all_visits: Axes, click_visits: Axes, heat: Axes, counts: Axes) -> None:
        depths = [str(depth) for depth in DEPTHS]
        click_visits.sharey(all_visits)
        for axes, title, suffix in (
            (all_visits, "4. From all visits", ""),
            (click_visits, "5. From click visits", "/clicks-only"),
        ):
            gains = {name: self.gain(name + suffix, "emp" + suffix) for name in SEGMENTATIONS}
            plot(axes, title, "i", "Gain in precision at i, over EMP", depths, gains)
        gains = {"": self.gains_at_1((f"kmeans-{count}" for count in SEGMENT_COUNTS), "emp")}
        labels = [str(count) for count in SEGMENT_COUNTS]
        plot(counts, "7. How many segments", "Segments of k-means", "Gain in precision at 1, over EMP", labels, gains)

        tastes = self.sites[0].breakdown["tastes"]
        ratios = np.array([[cell["ratio"] for cell in row] for row in tastes["cells"][:8]])
        heat.imshow(np.log2(ratios), cmap="RdBu_r", vmin=-2, vmax=2, aspect="auto")
        for (row, column), ratio in np.ndenumerate(ratios):
            ink = "black" if 0.45 < ratio < 2.2 else "white"
            heat.text(column, row, f"{ratio:.1f}", ha="center", va="center", fontsize=8, color=ink)
        heat.set_xticks(range(ratios.shape[1]), tastes["topics"], rotation=35, ha="right")
        heat.set_yticks(range(len(ratios)), [str(row + 1) for row in range(len(ratios))])
        heat.set(title="6. Clicks over those expected, first site", ylabel="The largest segments")
        heat.grid(False)

    def draw_interpretation(self, bias: Axes, history: Axes, dropped: Axes) -> None:
        slots = [str(slot + 1) for slot in range(SLOTS)]
        plot(bias, "3. The random bucket", "Slot", "Click rate, relative to slot 1", slots, {"": self.slot_bias()}, "")
        gains = {
            label: self.gains_at_1((f"{log}{KMEANS}/history-{n}" for n in HISTORIES), f"{KMEANS}/without-click-other")
            for label, log in {"by past clicks": "", "as many, at random": "shuffled/"}.items()
        }
        labels, gain = [str(least) for least in HISTORIES], "Gain in precision at 1"
        history.margins(y=0.3)
        plot(history, "8. Leaving out non-click visits", "Past clicks needed to stay", gain, labels, gains)
        gains = {"": self.gains_at_1((f"{CLICKS}/dropped-{first}" for first in DROPPED_FROM), CLICKS)}
        plot(dropped, "9. Leaving out low views", "First slot left out", gain, slots[::-1], gains)

    def draw_live(self, by_slot: Axes, by_time: Axes) -> None:
        slots, hours = [str(slot + 1) for slot in range(SLOTS)], [str(hour) for hour in range(0, 48, 6)]
        for axes, title, along, labels, summed, sites in (
            (by_slot, "10. Buckets by slot", "Slot", slots, (1,), None),
            (by_time, "11. Buckets over time, first site", "From hour", hours, (2,), 1),
        ):
            rates = {name: measure(self.click_rates(name, summed, sites)) for name in [TRIAL, "emp", "random"]}
            plot(axes, title, along, "Click rate", labels, rates, "")


def plot(axes: Axes, title: str, x: str, y: str, labels: list[str], series: dict[str, Array], sign: str = "+") -> None:
    for index, (name, (figure, low, high)) in enumerate(series.items()):
        at = np.arange(len(labels)) + 0.07 * (index - (len(series) - 1) / 2)
        reach = np.maximum([figure - low, high - figure], 0)
        axes.errorbar(at, figure, reach, color=COLOURS[index], label=name, marker="o", markersize=4, elinewidth=1)
    axes.axhline(0, color="#625d52", linewidth=0.8)
    axes.set_xticks(range(len(labels)), labels)
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda share, _: f"{100 * share:{sign}g}%" if abs(share) > 1e-9 else "0%")
    )
    axes.set(title=title, xlabel=x, ylabel=y)
    if len(series) > 1:
        axes.legend(frameon=False)


def show(sites: list[Site], folder: Path | None) -> None:
    results = Results(sites)
    bias = [f"{figure:.2f} ({low:.2f}, {high:.2f})" for figure, low, high in results.slot_bias().T]
    table("Figure 3", ["Slot", "Click rate, relative to slot 1"], ([str(at), each] for at, each in enumerate(bias, 1)))
    results.print_offline()
    results.print_live()
    if folder is None:
        return
    folder.mkdir(parents=True, exist_ok=True)
    plt.rcParams.update(
        {"font.size": 9, "axes.titlelocation": "left", "axes.titleweight": "bold", "axes.titlesize": 10}
    )
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "axes.grid.axis": "y"})
    plt.rcParams.update({"axes.grid": True, "grid.color": "#e8e4da", "svg.fonttype": "none", "svg.hashsalt": "bian"})
    pages: list[tuple[str, tuple[int, int], Any]] = [
        ("segments", (2, 2), results.draw_segments),
        ("interpretation", (1, 3), results.draw_interpretation),
        ("live", (1, 2), results.draw_live),
    ]
    for name, (rows, columns), draw in pages:
        figure, axes = plt.subplots(rows, columns, figsize=(10, 3.3 * rows), layout="constrained")
        draw(*np.ravel(axes))
        figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
