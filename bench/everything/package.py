"""Every public function, method and property of the Python package, but Spark's. A job is the code that it shows."""

import inspect
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from everything import commands, inputs, peers
from everything.jobs import Case, Job, Peer, Table, Work, call

Names = dict[str, Any]
Scope = Callable[[Case], list[Names]]


def statement(case: Case, code: str, scope: Scope) -> Work:
    """Runs it once with each of the scope's sets of names."""
    import masthead

    warnings.simplefilter("ignore", masthead.MastheadWarning)
    compiled, shared = compile(code, "<job>", "exec"), {**vars(masthead), "case": case}
    return [partial(exec, compiled, shared, names) for names in scope(case)]


def logs(_: Case) -> list[Names]:
    import polars as pl

    return [{"log": pl.read_csv("log.csv", try_parse_dates=True)}]


def program(_: Case) -> list[Names]:
    import polars as pl

    return [{"cells": pl.read_csv("cells.csv")}]


def observations(_: Case) -> list[Names]:
    import polars as pl

    import masthead

    rows, test, users, items = (pl.read_csv(f"{name}.csv") for name in ("train", "test", "users", "items"))
    sides = {"users": users, "items": items}
    model = masthead.Model.load("rlfm.model", **sides)
    return [{"rows": rows, "test": test, "sides": sides, "model": model, "saved": Path("rlfm.model").read_bytes()}]


def people(_: Case) -> list[Names]:
    import polars as pl

    import masthead

    users = pl.read_parquet("set.parquet")
    if not Path("kmeans.model").exists():
        masthead.segment("kmeans", users, segments=peers.SEGMENTS).save("kmeans.model")
    return [
        {
            "users": users,
            "segmenter": masthead.Segmenter.load("kmeans.model"),
            "saved": Path("kmeans.model").read_bytes(),
        }
    ]


def served(case: Case) -> list[Names]:
    """An engine that has learnt from some visits, and a visit for each call."""
    import masthead

    engine, items = masthead.Engine(time="2026-01-05", seed=case.seed), inputs.stories(case.size, case.seed)
    page = [masthead.Ask(module, 4) for module in ("front", "more")]
    for ask in page:
        engine.add_items(ask.module, items)
    scenes = []
    for number in range(10 * peers.CALLS):
        user, features = inputs.reader(number % 500).values()
        visit = engine.rank("front", 4, user=user, features=features)
        if number % 10 == 0:
            visit.click(visit.items[1])
        reader, moment = {"user": user, "features": features}, f"2026-01-05T01:{number // 60 % 60:02}:{number % 60:02}"
        scenes.append({"visit": visit, "item": visit.items[0], "reader": reader, "n": number, "moment": moment})
    engine.time = "2026-01-05T00:10"
    # The first call after the clock has moved does the learning that is due, which is not its own cost.
    engine.report("front")
    shared = {"engine": engine, "items": items, "page": page, "seen": set()}
    return [scene | shared for scene in scenes[-peers.CALLS :]]


def served_once(case: Case) -> list[Names]:
    return [served(case)[0] | {"items": inputs.stories(case.size, case.seed + 1)}]


def jobs(scope: Scope, rows: dict[str, Peer]) -> list[Job]:
    return [Job(code, call(statement, code, scope), peer) for code, peer in rows.items()]


def plain(code: str, scope: Scope) -> Peer:
    return Peer(f"*`{code}`*", call(statement, code, scope))


def on(table: Table, note: str, rows: list[Job]) -> Table:
    return replace(table, title=f"Python: {table.title.lower()}", note=note, jobs=rows)


def fitted(job: Job) -> Job:
    peer = replace(job.peer, measure=commands.with_model("rlfm", job.peer.measure))
    return Job(job.name, commands.with_model("rlfm", job.ours), peer)


WRITE = "open('out/model', 'wb').write(saved)"
NOTE = "Tables are Polars DataFrames. The inputs and peers are those of the commands."
VISITS = {
    "evaluate(log, 'auto', estimators='replay')": peers.BANDIT,
    "check(log)": plain("[column.n_unique() for column in log]", logs),
    "simulate(days=1, visits_a_day=case.size, pool=40, slots=1)": peers.BANDIT,
}
MODELS = {
    "train('rlfm', rows, **sides)": peers.MYFM,
    "Model('factor-only').fit(rows)": peers.MYFM,
    "predict(model, test, **sides)": peers.DOT_PRODUCTS,
    "model.predict(test)": peers.DOT_PRODUCTS,
    "model.predict(test, learn_every='5m')": peers.ONLINE_FACTORS,
    "model.score(test)": peers.DOT_PRODUCTS,
    "model.save('out/model')": plain(WRITE, observations),
    "Model.load('rlfm.model')": plain("open('rlfm.model', 'rb').read()", observations),
    "model.set_params(**model.get_params())": plain("vars(model).update(vars(model).copy())", observations),
}
SEGMENTERS = {
    "segment('kmeans', users, segments=20)": peers.KMEANS,
    "Segmenter('kmeans', segments=20).fit(users)": peers.KMEANS,
    "Segmenter('kmeans', segments=20).fit_predict(users)": peers.KMEANS,
    "segmenter.predict(users)": peers.NEAREST,
    "segmenter.assign(users)": peers.NEAREST,
    "segmenter.save('out/model')": plain(WRITE, people),
    "Segmenter.load('kmeans.model')": plain("open('kmeans.model', 'rb').read()", people),
    "segmenter.set_params(**segmenter.get_params())": plain("vars(segmenter).update(vars(segmenter).copy())", people),
}
NOTING = plain("seen.add((n, item))", served)
EACH_VISIT = {
    "engine.rank('front', 4, **reader)": peers.CHOOSING,
    "engine.rank_page(page, **reader)": peers.CHOOSING,
    "visit = engine.rank('front', 4, **reader); n % 10 or visit.click(visit.items[0])": peers.LEARNING,
    "engine.time = moment": NOTING,
    "visit.click(item)": NOTING,
    "visit.view(item)": NOTING,
    "visit.click_other()": NOTING,
    "visit.outcome(item, 'seconds', 40)": NOTING,
    "visit.items, visit.bucket, visit.showings": NOTING,
}
EACH_POOL = dict.fromkeys(
    ["Engine()", "engine.add_items('front', items)", "engine.report('front')"],
    plain("[dict(item) for item in items]", served_once),
)
TABLES = [
    on(commands.VISITS, NOTE, jobs(logs, VISITS)),
    on(commands.RATINGS, NOTE, [fitted(job) for job in jobs(observations, MODELS)]),
    on(commands.HABITS, NOTE, jobs(people, SEGMENTERS)),
    on(commands.CELLS, NOTE, jobs(program, {"shape(cells)": peers.HIGHS})),
    Table(
        "Python: the engine",
        "items",
        (10, 40, 400),
        inputs.nothing,
        f"After 2,000 visits. Calls about a visit give the mean of {peers.CALLS}. Vowpal Wabbit is in its fastest "
        "mode, `--cb_explore`, which takes only a fixed set of items.",
        jobs(served, EACH_VISIT) + jobs(served_once, EACH_POOL),
    ),
]


def uncovered() -> set[str]:
    import masthead

    code = "\n".join(job.name for table in TABLES for job in table.jobs)
    wanted = {name: rf"(?<![.\w]){name}\(" for name in masthead.__all__ if inspect.isfunction(getattr(masthead, name))}
    for kind in masthead.Engine, masthead.Model, masthead.Segmenter, masthead.Visit:
        members = inspect.getmembers(kind, lambda member: inspect.isroutine(member) or inspect.isdatadescriptor(member))
        public = (name for name, _ in members if not name.startswith("_"))
        wanted |= {f"{kind.__name__}.{name}": rf"(?i)\b{kind.__name__}(\(.*\))?\.{name}\b" for name in public}
    return {name for name, pattern in wanted.items() if not re.search(pattern, code)}
