"""The options that choose worlds, which arena.py and tune.py share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from upworthy import COLUMNS, CREDIT, read_arms
from world import SPECS, Headlines, World

Worlds = dict[str, Callable[[int], World]]


def parser_of_worlds(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--worlds", nargs="+", choices=SPECS, default=list(SPECS))
    parser.add_argument(
        "--upworthy",
        type=Path,
        metavar="CSV",
        help=f"for the headlines world: tests from the {CREDIT}, with the columns {', '.join(COLUMNS)}",
    )
    return parser


def chosen_worlds(arguments: argparse.Namespace) -> Worlds:
    """What makes each world from a seed. Says so when one has to be skipped."""
    worlds: Worlds = {}
    for name in arguments.worlds:
        if name != "headlines":
            worlds[name] = partial(World, SPECS[name])
        elif arguments.upworthy:
            worlds[name] = partial(Headlines, SPECS[name], arms=read_arms(arguments.upworthy))
            print(f"{name:10} uses the {CREDIT}")
        else:
            print(f"{name:10} is skipped, and left out of the summary: it needs --upworthy CSV")
    if not worlds:
        raise SystemExit("no world is left to play")
    return worlds
