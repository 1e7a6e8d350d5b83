"""Plays a world on three nodes that each hold a third of the users, and on one server.

    PYTHONPATH=bench python bench/arena/nodes.py target/release/masthead --worlds portal

Needs nats-server. Each visit goes to a node at random, and so does each batch of events.
"""

import json
import random
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from arena import RESULTS, play
from client import Masthead, Server, serve
from nats_servers import Nats
from options import chosen_worlds, parser_of_worlds
from world import World


class Spread(Masthead):
    def __init__(self, world: World, nodes: list[Server]) -> None:
        super().__init__(world, nodes[0])
        self.nodes, self.time = nodes, None
        self.call = self.spread

    def spread(self, path: str, body: Any = None) -> Any:
        if path == "/v1/clock":
            self.time = body
            return [node.call(path, body) for node in self.nodes]
        reply = random.choice(self.nodes).call(path, body)
        if path.endswith("/items"):
            # Simulated time would otherwise outrun the few milliseconds that new items take to reach the other nodes.
            self.spread("/v1/clock", self.time)
        return reply


def on_three_nodes(binary: str, world: World, flags: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder, Nats(Path(folder)) as nats, ExitStack() as stack:
        joining = (
            serve(binary, *flags, "--nats", nats.urls, "--users", f"{at}/3", key="arena-key") for at in (1, 2, 3)
        )
        return play(world, Spread(world, [stack.enter_context(node) for node in joining]))


if __name__ == "__main__":
    parser = parser_of_worlds(__doc__)
    parser.add_argument("binary")
    arguments = parser.parse_args()
    for name, make in chosen_worlds(arguments).items():
        stored, alone, together = json.loads(RESULTS.read_text())[name], 0.0, 0.0
        for seed, floor in zip(stored["seeds"], stored["peers"]["random"]["clicks"], strict=True):
            flags = ["--clock", "manual", "--seed", str(seed)]
            with serve(arguments.binary, *flags) as server:
                alone += play(world := make(seed), Masthead(world, server)) - floor
            together += on_three_nodes(arguments.binary, make(seed), flags) - floor
            print(
                f"{name}, up to seed {seed}: three nodes have {together / alone:.1%} of one server's lift", flush=True
            )
