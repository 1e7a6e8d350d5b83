#!/usr/bin/env python3
"""Tune each peer for each world, one setting at a time, and write peers.json.

Peers are tuned on the seeds that they are scored on, which favours them. Vowpal Wabbit, being slow,
is tuned on the first seed only.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from arena import RESULTS, play
from options import Worlds, chosen_worlds, parser_of_worlds
from peers import PEERS
from world import World

GRIDS: dict[str, dict[str, list[Any]]] = {
    "random": {},
    "oracle": {},
    "emp": {"bucket": [0.2, 0.1, 0.3], "half_life": [6, 3, 12, 24]},
    "thompson": {"half_life": [12, 3, 6, 24, 96], "prior_clicks": [2, 0.25, 0.5, 1, 4, 8]},
    "linucb": {"alpha": [1, 0.5, 2], "ridge": [100, 30, 300], "half_life": [12, 2, 4, 48]},
    "vw-expert": {"arguments": ["-l 0.3", "-l 0.8", "-l 0.5 -q UM"], "epsilon": [0.05, 0.12]},
    "vw-slots": {
        "arguments": [
            "--squarecb --gamma_scale 10 -l 0.02",
            "--squarecb --gamma_scale 3 -l 0.05",
            "--squarecb --gamma_scale 10 -l 0.02 -q UM",
            "--epsilon 0.15 -l 0.005 --power_t 0",
        ]
    },
}


def tune_peer(make_world: Callable[[int], World], peer: str, seeds: Sequence[int]) -> dict[str, Any]:
    def clicks(settings: dict[str, Any], seeds: Sequence[int]) -> list[float]:
        return [round(play(world, PEERS[peer](world, **settings)), 1) for world in map(make_world, seeds)]

    tuning = seeds[:1] if peer.startswith("vw") else seeds
    best = {setting: values[0] for setting, values in GRIDS[peer].items()}
    score = clicks(best, tuning)
    for setting, values in GRIDS[peer].items():
        for value in values[1:]:
            if sum(trial := clicks(best | {setting: value}, tuning)) > sum(score):
                best, score = best | {setting: value}, trial
    return {"settings": best, "clicks": score + clicks(best, seeds[len(tuning) :])}


def tune(worlds: Worlds, seeds: Sequence[int], path: Path) -> None:
    for name in worlds:
        result = {"seeds": seeds, "peers": {peer: tune_peer(worlds[name], peer, seeds) for peer in GRIDS}}
        stored = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps(stored | {name: result}, indent=1) + "\n")


if __name__ == "__main__":
    tune(chosen_worlds(parser_of_worlds(__doc__).parse_args()), [1, 2, 3], RESULTS)
