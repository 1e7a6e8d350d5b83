"""The limits of commands that read files. None may crash, hang or take memory in step with a hostile file."""

from __future__ import annotations

import gzip
import subprocess
import time
from pathlib import Path

from stresses.harness import Trial, Watchdog
from stresses.server_limits import MIB, names

SECONDS, MEGABYTES = 20, 1_000
HEADER, ROW = b"time,item,click,propensity", b"2026-01-02T06:00:00Z,a,0,0.5"
OTHER_ROW = b"2026-01-02T06:00:01Z,b,1,0.5"


def command(trial: Trial, what: str, limit: int | str | None, *arguments: object) -> None:
    """With a `limit`, which is a pattern, it must be refused in those words. Without one, it must succeed."""
    started = time.monotonic()
    line = [trial.binary, *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=trial.folder) as process:
        watchdog = Watchdog(process, SECONDS)
        said = " ".join(process.communicate()[0].decode(errors="replace").split()).replace(f"{trial.folder}/", "")
    code = process.returncode
    is_right = code == 0 if limit is None else code in (1, 2) and names(said, limit)
    figures = f"status {code} in {time.monotonic() - started:.1f} s and {watchdog.megabytes:,.0f} MB"
    finding = f"{arguments[0]}, {what}: {figures}" + (f", {said[:160]!r}" if code else "")
    trial.expect(is_right and watchdog.megabytes < MEGABYTES, finding)


def evaluate(trial: Trial, what: str, limit: int | str | None, content: bytes) -> None:
    command(trial, what, limit, "evaluate", written(trial, "log", content), "--policy", "auto")


def written(trial: Trial, name: str, content: bytes) -> Path:
    (trial.folder / name).write_bytes(content)
    return trial.folder / name


def log(names: bytes, cells: bytes) -> bytes:
    return b"%s,%s\n%s,%s\n%s,%s\n" % (HEADER, names, ROW, cells, OTHER_ROW, cells)


def wide(columns: int) -> bytes:
    return log(b",".join(b"f%d" % n for n in range(columns)), b",".join([b"1"] * columns))


def gzip_bomb(start: bytes, filling: bytes, gibibytes: int) -> bytes:
    """Members follow each other, so one is compressed and repeated."""
    return gzip.compress(start) + gzip.compress(filling * (16 * MIB // len(filling))) * (64 * gibibytes)


def zstd_bomb(start: bytes, filling: bytes, gibibytes: int) -> bytes:
    """A frame of one raw block, and then blocks that each repeat a byte 128 Ki times."""

    def block(size: int, kind: int, is_last: bool = False) -> bytes:
        return (size << 3 | kind << 1 | is_last).to_bytes(3, "little")

    runs = (block(128 << 10, 1) + filling) * (gibibytes << 13)
    return b"\x28\xb5\x2f\xfd\x00\x58" + block(len(start), 0) + start + runs + block(0, 0, True)


def tables(trial: Trial) -> None:
    row = "16 MiB"
    evaluate(trial, "a row of nearly 16 MiB", None, log(b"note", b"x" * (16 * MIB - 100)))
    evaluate(trial, "a row of 17 MiB", row, log(b"note", b"x" * (17 * MIB)))
    for kind, start in (("header", b""), ("row", HEADER + b"\n"), ("JSON line", b'{"time": "')):
        evaluate(trial, f"a {kind} of 8 GiB in gzip", row, gzip_bomb(start, b"x", 8))
        evaluate(trial, f"a {kind} of 64 GiB in zstd", row, zstd_bomb(start, b"x", 64))
    evaluate(trial, "a quote that stays open for 8 GiB", row, gzip_bomb(HEADER + b'\n"', b"x\n", 8))
    evaluate(trial, "a row of 8 GiB of commas", row, gzip_bomb(HEADER + b"\n", b",", 8))
    evaluate(trial, "a header of 8 GiB of commas", row, gzip_bomb(HEADER, b",", 8))
    evaluate(
        trial, "a million nested objects", "(line 1|no time column)", b'{"a":' * 10**6 + b"1" + b"}" * 10**6 + b"\n"
    )
    evaluate(trial, "4,096 features", None, wide(4_096))
    for count in (4_097, 100_000, 1_500_000):
        evaluate(trial, f"{count:,} features", "limit", wide(count))
    keys = b",".join(b'"f%d":1' % n for n in range(1_000_000))
    line = b'{"time":"2026-01-02T06:00:00Z","item":"a","click":0,"propensity":0.5,%s}\n' % keys
    evaluate(trial, "a million keys in a JSON line", "limit", line)
    evaluate(trial, "a set of a million members", 4_096, log(b"tags", b"|".join(b"%d" % n for n in range(10**6))))
    evaluate(trial, "an id of 512 bytes", None, log(b"user", b"u" * 512))
    evaluate(trial, "an id of 513 bytes", 512, log(b"user", b"u" * 513))
    for slot in (101, 2**64):
        evaluate(trial, f"slot {slot}", 100, log(b"slot", b"%d" % slot))
    centuries = HEADER + b"\n1971-01-01T00:00:00Z,a,0,0.5\n2200-01-01T00:00:00Z,b,1,0.5\n"
    evaluate(trial, "two rows 229 years apart", None, centuries)


def options(trial: Trial) -> None:
    def simulate(what: str, limit: int | None, config: str) -> None:
        file = written(trial, "masthead.toml", config.encode())
        command(trial, what, limit, "simulate", "--config", file, "--days", 1, "--visits-a-day", 1_000)

    for count in (32, 33, 10_000):
        # Every site has three of its own.
        buckets = "".join(f'buckets.b{n} = {{share = 0.00001, policy = "ucb"}}\n' for n in range(count - 3))
        simulate(f"{count:,} buckets", None if count == 32 else 32, buckets)
    for count in (16, 17, 10_000):
        models = "".join(f'models.m{n}.feature = "f{n}"\n' for n in range(count))
        used = f"report_by = {[f'm{n}' for n in range(count)]}\n"
        simulate(f"{count:,} models", None if count == 16 else 16, used + models)

    small = written(trial, "log", log(b"user", b"u"))
    values = ",".join(str(n / 100) for n in range(1, 1_000))
    grid = [f"--grid=thompson.{setting}={values}" for setting in ("optimism", "drift")]
    command(trial, "a grid of a million policies", 200, "evaluate", small, *grid)
    train = ["train", "rlfm", "--out", "model", "--observations"]
    for rank in (63, 10**9):
        command(trial, f"rank {rank:,}", 62, *train, small, "--rank", rank)
    ratings = b"user,item,response,module\n" + b"".join(b"u,a,%d,m%d\n" % (n % 5, n) for n in range(1_025))
    command(trial, "1,025 modules", 1_024, *train, written(trial, "ratings", ratings))
    with (trial.folder / "huge.model").open("wb") as sparse:
        sparse.truncate(8 << 30)
    serve = ["serve", "--listen", "127.0.0.1:0", "--data", "data"]
    command(trial, "a model file of 8 GiB", "(256|not a (Masthead )?model)", *serve, "--model", "huge.model")


def run(trial: Trial) -> None:
    tables(trial)
    options(trial)
