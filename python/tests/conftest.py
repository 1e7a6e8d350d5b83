import json
import os
import subprocess
import urllib.request
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest

import masthead


@pytest.fixture(scope="session")
def binary():
    return os.path.abspath(os.environ["MASTHEAD"])


@pytest.fixture(scope="session")
def command(binary):
    """The JSON that the command line gives."""

    def run(*arguments):
        return json.loads(
            subprocess.run([binary, *map(str, arguments), "--json"], capture_output=True, check=True).stdout
        )

    return run


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    log, items = folder / "log.parquet", folder / "items.parquet"
    masthead.simulate(
        "random", days=1, visits_a_day=8_000, pool=8, anonymous=0.1, click_rate=0.05, out=log, items_out=items
    )
    return log, items


@pytest.fixture(scope="session")
def log(files):
    return pq.read_table(files[0])


@pytest.fixture(scope="session")
def items(files):
    return pq.read_table(files[1])


@pytest.fixture(scope="session")
def serve(binary):
    """Starts a server, and gives what calls it."""

    @contextmanager
    def start(*flags):
        command = [binary, "serve", "--listen", "127.0.0.1:0", *map(str, flags)]
        environment = os.environ | {"MASTHEAD_ADMIN_KEY": "the-admin-key"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
            try:
                address = server.stdout.readline().split()[-1]

                def call(path, body=None):
                    payload = None if body is None else json.dumps(body).encode()
                    request = urllib.request.Request(address + path, payload, {"Authorization": "Bearer the-admin-key"})
                    return json.load(urllib.request.urlopen(request))

                yield call
            finally:
                server.kill()

    return start
