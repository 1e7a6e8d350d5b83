#!/usr/bin/env python3
"""Score a masthead binary, on default settings and over HTTP, against peers tuned for each world.

    arena.py target/release/masthead [--worlds portal small] [--upworthy upworthy.csv]

A player's lift is its expected clicks minus those of a random order, summed over the seeds.
Peers' results are read from peers.json, which tune.py writes.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from statistics import geometric_mean

from client import Masthead, serve
from options import Worlds, chosen_worlds, parser_of_worlds
from peers import PEERS, Player
from world import World

RESULTS = Path(__file__).with_name("peers.json")


def play(world: World, player: Player) -> float:
    clicks = 0.0
    for step in world.steps():
        slates = player.rank(step)
        outcome = world.respond(step, slates)
        player.learn(step, slates, outcome)
        clicks += outcome.expected_clicks
    return clicks


def describe(ratios: Mapping[str, float]) -> str:
    return (
        "lift {vw-slots:.2f}x vw-slots, {vw-expert:.2f}x vw-expert, {best:.2f}x the best peer, "
        "{oracle:.0%} of the oracle's"
    ).format_map(ratios)


def contest(binary: str, worlds: Worlds, results: Path) -> dict[str, float]:
    """Print a row a world; return masthead's lift as a multiple of the peers', averaged over worlds."""
    stored, rows = json.loads(results.read_text()), []
    for name in worlds:
        seeds, peers = stored[name]["seeds"], stored[name]["peers"]
        world = worlds[name](seeds[0])
        if abs(play(world, PEERS["random"](world)) - peers["random"]["clicks"][0]) > 1:
            raise SystemExit(f"{results.name} does not match the {name} world, its data or this NumPy: run tune.py")
        clicks = 0.0
        for seed in seeds:
            world = worlds[name](seed)
            with serve(binary, "--clock", "manual", "--seed", str(seed)) as server:
                clicks += play(world, Masthead(world, server))
        floor = sum(peers["random"]["clicks"])
        lift = {peer: sum(result["clicks"]) - floor for peer, result in peers.items()}
        best = max(lift.keys() - {"oracle"}, key=lift.__getitem__)
        lift["best"] = lift[best]
        rows.append({peer: max(clicks - floor, 1) / lift[peer] for peer in ("vw-slots", "vw-expert", "best", "oracle")})
        print(f"{name:10} clicks {clicks / floor:.2f}x random; {describe(rows[-1])} (the best is {best})", flush=True)
    summary = {peer: geometric_mean(row[peer] for row in rows) for peer in rows[0]}
    summary["worst"] = min(row["best"] for row in rows)
    print(f"{describe(summary)}; {summary['worst']:.2f}x the best peer in the worst world")
    return summary


if __name__ == "__main__":
    parser = parser_of_worlds(__doc__)
    parser.add_argument("binary")
    arguments = parser.parse_args()
    contest(arguments.binary, chosen_worlds(arguments), RESULTS)
