"""Simulated inputs. Each maker fills a case's folder, and runs in a process of its own."""

import json
import random
from typing import Any

import evaluate
import replay
import segment
from server import Server

from everything.client import Client
from everything.jobs import Case

GENRES, WORDS, RANK = 12, 3_000, 4
BATCH = 100


def impressions(case: Case) -> None:
    evaluate.generate(case.folder, case.size, case.seed)()


def visits(case: Case) -> None:
    replay.generate(case.folder, case.size, case.seed)()


def habits(case: Case) -> None:
    segment.generate(case.folder, case.size, case.seed)


def program(case: Case) -> Any:
    import numpy as np
    import shape

    drawn = shape.draw(np.random.default_rng(case.seed), case.size // 50, 50)
    drawn.keep = 0.95
    return drawn


def cells(case: Case) -> None:
    program(case).cells.to_csv(case.folder / "cells.csv", index=False)


def ratings(case: Case) -> None:
    """Laid out as for movielens.py. Tastes follow features in part, and the best twentieth of ratings are clicks."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(case.seed)
    users, items, rows = case.size // 25, round(2 * case.size**0.5), 2 * case.size
    labels = {name: rng.integers(count, size=users) for name, count in [("age", 7), ("gender", 2), ("job", 20)]}
    tastes = sum(
        (rng.normal(0, 0.3, (20, RANK))[own] for own in labels.values()), start=rng.normal(0, 0.4, (users, RANK))
    )
    genre = rng.integers(GENRES, size=items)
    traits = rng.normal(0, 0.5, (GENRES, RANK))[genre] + rng.normal(0, 0.4, (items, RANK))
    words = ["".join(letters) for letters in rng.choice(list("bcdfgklmnprtaeiou"), (WORDS, 6))]
    topics = rng.dirichlet(np.full(WORDS, 0.05), GENRES)
    texts = [" ".join(words[at] for at in rng.choice(WORDS, 40, p=topics[own])) for own in genre]
    people = {name: [f"{name}{label}" for label in own] for name, own in labels.items()}
    films = {"year": rng.integers(1950, 2026, items), "genres": [f"g{own}" for own in genre], "text": texts}
    pl.DataFrame({"id": np.arange(users)} | people).write_csv(case.folder / "users.csv")
    pl.DataFrame({"id": np.arange(items)} | films).write_csv(case.folder / "items.csv")

    user, item = (rng.choice(count, rows, p=rng.dirichlet(np.ones(count))) for count in (users, items))
    liking = rng.normal(0, 0.3, users)[user] + rng.normal(0, 0.4, items)[item] + rng.normal(0, 0.7, rows)
    liking += (tastes[user] * traits[item]).sum(axis=1)
    table = pl.DataFrame({"time": replay.START + np.arange(rows) * 14 * 86_400_000 // rows, "user": user, "item": item})
    rated = table.with_columns(response=(3.5 + liking).round().clip(1, 5).astype(int))
    clicked = table.with_columns(response=(liking > np.quantile(liking, 0.95)).astype(int))
    parts = {"train": rated[: case.size], "test": rated[case.size :]}
    parts |= {"clicks": clicked[: case.size], "later": clicked[case.size :]}
    for name, part in parts.items():
        part.write_csv(case.folder / f"{name}.csv")
        example = pl.format("{} |U u{} {} {} {} |I i{} {}", "response", "user", *labels, "item", "genres")
        described = part.with_columns(genres=pl.Series(films["genres"]).gather(part["item"]))
        described = described.with_columns(**{own: pl.Series(people[own]).gather(part["user"]) for own in people})
        described.select(example).write_csv(case.folder / f"{name}.vw", include_header=False)


def stories(count: int, edition: int = 0) -> list[dict[str, Any]]:
    rng = random.Random(edition)
    return [
        {
            "id": f"story-{n}",
            "title": " ".join(f"word{rng.randrange(WORDS)}" for _ in range(8)),
            "url": f"https://news.example/story-{n}",
            "features": {"section": f"s{n % 10}"},
        }
        for n in range(count)
    ]


def pool(case: Case) -> None:
    items = stories(case.size, case.seed)
    (case.folder / "items.json").write_text(json.dumps(items))
    (case.folder / "items.jsonl").write_text("\n".join(map(json.dumps, items)))


def reader(number: int) -> dict[str, Any]:
    features = {"age": 18 + number % 61, "gender": ["female", "male"][number % 2], "region": f"r{number % 7}"}
    return {"id": f"u{number}", "features": features}


def visit(number: int) -> dict[str, Any]:
    return {"modules": [{"id": "front", "slots": 4}], "user": reader(number)}


def click(reply: bytes, slot: int = 0) -> dict[str, Any]:
    ranked = json.loads(reply)
    item = ranked["modules"][0]["items"][slot]["id"]
    return {"visit": ranked["visit"], "type": "click", "module": "front", "item": item}


def browse(client: Client, count: int, readers: int, rng: random.Random) -> None:
    """One visit in ten has a click, and then some seconds of reading."""
    for _ in range(0, count, 10 * BATCH):
        asks = ([visit(rng.randrange(readers)) for _ in range(BATCH)] for _ in range(10))
        replies = [reply for batch in asks for reply in client.pipeline("/v1/rank", batch)]
        clicks = [click(reply, min(rng.randrange(4), rng.randrange(4))) for reply in replies[::10]]
        read = [own | {"type": "outcome", "name": "seconds", "value": rng.expovariate(1 / 40)} for own in clicks]
        client.call("POST", "/v1/events", clicks + read)


def journal(case: Case) -> None:
    """The folder of a server that was killed, its backup and its export."""
    with Server(case.binary, case.folder / "data", None) as server:
        client = Client(server.port, server.key, case.timeout)
        client.call("POST", "/v1/modules/front/items", stories(40, case.seed))
        browse(client, case.size, case.size // 3, random.Random(case.seed))
    case.run("masthead backup --data data --to backup")
    case.run("masthead export --data data --out log.parquet")


def nothing(_: Case) -> None:
    pass
