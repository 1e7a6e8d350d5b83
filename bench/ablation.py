#!/usr/bin/env python3
"""What each part of `auto` adds: the change in its lift over a random order when that part alone is taken away.

    bench/ablation.py target/release/masthead

The traffic is simulated, and every policy meets the same visits.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

SITES = {
    "Usual": "--days 3",
    "Mostly known users": "--days 3 --anonymous 0.2 --editors-skill 0",
    "Regulars, no features": "--days 7 --users 5000 --anonymous 0.2 --no-features",
    "Small": "--days 14 --visits-a-day 5000 --lifetime 36h --slots 3",
    "Anonymous, 1 slot": "--days 3 --anonymous 1 --users 1000000 --slots 1",
}
PARTS = ["tastes", "fatigue", "interests", "item_features", "occasions", "fading", "heed_editors"]
CHANGES = {f"`{part}`": f"{part} = false" for part in PARTS} | {
    "The index, for Thompson sampling": "exploration = 'thompson'",
    "The index, for no exploration": "exploration = 'greedy'",
}


def lifts(binary: str, config: Path, flags: str, seeds: list[int]) -> dict[str, float]:
    clicks: Counter[str] = Counter()
    for seed in seeds:
        policies = [f"--policy={name}" for name in ["auto", *CHANGES]]
        command = [binary, "simulate", "--json", f"--config={config}", f"--seed={seed}", *flags.split(), *policies]
        for result in json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["results"]:
            clicks[result["policy"]] += result["expected_clicks"]
    return {policy: total / clicks["random"] - 1 for policy, total in clicks.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "masthead.toml"
        tables = [f'policies."{name}" = {{ {setting} }}' for name, setting in CHANGES.items()]
        config.write_text("\n".join(["epoch = '1m'", *tables]))
        sites = [lifts(arguments.binary, config, flags, arguments.seeds) for flags in SITES.values()]
    print("| Without |", " | ".join(SITES), "|\n" + "|---" * (1 + len(SITES)) + "|")
    print("| Nothing: lift over random |", " | ".join(f"{site['auto']:+.0%}" for site in sites), "|")
    for name in CHANGES:
        print(f"| {name} |", " | ".join(f"{site[name] / site['auto'] - 1:+.1%}" for site in sites), "|")


if __name__ == "__main__":
    main()
