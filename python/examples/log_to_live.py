"""From a log to a policy that is live.

    python log_to_live.py [LOG ITEMS]

Without a log of your own it simulates one. It leaves `front.model` and `masthead.toml` in the current folder, for
`masthead serve --config masthead.toml`.
"""

import sys
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import masthead

CONFIG = """\
policy = "{policy}"

[models.front]
file = "front.model"

[policies.trained]
trained = "front"
"""


def main(log_file: str = "log.parquet", items_file: str = "items.parquet") -> None:
    if len(sys.argv) == 1:
        print("Simulating a site that served at random for four days. These are not real readers.")
        masthead.simulate("random", days=4, anonymous=0.2, lifetime="48h", out=log_file, items_out=items_file)
    log, items = pq.read_table(log_file), pq.read_table(items_file)

    # 1. Is the log fit to judge by?
    checkup = masthead.check(log, items=items)
    print(f"{checkup.rows} rows, {checkup.clicks} clicks")
    for finding in checkup.findings.to_pylist():
        print(f"{finding['severity']}: {finding['detail']}")
    if not checkup.ok:
        sys.exit("Mend the log first.")

    # 2. Train on the first half. Rows that a model was trained on would flatter it, so evaluate refuses them.
    first, last = (pc.min_max(log["time"])[end].as_py() for end in ("min", "max"))
    middle = first + (last - first) / 2
    model = masthead.Model("rlfm", rank=3, items=items).fit(log.filter(pc.field("time") < middle))
    model.save("front.model")
    config = Path("masthead.toml")
    config.write_text(CONFIG.format(policy="trained"))

    # 3. Judge it on the second half, beside the default policy and a simpler one.
    policies = ["trained", "auto", "emp"]
    evaluation = masthead.evaluate(log, policies, items=items, config=config, start=middle, estimators="dr")
    results = [result for result in evaluation.results.to_pylist() if result["reliable"]]
    for result in results:
        print("{policy:8} {lift:+.0%} clicks over the log ({lift_low:+.0%} to {lift_high:+.0%})".format(**result))
    best = max(results, key=lambda result: result["ctr"], default=None)
    if best is None or best["lift_low"] <= 0:
        sys.exit("No policy is clearly ahead of the one that served the log.")

    # 4. Put the best in service. A server takes the same config.
    config.write_text(CONFIG.format(policy=best["policy"]))
    serve(config, items, last)
    print(f"`{best['policy']}` is in {config}. To serve it over HTTP: masthead serve --config {config}")


def serve(config: Path, items: pa.Table, now: datetime) -> None:
    engine = masthead.Engine(config, time=now)
    engine.add_items("front", items)
    visit = engine.rank("front", 4, user="reader-1", features={"age": 34})
    visit.click(visit.items[0])
    print(f"A visitor was shown {visit.items}, and the module now has {engine.report('front')['clicks']} click.")


if __name__ == "__main__":
    main(*sys.argv[1:])
