"""Checks the estimators against Open Bandit Pipeline's, and their intervals against a known truth.

    pip install ./python pandas pyyaml scikit-learn seaborn && pip install --no-deps obp
    python bench/estimators.py --open-bandit FOLDER

FOLDER has logs of the Open Bandit Dataset, as `*.csv.gz`. Without it, only the intervals are checked.
"""

import argparse
import sys
import warnings
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import masthead

ITEMS, SLOT_WEIGHTS = 12, np.array([1.0, 0.6, 0.4])
ESTIMATORS = ["replay", "ips", "snips", "dr"]


def by_item_and_slot(values: NDArray[Any], name: str) -> pd.DataFrame:
    item, slot = np.indices(values.shape)
    return pd.DataFrame({"item": item.ravel(), "slot": slot.ravel() + 1, name: values.ravel()})


def against_open_bandit_pipeline(path: Path, rng: np.random.Generator) -> float:
    """The largest difference, over three policies and five estimators. Both are given the same model of rewards."""
    # It imports PyTorch and its own learners, which these estimators do not use.
    sys.modules |= {"torch": MagicMock(Tensor=np.matrix), "obp.types": MagicMock(BanditFeedback=dict)}
    from obp import ope

    log = pd.read_csv(path)
    items = log["item_id"].max() + 1
    rewards, scores = rng.random((items, 3)) / 100, rng.random(items)
    chances = {
        "random": np.full((items, 3), 1 / items),
        "mixed": rng.dirichlet(np.ones(items), 3).T,
        "ranked": np.eye(items)[:, np.argsort(-scores)[:3]],
    }
    tables = {
        "mixed": by_item_and_slot(chances["mixed"], "chance"),
        "ranked": pd.DataFrame({"item": range(items), "score": scores}),
    }
    theirs = {
        "replay": ope.ReplayMethod(),
        "ips": ope.InverseProbabilityWeighting(),
        "snips": ope.SelfNormalizedInverseProbabilityWeighting(),
        "direct": ope.DirectMethod(),
        "dr": ope.DoublyRobust(),
    }
    ours = masthead.evaluate(
        path, "random", scores=tables, rewards=by_item_and_slot(rewards, "score"), estimators=list(theirs)
    )
    differences = []
    for result in ours.results.to_pylist():
        # Its replay is defined only for a policy that draws no lots, on a uniform log.
        if result["estimator"] != "replay" or (result["policy"] == "ranked" and log["propensity_score"].nunique() == 1):
            value = theirs[result["estimator"]].estimate_policy_value(
                reward=log["click"].to_numpy(),
                action=log["item_id"].to_numpy(),
                position=log["position"].to_numpy() - 1,
                pscore=log["propensity_score"].to_numpy(),
                action_dist=np.tile(chances[result["policy"]], (len(log), 1, 1)),
                estimated_rewards_by_reg_model=np.tile(rewards, (len(log), 1, 1)),
            )
            differences.append(abs(result["ctr"] - value))
    return float(max(differences))


def coverage(logs: int, visits: int, rng: np.random.Generator) -> pd.DataFrame:
    """The log is one fixed order, but for a random 20% of visits. Keen users come back, and click far more than others."""
    rates = rng.gamma(3, 1, ITEMS)
    served, best = rng.permutation(ITEMS)[:3], np.argsort(-rates)[:3]
    propensities = 0.2 / ITEMS + 0.8 * np.eye(ITEMS)[:, served]
    rates *= 0.005 / (rates @ propensities * SLOT_WEIGHTS).mean()
    truths = {"best": rates[best] * SLOT_WEIGHTS, "random": rates.mean() * SLOT_WEIGHTS}
    scores, slot, users = (
        {"best": pd.DataFrame({"item": range(ITEMS), "score": rates})},
        np.tile(np.arange(3), visits),
        visits // 5,
    )
    found = []
    for seed in range(logs):
        shuffled = rng.random((visits, ITEMS)).argsort(axis=1)[:, :3]
        item = np.where(rng.random((visits, 1)) < 0.2, shuffled, served).ravel()
        user = rng.choice(users, visits, p=rng.dirichlet(np.full(users, 0.5))).repeat(3)
        chance = rates[item] * SLOT_WEIGHTS[slot] * rng.gamma(0.5, 2, users)[user]
        log = pd.DataFrame(
            {
                "time": 1_767_225_600 + np.arange(visits).repeat(3),
                "user": user,
                "slot": slot + 1,
                "item": item,
                "click": rng.random(len(item)) < chance,
                "propensity": propensities[item, slot],
            }
        )
        for scope, slots in {"slot 1": [1], "slate": [1, 2, 3]}.items():
            results = masthead.evaluate(
                log, "random", scores=scores, slots=slots, estimators=ESTIMATORS, seed=seed
            ).results
            truth = results["policy"].map({name: own[: len(slots)].mean() for name, own in truths.items()})
            found.append(results.assign(scope=scope, covers=truth.between(results["low"], results["high"])))
    groups = pd.concat(found).eval("width = high - low").groupby(["scope", "policy", "estimator"])
    # The spread is the width that an interval would need if the estimates were normal.
    return pd.DataFrame(
        {
            "coverage": groups["covers"].mean(),
            "width over spread": groups["width"].mean() / (3.92 * groups["ctr"].std()),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--open-bandit", type=Path)
    parser.add_argument("--logs", type=int, default=2_000)
    parser.add_argument("--visits", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore", masthead.MastheadWarning)
    rng = np.random.default_rng(options.seed)
    for path in sorted(options.open_bandit.glob("*.csv.gz") if options.open_bandit else []):
        print(f"{path.name}: within {against_open_bandit_pipeline(path, rng):.1e}", flush=True)
    print(coverage(options.logs, options.visits, np.random.default_rng(options.seed)).round(3))


if __name__ == "__main__":
    main()
