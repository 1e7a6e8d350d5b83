"""Runs the manual's fenced examples, each in a folder of its own that holds the sample files.

An example that cannot run here says why on its opening fence, as in ```sh skip: needs S3. Every other one is run.
"""

import http.client
import importlib.util
import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from manual import MANUAL, ROOT, examples

EXAMPLES = [example for page in MANUAL for example in examples(page)]
API = re.search(r"^api\(\) .*\n", (ROOT / "docs/http.md").read_text(), re.MULTILINE)[0]

# A reader gives a server a terminal of its own. Here it goes to the background, and the example goes on once it listens.
SHELL = """
set -euo pipefail
masthead() {
  case $1 in
    serve | demo)
      [[ $* == *--listen* ]] || set -- "$@" --listen "$ADDRESS"
      command masthead "$@" &
      until curl -sfo /dev/null "$ADDRESS/readyz"; do kill -0 $!; sleep 0.02; done ;;
    items) command masthead "$@" --server "http://$ADDRESS" ;;
    *) command masthead "$@" ;;
  esac
}
"""
SPARK = (
    "--master local[2] --conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=2"
    " --driver-java-options -XX:TieredStopAtLevel=1 pyspark-shell"
)
NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path a; proxy_temp_path b; fastcgi_temp_path c; uwsgi_temp_path d; scgi_temp_path e;
  server { listen unix:nginx.sock; include example.conf; }
}
"""
FEED = b"""<rss version="2.0"><channel><title>News</title>
<item><title>Trams return</title><link>https://news.example/trams</link></item></channel></rss>"""


def is_skipped(example):
    return bool(re.fullmatch(r"skip: .+", example.note))


def each(language):
    cases = [
        pytest.param(example, marks=pytest.mark.skipif(is_skipped(example), reason=example.note), id=str(example))
        for example in EXAMPLES
        if example.language == language
    ]
    return pytest.mark.parametrize("example", cases)


class Desk:
    """A folder to run examples in, and a free port that stands for 8080."""

    def __init__(self, binary, folder, port):
        self.folder, self.address, self.started = folder, f"127.0.0.1:{port}", []
        package = Path(importlib.util.find_spec("masthead").origin).parents[1]
        # None of the caller's keys, proxies or servers get through.
        self.environment = {
            "PATH": os.pathsep.join([str(Path(binary).parent), os.environ["PATH"], "/usr/sbin"]),
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "ADDRESS": self.address,
            "PYTHONPATH": str(package),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYSPARK_PYTHON": sys.executable,
            "PYSPARK_SUBMIT_ARGS": SPARK,
            "SPARK_LOCAL_IP": "127.0.0.1",
        }

    def confine(self, code, feed=None):
        """Turns code to this test's own servers, and fails if it names any other."""
        code = re.sub(r"(127\.0\.0\.1|localhost):8080", self.address, code)
        if feed:
            code = code.replace('"https://news.example/feed"', f'"http://{feed}/", "private": true')
        hosts = re.findall(r"\w+://([^/\s\"']+)", code) + re.findall(r"(?:localhost|\d+(?:\.\d+){3}):\d+", code)
        strangers = {*hosts, *re.findall(r"\b(?:cargo|pip|npm|sudo)\b", code)} - {self.address, feed}
        assert not strangers, "This would reach beyond the test: change it, or give its fence a `skip:`"
        return code

    def write(self, name, code):
        (self.folder / name).write_text(self.confine(code))

    def run(self, *command):
        """Gives what it printed. A server that it started goes on until `stop`."""
        path = self.folder / f".output-{len(self.started)}"
        with path.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, cwd=self.folder, env=self.environment, process_group=0, **streams)
        self.started.append(process)
        assert process.wait(timeout=300) == 0, path.read_text()
        return path.read_text()

    def shell(self, code, feed=None):
        return self.run("bash", "-c", SHELL + self.confine(code, feed))

    def stop(self):
        for process in self.started:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def desk_in(binary, folder):
    # The port stays bound, so that nothing else is given it before the server listens there.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        desk = Desk(binary, folder, reserved.getsockname()[1])
        try:
            yield desk
        finally:
            desk.stop()


def make_tables(desk):
    desk.shell("""
masthead simulate --policy random --days 4 --visits-a-day 1000 --pool 8 --lifetime 48h --click-rate 0.08 --anonymous 0.1 \\
  --out log.parquet --items-out items.csv
masthead train rlfm --observations log.parquet --items items.csv --rank 2 --sweeps 10 --out front.model
masthead segment kmeans --users log.parquet --segments 4 --out segments.model
""")
    folder = desk.folder
    log = pq.read_table(folder / "log.parquet").to_pandas()
    log[log.time >= datetime(2026, 1, 8, tzinfo=UTC)].to_parquet(folder / "later.parquet", index=False)
    users = log.dropna(subset="user").drop_duplicates("user")[["user", "age", "gender", "habits"]]
    users.to_parquet(folder / "users.parquet", index=False)
    (folder / "stories.csv").write_text("id,title,url\nb1,Trams return,/b1\n")
    (folder / "masthead.toml").write_text('policy = "auto"\n')


def make_data_folder(desk):
    """That of a server whose module `front` has had the items a1 to a8, and some traffic."""
    desk.shell("masthead serve --clock manual --seed 1")
    key = (desk.folder / "masthead-data/admin.key").read_text().strip()
    with closing(http.client.HTTPConnection(desk.address)) as server:

        def post(path, body):
            server.request("POST", f"/v1/{path}", json.dumps(body).encode(), {"Authorization": f"Bearer {key}"})
            reply = server.getresponse()
            text = reply.read()
            assert reply.status < 300, text
            return json.loads(text or "null")

        post("clock", {"time": "2026-01-09T00:00:00Z"})
        titles = ["Bridge reopens", "Cup final", "Bridge tolls", "Cup draw", "Trams", "Storm", "Vote", "Market"]
        post("modules/front/items", [{"id": f"a{n}", "title": title} for n, title in enumerate(titles, 1)])
        luck = random.Random(1)
        for minute in range(10, 60, 10):
            clicks = []
            for _ in range(60):
                user = {"id": f"u{luck.randrange(100)}", "features": {"age": luck.randrange(18, 80)}}
                visit = post("rank", {"modules": [{"id": "front", "slots": 3}], "user": user})
                clicks += [
                    {"visit": visit["visit"], "type": "click", "module": "front", "item": item["id"]}
                    for item in visit["modules"][0]["items"]
                    if luck.random() < 0.1
                ]
            post("events", clicks)
            post("clock", {"time": f"2026-01-09T00:{minute}:00Z"})


@pytest.fixture(scope="session")
def samples(binary, tmp_path_factory):
    with desk_in(binary, tmp_path_factory.mktemp("samples")) as desk:
        make_tables(desk)
        make_data_folder(desk)
    return desk.folder


@pytest.fixture
def desk(binary, samples, tmp_path):
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    with desk_in(binary, tmp_path) as desk:
        yield desk


@pytest.fixture(scope="session")
def feed():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(FEED)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_every_example_is_run_or_says_why_not():
    languages = {"sh", "toml", "python", "html", "nginx"}
    assert [str(example) for example in EXAMPLES if example.language not in languages and not is_skipped(example)] == []


@each("sh")
def test_commands_succeed(example, desk, feed):
    """One that calls a server finds it running, with the `masthead.toml` that its page has shown, if any."""
    code = example.code
    if re.search(r"\bapi ['/]|masthead items", code) and "masthead serve" not in code:
        configs = [found for found in examples(example.page) if found.language == "toml" and found.line < example.line]
        if configs:
            desk.write("masthead.toml", configs[-1].code)
        code = "masthead serve --clock manual --config masthead.toml\n" + API + code
    printed = desk.shell(code, feed)

    assert not re.search(r'"rejected":\[\{', printed), printed
    # A comment in braces shows a reply. Its values will differ, and its fields must not.
    for reply in re.findall(r"^# +[{\"].*", code, re.MULTILINE):
        assert [field for field in re.findall(r'"\w+":', reply) if field not in printed] == [], printed


@each("toml")
def test_a_server_starts_with_each_config(example, desk):
    desk.write("masthead.toml", example.code)
    desk.shell("masthead serve --data new --config masthead.toml")


@pytest.mark.parametrize(
    "page", sorted({example.page for example in EXAMPLES if example.language == "python"}), ids=lambda page: page.name
)
def test_the_python_of_a_page_runs_as_one_program(page, desk):
    blocks = [example for example in examples(page) if example.language == "python" and not is_skipped(example)]
    desk.write("example.py", "\n".join(block.code for block in blocks))
    desk.run(sys.executable, "example.py")


@each("html")
def test_markup_has_only_attributes_that_the_script_reads(example, desk):
    """The tests in tests/browser check what they do."""
    desk.shell("masthead serve --data new")
    for source in re.findall(r'src="http://127\.0\.0\.1:8080(.*?)"', example.code) or ["/masthead.js"]:
        script = desk.shell(f"curl -sSf localhost:8080{source}")
        for name in re.findall(r"data-(?:masthead-)?([a-z-]+)", example.code):
            assert re.search(rf'data-masthead-{name}\b|"{name}"|\b{name}\b.* = tag.dataset', script), name


@each("nginx")
def test_nginx_passes_requests_on(example, desk):
    desk.write("example.conf", example.code)
    desk.write("nginx.conf", NGINX)
    desk.shell("""
masthead serve --data new
nginx -p . -c nginx.conf -e stderr &
until [[ -S nginx.sock ]]; do kill -0 $!; sleep 0.02; done
curl -sSfo /dev/null --retry 3 --retry-connrefused --unix-socket nginx.sock localhost/masthead/masthead.js
""")
