"""Every command."""

import re
import shutil
import subprocess
import time
from dataclasses import replace

from server import Server, free_port, nginx, wait_for_port
from timing import Timing

from everything import inputs, peers
from everything.client import Client
from everything.jobs import Case, Job, Measure, Peer, Table, command, elapsed, fastest, memory

SIDES = "--users users.csv --items items.csv"
ON_RATINGS = {
    **dict.fromkeys(["constant", "popularity"], peers.MEANS),
    "item-neighbours": peers.ITEM_NEIGHBOURS,
    **dict.fromkeys(["blend", "fill-up", "filterbot"], peers.NEIGHBOURS_ALONE),
    "user-neighbours": peers.USER_NEIGHBOURS,
    "feature-only": peers.RIDGE,
    **dict.fromkeys(["factor-only", "lda", "flda", "rlfm"], peers.MYFM),
    **{f"rlfm --prior {prior}": peers.MYFM for prior in ["zero", "lasso", "forest", "gbdt", "bart"]},
}
ON_CLICKS = {
    **dict.fromkeys(["logistic", "offline", "no-init", "pcr", "pcr-b", "reduced-rank"], peers.LOGISTIC),
    "gbdt": peers.BOOSTING,
    **dict.fromkeys(["linucb", "linucb-hybrid"], peers.LINUCB),
    "online-uu": peers.CLICK_NEIGHBOURS,
    "online-plsi": peers.PLSI,
}


def job(shown: str, rest: str, peer: Peer) -> Job:
    return Job(shown, command(f"masthead {shown} {rest}"), peer)


def training(kind: str) -> str:
    table, model = "clicks" if kind in ON_CLICKS else "train", kind.replace(" --prior ", "-")
    return f"masthead train {kind} --observations {table}.csv {SIDES} --out {model}.model"


def with_model(kind: str, measure: Measure) -> Measure:
    """Trains it first, unless the job that times its training has run."""

    def measured(case: Case) -> Timing:
        if not (case.folder / f"{kind}.model").exists():
            replace(case, timeout=600).run(training(kind))
        return measure(case)

    return measured


def predict(kind: str, flags: str, peer: Peer) -> Job:
    shown, table = f"predict {kind}.model {flags}".strip(), "later" if kind in ON_CLICKS else "test"
    line = f"masthead {shown} --observations {table}.csv {SIDES} --out out/rows.csv"
    return Job(shown, with_model(kind, command(line)), peer)


def upload(line: str) -> Measure:
    """To a new server each time."""

    def once(case: Case) -> Timing:
        data = case.clear() / "data"
        with Server(case.binary, data, None) as server:
            (data / "admin.key").write_text(server.key)
            return case.run(line.format(url=f"http://127.0.0.1:{server.port}", key=server.key))

    return lambda case: fastest(lambda: once(case))


def start(line: str) -> Measure:
    """Until it is ready to rank, with a copy of the case's data folder if there is one."""

    def once(case: Case) -> Timing:
        out, port = case.clear(), free_port()
        if (case.folder / "data").exists():
            shutil.copytree(case.folder / "data", out / "masthead-data")
        words, started = [case.binary, *line.split(), f"--listen=127.0.0.1:{port}"], time.perf_counter()
        with subprocess.Popen(words, cwd=out, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                wait_for_port(port, process)
                client = Client(port, "", case.timeout)
                client.exchange(client.encode("GET", "/readyz"))
                return elapsed(time.perf_counter() - started, memory("VmHWM", process.pid))
            finally:
                process.terminate()

    return lambda case: fastest(lambda: once(case))


def start_nginx(case: Case) -> Timing:
    started = time.perf_counter()
    with nginx(case.clear(), "return 204;"):
        return elapsed(time.perf_counter() - started)


NGINX = Peer("*nginx, starting*", lambda case: fastest(lambda: start_nginx(case)))
COPY = Peer("`cp -r` and `sync`", command("sh -c 'cp -r data out && sync out/data/* out/data'"))
CHECKSUMS = Peer("*`cksum` of its files*", command("sh -c 'cksum data/*'"))
CURL = "curl -fsS --noproxy * -X PUT -H 'Authorization: Bearer {key}' -d @items.json {url}/v1/modules/front/items"
IPS = "--policy random --estimator ips"
FROM_CLICKS = f"--segments 20 --observations clicks.csv {SIDES} --out out/model"
FROM_HABITS = "--segments 20 --users set.parquet --min-support 0 --out out/model --assignments out/users.parquet"

IMPRESSIONS = Table(
    "Reading logs",
    "rows",
    (2_000, 200_000, 2_000_000),
    inputs.impressions,
    "Visits of 4 slots to 40 items. Polars reads the same file; for the estimate it neither parses times nor sorts.",
    [
        job(f"evaluate log.csv {IPS}", "", peers.IPS_CSV),
        job(f"evaluate log.parquet {IPS}", "", peers.IPS_PARQUET),
        job("check log.csv", "", peers.SUMMARY),
    ],
)
VISITS = Table(
    "Learning from visits",
    "visits",
    (2_000, 50_000, 500_000),
    inputs.visits,
    "One slot, 40 items and 8 features. Vowpal Wabbit learns from its own text format in its fastest mode, which "
    "takes only a fixed set of items. MABWiser starts from arrays. `simulate` also makes its traffic, and runs three "
    "policies.",
    [
        job("evaluate log.csv --policy auto --estimator replay", "", peers.BANDIT),
        job("evaluate log.csv --policy linucb --estimator replay", "", peers.LINUCB_REPLAY),
        job("evaluate log.csv --report out/report.html", "", peers.BANDIT),
        job("import log.csv", "--data out/data", peers.BANDIT),
        job("simulate", "--days 1 --visits-a-day {size} --pool 40 --slots 1 --seed {seed}", peers.BANDIT),
    ],
)
RATINGS = Table(
    "Training and predicting",
    "observations",
    (2_000, 50_000, 500_000),
    inputs.ratings,
    "There are 25 observations a user, and 89, 447 and 1,414 items with a genre and 40 words. Regressions, `online-` "
    "kinds and segments get clicks, and the rest ratings. Masthead runs on its defaults, from CSV to a file, and "
    "tunes itself on held-out data. Peers fit once, from matrices in memory, except that Polars and Vowpal Wabbit "
    "read files.",
    [
        *(Job(f"train {kind}", command(training(kind)), peer) for kind, peer in (ON_RATINGS | ON_CLICKS).items()),
        predict("rlfm", "", peers.FACTORS),
        predict("rlfm", "--learn-every 5m", peers.ONLINE_FACTORS),
        predict("item-neighbours", "", peers.FACTORS),
        predict("gbdt", "", peers.BOOSTED_SCORES),
        predict("reduced-rank", "--learn-every 5m", peers.ONLINE_SLOPES),
        job("segment tensor", FROM_CLICKS, peers.TASTES),
        job("segment tree", FROM_CLICKS, peers.TREE),
    ],
)
HABITS = Table(
    "Clustering",
    "users",
    (1_000, 20_000, 200_000),
    inputs.habits,
    "1,000 sparse features, and 20 segments. Masthead goes from Parquet to files, and faiss from a matrix to labels.",
    [job("segment kmeans", FROM_HABITS, peers.KMEANS), job("segment hierarchical", FROM_HABITS, peers.SMALL_CLUSTERS)],
)
CELLS = Table(
    "Shaping",
    "cells",
    (500, 10_000, 100_000),
    inputs.cells,
    "Each segment has 50 items. HiGHS starts from matrices in memory.",
    [job("shape cells.csv", "--json", peers.HIGHS)],
)
JOURNAL = Table(
    "Data folders",
    "visits",
    (1_000, 30_000, 300_000),
    inputs.journal,
    "The folder of a server that was killed, with visits of 4 slots. `serve` is timed until it is ready.",
    [
        Job("serve", start("serve"), CHECKSUMS),
        job("export --out out/log.parquet", "--data data", peers.PARQUET),
        job("export --out out/log.csv", "--data data", peers.CSV),
        job("verify", "--data data", CHECKSUMS),
        job("backup", "--data data --to out/backup", COPY),
        job("restore", "--from backup --data out/data", COPY),
    ],
)
POOL = Table(
    "Starting and uploading",
    "items",
    (10, 1_000, 10_000),
    inputs.pool,
    "`demo` and `serve` have no input here, and are timed until they are ready.",
    [
        Job("demo", start("demo"), NGINX),
        Job("serve", start("serve"), NGINX),
        Job(
            "items items.jsonl",
            upload("masthead items items.jsonl --module front --data out/data --server {url}"),
            Peer("*curl, sending them as JSON to the same server*", upload(CURL)),
        ),
    ],
)
TABLES = [IMPRESSIONS, VISITS, RATINGS, HABITS, CELLS, JOURNAL, POOL]


def uncovered(binary: str) -> set[str]:
    """The commands, kinds and priors that the binary's help lists and no job names."""
    usage, train = (subprocess.check_output([binary, *words, "-h"], text=True) for words in ([], ["train"]))
    kinds, priors = (values.split(", ") for values in re.findall(r"\[possible values: (.*?)\]", train)[:2])
    wanted = {*re.findall(r"^  ([a-z]+)  ", usage, re.MULTILINE)} - {"help"}
    wanted |= {f"train {kind}" for kind in kinds} | {f"train rlfm --prior {own}" for own in priors if own != "linear"}
    names = {job.name for table in TABLES for job in table.jobs}
    return wanted - names - {name.split()[0] for name in names}
